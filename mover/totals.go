package mover

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// isMarker reports whether a planned file only stands for a directory. Those
// are deleted without a trash copy, and not counted.
func isMarker(file journal.File) bool {
	return partition.IsMarker(file.In(store.Location{Key: "/"}))
}

func totalsOf(plan *journal.Plan) trash.Totals {
	var totals trash.Totals
	for _, part := range plan.Partitions {
		if strings.Contains(string(part.Dir), "=") && plan.Kind != string(Remove) && plan.Kind != string(Move) {
			totals.Partitions++
		}
		for _, file := range part.New {
			totals.Objects++
			totals.Bytes += file.Size
		}
		for _, file := range part.Old {
			if isMarker(file) {
				continue
			}
			if !plan.Purge {
				totals.Trashed++
			}
			if plan.Kind == string(Remove) {
				totals.Objects++
				totals.Bytes += file.Size
			}
		}
	}
	return totals
}

// work is the number of files that applying the partitions reports.
func work(parts []*journal.Partition) (files int64) {
	for _, part := range parts {
		files += int64(len(part.New))
		for _, file := range part.Old {
			if !isMarker(file) {
				files++
			}
		}
	}
	return files
}

// reportOld reports an old file as gone from the table.
func (r *reporter) reportOld(plan *journal.Plan, entry trash.Entry, old store.Object) {
	switch {
	case partition.IsMarker(old):
	case plan.Purge:
		r.file(Deleted, old, nil)
	default:
		r.file(Trashed, old, new(entry.Holding(old.Location)))
	}
}

// reportPartition reports a partition's change, made or planned.
func (r *reporter) reportPartition(plan *journal.Plan, part *journal.Partition) {
	dir, source, entry := plan.DirOf(part), plan.SourceOf(part), entryOf(plan.Header)
	for _, file := range part.Old {
		r.reportOld(plan, entry, file.In(dir))
	}
	for _, file := range part.New {
		r.file(Moved, file.In(source), new(file.Loaded().In(dir).Location))
	}
}

// preview reports the plan that a real run would execute.
func (t *table) preview(ctx context.Context, d *draft) error {
	plan, err := t.plan(ctx, d)
	if err != nil {
		return err
	}
	for _, part := range plan.Partitions {
		t.report.reportPartition(plan, part)
	}
	t.report.add(totalsOf(plan))
	return nil
}

// adopt makes a finished job's result part of this run's.
func (r *run) adopt(entry trash.Entry) {
	r.report.add(entry.Totals)
	r.report.update(func(s *Summary) {
		if entry.Totals.Trashed > 0 {
			s.Trash = entry.Dir.String()
		}
		if r.job.Kind != Recover {
			s.Job = entry.Job
		}
	})
}

func (r *run) noteFinished(entry trash.Entry) {
	if entry.State != trash.Done {
		return
	}
	if r.job.Kind == Recover {
		r.adopt(entry)
	} else if entry.Command == r.command {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.finished = &entry
	}
}

// noteRollback is an error only for a recover, which was asked to finish the job.
func (r *run) noteRollback(err error) error {
	if r.job.Kind != Recover || errors.Is(err, errWasReverting) {
		return nil
	}
	r.touched.Store(true)
	return err
}

// adoptEarlier takes over the result of a run of the same command that this one
// recovered or waited for, or else of the finished job with its --id. It reports
// whether there is one. Callers ask once they find nothing left to do.
func (t *table) adoptEarlier(ctx context.Context) (bool, error) {
	entry := t.finished
	if entry == nil {
		var err error
		if entry, err = t.earlier(ctx); entry == nil || err != nil {
			return false, err
		}
		t.report.notice("job %s has already done this; its result stands", entry.Job)
	}
	t.adopt(*entry)
	return true, nil
}

func (t *table) earlier(ctx context.Context) (*trash.Entry, error) {
	mayHaveRun := t.job.ID != "" || t.job.Resumed
	if !mayHaveRun && len(t.met) == 0 {
		return nil, nil
	}
	entries, _, err := trash.List(ctx, t.files, t.mover.trashOf(t.dir), func(name string) bool {
		return slices.Contains(t.met, name) || mayHaveRun && strings.Contains(name, "-"+t.id+".")
	})
	for _, entry := range slices.Backward(entries) {
		related := entry.Job == t.id || slices.Contains(t.met, entry.Name())
		if related && entry.State == trash.Done && entry.Command == t.command {
			return &entry, nil
		}
	}
	if errors.Is(err, store.ErrDenied) && t.job.ID == "" {
		return nil, nil
	}
	return nil, err
}
