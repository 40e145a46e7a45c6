package transfer

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/s3mover/s3mover/pool"
	"github.com/s3mover/s3mover/store"
)

const (
	firstBackoff, lastBackoff = 25 * time.Millisecond, 4 * time.Second
	// A fault gets this many attempts, spread over about ten seconds.
	faultAttempts = 10
	// A store that has never answered is given up on soon; one that throttles, late.
	unreachablePatience, throttlePatience = 2 * time.Second, 5 * time.Minute
)

// Retry repeats attempt, with backoff, until it succeeds or its error is final.
func Retry(ctx context.Context, attempt func() error) error {
	start, faults := time.Now(), 0
	for backoff := firstBackoff; ; backoff = min(2*backoff, lastBackoff) {
		err := attempt()
		if errors.Is(err, store.ErrUnavailable) {
			faults++
		}
		if err == nil || !worthRetrying(err, faults, time.Since(start)) {
			return err
		}
		if err := Sleep(ctx, backoff/2+rand.N(backoff)); err != nil {
			return err
		}
	}
}

func worthRetrying(err error, faults int, elapsed time.Duration) bool {
	switch {
	case errors.Is(err, pool.ErrQueueFull):
		return true
	case errors.Is(err, store.ErrUnreachable):
		return elapsed < unreachablePatience
	case errors.Is(err, store.ErrUnavailable):
		return faults < faultAttempts
	default:
		return errors.Is(err, store.ErrThrottled) && elapsed < throttlePatience
	}
}

// Sleep waits for d, or returns the context's cause if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
