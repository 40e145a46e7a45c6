package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/s3mover/s3mover/internal/service/process"
	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

// drainTimeout is how long a stopping worker lets its steps reach their safe points.
const drainTimeout = time.Minute

// WorkerConfig is a worker's settings.
type WorkerConfig struct {
	Connection     Connection
	Mover          mover.Config
	MetricsAddress string
}

type worker struct {
	mover    *mover.Mover
	client   client.Client
	log      *slog.Logger
	stopping context.Context
}

// Work runs a worker until ctx ends and its steps have stopped. Other workers take those on.
func Work(ctx context.Context, config WorkerConfig, log *slog.Logger) error {
	h, err := process.New(config.Mover, log)
	if err != nil {
		return err
	}
	defer h.Close()
	if err := checkShared(config.Mover.Allow, h.Mover); err != nil {
		return err
	}
	connected, err := config.Connection.dial(ctx, log)
	if err != nil {
		return err
	}
	defer connected.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w := &worker{h.Mover, connected, log, ctx}
	fatal := make(chan error, 2)
	options := sdkworker.Options{WorkerStopTimeout: drainTimeout, OnFatalError: func(err error) { fatal <- err }}
	jobs := sdkworker.New(connected, config.Connection.TaskQueue, options)
	jobs.RegisterWorkflowWithOptions(w.runJob, workflow.RegisterOptions{Name: workflowName})
	jobs.RegisterActivityWithOptions(w.begin, activity.RegisterOptions{Name: beginName})
	jobs.RegisterActivityWithOptions(w.end, activity.RegisterOptions{Name: endName})
	// Enough batches to keep the pool full, and no more: the rest are for other workers to take.
	options.MaxConcurrentActivityExecutionSize, options.DisableWorkflowWorker = 2+(h.Mover.MaxRequests()+63)/64, true
	batches := sdkworker.New(connected, config.Connection.TaskQueue+batchQueueSuffix, options)
	batches.RegisterActivityWithOptions(w.batch, activity.RegisterOptions{Name: batchName})

	probes, err := h.ServeProbes(config.MetricsAddress, func() bool { return ctx.Err() == nil })
	if err != nil {
		return err
	}
	defer jobs.Stop()
	defer batches.Stop()
	defer stop()
	if err := cmp.Or(jobs.Start(), batches.Start()); err != nil {
		return fmt.Errorf("start the worker: %w", err)
	}
	log.Info("ready", "metrics", probes, "queue", config.Connection.TaskQueue)
	select {
	case <-ctx.Done():
	case err = <-h.Failed:
	case err = <-fatal:
	}
	return err
}

func checkShared(allow []store.Location, m *mover.Mover) error {
	if root := m.TrashRoot(); root != nil {
		allow = append(slices.Clone(allow), *root)
	}
	if i := slices.IndexFunc(allow, store.Location.IsLocal); i >= 0 {
		return errLocal(allow[i])
	}
	return nil
}

func errLocal(at store.Location) error {
	return mover.Refused.Err(fmt.Sprintf("%s is a path that only one machine can see; workers take s3:// and hdfs:// addresses", at))
}

func (w *worker) begin(ctx context.Context, t task) (result, error) {
	return w.attempt(ctx, t.Job, jobMessageBytes, func(ctx context.Context, job mover.Job, step mover.Step) (result, error) {
		split, tally, err := w.mover.Begin(ctx, job, step)
		done := resultOf(tally.Summary, err)
		done.Split, done.Tally = split, tally
		return done, onlyFenced(err)
	})
}

func (w *worker) batch(ctx context.Context, t task) (result, error) {
	return w.attempt(ctx, t.Job, batchMessageBytes, func(ctx context.Context, job mover.Job, step mover.Step) (result, error) {
		tally, err := w.mover.RunBatch(ctx, job, t.Plan, t.Batch, step)
		return result{Tally: tally}, err
	})
}

func (w *worker) end(ctx context.Context, t task) (result, error) {
	return w.attempt(ctx, t.Job, jobMessageBytes, func(ctx context.Context, job mover.Job, step mover.Step) (result, error) {
		summary, err := w.mover.End(ctx, job, t.Plan, t.Tally, step)
		return resultOf(summary, err), onlyFenced(err)
	})
}

func onlyFenced(err error) error {
	if errors.Is(err, mover.ErrFenced) {
		return err
	}
	return nil
}
