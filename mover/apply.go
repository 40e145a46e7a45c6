package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/store"
)

// apply changes the table. Once stop ends it starts no further partition.
func (e *execution) apply(stop context.Context) error {
	if e.resumed {
		e.started = len(e.plan.Partitions)
	}
	if e.plan.Kind == string(Remove) {
		return e.applyRemoval(stop)
	}
	return e.eachPartition(stop, e.plan.Partitions, e.applyPartition)
}

// eachPartition starts a partition only when the files of earlier ones no longer
// fill the workers: readers see a mixed partition for as short a time as can be.
func (e *execution) eachPartition(stop context.Context, parts []*journal.Partition, change func(*journal.Partition) error) error {
	window := int64(e.run.window())
	room := semaphore.NewWeighted(window)
	var running errgroup.Group
	running.SetLimit(cmp.Or(e.run.settings.PartitionThreads, -1))
	e.failure.Store(nil)
	var interrupt error
	for i, part := range parts {
		weight := min(int64(max(len(part.Old), len(part.New), 1)), window)
		if room.Acquire(stop, weight) != nil {
			interrupt = context.Cause(stop)
		}
		if interrupt != nil || e.failed() != nil {
			break
		}
		e.started = max(e.started, i+1)
		task := func() error {
			defer room.Release(weight)
			// The wait for a free partition thread may have outlasted an interrupt.
			if err := cmp.Or(context.Cause(stop), e.failed()); err != nil {
				return err
			}
			return e.fail(change(part))
		}
		if !running.TryGo(task) {
			e.run.report.heldBy(settings.KeyPartitionThreads)
			running.Go(task)
		}
	}
	err := running.Wait()
	return cmp.Or(e.failed(), err, interrupt)
}

func (e *execution) fail(err error) error {
	if err != nil {
		e.failure.CompareAndSwap(nil, &err)
	}
	return err
}

func (e *execution) failed() error {
	if err := e.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// eachFile calls step for n files. After a failure anywhere in the job it starts
// no more, but lets those in flight end: a rollback must see their effects.
func (e *execution) eachFile(n int, step func(i int) error) error {
	var running errgroup.Group
	running.SetLimit(e.run.window())
	for i := 0; i < n && e.failed() == nil; i++ {
		running.Go(func() error { return e.fail(step(i)) })
	}
	return cmp.Or(running.Wait(), e.failed())
}

// applyPartition saves every old file before it changes any: old and new files
// often share names, and afterwards the trash has the only old copy.
func (e *execution) applyPartition(part *journal.Partition) error {
	dir, source := e.plan.DirOf(part), e.plan.SourceOf(part)
	now, err := e.survey(part, e.resumed)
	if err != nil {
		return err
	}
	err = e.eachFile(len(part.Old), func(i int) error {
		return e.blame(part.Old[i].In(dir), "copy to the trash", e.save(now, part.Old[i]))
	})
	if err != nil {
		return err
	}
	leaving, inTheWay := unreplaced(part)
	if inTheWay {
		if err := e.deleteOld(now, leaving); err != nil {
			return err
		}
		leaving = nil
	}
	err = e.eachFile(len(part.New), func(i int) error {
		return e.blame(part.New[i].In(source), "copy into the table", e.bringIn(now, &part.New[i]))
	})
	if err != nil {
		return err
	}
	if err := e.deleteOld(now, leaving); err != nil {
		return err
	}
	if e.isOwn() {
		e.run.report.reportPartition(e.plan, part)
	}
	return nil
}

// isOwn reports whether the user asked for this plan, rather than merely met it.
func (e *execution) isOwn() bool { return e.plan.Command == e.run.command || e.run.job.Kind == Recover }

// blame names the object in an error, and counts it if the job is this run's own.
func (e *execution) blame(object store.Object, step string, err error) error {
	if err == nil {
		return nil
	}
	if !e.resumed && e.ctx.Err() == nil {
		e.run.report.fail(object, fmt.Errorf("%s: %w", step, err))
	}
	return fmt.Errorf("%s: %s: %w", object.Location, step, err)
}

// save copies an old file to the trash. Whatever the entry already has under
// that name is the old file, since only a copy pinned to its ETag puts it there.
func (e *execution) save(now *survey, file journal.File) error {
	if _, saved := now.saved[file.Name]; saved || e.plan.Purge || isMarker(file) {
		return nil
	}
	old := file.In(now.dir)
	_, err := e.placer.place(e.ctx, old, store.Target{Location: e.entry.Holding(old.Location), IfAbsent: true})
	return err
}

func (e *execution) bringIn(now *survey, file *journal.Incoming) error {
	source, name := file.In(now.source), file.Loaded().Name
	to := store.Target{Location: now.dir.Join(string(name))}
	found, exists := now.find(name)
	etag := found.ETag
	var err error
	switch {
	case !exists || now.isOld(name):
		to.IfAbsent, to.IfMatch = !exists, found.ETag
		etag, err = e.placer.place(e.ctx, source, to)
	case found.ETag != file.ETag:
		etag, err = e.placer.accept(e.ctx, source, found)
	}
	if err == nil {
		file.ArriveAs("", etag)
	}
	return err
}

// unreplaced returns the old files that no new one has the name of, and whether
// any stands where a new one needs a directory, or the reverse.
func unreplaced(part *journal.Partition) (leaving []journal.File, inTheWay bool) {
	if len(part.Old) == 0 {
		return nil, false
	}
	isDir := make(map[string]bool, len(part.New))
	replaced := make(map[format.Bytes]bool, len(part.New))
	for _, file := range part.New {
		name := file.Loaded().Name
		top, _, nested := strings.Cut(string(name), "/")
		isDir[top], replaced[name] = nested, true
	}
	for _, file := range part.Old {
		if !replaced[file.Name] {
			leaving = append(leaving, file)
			top, _, nested := strings.Cut(string(file.Name), "/")
			newIsDir, shared := isDir[top]
			inTheWay = inTheWay || shared && newIsDir != nested
		}
	}
	return leaving, inTheWay
}

// deleteOld deletes old files that the trash holds, and what a killed process left unfinished.
func (e *execution) deleteOld(now *survey, files []journal.File) error {
	doomed := now.temporaries
	for _, file := range files {
		if found, exists := now.find(file.Name); exists && !now.isOld(file.Name) {
			return e.blame(found, "delete", errChanged)
		} else if exists {
			doomed = append(doomed, found)
		}
	}
	var reported sync.Mutex
	var failure error
	e.files.DeleteEach(e.ctx, doomed, func(object store.Object, err error) {
		reported.Lock()
		defer reported.Unlock()
		failure = cmp.Or(failure, e.blame(object, "delete", asChanged(err)))
	})
	return cmp.Or(failure, e.pruneTable(now.dir, files))
}

func asChanged(err error) error {
	if errors.Is(err, store.ErrPrecondition) {
		return errChanged
	}
	return err
}

// pruneTable removes the local directories that held files, but not the table,
// nor a partition that a load has emptied on purpose.
func (e *execution) pruneTable(dir store.Location, files []journal.File) error {
	top := e.plan.Table
	if e.plan.Kind == string(Load) && e.plan.State == journal.Planned || !top.Contains(dir) {
		top = dir
	}
	emptied := transfer.Dirs{}
	for _, file := range files {
		emptied.Add(file.In(dir).Location, top)
	}
	delete(emptied, top)
	return e.files.Prune(e.ctx, emptied)
}
