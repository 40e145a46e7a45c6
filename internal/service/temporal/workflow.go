// Package temporal runs jobs on Temporal. A job is a workflow, and each of the
// mover's steps an activity; the protocol itself is the mover's alone.
package temporal

import (
	"time"

	sdktemporal "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/s3mover/s3mover/mover"
)

const (
	workflowName, progressQuery   = "s3mover", "progress"
	beginName, batchName, endName = "s3mover-begin", "s3mover-batch", "s3mover-end"
	// batchQueueSuffix gives batches a queue of their own, so that jobs which wait for a lease cannot starve its holder.
	batchQueueSuffix = "-batches"

	// batchesAtOnce bounds what one job has in the queue ahead of the next.
	batchesAtOnce = 128
	maxAttempts   = 20
	longestStep   = 30 * 24 * time.Hour
)

// task is an activity's input.
type task struct {
	Job   mover.Job           `json:"job"`
	Plan  mover.PlanReference `json:"plan,omitzero"`
	Batch mover.Batch         `json:"batch,omitzero"`
	Tally mover.Tally         `json:"tally,omitzero"`
}

// result is an activity's, and the workflow's. A job's failure is a result: only an attempt's is an error.
type result struct {
	Split    mover.Split   `json:"split,omitzero"`
	Tally    mover.Tally   `json:"tally"`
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
	job      mover.Job
	so       result
	progress progress
	options  workflow.ActivityOptions
}

func (w *worker) runJob(ctx workflow.Context, job mover.Job) (result, error) {
	f := &flow{job: job, options: workflow.ActivityOptions{
		StartToCloseTimeout: longestStep, HeartbeatTimeout: w.mover.LeaseTTL(), WaitForCancellation: true, DisableEagerExecution: true,
		RetryPolicy: &sdktemporal.RetryPolicy{MaximumAttempts: maxAttempts, MaximumInterval: 10 * time.Second},
	}}
	if err := workflow.SetQueryHandler(ctx, progressQuery, func() (progress, error) { return f.progress, nil }); err != nil {
		return result{}, err
	}
	// Cancelling stops the steps at their safe points. The workflow outlives it, to end the job.
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, f.options), beginName, task{Job: job}).Get(lasting, &f.so)
	if err != nil && ctx.Err() != nil {
		f.so, err = resultOf(mover.Summary{}, mover.Interrupted.Err("interrupted; nothing is lost: run the same command again to finish")), nil
	}
	if err != nil || len(f.so.Split.Batches) == 0 {
		return f.so, err
	}
	f.runBatches(ctx, lasting)
	var end result
	last := task{Job: job, Plan: f.so.Split.Plan, Tally: f.so.Tally}
	err = workflow.ExecuteActivity(workflow.WithActivityOptions(lasting, f.options), endName, last).Get(lasting, &end)
	f.so.Messages.addAll(end.Messages, jobMessageBytes)
	end.Messages = f.so.Messages
	return end, err
}

// runBatches returns when none is running. After a failure or a cancel it starts no more.
func (f *flow) runBatches(ctx, lasting workflow.Context) {
	split, tally, options := f.so.Split, &f.so.Tally, f.options
	options.TaskQueue = workflow.GetInfo(ctx).TaskQueueName + batchQueueSuffix
	ctx, stop := workflow.WithCancel(workflow.WithActivityOptions(ctx, options))
	defer stop()
	for _, batch := range split.Batches {
		f.progress.Total += batch.Files
	}
	ends, running := workflow.NewSelector(lasting), 0
	for _, batch := range split.Batches {
		if running == batchesAtOnce || running > 0 && split.Serial {
			ends.Select(lasting)
		}
		if ctx.Err() != nil {
			tally.Interrupted = true
			break
		}
		running++
		ends.AddFuture(workflow.ExecuteActivity(ctx, batchName, task{Job: f.job, Plan: split.Plan, Batch: batch}), func(future workflow.Future) {
			var done result
			if err := future.Get(lasting, &done); err != nil && ctx.Err() != nil {
				done.Tally.Interrupted = true
			} else if err != nil {
				done.Tally.Failure = err.Error()
			}
			running--
			f.progress.Done += batch.Files
			f.so.Messages.addAll(done.Messages, jobMessageBytes)
			if tally.Add(done.Tally); tally.Failure != "" {
				stop()
			}
		})
	}
	for running > 0 {
		ends.Select(lasting)
	}
}

func resultOf(summary mover.Summary, err error) result {
	r := result{Tally: mover.Tally{Summary: summary}, Outcome: mover.OutcomeOf(err)}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}
