package process

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// cancelPatience is how long an interrupted client waits for a service that does not answer.
	cancelPatience = 10 * time.Second
	cancelInterval = 500 * time.Millisecond
)

// ErrNoAnswer is the cause with which Follow's context ends when it gives the service up.
var ErrNoAnswer = errors.New("no answer for " + cancelPatience.String())

// Follow returns the context in which a client follows a job that runs in a service.
//
// It outlives ctx, so that an interrupted client still hears how its job ended. From the end of
// ctx on, cancelJob is called again and again, and so must be idempotent. Once it has failed for
// ten seconds, the context ends with ErrNoAnswer. The caller must call stop.
func Follow(ctx context.Context, cancelJob func(context.Context) error) (following context.Context, stop func()) {
	following, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var canceling sync.WaitGroup
	canceling.Go(func() {
		select {
		case <-ctx.Done():
		case <-following.Done():
			return
		}
		giveUp := time.AfterFunc(cancelPatience, func() { end(ErrNoAnswer) })
		defer giveUp.Stop()
		for following.Err() == nil {
			if err := cancelJob(following); err == nil {
				giveUp.Reset(cancelPatience)
			}
			select {
			case <-time.After(cancelInterval):
			case <-following.Done():
			}
		}
	})
	return following, func() {
		end(nil)
		canceling.Wait()
	}
}
