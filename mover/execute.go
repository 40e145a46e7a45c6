package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// execution takes one plan through its states, under a lease:
//
//	planned --apply, register--> committed --clean the source--> entry closed, plan deleted
//	   \--failure--> reverting --put the table back--> entry closed, plan deleted
//
// Every step can be repeated, and the plan is the first thing written and the
// last deleted, so a crash anywhere leaves a job that the next process can finish.
type execution struct {
	run   *run
	plan  *journal.Plan
	entry trash.Entry
	held  *lease.Lease
	// files stops writing when the lease runs out.
	files  *transfer.Client
	placer placer
	// ctx ends with the lease, but not with an interrupt: started work must finish.
	ctx context.Context
	// resumed is true if an earlier process may have done any part of the plan.
	resumed bool
	// registering is true once this process may have changed the catalog.
	registering bool
	// started counts the partitions that may have been changed, from the first.
	started int
	// failure is the first reason why the plan cannot be applied.
	failure atomic.Pointer[error]
}

var (
	// errReverted marks a job that failed and left the table as it found it.
	errReverted     = errors.New("the job was rolled back, and the table is as it was")
	errWasReverting = fmt.Errorf("%w: it died while rolling back", errReverted)
)

func (t *table) newExecution(plan *journal.Plan, held *lease.Lease) *execution {
	files := t.files.Guarded(held.Check)
	// Planning has told the source from the table.
	return &execution{run: t.run, plan: plan, entry: entryOf(plan.Header), held: held, files: files, placer: placer{files, true}, ctx: held.Context()}
}

// entryOf returns a job's trash entry as it is when opened.
func entryOf(header journal.Header) trash.Entry {
	return trash.Entry{
		Dir: header.Trash.Join(header.Entry).Dir(), State: trash.Open, Job: header.Job, Kind: header.Kind,
		Command: header.Command, Table: header.Table, Undoes: header.Undoes, Opened: header.Opened,
	}
}

// start executes a plan that this process has just made.
func (e *execution) start(stop context.Context) error {
	if err := context.Cause(stop); err != nil {
		return err
	}
	encoded, err := journal.Save(e.ctx, e.files, e.plan)
	if err != nil {
		return err
	}
	if err := e.saveEntry(); err != nil {
		if !store.Transient(err) {
			err = cmp.Or(e.deletePlan(), err)
		}
		return fmt.Errorf("the trash cannot be written, so nothing was changed (s3mover.trash.root moves it, --purge does without): %w", err)
	}
	e.run.touched.Store(true)
	if e.run.split != nil && len(encoded.Sections) > 1 && e.plan.Kind != string(Move) {
		return e.handOver(encoded)
	}
	e.plan.MakeRoom()
	if err := e.proceed(stop); err != nil {
		return err
	}
	e.run.adopt(e.entry)
	return nil
}

// finish completes a dead job in whichever direction it can go.
func (e *execution) finish(stop context.Context) error {
	err := e.unlessClosed(func() error {
		if e.plan.State == journal.Reverting {
			return cmp.Or(e.revert(), errWasReverting)
		}
		if e.plan.State == journal.Planned {
			if err := e.saveEntry(); err != nil {
				return e.giveUp(err)
			}
		}
		return e.proceed(stop)
	})
	switch {
	case errors.Is(err, errReverted) && !errors.Is(err, ErrCanceled):
		e.run.report.notice("job %s could not finish: %v", e.plan.Entry, err)
		return e.run.noteRollback(err)
	case err != nil:
		e.run.touched.Store(true)
		return fmt.Errorf("recover job %s: %w", e.plan.Entry, err)
	}
	e.run.report.notice("finished job %s, which had been interrupted", e.plan.Entry)
	e.run.noteFinished(e.entry)
	return nil
}

// unlessClosed runs step, unless the job died with only its plan left to delete.
func (e *execution) unlessClosed(step func() error) error {
	entry, err := trash.Read(e.ctx, e.files, e.entry.Dir)
	if err == nil && entry.State != trash.Open {
		e.entry = entry
		return e.deletePlan()
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrDenied) {
		return err
	}
	return step()
}

// proceed takes a planned or committed job to its end.
func (e *execution) proceed(stop context.Context) error {
	if e.plan.State != journal.Planned {
		return e.clean(e.plan.Encode())
	}
	e.run.report.progress.Total.Add(work(e.plan.Partitions))
	if err := e.apply(stop); err != nil {
		unwanted := errors.Is(err, ErrCanceled) && e.isOwn()
		if stop.Err() != nil && errors.Is(err, context.Cause(stop)) && !unwanted {
			return err
		}
		return e.giveUp(err)
	}
	return e.commit()
}

// commit takes an applied plan to its end.
func (e *execution) commit() error {
	// A catalog that is away cannot be rolled back either, so the job waits for a rerun.
	if err := e.register(); store.Transient(err) || errors.Is(err, ErrNotAllowed) {
		return e.unfinished(err)
	} else if err != nil {
		return e.giveUp(err)
	}
	e.plan.State = journal.Committed
	return e.clean(journal.Save(e.ctx, e.files, e.plan))
}

// clean takes a committed plan to its end, given its encoding or the failure to store that.
func (e *execution) clean(record journal.Encoded, err error) error {
	if err != nil {
		return e.unfinished(err)
	}
	e.entry.Totals = totalsOf(e.plan)
	for _, part := range e.plan.Partitions {
		part.Old, part.Kept = nil, nil // The listing that follows can use their memory.
	}
	e.plan.MakeRoom()
	err = together(e.cleanSource, func() error {
		return e.keep(func() error { return e.files.Put(e.ctx, e.entry.Record(), record.Data) })
	})
	if err != nil {
		return fmt.Errorf("%s is complete, but job %s has not cleaned up, which the same command or s3mover recover will do: %w", e.plan.Table, e.plan.Entry, err)
	}
	return e.close(trash.Done)
}

// giveUp rolls back a plan that cannot be applied, if it can.
func (e *execution) giveUp(cause error) error {
	if lost := e.files.MayWrite(); lost != nil {
		return e.unfinished(lost)
	}
	if err := e.rollBack(); err != nil {
		return e.unfinished(fmt.Errorf("%w; and it was not rolled back: %s", cause, err.Error()))
	}
	return fmt.Errorf("%w: %w", errReverted, cause)
}

func (e *execution) unfinished(err error) error {
	return fmt.Errorf("job %s is unfinished in %s, and nothing is lost; see s3mover recover: %w", e.plan.Entry, e.plan.Table, err)
}

func (e *execution) close(state trash.State) error {
	e.entry.State, e.entry.Closed = state, time.Now().UTC()
	if err := e.saveEntry(); err != nil {
		return e.unfinished(err)
	}
	return e.deletePlan()
}

func (e *execution) saveEntry() error {
	return e.keep(func() error { return trash.Save(e.ctx, e.files, e.entry) })
}

// keep writes part of the job's record. With the trash off, only a load or a
// named job has one, and does without where the trash is closed to it.
func (e *execution) keep(write func() error) error {
	if e.plan.Purge && e.plan.Kind != string(Load) && !e.plan.Named {
		return nil
	}
	err := write()
	if e.plan.Purge && !e.plan.Named && !store.Transient(err) && !errors.Is(err, lease.ErrLost) {
		return nil
	}
	return err
}

func (e *execution) deletePlan() error {
	return e.files.Delete(e.ctx, store.Object{Location: journal.At(e.plan.Table, e.plan.Entry)})
}
