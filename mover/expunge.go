package mover

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// entriesAtOnce is how many entries of one table are deleted side by side.
const entriesAtOnce = 16

// expunge deletes the expired entries of the tables at or below the destination.
func (r *run) expunge(ctx context.Context) error {
	subject, entries, unreadable, err := r.findEntries(ctx)
	if err != nil {
		return err
	}
	r.reportUnreadable(unreadable)
	var tables []store.Location
	due := map[store.Location][]trash.Entry{}
	for _, entry := range entries {
		if !subject.Contains(entry.Table) && !subject.Contains(entry.Dir) {
			continue
		}
		if entry.State == trash.Open {
			if err := r.closeIfOrphaned(ctx, entry); err != nil {
				return err
			}
		} else if entry.Expired(time.Now(), r.settings.TrashInterval) {
			if due[entry.Table] == nil {
				tables = append(tables, entry.Table)
			}
			due[entry.Table] = append(due[entry.Table], entry)
		}
	}
	if len(tables) == 0 && !r.job.DryRun {
		return r.openTable(subject.Dir()).tidyAfterExpunge(ctx)
	}
	return r.eachDirectory(ctx, len(tables), func(ctx context.Context, i int) error {
		return r.openTable(tables[i]).expunge(ctx, due[tables[i]])
	})
}

// closeIfOrphaned starts the ageing of an open entry whose plan is gone, as
// when its table was deleted by other means. Any other open entry is left alone.
func (r *run) closeIfOrphaned(ctx context.Context, entry trash.Entry) error {
	_, planned, err := statIfAny(ctx, r.files, journal.At(entry.Table, entry.Name()))
	if planned || errors.Is(err, store.ErrDenied) || err == nil && r.job.DryRun {
		r.report.notice("%s stays: its job is unfinished; if that is dead, run s3mover recover %s", entry.Dir, entry.Table)
		return nil
	} else if err != nil {
		return err
	}
	// A job closes its entry before it deletes its plan, so this read is final.
	if entry, err = trash.Read(ctx, r.files, entry.Dir); errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil || entry.State != trash.Open {
		return err
	}
	entry.State, entry.Closed = trash.Abandoned, time.Now().UTC()
	return trash.Save(ctx, r.files, entry)
}

// trashClaim conflicts with every undo and restore of the table, and with no load.
func (t *table) trashClaim() lease.Claim {
	return lease.Claim{Entry: t.entry, Source: t.mover.trashOf(t.dir)}
}

// tidyAfterExpunge clears what an expunge leaves if it dies with no file left to
// delete: its claim, and empty local directories.
func (t *table) tidyAfterExpunge(ctx context.Context) error {
	if err := t.watch.Look(ctx); err != nil {
		return err
	}
	root := t.mover.trashOf(t.dir)
	if waited, err := t.watch.Await(ctx, t.trashClaim()); err != nil || !waited || root.IsS3() {
		return err
	}
	left, err := t.files.List(ctx, store.Query{Prefix: root, Shallow: true})
	empty := transfer.Dirs{}
	for _, object := range left {
		if trash.IsName(object.Name()) {
			empty.Add(object.Join(lease.DirName), object.Location)
		}
	}
	return cmp.Or(err, t.files.Prune(ctx, empty))
}

func (t *table) expunge(ctx context.Context, entries []trash.Entry) error {
	if t.job.DryRun {
		return t.deleteEntries(ctx, t.files, entries)
	}
	// The claim makes a directory for a local table that has been removed.
	_, existed, err := statIfAny(ctx, t.files, t.dir)
	if err != nil && !t.dir.IsS3() {
		return err
	}
	err = t.holding(ctx, t.trashClaim(), func(held *lease.Lease) error {
		readers, err := t.deadJobs(ctx, t.trashClaim())
		if err != nil {
			return err
		}
		entries = slices.DeleteFunc(entries, func(entry trash.Entry) bool {
			needed := slices.ContainsFunc(readers, func(reader *journal.Stored) bool { return entry.Dir.Overlaps(reader.Source) })
			if needed {
				t.report.notice("%s stays: an unfinished job reads it; run s3mover recover %s", entry.Dir, t.dir)
			}
			return needed
		})
		t.touched.Store(true)
		return t.deleteEntries(ctx, t.files.Guarded(held.Check), entries)
	})
	if existed || t.dir.IsS3() {
		return err
	}
	return cmp.Or(err, t.files.Prune(ctx, transfer.Dirs{t.dir: {}}))
}

func (t *table) deleteEntries(ctx context.Context, files *transfer.Client, entries []trash.Entry) error {
	var deletes errgroup.Group
	deletes.SetLimit(entriesAtOnce)
	for _, entry := range entries {
		deletes.Go(func() (err error) {
			var held trash.Totals
			if t.job.DryRun {
				held, err = t.contents(ctx, entry, entry.Table)
			} else {
				held, err = trash.Expunge(ctx, files, entry)
			}
			if t.report.add(held); err == nil {
				t.report.emit(t.describeEntry(Deleted, entry, held))
			}
			return err
		})
	}
	return deletes.Wait()
}
