package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

var errIrreversible = errors.New("it has replaced files with the trash off, so it can only go forward (or be given up: s3mover recover --abandon)")

// rollBack turns a planned job around. The turn is stored first, so that no
// later process takes a half-reverted partition forward.
func (e *execution) rollBack() error {
	if e.resumed {
		e.started = len(e.plan.Partitions)
	}
	if e.plan.Purge {
		if err := e.eachPartition(e.ctx, e.plan.Partitions[:e.started], e.checkIntact); err != nil {
			return err
		}
	}
	e.plan.State = journal.Reverting
	if _, err := journal.Save(e.ctx, e.files, e.plan); err != nil {
		return err
	}
	return e.revert()
}

func (e *execution) checkIntact(part *journal.Partition) error {
	now, err := e.survey(part, true)
	if err == nil && slices.ContainsFunc(part.Old, func(file journal.File) bool { return !isMarker(file) && !now.isOld(file.Name) }) {
		return errIrreversible
	}
	return err
}

// revert puts the table back, and keeps the entry only if it still holds something.
func (e *execution) revert() error {
	if e.resumed {
		e.started = len(e.plan.Partitions)
	}
	if err := e.eachPartition(e.ctx, e.plan.Partitions[:e.started], e.revertPartition); err != nil {
		return err
	}
	if err := e.unregister(); err != nil {
		return err
	}
	held, err := e.files.List(e.ctx, store.Query{Prefix: e.entry.Dir})
	if errors.Is(err, store.ErrDenied) && e.plan.Purge {
		return e.deletePlan()
	} else if err != nil {
		return err
	}
	if slices.ContainsFunc(held, e.entry.IsContent) {
		e.run.report.notice("job %s keeps some files in %s, which may have no other copy", e.plan.Entry, e.entry.Dir)
		e.entry.State, e.entry.Closed = trash.Reverted, time.Now().UTC()
		err = trash.Save(e.ctx, e.files, e.entry)
	} else {
		_, err = trash.Discard(e.ctx, e.files, e.entry)
	}
	if err != nil {
		return err
	}
	return e.deletePlan()
}

func (e *execution) revertPartition(part *journal.Partition) error {
	now, err := e.survey(part, true)
	if err != nil {
		return err
	}
	ours, err := e.withdrawAll(now)
	if err != nil {
		return err
	}
	doomed, added := now.temporaries, make([]journal.File, len(part.New))
	for i, file := range part.New {
		added[i] = file.Loaded()
		if _, replacedOld := now.saved[added[i].Name]; ours[added[i].Name] && !replacedOld {
			doomed = append(doomed, now.present[added[i].Name])
		}
	}
	if err := cmp.Or(e.files.Delete(e.ctx, doomed...), e.pruneTable(now.dir, added)); err != nil {
		return err
	}
	spare := make([]store.Object, len(part.Old))
	err = e.eachFile(len(part.Old), func(i int) (err error) {
		spare[i], err = e.putBack(now, part.Old[i].Name, ours[part.Old[i].Name])
		return err
	})
	if err != nil {
		return err
	}
	return e.files.Delete(e.ctx, slices.DeleteFunc(spare, func(object store.Object) bool { return object.Key == "" })...)
}

// withdrawAll returns the names under which the table holds this job's new
// files, having made sure that each has another copy.
func (e *execution) withdrawAll(now *survey) (map[format.Bytes]bool, error) {
	var names commonStart
	for _, file := range now.part.New {
		names.add(file.Name)
	}
	if !names.any {
		return nil, nil
	}
	sources, err := e.index(now.source, names.prefix())
	if store.Transient(err) || e.ctx.Err() != nil {
		return nil, cmp.Or(err, context.Cause(e.ctx))
	}
	var mu sync.Mutex
	ours := map[format.Bytes]bool{}
	return ours, e.eachFile(len(now.part.New), func(i int) error {
		file := now.part.New[i]
		isOurs, err := e.withdraw(now, file, sources[file.Name])
		mu.Lock()
		defer mu.Unlock()
		ours[file.Loaded().Name] = isOurs
		return err
	})
}

// withdraw reports whether the table's file is the job's copy of file, and may
// go. source is what the source holds under that name now, if anything.
func (e *execution) withdraw(now *survey, file journal.Incoming, source store.Object) (bool, error) {
	name := file.Loaded().Name
	found, exists := now.present[name]
	saved, isSaved := now.saved[name]
	if _, replacesOld := journal.Find(now.part.Old, name); !exists || now.isOld(name) || replacesOld && !isSaved {
		return false, nil
	}
	if found.RenamesTo(now.source) && found.ETag == file.ETag && source.ETag == "" {
		// It came by a rename, so this is the source's only copy, whatever else has the same bytes.
		_, err := e.placer.place(e.ctx, found, store.Target{Location: file.In(now.source).Location, IfAbsent: true})
		return err == nil, err
	}
	if isSaved {
		if restored, err := e.files.Identical(e.ctx, saved, found); restored || err != nil {
			return false, err
		}
	}
	if source.ETag != "" {
		// With the planned source at hand, content tells our copy from another writer's file.
		if same, err := e.files.Identical(e.ctx, source, found); same || err != nil || source.ETag == file.ETag {
			return same, err
		}
	}
	if found.Size != file.Size {
		return false, nil
	}
	_, err := e.placer.place(e.ctx, found, store.Target{Location: e.entry.Withdrawn(found.Location)})
	return err == nil, err
}

// putBack restores an old file, and returns its trash copy if that is now spare.
func (e *execution) putBack(now *survey, name format.Bytes, replaceFound bool) (store.Object, error) {
	saved, isSaved := now.saved[name]
	found, exists := now.present[name]
	var err error
	switch {
	case !isSaved || now.isOld(name):
	case !exists || replaceFound:
		_, err = e.placer.place(e.ctx, saved, store.Target{Location: now.dir.Join(string(name)), IfAbsent: !exists, IfMatch: found.ETag})
	default:
		if err = checkIdentical(e.ctx, e.files, saved, found); errors.Is(err, errOccupied) {
			e.run.report.notice("another writer has replaced %s; the older file stays at %s", found.Location, saved.Location)
			return store.Object{}, nil
		}
	}
	if err != nil {
		return store.Object{}, fmt.Errorf("put back %s: %w", saved.Location, err)
	}
	return saved, nil
}
