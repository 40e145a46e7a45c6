// Package temporal runs jobs on Temporal. A job is a workflow, and each of the
// mover's steps an activity; the protocol itself is the mover's alone.
package temporal

import (
	"time"

	sdktemporal "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/txn"
	"github.com/s3mover/s3mover/mover"
)

const (
	workflowName, progressQuery   = "s3mover", "progress"
	beginName, batchName, endName = "s3mover-begin", "s3mover-batch", "s3mover-end"
	// batchQueueSuffix gives batches a queue of their own, so that jobs which wait for a
	// lease cannot starve its holder.
	batchQueueSuffix = "-batches"

	// batchesAtOnce bounds what one job has in the queue ahead of the next.
	batchesAtOnce = 128
	maxAttempts   = 20
	longestStep   = 30 * 24 * time.Hour
)

// task is an activity's input.
type task struct {
	Job   mover.Job     `json:"job"`
	Plan  txn.Reference `json:"plan,omitzero"`
	Batch txn.Batch     `json:"batch,omitzero"`
	Tally txn.Tally     `json:"tally,omitzero"`
}

// result is an activity's, and the workflow's. A job's failure is a result: only an attempt's is an error.
type result struct {
	Split    txn.Split     `json:"split,omitzero"`
	Tally    txn.Tally     `json:"tally"`
	Messages messages      `json:"messages,omitzero"`
	Outcome  mover.Outcome `json:"outcome,omitempty"`
	Error    string        `json:"error,omitempty"`
}

// progress is the workflow's ended batches, or one activity's work so far.
type progress struct {
	Done   int64  `json:"done"`
	Total  int64  `json:"total"`
	Notice string `json:"notice,omitempty"`
}

// flow is one run of the workflow.
type flow struct {
	job mover.Job
	// sofar is the first step's result, with those of the batches added as they end.
	sofar    result
	progress progress
	options  workflow.ActivityOptions
}

func (w *worker) runJob(ctx workflow.Context, j mover.Job) (result, error) {
	f := &flow{job: j, options: workflow.ActivityOptions{
		StartToCloseTimeout:   longestStep,
		HeartbeatTimeout:      w.runner.Shared().Settings.LeaseTTL,
		WaitForCancellation:   true,
		DisableEagerExecution: true,
		RetryPolicy: &sdktemporal.RetryPolicy{
			MaximumAttempts: maxAttempts, MaximumInterval: 10 * time.Second,
		},
	}}
	err := workflow.SetQueryHandler(ctx, progressQuery, func() (progress, error) { return f.progress, nil })
	if err != nil {
		return result{}, err
	}
	// Cancelling stops the steps at their safe points. The workflow outlives it, to end the job.
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	begun := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, f.options), beginName, task{Job: j})
	err = begun.Get(lasting, &f.sofar)
	if err != nil && ctx.Err() != nil {
		interrupted := mover.Interrupted.Err("interrupted; nothing is lost: run the same command again to finish")
		return resultOf(job.Summary{}, interrupted), nil //nolint:nilerr // An interrupt is a result.
	}
	if err != nil || len(f.sofar.Split.Batches) == 0 {
		return f.sofar, err
	}
	f.runBatches(ctx, lasting)

	var end result
	last := task{Job: j, Plan: f.sofar.Split.Reference, Tally: f.sofar.Tally}
	err = workflow.ExecuteActivity(workflow.WithActivityOptions(lasting, f.options), endName, last).Get(lasting, &end)
	f.sofar.Messages.addAll(end.Messages, jobMessageBytes)
	end.Messages = f.sofar.Messages
	return end, err
}

// runBatches returns when none is running. After a failure or a cancel it starts no more.
func (f *flow) runBatches(ctx, lasting workflow.Context) {
	split := f.sofar.Split
	options := f.options
	options.TaskQueue = workflow.GetInfo(ctx).TaskQueueName + batchQueueSuffix
	ctx, stop := workflow.WithCancel(workflow.WithActivityOptions(ctx, options))
	defer stop()
	for _, batch := range split.Batches {
		f.progress.Total += batch.Files
	}
	ends := workflow.NewSelector(lasting)
	running := 0
	for _, batch := range split.Batches {
		if running == batchesAtOnce || (running > 0 && split.Serial) {
			ends.Select(lasting)
		}
		if ctx.Err() != nil {
			f.sofar.Tally.Interrupted = true
			break
		}
		running++
		started := workflow.ExecuteActivity(ctx, batchName, task{Job: f.job, Plan: split.Reference, Batch: batch})
		ends.AddFuture(started, func(future workflow.Future) {
			running--
			f.progress.Done += batch.Files
			f.takeIn(ctx, lasting, future)
			if f.sofar.Tally.Failure != "" {
				stop()
			}
		})
	}
	for running > 0 {
		ends.Select(lasting)
	}
}

// takeIn adds the result of a batch that has ended.
func (f *flow) takeIn(ctx, lasting workflow.Context, batch workflow.Future) {
	var done result
	switch err := batch.Get(lasting, &done); {
	case err != nil && ctx.Err() != nil:
		done.Tally.Interrupted = true
	case err != nil:
		done.Tally.Failure = err.Error()
	}
	f.sofar.Messages.addAll(done.Messages, jobMessageBytes)
	f.sofar.Tally.Add(done.Tally)
}

func resultOf(summary job.Summary, err error) result {
	r := result{Tally: txn.Tally{Summary: summary}, Outcome: mover.OutcomeOf(err)}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}
