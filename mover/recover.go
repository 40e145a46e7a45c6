package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// recover deals with the table's dead jobs, and leaves live ones alone.
func (r *run) recover(ctx context.Context) error {
	dir, _ := partition.TableOf(r.destination)
	t := r.openTable(dir)
	t.watch.Lenient = r.job.Abandon
	if err := t.watch.Look(ctx); err != nil {
		return err
	}
	if r.job.DryRun {
		return t.foretell(ctx, wholeTable(dir))
	}
	live, err := t.watch.Outwait(ctx)
	if err != nil {
		return err
	}
	for _, claim := range live {
		r.report.notice("job %s is alive on %s, and was left alone", claim.Entry, claim.Holder)
	}
	plans := t.unclaimedPlans()
	if len(plans) == 0 {
		r.report.notice("%s has no dead job", dir)
	}
	var failures []error
	for _, entry := range slices.Sorted(maps.Keys(plans)) {
		failures = append(failures, t.recoverJob(ctx, entry, plans[entry]))
	}
	return errors.Join(failures...)
}

func wholeTable(dir store.Location) lease.Claim {
	return lease.Claim{Source: dir.Join(lease.DirName), Scope: partition.NewScope("")}
}

func (t *table) recoverJob(ctx context.Context, entry string, object store.Object) error {
	stored, err := journal.Read(ctx, t.files, object, t.dir, entry)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case t.job.Abandon && (err == nil || format.Unreadable(err)):
		return t.abandon(ctx, entry, stored, err == nil)
	case err != nil:
		return err
	case t.job.Rollback:
		return t.resume(ctx, stored.Header, (*execution).reverse)
	case stored.State == journal.Committed && stagedElsewhere(stored.Header):
		return fmt.Errorf("job %s has only to clean %s on %s; recover it there, or use --abandon if that disk is gone", entry, stored.Source, stored.Host)
	}
	return t.resume(ctx, stored.Header, (*execution).finish)
}

// reverse rolls back a dead job that has not committed.
func (e *execution) reverse(context.Context) error {
	if e.plan.State == journal.Committed {
		return fmt.Errorf("job %s has committed and cannot be rolled back; finish it with s3mover recover, then use s3mover undo", e.plan.Entry)
	}
	err := e.unlessClosed(e.rollBack)
	if !errors.Is(err, errIrreversible) {
		e.run.touched.Store(true)
	}
	if err != nil {
		return fmt.Errorf("roll back job %s: %w", e.plan.Entry, err)
	}
	e.run.report.notice("rolled back job %s", e.plan.Entry)
	return nil
}

// abandon frees the table of a plan, whatever is in it, and changes no data. The
// plan goes to the job's trash entry, which then ages like any other.
func (t *table) abandon(ctx context.Context, name string, stored *journal.Stored, readable bool) error {
	claim, leaves := wholeTable(t.dir), "its plan cannot be read, so any partition may hold a mix of old and new files"
	if readable {
		claim, leaves = stored.Claim(), describeRemains(stored.Header)
	}
	claim.Entry = name
	return t.holding(ctx, claim, func(held *lease.Lease) error {
		files := t.files.Guarded(held.Check)
		if _, exists, err := statIfAny(ctx, files, stored.At); !exists {
			return err
		}
		t.touched.Store(true)
		entry, err := trash.Read(ctx, files, t.mover.trashOf(t.dir).Join(name))
		if err != nil || entry.State == trash.Open {
			entry.State, entry.Closed, entry.Table = trash.Abandoned, time.Now().UTC(), t.dir
			entry.Job = cmp.Or(entry.Job, name)
			if err = files.Put(ctx, entry.Record(), stored.Encoded); err == nil {
				err = trash.Save(ctx, files, entry)
			}
		}
		if store.Transient(err) {
			return err
		} else if err != nil {
			t.report.notice("the plan of job %s could not be kept: %v", name, err)
		}
		if err := files.Delete(ctx, store.Object{Location: stored.At}); err != nil {
			return err
		}
		t.report.notice("abandoned job %s: %s; any old files that it saved are in %s until that expires", name, leaves, entry.Dir)
		return nil
	})
}

func describeRemains(header journal.Header) string {
	if header.State == journal.Committed {
		return fmt.Sprintf("the table is complete, but %s may still hold files that it loaded, and loading them again would double them", header.Source)
	}
	const shown = 20
	scope := fmt.Sprintf("%q", []string(header.Scope[:min(len(header.Scope), shown)]))
	if len(header.Scope) > shown {
		scope += fmt.Sprintf(" and %d more", len(header.Scope)-shown)
	}
	source := "was not touched"
	if header.Source.RenamesTo(header.Table) {
		source = "has only the files that have not gone there"
	}
	return fmt.Sprintf("in %s, the directories %s may hold a mix of old and new files, and %s %s", header.Table, scope, header.Source, source)
}
