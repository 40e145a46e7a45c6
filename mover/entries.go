package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// findEntries returns the trash entries of the tables in or above a directory,
// oldest first. It looks in each .Trash from the directory upward, and takes a
// .Trash itself to mean the directory that holds it.
func (r *run) findEntries(ctx context.Context) (subject store.Location, entries []trash.Entry, unreadable []error, err error) {
	subject = r.destination
	if subject.Name()+"/" == trash.DirName {
		subject = subject.Parent()
	}
	var roots []store.Location
	if r.mover.trashRoot != nil {
		roots = append(roots, *r.mover.trashRoot)
	} else {
		for _, dir := range append(subject.Dir().Ancestors(), subject.Dir()) {
			if root := dir.Join(trash.DirName); r.mover.permit(root) == nil {
				roots = append(roots, root)
			}
		}
	}
	found, failures := make([][]trash.Entry, len(roots)), make([][]error, len(roots))
	denials := make([]error, len(roots))
	err = r.eachDirectory(ctx, len(roots), func(ctx context.Context, i int) (err error) {
		found[i], failures[i], err = trash.List(ctx, r.files, roots[i], func(string) bool { return true })
		if errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrNotRegular) {
			denials[i], err = err, nil // A policy may show nothing above the warehouse.
		}
		return err
	})
	entries = slices.DeleteFunc(slices.Concat(found...), func(entry trash.Entry) bool {
		// An entry is input: it counts only in the trash that its table really uses.
		inPlace := r.mover.trashOf(entry.Table) == entry.Dir.Parent() && r.mover.permit(entry.Table) == nil
		return !inPlace || !entry.Table.Overlaps(subject) && subject.Dir() != entry.Dir.Parent()
	})
	slices.SortFunc(entries, trash.Compare)
	if err == nil && len(roots) > 0 && !slices.Contains(denials, nil) {
		err = denials[0]
	}
	return subject, entries, slices.Concat(failures...), err
}

// chooseEntry returns the entry that the job's Target names, or else the last that suits.
func (r *run) chooseEntry(entries []trash.Entry, unreadable []error, suits func(trash.Entry) (bool, error)) (*trash.Entry, error) {
	for _, entry := range slices.Backward(entries) {
		if r.job.Target != "" && r.job.Target != entry.Job && strings.TrimSuffix(r.job.Target, "/") != entry.Name() {
			continue
		}
		if ok, err := suits(entry); err != nil {
			return nil, err
		} else if !ok {
			continue
		}
		if r.job.Target == "" && len(unreadable) > 0 {
			return nil, fmt.Errorf("name the job, since the latest may be one that cannot be read: %w", unreadable[0])
		}
		return &entry, nil
	}
	if len(unreadable) > 0 {
		return nil, unreadable[0]
	}
	return nil, nil
}

func (r *run) readRecord(ctx context.Context, entry trash.Entry) (*journal.Plan, error) {
	stored, err := journal.Read(ctx, r.files, store.Object{Location: entry.Record()}, entry.Table, entry.Name())
	if err != nil {
		return nil, err
	}
	return stored.Plan()
}

// contents counts what an entry holds now of the subject.
func (r *run) contents(ctx context.Context, entry trash.Entry, subject store.Location) (trash.Totals, error) {
	return r.countContents(ctx, entry, subject, math.MaxInt64)
}

func (r *run) holdsAny(ctx context.Context, entry trash.Entry, subject store.Location) (bool, error) {
	held, err := r.countContents(ctx, entry, subject, 1)
	return held.Objects > 0, err
}

func (r *run) countContents(ctx context.Context, entry trash.Entry, subject store.Location, enough int64) (totals trash.Totals, _ error) {
	within := entry.Dir
	if entry.Table.Contains(subject) && entry.Table != subject.Dir() {
		within = entry.Holding(subject.Bare())
	}
	for page, err := range r.files.Walk(ctx, store.Query{Prefix: within}) {
		for _, object := range page {
			if entry.IsContent(object) && within.Contains(object.Location) {
				totals.Objects++
				totals.Bytes += object.Size
			}
		}
		if err != nil || totals.Objects >= enough {
			return totals, err
		}
	}
	return totals, nil
}

func (r *run) listTrash(ctx context.Context) error {
	subject, entries, unreadable, err := r.findEntries(ctx)
	if err != nil {
		return err
	}
	held := make([]trash.Totals, len(entries))
	err = r.eachDirectory(ctx, len(entries), func(ctx context.Context, i int) (err error) {
		held[i], err = r.contents(ctx, entries[i], subject)
		return err
	})
	if err != nil {
		return err
	}
	for i, entry := range entries {
		if held[i].Objects > 0 || subject.Contains(entry.Table) || subject.Contains(entry.Dir) {
			r.report.add(held[i])
			r.report.emit(r.describeEntry(TrashEntry, entry, held[i]))
		}
	}
	r.reportUnreadable(unreadable)
	return nil
}

func (r *run) describeEntry(what EventType, entry trash.Entry, held trash.Totals) Event {
	details := &EntryDetails{Job: entry.Job, Kind: entry.Kind, Table: entry.Table.String(), State: entry.State}
	if entry.State != trash.Open {
		details.Expires = entry.Closed.Add(r.settings.TrashInterval)
	}
	return Event{Type: what, Location: entry.Dir.String(), Size: held.Bytes, Files: &held.Objects, Modified: cmp.Or(entry.Closed, entry.Opened), EntryDetails: details}
}

func (r *run) reportUnreadable(failures []error) {
	for _, err := range failures {
		r.report.fail(store.Object{Location: r.destination}, err)
	}
}
