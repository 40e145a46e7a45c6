package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	sdktemporal "go.temporal.io/sdk/temporal"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/mover"
)

var (
	errStale    = fmt.Errorf("%w: Temporal has not confirmed that this attempt is the current one", mover.ErrFenced)
	errStopping = errors.New("the worker is stopping")
)

// attempt is one try of one activity. Temporal starts a successor only after a whole
// heartbeat timeout of silence, and an attempt stops writing after half of one
// without an acknowledged heartbeat. So two never write at once, even in a move, which has no lease.
type attempt struct {
	*worker
	info      activity.Info
	interrupt context.CancelCauseFunc
	expires   atomic.Pointer[time.Time]
	stale     atomic.Bool

	progress mover.Progress
	notice   atomic.Pointer[string]
}

// attempt runs one step. Its error makes Temporal try again.
func (w *worker) attempt(ctx context.Context, job mover.Job, messageBytes int, step func(context.Context, mover.Job, mover.Step) (result, error)) (result, error) {
	a := &attempt{worker: w, info: activity.GetInfo(ctx)}
	run := a.info.WorkflowExecution.RunID
	job.Ticket, job.Resumed = run[max(len(run)-12, 0):], a.info.Attempt > 1
	log := w.log.With("job", job.Ticket, "workflow", a.info.WorkflowExecution.ID, "step", a.info.ActivityType.Name, "attempt", a.info.Attempt)

	beats, stopBeats := context.WithCancel(context.WithoutCancel(ctx))
	ctx, a.interrupt = context.WithCancelCause(beats)
	defer context.AfterFunc(w.stopping, func() { a.interrupt(errStopping) })()
	var beating sync.WaitGroup
	defer beating.Wait()
	defer stopBeats()
	a.notice.Store(new(""))
	a.expires.Store(new(time.Now().Add(a.info.HeartbeatTimeout / 2)))
	if err := a.beat(beats); err != nil {
		return result{}, err
	}
	beating.Go(func() {
		for transfer.Sleep(beats, min(a.info.HeartbeatTimeout/8, time.Second)) == nil && a.fence() == nil {
			_ = a.beat(beats) // The fence judges by what was acknowledged.
		}
	})

	var kept messages
	done, err := step(ctx, job, mover.Step{Fence: a.fence, Observer: mover.Observer{Progress: &a.progress, Event: func(event mover.Event) {
		if kept.add(event, messageBytes); event.Type == mover.Notice {
			a.notice.Store(&event.Message)
		}
		event.Log(log)
	}}})
	stoppedEarly := done.Tally.Interrupted || done.Outcome == mover.Interrupted
	if err == nil && a.stale.Load() || stoppedEarly && errors.Is(context.Cause(ctx), errStopping) {
		err = context.Cause(ctx)
	}
	if err != nil {
		log.Warn("step given up", "error", err)
		return result{}, err
	}
	log.Info("step ended", "outcome", done.Outcome, "error", cmp.Or(done.Error, done.Tally.Failure), "files", a.progress.Done.Load())
	done.Messages = kept
	return done, nil
}

// beat goes to the server at once, which the SDK's own heartbeats do not.
func (a *attempt) beat(ctx context.Context) error {
	sent := time.Now()
	ctx, cancel := context.WithDeadline(ctx, *a.expires.Load())
	defer cancel()
	err := a.client.RecordActivityHeartbeat(ctx, a.info.TaskToken, progress{a.progress.Done.Load(), a.progress.Total.Load(), *a.notice.Load()})
	if _, superseded := errors.AsType[*serviceerror.NotFound](err); superseded {
		a.expires.Store(&sent)
	} else if sdktemporal.IsCanceledError(err) {
		a.interrupt(context.Canceled)
		err = nil
	}
	if err = cmp.Or(err, a.fence()); err == nil {
		a.expires.Store(new(sent.Add(a.info.HeartbeatTimeout / 2)))
	}
	return err
}

func (a *attempt) fence() error {
	if !a.stale.Load() && !lease.Passed(*a.expires.Load()) {
		return nil
	}
	a.stale.Store(true)
	a.interrupt(errStale)
	return errStale
}
