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

// finalError is a passing fault that has outlasted its retries already.
type finalError struct{ error }

func (f finalError) Unwrap() error { return f.error }

func worthRetrying(err error, faults int, elapsed time.Duration) bool {
	switch _, final := errors.AsType[finalError](err); {
	case final:
		return false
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

// LateWrites follows the attempts at one write, of which any that went unanswered may still be applied.
type LateWrites struct {
	// Window is how long after its end an attempt can land.
	Window time.Duration
	until  time.Time
}

// Note takes in the outcome of an attempt, and returns it.
func (l *LateWrites) Note(err error) error {
	if store.Unconfirmed(err) {
		l.until = time.Now().Add(l.Window)
	}
	return err
}

// Outwait returns the write's outcome once no attempt can land any more. If the
// lease ends first it returns that cause, and the next holder does the waiting.
func (l *LateWrites) Outwait(lease context.Context, outcome error) error {
	if left := time.Until(l.until); left > 0 {
		if err := Sleep(lease, left); err != nil {
			return err
		}
	}
	return outcome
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
