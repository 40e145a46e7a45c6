package mover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// undo is an overwrite whose source is a load's trash entry.
type undo struct {
	*table
	load   trash.Entry
	record *journal.Plan
	// later holds the table's entries that closed after the load's.
	later   []trash.Entry
	history transfer.Memo[string, lineage]
}

func (r *run) undo(ctx context.Context) error {
	dir, below := partition.TableOf(r.destination)
	if below != "" {
		return fmt.Errorf("undo reverts a whole load; name the table, %s", dir)
	}
	u := &undo{table: r.openTable(dir)}
	// Any unfinished load could turn out to be the last one.
	return u.change(ctx, wholeTable(dir), u.check)
}

func (u *undo) check(ctx context.Context) (*draft, error) {
	entries, unreadable, err := trash.List(ctx, u.files, u.mover.trashOf(u.dir), func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry trash.Entry) bool { return entry.Table != u.dir })
	chosen, err := u.chooseEntry(entries, unreadable, func(entry trash.Entry) (bool, error) {
		return entry.Kind == string(Load) && entry.State != trash.Reverted, nil
	})
	if err != nil {
		return nil, err
	}
	if chosen == nil {
		return nil, fmt.Errorf("%s has no load %s on record in %s; see s3mover trash list", u.dir, u.job.Target, u.mover.trashOf(u.dir))
	}
	if chosen.State != trash.Done {
		return nil, fmt.Errorf("job %s cannot be undone: its trash entry is %s", chosen.Job, chosen.State)
	}
	u.load, u.later = *chosen, entries[slices.IndexFunc(entries, func(entry trash.Entry) bool { return entry.Dir == chosen.Dir })+1:]
	if slices.ContainsFunc(entries, func(entry trash.Entry) bool { return entry.Undoes == chosen.Name() && entry.State == trash.Done }) {
		if u.finished != nil {
			u.adopt(*u.finished)
		} else {
			u.report.notice("job %s has been undone already; name an earlier job to go further back", chosen.Job)
		}
		return nil, nil
	}
	if u.record, err = u.readRecord(ctx, u.load); err != nil {
		return nil, err
	}
	if u.record.Purge && slices.ContainsFunc(u.record.Partitions, func(part *journal.Partition) bool { return len(part.Old) > 0 }) {
		return nil, fmt.Errorf("job %s cannot be undone: it ran with the trash off, and what it replaced is gone", chosen.Job)
	}
	return &draft{claim: lease.Claim{Source: u.load.Dir, Scope: u.record.Scope}, fill: u.fill}, nil
}

func (u *undo) fill(ctx context.Context, plan *journal.Plan) error {
	// The record of an undo is what makes repeating it harmless, so it always has a trash entry.
	plan.Undoes, plan.Purge, plan.Catalog = u.load.Name(), false, u.record.Catalog
	if plan.Catalog.Table != "" {
		// A catalog that is away should stop the job before it changes a file.
		if _, err := u.catalogOf(ctx, plan.Header); err != nil {
			return err
		}
	}
	if err := u.checkElsewhere(ctx, u.record); err != nil {
		return err
	}
	plan.Partitions = make([]*journal.Partition, len(u.record.Partitions))
	u.report.notice("undoing job %s, a load from %s at %s", u.load.Job, u.record.Source, u.load.Closed.Format(time.DateTime+" MST"))
	return u.eachDirectory(ctx, len(plan.Partitions), func(ctx context.Context, i int) (err error) {
		loaded := u.record.Partitions[i]
		part := &journal.Partition{Dir: loaded.Dir, At: loaded.At, From: format.Bytes(u.record.DirOf(loaded).Key), Kept: loaded.Kept}
		if loaded.Registration == journal.Add {
			part.Registration = journal.Drop
		}
		plan.Partitions[i] = part
		defer part.Compact()
		return together(func() (err error) {
			part.Old, err = u.added(ctx, loaded)
			return err
		}, func() (err error) {
			part.New, err = u.replaced(ctx, loaded)
			return err
		})
	})
}

// added returns the files that the load added, if the partition is as the load left it.
func (u *undo) added(ctx context.Context, loaded *journal.Partition) ([]journal.File, error) {
	dir := u.record.DirOf(loaded)
	expected, isNew := map[format.Bytes]string{}, map[format.Bytes]bool{}
	for _, file := range loaded.Kept {
		if !isMarker(file) {
			expected[file.Name] = file.ETag
		}
	}
	for _, file := range loaded.New {
		expected[file.Loaded().Name], isNew[file.Loaded().Name] = file.Loaded().ETag, true
	}
	objects, err := u.files.List(ctx, store.Query{Prefix: dir})
	if err != nil {
		return nil, err
	}
	var added []journal.File
	for _, object := range objects {
		file := journal.FileOf(object, dir)
		if partition.HiddenPart(string(file.Name)) != "" || partition.IsMarker(object) {
			continue
		}
		etag, known := expected[file.Name]
		if !known {
			return nil, u.changedSince(object.Location, "was added")
		}
		if etag != file.ETag {
			restored, err := u.history.Get(u.load.Name(), func() (lineage, error) { return u.readLineage(ctx) })
			if err != nil || !restored.leads(object.Location, etag, file.ETag) {
				return nil, cmp.Or(err, u.changedSince(object.Location, "was replaced"))
			}
		}
		if delete(expected, file.Name); isNew[file.Name] {
			added = append(added, file)
		}
	}
	for name := range maps.Keys(expected) {
		return nil, u.changedSince(dir.Join(string(name)), "was removed")
	}
	return added, nil
}

func (u *undo) changedSince(at store.Location, how string) error {
	return fmt.Errorf("job %s cannot be undone: %s %s since; undo the later loads first (see s3mover trash list)", u.load.Job, at, how)
}

// replaced returns the trash copies of what the load replaced, all of which must be there.
func (u *undo) replaced(ctx context.Context, loaded *journal.Partition) ([]journal.Incoming, error) {
	if len(loaded.Old) == 0 {
		return nil, nil
	}
	dir := u.load.Holding(u.record.DirOf(loaded))
	objects, err := u.files.List(ctx, store.Query{Prefix: dir})
	if err != nil {
		return nil, err
	}
	var saved []journal.Incoming
	for _, object := range objects {
		file := journal.IncomingOf(object, dir)
		if old, planned := journal.Find(loaded.Old, file.Name); planned && old.Size == file.Size && !isMarker(old) {
			saved = append(saved, file)
		}
	}
	for _, old := range loaded.Old {
		if _, found := journal.Find(saved, old.Name); !found && !isMarker(old) {
			return nil, fmt.Errorf("job %s cannot be undone: the trash no longer has %s", u.load.Job, old.In(dir).Location)
		}
	}
	return saved, nil
}

// lineage maps a version of a file to the ETag that it had once an undo had put it
// back. On stores whose ETags change with each copy, only this shows that it is the same file.
type lineage map[version]string

type version struct {
	at   store.Location
	etag string
}

func (l lineage) leads(at store.Location, from, to string) bool {
	for range len(l) {
		if from = l[version{at, from}]; from == to {
			return true
		}
	}
	return false
}

func (u *undo) readLineage(ctx context.Context) (lineage, error) {
	result := lineage{}
	for _, entry := range u.later {
		undone := slices.IndexFunc(u.later, func(other trash.Entry) bool { return other.Name() == entry.Undoes })
		if entry.State != trash.Done || undone < 0 {
			continue
		}
		records := make([]*journal.Plan, 2)
		for i, of := range []trash.Entry{u.later[undone], entry} {
			var err error
			if records[i], err = u.readRecord(ctx, of); err != nil {
				return nil, err
			}
		}
		for i, part := range records[1].Partitions[:min(len(records[0].Partitions), len(records[1].Partitions))] {
			for _, file := range part.New {
				if old, found := journal.Find(records[0].Partitions[i].Old, file.Name); found {
					result[version{old.In(records[1].DirOf(part)).Location, old.ETag}] = file.Loaded().ETag
				}
			}
		}
	}
	return result, nil
}
