package transfer

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A pacer judges the replies of this long at a time, or sooner after this many refusals.
	pacerRound, refusalsPerRound = 300 * time.Millisecond, 48
	// strayShare of refusals is noise, not overload.
	strayShare = 0.04
	// slowestPace is in writes a second.
	slowestPace = 50
	pacerBurst  = 32
	// calmRounds without overload switch the pacer off.
	calmRounds = 60
)

// pacer spaces the writes to one bucket once it has answered 503 SlowDown. S3
// limits writes a second, counting each key of a bulk delete; a limit on
// requests in flight cannot follow that, as a delete weighs as much as 250 copies.
type pacer struct {
	// turn admits one waiter at a time, so that a new rate applies at once.
	turn    chan struct{}
	limiter *rate.Limiter

	mu         sync.Mutex
	roundStart time.Time
	// sent, answered and refused are this round's writes; refusals counts requests.
	sent, answered, refused, refusals int
	// calm counts the rounds since the last overload.
	calm int
}

func newPacer() *pacer {
	return &pacer{turn: make(chan struct{}, 1), limiter: rate.NewLimiter(rate.Inf, pacerBurst)}
}

// wait returns when a request of so many writes may go.
func (p *pacer) wait(ctx context.Context, writes int) error {
	if writes == 0 || p.limiter.Limit() == rate.Inf {
		return nil
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for ; writes > 0; writes -= pacerBurst {
		if delay := p.limiter.ReserveN(time.Now(), min(writes, pacerBurst)).Delay(); delay > 0 {
			if err := Sleep(ctx, delay); err != nil {
				return err
			}
		}
	}
	return nil
}

// begin notes a request as it is sent.
func (p *pacer) begin(now time.Time, writes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.roundStart) > 10*pacerRound {
		p.newRound(now)
	}
	p.sent += writes
}

// end notes the reply to a request begun at start, and reports whether the store is overloaded.
func (p *pacer) end(start time.Time, writes int, throttled bool) (overloaded bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if start.Before(p.roundStart) {
		return false
	}
	if p.answered += writes; throttled {
		p.refused += writes
		p.refusals++
	}
	now := time.Now()
	elapsed := now.Sub(p.roundStart)
	if elapsed < pacerRound && p.refusals < refusalsPerRound {
		return false
	}
	pace, share := float64(p.limiter.Limit()), float64(p.refused)/float64(p.answered)
	if overloaded = share > strayShare; overloaded {
		pace = min(pace, float64(p.sent)/max(elapsed, time.Millisecond).Seconds())
		p.calm, pace = 0, max(pace*min(max(1-share, 0.8), 0.92), slowestPace)
	} else if p.calm++; p.calm < calmRounds {
		// Slowly at first, near the rate that was too much; faster if that has passed.
		pace = min(pace*(1+0.004*float64(p.calm)), float64(rate.Inf))
	} else {
		pace = float64(rate.Inf)
	}
	p.limiter.SetLimit(rate.Limit(pace))
	p.newRound(now)
	return overloaded
}

func (p *pacer) newRound(now time.Time) {
	p.roundStart, p.sent, p.answered, p.refused, p.refusals = now, 0, 0, 0, 0
}
