package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	sdktemporal "go.temporal.io/sdk/temporal"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

const (
	followInterval = 500 * time.Millisecond
	// lonelyAfter is how long a job waits for its first worker before it says so.
	lonelyAfter = 5 * time.Second
	// restartPatience is how long a client waits for a server that was there and has gone.
	restartPatience = 5 * time.Minute
)

// Run is mover.Mover's Run, on the workers. When ctx ends the job is interrupted, and followed to its end.
func (c Connection) Run(ctx context.Context, job mover.Job, observer mover.Observer) (mover.Summary, error) {
	start := time.Now()
	for _, location := range []string{job.Source, job.Destination} {
		if at, err := store.Parse(location); err == nil && at.IsLocal() {
			return mover.Summary{}, errLocal(at)
		} else if err != nil && location != "" {
			// An address that does not parse may hold a secret, which must not reach the history.
			return mover.Summary{}, mover.Refused.Err(err.Error())
		}
	}
	connected, err := c.dial(ctx, slog.New(slog.DiscardHandler))
	if err != nil {
		return mover.Summary{}, err
	}
	defer connected.Close()
	lasting := context.WithoutCancel(ctx)
	options := client.StartWorkflowOptions{ID: "s3mover-" + strings.ToLower(rand.Text()[:12]), TaskQueue: c.TaskQueue}
	run, err := connected.ExecuteWorkflow(lasting, options, workflowName, job)
	if err != nil {
		return mover.Summary{}, fmt.Errorf("start the job on Temporal: %w", err)
	}
	f := &follower{client: connected, id: run.GetID(), queue: c.TaskQueue, observer: observer, said: map[string]bool{}}
	done, err := f.await(ctx, run)
	if err != nil {
		return mover.Summary{}, fmt.Errorf("workflow %s did not give a result; nothing is lost, and the same command finishes the job: %w", f.id, err)
	}
	for _, event := range done.Messages.Events {
		f.say(event)
	}
	if done.Messages.Omitted > 0 {
		f.notice(fmt.Sprintf("%d more messages did not fit in the history; the workers' logs have them", done.Messages.Omitted))
	}
	done.Tally.Summary.Seconds = time.Since(start).Round(time.Millisecond).Seconds()
	return done.Tally.Summary, done.Outcome.Err(done.Error)
}

// follower passes on what one workflow does.
type follower struct {
	client    client.Client
	id, queue string
	observer  mover.Observer
	// said keeps a message that was heard early, or by two attempts, from being repeated.
	said map[string]bool
}

func (f *follower) await(ctx context.Context, run client.WorkflowRun) (done result, err error) {
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	following.Go(func() {
		for start := time.Now(); transfer.Sleep(lasting, followInterval) == nil; {
			f.look(lasting, time.Since(start))
		}
	})
	following.Go(func() {
		select {
		case <-ctx.Done():
			for f.client.CancelWorkflow(lasting, f.id, "") != nil && transfer.Sleep(lasting, followInterval) == nil {
				continue
			}
		case <-lasting.Done():
		}
	})
	for heard := time.Now(); time.Since(heard) < restartPatience; time.Sleep(followInterval) {
		asked := time.Now()
		err = run.Get(lasting, &done)
		if _, ended := errors.AsType[*sdktemporal.WorkflowExecutionError](err); ended || err == nil {
			break
		}
		if time.Since(asked) > restartPatience/2 {
			heard = time.Now() // The server was there for most of that wait.
		}
	}
	return done, err
}

// look only informs, so it passes over whatever it cannot learn.
func (f *follower) look(ctx context.Context, waited time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	described, err := f.client.DescribeWorkflow(ctx, f.id, "")
	if err != nil {
		return
	}
	state := described.RawResponse
	// A history starts with two events, and grows once a worker has seen it.
	if state.GetWorkflowExecutionInfo().GetHistoryLength() <= 2 {
		if waited > lonelyAfter {
			f.notice(fmt.Sprintf("waiting for a worker on the task queue %q; start one with s3mover worker", f.queue))
		}
		return
	}
	var running, ended progress
	for _, pending := range state.GetPendingActivities() {
		var beat progress
		_ = converter.GetDefaultDataConverter().FromPayloads(pending.GetHeartbeatDetails(), &beat)
		if running.Done, running.Total = running.Done+beat.Done, running.Total+beat.Total; beat.Notice != "" {
			f.notice(beat.Notice)
		}
	}
	if answer, err := f.client.QueryWorkflow(ctx, f.id, "", progressQuery); err == nil && answer.Get(&ended) == nil && f.observer.Progress != nil {
		total := cmp.Or(ended.Total, running.Total)
		f.observer.Progress.Total.Store(total)
		f.observer.Progress.Done.Store(min(ended.Done+running.Done, total))
	}
}

func (f *follower) notice(message string) { f.say(mover.Event{Type: mover.Notice, Message: message}) }

func (f *follower) say(event mover.Event) {
	if key := fmt.Sprint(event.Type, event.Source, event.Location, event.Message); !f.said[key] && f.observer.Event != nil {
		f.said[key] = true
		f.observer.Event(event)
	}
}
