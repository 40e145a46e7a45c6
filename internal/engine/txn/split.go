package txn

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/store"
)

// Splitter is job.Work that several machines can share.
type Splitter interface {
	// Split is Execute for a small job. A large one it only prepares, and cuts into batches.
	Split(ctx context.Context) (Split, error)
}

// Split is how a job divides. It holds references, and never lists files.
type Split struct {
	Reference Reference `json:"plan,omitzero"`
	// Batches is empty if the job has ended.
	Batches []Batch `json:"batches,omitempty"`
	// Serial batches must run one at a time, or the job would pass its caps on threads.
	Serial bool `json:"serial,omitempty"`
}

// Reference names a distributed run and, unless it is a move, one version of its stored plan.
type Reference struct {
	Table      store.Location `json:"table"`
	Run        string         `json:"entry"`
	ETag       string         `json:"etag"`
	HeaderSize int64          `json:"header_size"`
	// Batches is how many there are.
	Batches int `json:"batches,omitempty"`
}

// HasPlan is false for a move, whose batches are ranges of keys.
func (r Reference) HasPlan() bool { return r.ETag != "" }

// Batch is a section of a plan, or a range of a move's keys.
type Batch struct {
	// Section has a move's batch number as its End.
	Section plan.Section `json:"section,omitzero"`
	// The range is the keys above After, up to and including Until (empty for no end).
	After []byte `json:"after,omitempty"`
	Until []byte `json:"until,omitempty"`
	// Files is what the batch adds to the job's progress, and Bytes their size.
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes,omitempty"`
}

// Tally is what the steps of a distributed job have done so far.
type Tally struct {
	Summary      job.Summary `json:"summary"`
	FirstFailure string      `json:"first_failure,omitempty"`
	Receipts     []Receipt   `json:"receipts,omitempty"`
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
	t.Receipts = append(t.Receipts, other.Receipts...)
	t.FirstFailure, t.Failure = cmp.Or(t.FirstFailure, other.FirstFailure), cmp.Or(t.Failure, other.Failure)
	t.Interrupted = t.Interrupted || other.Interrupted
}

// Stopped returns why the batches ended early, or nil.
func (t Tally) Stopped() error {
	switch {
	case t.Failure != "":
		return errors.New(t.Failure)
	case t.Interrupted:
		return job.ErrUnfinished
	}
	return nil
}

// unreceipted returns the runs of n partitions that no receipt covers.
func unreceipted(n int, receipts []Receipt) (missing []plan.Section) {
	next := 0
	byFirst := func(a, b Receipt) int { return cmp.Compare(a.First, b.First) }
	for _, receipt := range append(slices.SortedFunc(slices.Values(receipts), byFirst), Receipt{First: n, End: n}) {
		if end := min(receipt.First, n); end > next {
			missing = append(missing, plan.Section{First: next, End: end})
		}
		next = max(next, receipt.End)
	}
	return missing
}
