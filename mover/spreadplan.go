package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// handOver leaves a stored plan to the batches, under a standing claim.
func (e *execution) handOver(encoded journal.Encoded) error {
	stored, err := e.files.Stat(e.ctx, journal.At(e.plan.Table, e.plan.Entry))
	if err = cmp.Or(err, e.held.Stand()); err != nil {
		return e.unfinished(err)
	}
	split := e.run.split
	split.Plan = PlanReference{Table: e.plan.Table, Entry: e.plan.Entry, ETag: stored.ETag, HeaderSize: encoded.Sections[0].Offset}
	for _, section := range encoded.Sections {
		split.Batches = append(split.Batches, Batch{Section: section, Files: work(e.plan.Partitions[section.First:section.End])})
	}
	return nil
}

func (p PlanReference) object() store.Object {
	return store.Object{Location: journal.At(p.Table, p.Entry), ETag: p.ETag}
}

// isCurrent reports whether, at the last look, no other process had taken the job further.
func (t *table) isCurrent(reference PlanReference) bool {
	return slices.ContainsFunc(t.watch.Others(), func(found store.Object) bool {
		return found.Location == reference.object().Location && found.ETag == reference.ETag
	})
}

// applySection is step 4 of the protocol for some partitions. Its lease keeps out
// other jobs, and other attempts at this section.
func (t *table) applySection(ctx context.Context, reference PlanReference, section journal.Section) error {
	if err := t.mover.permitTable(t.dir); err != nil {
		return err
	}
	plan, err := journal.ReadSection(ctx, t.files, reference.object(), reference.HeaderSize, section)
	if errors.Is(err, store.ErrPrecondition) || errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if plan.Table != t.dir {
		return fmt.Errorf("the plan in %s is that of %s", t.dir, plan.Table)
	}
	if err := cmp.Or(t.checkStored(plan.Header), t.checkElsewhere(ctx, plan)); err != nil {
		return err
	}
	claim := plan.Claim()
	claim.Batch, t.command, t.watch.Patience = section.End, plan.Command, DefaultWait
	return t.holding(ctx, claim, func(held *lease.Lease) error {
		if !t.isCurrent(reference) {
			return nil
		}
		defer held.KeepStanding()()
		e := t.newExecution(plan, held)
		e.resumed = t.job.Resumed || held.Waited
		planned := work(plan.Partitions)
		err := e.apply(ctx)
		t.unsettled = work(plan.Partitions) != planned || slices.ContainsFunc(plan.Partitions, func(part *journal.Partition) bool {
			return slices.ContainsFunc(part.New, func(file journal.Incoming) bool { return file.Loaded().ETag != file.ETag })
		})
		if err != nil {
			return cmp.Or(e.files.MayWrite(), err)
		}
		return nil
	})
}

// endPlan takes the job on from where the batches have left it.
func (t *table) endPlan(ctx context.Context, reference PlanReference, tally Tally) error {
	if err := t.mover.permitTable(t.dir); err != nil {
		return err
	}
	t.watch.Patience = DefaultWait
	claim, ended := lease.Claim{Entry: reference.Entry, Source: t.dir.Join(lease.DirName + reference.Entry)}, false
	stored, err := journal.Read(ctx, t.files, store.Object{Location: reference.object().Location}, t.dir, reference.Entry)
	if err == nil {
		claim = stored.Claim()
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	err = t.holding(ctx, claim, func(held *lease.Lease) error {
		e, err := t.reopen(ctx, reference.Entry, held)
		if e != nil {
			stop := held.KeepStanding()
			ended, err = t.isCurrent(reference), e.end(ctx, t.isCurrent(reference), tally)
			stop()
		}
		return cmp.Or(err, held.StandDown())
	})
	if err != nil || ended {
		return err
	}
	entry, err := trash.Read(ctx, t.files, t.mover.trashOf(t.dir).Join(reference.Entry))
	switch {
	case err == nil && entry.State == trash.Done:
		t.adopt(entry)
		return nil
	case errors.Is(err, store.ErrNotFound) && t.purges() && t.job.Kind == Remove:
		return tally.stopped() // Such a job leaves no record.
	case err == nil || errors.Is(err, store.ErrNotFound):
		return fmt.Errorf("job %s did not complete, and was rolled back or abandoned: %w", reference.Entry, cmp.Or(tally.stopped(), errTakenOver))
	}
	return err
}

var errTakenOver = errors.New("another process took it for dead")

// end goes by the tally only if the plan is the version that the batches worked on.
func (e *execution) end(stop context.Context, current bool, tally Tally) error {
	switch {
	case !current:
		return e.finish(stop)
	case tally.Failure != "":
		return e.giveUp(tally.stopped())
	case tally.Interrupted:
		return tally.stopped()
	}
	var unsettled []*journal.Partition
	for _, section := range tally.Unsettled {
		if section.First < 0 || section.First > section.End || section.End > len(e.plan.Partitions) {
			return e.unfinished(errors.New("a batch does not fit the plan"))
		}
		unsettled = append(unsettled, e.plan.Partitions[section.First:section.End]...)
	}
	if err := e.eachPartition(e.ctx, unsettled, e.catchUp); err != nil {
		return e.giveUp(err)
	}
	e.resumed, e.started = e.run.job.Resumed, len(e.plan.Partitions)
	if err := e.commit(); err != nil {
		return err
	}
	e.run.adopt(e.entry)
	return nil
}

// catchUp learns what a batch changed in its own copy of the plan: the ETags
// that its copies got, or the files that a removal had to leave.
func (e *execution) catchUp(part *journal.Partition) error {
	now, err := e.survey(part, true)
	if err != nil {
		return err
	}
	if e.plan.Kind == string(Remove) {
		part.Old = slices.DeleteFunc(part.Old, func(file journal.File) bool { return now.present[file.Name].ETag != "" })
	}
	for i, file := range part.New {
		found, exists := now.present[file.Loaded().Name]
		if !exists || found.Size != file.Size {
			return fmt.Errorf("%s: %w", file.Loaded().In(now.dir).Location, errChanged)
		}
		part.New[i].ArriveAs("", found.ETag)
	}
	return nil
}
