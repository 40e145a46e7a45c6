package lease

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/store"
)

// ErrLost means that a lease ran out, and another job may have taken over.
var ErrLost = errors.New("the lease could not be renewed in time")

// Lease is a claim that is being renewed.
type Lease struct {
	// Waited is true if another job held the partitions first, and may have changed them.
	Waited bool

	files   *transfer.Client
	at      store.Location
	claim   Claim
	beats   int
	expires atomic.Pointer[time.Time]
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stop    chan struct{}
	stopped chan struct{}
}

// Acquire waits until no other claim conflicts with claim, and holds it.
// Afterwards the Watch shows the directory as it was once the lease was held.
func (w *Watch) Acquire(ctx context.Context, claim Claim) (*Lease, error) {
	for contended := false; ; contended = true {
		waited, err := w.Await(ctx, claim)
		if err != nil {
			return nil, err
		}
		held, err := w.stake(ctx, claim)
		if err != nil {
			return nil, err
		}
		held.Waited = contended || waited
		won, err := w.contend(ctx, held, claim)
		if won {
			return held, nil
		}
		if err = errors.Join(err, held.withdraw()); err != nil {
			return nil, err
		}
	}
}

// contend reports false when the claim must give way. Of contenders that see
// each other the oldest keeps its claim, so one always gets through.
func (w *Watch) contend(ctx context.Context, held *Lease, claim Claim) (bool, error) {
	for poll := firstPoll; ; poll = w.nextPoll(poll) {
		if err := w.look(ctx, held.at.Key); err != nil {
			return false, err
		}
		rivals := w.matching(claim.Conflicts)
		if len(rivals) == 0 && held.lost() {
			return false, fmt.Errorf("%w: raise s3mover.lease.ttl", ErrLost)
		} else if len(rivals) == 0 {
			return true, nil
		}
		held.Waited = true
		// A job with a standing claim has won already, and its batches would wait for this one.
		standing := slices.ContainsFunc(rivals, func(rival *sighting) bool { return rival.Standing })
		if rivals[0].object.Key < held.at.Key || standing || held.lost() {
			return false, nil
		}
		if err := w.pause(ctx, rivals[0], poll); err != nil {
			return false, err
		}
	}
}

func (w *Watch) stake(ctx context.Context, claim Claim) (*Lease, error) {
	host, _ := os.Hostname()
	claim.Tag, claim.Millis, claim.Holder = claimTag(), w.TTL.Milliseconds(), fmt.Sprintf("%s, process %d", host, os.Getpid())
	l := &Lease{
		files: w.files.Urgent(), claim: claim, at: w.dir.Join(claim.Entry + "." + rand.Text()[:10] + claimSuffix),
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	// An interrupt does not end the lease: the job needs it to stop cleanly.
	l.ctx, l.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	l.expires.Store(new(time.Now().Add(w.TTL)))
	if err := l.write(l.ctx, l.files); err != nil {
		if store.Transient(err) {
			_ = l.remove() // The write may have been applied; if this fails too, the claim dies by itself.
		}
		l.cancel(err)
		return nil, fmt.Errorf("write the claim %s: %w", l.at, err)
	}
	go l.renew()
	return l, nil
}

func (l *Lease) write(ctx context.Context, files *transfer.Client) error {
	l.beats++
	claim := l.claim
	claim.Beat = l.beats
	data, err := json.Marshal(claim)
	if err != nil {
		return err
	}
	return files.Put(ctx, l.at, data)
}

func (l *Lease) renew() {
	defer close(l.stopped)
	ttl, guarded := l.claim.ttl(), l.files.Guarded(l.Check)
	for pause := time.Until(l.expires.Load().Add(-2 * ttl / 3)); !l.lost(); {
		select {
		case <-l.stop:
			return
		case <-time.After(pause):
		}
		sent := time.Now()
		ctx, cancel := context.WithTimeout(l.ctx, min(ttl/2, time.Until(*l.expires.Load())))
		err := l.write(ctx, guarded)
		cancel()
		// A renewal counts only if it was acknowledged within the lease that it
		// extends: only then must a successor have seen it.
		if pause = ttl / 20; err == nil && !l.lost() {
			l.expires.Store(new(sent.Add(ttl)))
			pause = time.Until(sent.Add(ttl / 3))
		}
	}
}

// Passed reports whether a time has come. It reads the wall clock too, since the
// monotonic one stands still in a suspended machine.
func Passed(deadline time.Time) bool {
	now := time.Now()
	return !now.Before(deadline) || !now.Round(0).Before(deadline.Round(0))
}

// Check returns ErrLost once the lease has run out, and from then on.
func (l *Lease) Check() error {
	if Passed(*l.expires.Load()) {
		l.cancel(ErrLost)
	}
	return context.Cause(l.ctx)
}

func (l *Lease) lost() bool { return l.Check() != nil }

// Context ends when the lease is lost or released, and not before.
func (l *Lease) Context() context.Context { return l.ctx }

// Release ends the lease. A lost one is left to die, so that its successor
// still waits for requests in flight.
func (l *Lease) Release() error {
	if l.lost() {
		<-l.stopped
		return nil
	}
	return l.withdraw()
}

func (l *Lease) withdraw() error {
	close(l.stop)
	<-l.stopped
	defer l.cancel(errors.New("the lease was released"))
	return l.remove()
}

func (l *Lease) remove() error {
	return l.files.Delete(context.WithoutCancel(l.ctx), append([]store.Object{{Location: l.at}}, removableDir(l.at.Parent())...)...)
}
