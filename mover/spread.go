package mover

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/store"
)

// ErrFenced is what a Step's Fence must wrap. The step then stops as if its process had died.
var ErrFenced = lease.ErrLost

// Step is one attempt at a part of a job that is spread over several machines: Begin,
// then RunBatch for each batch in any order, then End. All get the same Job, with
// a Ticket, and with Resumed set where an earlier attempt at that part may have run.
type Step struct {
	Observer Observer
	// Fence is asked before each write. Once it has returned an error it must always do so.
	Fence func() error
}

// Split is how a job divides. It holds references, and never lists files.
type Split struct {
	// Plan is empty for a Move, which has none.
	Plan PlanReference `json:"plan,omitzero"`
	// Batches is empty if Begin has taken the job to its end.
	Batches []Batch `json:"batches,omitempty"`
	// Serial batches must run one at a time, or the job would pass its caps on threads.
	Serial bool `json:"serial,omitempty"`
}

// PlanReference names one version of a stored plan.
type PlanReference struct {
	Table      store.Location `json:"table"`
	Entry      string         `json:"entry"`
	ETag       string         `json:"etag"`
	HeaderSize int64          `json:"header_size"`
}

// Batch is a section of a plan, or a range of a Move's keys.
type Batch struct {
	Section journal.Section `json:"section,omitzero"`
	// The range is the keys above After, up to and including Until (empty for no end).
	After []byte `json:"after,omitempty"`
	Until []byte `json:"until,omitempty"`
	// Files is what the batch adds to the job's progress, and Bytes their size.
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes,omitempty"`
}

// Tally is what the steps so far have done.
type Tally struct {
	Summary      Summary `json:"summary"`
	FirstFailure string  `json:"first_failure,omitempty"`
	// Unsettled are the batches that left something for End to do.
	Unsettled []journal.Section `json:"unsettled,omitempty"`
	// Failure, or else Interrupted, is why not every batch was done.
	Failure     string `json:"failure,omitempty"`
	Interrupted bool   `json:"interrupted,omitempty"`
}

// Add takes in a batch's tally.
func (t *Tally) Add(other Tally) {
	sum, more := &t.Summary, other.Summary
	sum.Objects += more.Objects
	sum.Bytes += more.Bytes
	sum.Skipped += more.Skipped
	sum.Failed += more.Failed
	sum.Requests += more.Requests
	sum.Recovered += more.Recovered
	sum.HeldBy = slices.Compact(slices.Sorted(slices.Values(append(sum.HeldBy, more.HeldBy...))))
	t.Unsettled = append(t.Unsettled, other.Unsettled...)
	t.FirstFailure, t.Failure = cmp.Or(t.FirstFailure, other.FirstFailure), cmp.Or(t.Failure, other.Failure)
	t.Interrupted = t.Interrupted || other.Interrupted
}

// Begin checks and plans a job. One that is small, or of a kind that does not
// divide, it runs to its end, and then its error is Run's.
func (m *Mover) Begin(ctx context.Context, job Job, step Step) (split Split, tally Tally, err error) {
	r, err := m.newStep(job, step)
	if err != nil {
		return split, tally, m.ended(job, Summary{}, refuse(err))
	}
	if !job.DryRun {
		r.split = &split
	}
	if err = r.perform(r.files.Counting(ctx)); err != nil || len(split.Batches) == 0 {
		return Split{}, r.tally(), m.ended(job, r.summarize(), r.conclude(ctx, err))
	}
	split.Serial = r.settings.MoveThreads+r.settings.PartitionThreads > 0
	return split, r.tally(), nil
}

// RunBatch does one batch. Its error is only ever ErrFenced: any other is in the tally, for End to act on.
func (m *Mover) RunBatch(ctx context.Context, job Job, plan PlanReference, batch Batch, step Step) (Tally, error) {
	r, err := m.newStep(job, step)
	if err != nil {
		return Tally{Failure: err.Error()}, nil
	}
	defer r.closeCatalogs()
	if job.Kind == Move {
		r.keys = &batch
		err = r.move(r.files.Counting(ctx))
	} else {
		err = r.openTable(plan.Table).applySection(r.files.Counting(ctx), plan, batch.Section)
	}
	tally := r.tally()
	if r.unsettled {
		tally.Unsettled = append(tally.Unsettled, batch.Section)
	}
	switch {
	case errors.Is(err, ErrFenced):
		return tally, err
	case err != nil && ctx.Err() != nil && errors.Is(err, context.Cause(ctx)):
		tally.Interrupted = true
	case err != nil:
		tally.Failure = advise(err).Error()
	}
	return tally, nil
}

// End commits the job or, after a failure, rolls it back. It returns what Run would have.
func (m *Mover) End(ctx context.Context, job Job, plan PlanReference, tally Tally, step Step) (Summary, error) {
	r, err := m.newStep(job, step)
	if err != nil {
		return tally.Summary, m.ended(job, tally.Summary, err)
	}
	defer r.closeCatalogs()
	r.report.summary, r.report.firstFailure = tally.Summary, tally.FirstFailure
	r.touched.Store(true)
	if job.Kind == Move {
		err = r.endMove(r.files.Counting(ctx), tally)
	} else {
		err = r.openTable(plan.Table).endPlan(r.files.Counting(ctx), plan, tally)
	}
	summary := r.summarize()
	summary.Requests += tally.Summary.Requests
	return summary, m.ended(job, summary, r.conclude(ctx, err))
}

func (m *Mover) newStep(job Job, step Step) (*run, error) {
	r, err := m.newRun(job, step.Observer)
	if err == nil {
		r.files = r.files.Guarded(step.Fence)
	}
	return r, err
}

func (r *run) tally() Tally {
	return Tally{Summary: r.summarize(), FirstFailure: r.report.firstFailure}
}

// stopped returns why the batches ended early, or nil.
func (t Tally) stopped() error {
	switch {
	case t.Failure != "":
		return errors.New(t.Failure)
	case t.Interrupted:
		return errUnfinished
	}
	return nil
}
