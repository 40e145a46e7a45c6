package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// restore is an append whose source is a trash entry, and which renames nothing.
type restore struct {
	*table
	from trash.Entry
	// subject is the directory or file to bring back, within the entry's table.
	subject store.Location
}

func (r *run) restore(ctx context.Context) error {
	dir, claim := claimOn(r.destination.Dir())
	if _, err := r.openTable(dir).settle(ctx, claim); err != nil {
		return err
	}
	subject, entries, unreadable, err := r.findEntries(ctx)
	if err != nil {
		return err
	}
	// An emptied entry still counts, or repeating a restore would dig up an older one.
	entry, err := r.chooseEntry(entries, unreadable, func(entry trash.Entry) (bool, error) { return r.removedFrom(ctx, entry, subject) })
	if err != nil {
		return err
	}
	if entry == nil {
		return fmt.Errorf("the trash has no entry %s with files of %s; see s3mover trash list", r.job.Target, subject)
	}
	if subject.Contains(entry.Table) {
		subject = entry.Table
	}
	s := &restore{table: r.openTable(entry.Table), from: *entry, subject: subject}
	claim = lease.Claim{Source: entry.Holding(entry.Table), Scope: partition.NewScope(subject.Rel(entry.Table))}
	return s.change(ctx, claim, func(ctx context.Context) (*draft, error) {
		if holds, err := r.holdsAny(ctx, *entry, subject); holds || err != nil {
			return &draft{claim: claim, fill: s.fill}, err
		}
		done, err := s.adoptEarlier(ctx)
		if !done && err == nil {
			r.report.notice("all that job %s took from %s has been restored already", entry.Job, subject)
		}
		return nil, err
	})
}

// removedFrom reports whether the entry's job sent any file of subject to the trash.
func (r *run) removedFrom(ctx context.Context, entry trash.Entry, subject store.Location) (bool, error) {
	if entry.State != trash.Done {
		return r.holdsAny(ctx, entry, subject)
	}
	if entry.Totals.Trashed == 0 || subject.Contains(entry.Table) {
		return entry.Totals.Trashed > 0, nil
	}
	record, err := r.readRecord(ctx, entry)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(record.Partitions, func(part *journal.Partition) bool {
		return slices.ContainsFunc(part.Old, func(file journal.File) bool { return subject.Contains(file.In(record.DirOf(part)).Location) })
	}), nil
}

func (s *restore) fill(ctx context.Context, plan *journal.Plan) error {
	// Only under the lease is the entry safe from an expunge.
	entry, err := trash.Read(ctx, s.files, s.from.Dir)
	if err != nil {
		return err
	}
	if entry.State == trash.Open || entry.State == trash.Expunging {
		return fmt.Errorf("the entry %s is %s, and cannot be restored; an open one needs s3mover recover %s", entry.Dir, entry.State, entry.Table)
	}
	within := entry.Holding(s.subject)
	saved, err := s.files.List(ctx, store.Query{Prefix: within.Bare()})
	if err != nil {
		return err
	}
	byDir := map[partition.Path]*journal.Partition{}
	for _, object := range saved {
		if !entry.IsContent(object) || !within.Contains(object.Location) {
			continue
		}
		path, _ := partition.Split(object.Rel(plan.Source))
		if byDir[path] == nil {
			byDir[path] = &journal.Partition{Dir: format.Bytes(path), From: format.Bytes(path)}
			plan.Partitions = append(plan.Partitions, byDir[path])
		}
		byDir[path].New = append(byDir[path].New, journal.IncomingOf(object, plan.SourceOf(byDir[path])))
	}
	present := make([][]journal.File, len(plan.Partitions))
	err = s.eachDirectory(ctx, len(plan.Partitions), func(ctx context.Context, i int) (err error) {
		present[i], err = s.dropPresent(ctx, plan, plan.Partitions[i])
		return err
	})
	plan.Partitions = slices.DeleteFunc(plan.Partitions, func(part *journal.Partition) bool { return len(part.New) == 0 })
	plan.Litter = slices.SortedFunc(slices.Values(slices.Concat(present...)), func(a, b journal.File) int { return cmp.Compare(a.Name, b.Name) })
	return err
}

// dropPresent takes out of the plan the files whose names are in use. It
// returns those that are there with the same content, and reports the others.
func (s *restore) dropPresent(ctx context.Context, plan *journal.Plan, part *journal.Partition) (identical []journal.File, err error) {
	dir, source := plan.DirOf(part), plan.SourceOf(part)
	var names commonStart
	// What a load replaced is another version of its partition, not more of it.
	whole := s.from.Kind == string(Load) && s.from.State == trash.Done && s.subject.Contains(dir)
	if whole {
		names.add("")
	}
	for _, file := range part.New {
		names.add(file.Name)
	}
	objects, err := s.files.List(ctx, store.Query{Prefix: dir.Join(names.prefix())})
	if err != nil {
		return nil, err
	}
	taken := map[format.Bytes]bool{}
	for _, found := range objects {
		name := format.Bytes(found.Rel(dir))
		file, wanted := journal.Find(part.New, name)
		isData := partition.HiddenPart(string(name)) == "" && !partition.IsMarker(found)
		if wanted {
			taken[name], err = true, checkIdentical(ctx, s.files, file.In(source), found)
		} else if whole && isData {
			err = errOccupied
		}
		switch occupied := errors.Is(err, errOccupied); {
		case occupied && whole:
			return nil, fmt.Errorf("%s has newer data, such as %s, and the restored rows would be read beside it; use s3mover undo, or rm the partition first", dir, found.Location)
		case occupied:
			s.report.fail(file.In(source), fmt.Errorf("%w; it stays in the trash", err))
		case err != nil:
			return nil, err
		case wanted:
			identical = append(identical, journal.FileOf(file.In(source), plan.Source))
		}
		err = nil
	}
	part.New = slices.DeleteFunc(part.New, func(file journal.Incoming) bool { return taken[file.Name] })
	return identical, nil
}
