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
	"syscall"
	"time"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/store"
)

// ErrLost means that a lease ran out, and another job may have taken over.
var ErrLost = errors.New("the lease could not be renewed in time")

// Lease is one job's claims, which are being renewed.
type Lease struct {
	// Waited is true if another job held the partitions first, and may have changed them.
	Waited bool

	files *transfer.Client
	// name is that of each claim's file.
	name   string
	claims []*written
	ttl    time.Duration
	beats  int

	expires atomic.Pointer[time.Time]
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stop    chan struct{}
	stopped chan struct{}
}

// written is a claim of a Lease.
type written struct {
	Claim
	// made is the highest directory that did not exist before the claim.
	made store.Location
}

// Acquire waits until no other claim conflicts with these, and holds them all. They must be of one
// run, and each of another table of the Watch, which afterwards shows those as they were once the lease was held.
func (w *Watch) Acquire(ctx context.Context, claims ...Claim) (*Lease, error) {
	for contended := false; ; contended = true {
		waited, err := w.Await(ctx, claims...)
		if err != nil {
			return nil, err
		}
		held, err := w.claim(ctx, claims)
		if err != nil {
			return nil, err
		}
		held.Waited = contended || waited
		won, err := w.contend(ctx, held, claims)
		if won {
			return held, nil
		}
		if err := errors.Join(err, held.withdraw()); err != nil {
			return nil, err
		}
	}
}

// Hold runs work under a lease on the claims.
func (w *Watch) Hold(ctx context.Context, claims []Claim, work func(*Lease) error) error {
	held, err := w.Acquire(ctx, claims...)
	if err != nil {
		return err
	}
	err = work(held)
	if releaseErr := held.Release(); releaseErr != nil && err == nil {
		return fmt.Errorf("the job is done, but its claim stays until the next job finds it dead: %w", releaseErr)
	}
	return err
}

// contend reports false when the claims must give way. Of contenders that see
// each other the oldest keeps its claims, so one always gets through.
func (w *Watch) contend(ctx context.Context, held *Lease, claims []Claim) (bool, error) {
	if w.options.OnClaim != nil {
		w.options.OnClaim()
	}
	for poll := firstPoll; ; poll = w.nextPoll(poll) {
		if err := w.look(ctx, held.name); err != nil {
			return false, err
		}
		rivals := w.matching(func(seen *observed) bool { return seen.ConflictsWithAny(claims) })
		if len(rivals) == 0 {
			err := w.confirm(held)
			return err == nil, err
		}
		held.Waited = true
		// A job with a reservation has won already, and its batches would wait for this one.
		reserved := slices.ContainsFunc(rivals, func(rival *observed) bool { return rival.Reservation })
		if rivals[0].object.Name() < held.name || reserved || held.lost() {
			return false, nil
		}
		if err := w.pause(ctx, rivals[0].Claim, poll); err != nil {
			return false, err
		}
	}
}

// confirm checks that a look which showed no rival proves that there is none.
func (w *Watch) confirm(held *Lease) error {
	if held.lost() {
		return fmt.Errorf("%w: raise s3mover.lease.ttl", ErrLost)
	}
	for _, claim := range held.claims {
		hides := func(dir *controlDir) bool { return dir.table == claim.Table && !dir.showsOwn }
		if slices.ContainsFunc(w.dirs, hides) {
			return fmt.Errorf("the store does not list %s, which it has just written; "+
				"on MinIO, a file that is named like a directory above it has that effect", held.at(claim))
		}
	}
	return nil
}

// claim writes the claims, and starts to renew them.
func (w *Watch) claim(ctx context.Context, claims []Claim) (*Lease, error) {
	l := &Lease{
		files: w.files, name: claims[0].Run + "." + rand.Text()[:10] + claimSuffix, ttl: w.options.TTL,
		stop: make(chan struct{}), stopped: make(chan struct{}), claims: make([]*written, len(claims)),
	}
	// An interrupt does not end the lease: the job needs it to stop cleanly.
	l.ctx, l.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	l.expires.Store(new(time.Now().Add(l.ttl)))
	err := transfer.Each(len(claims), func(i int) (err error) {
		l.claims[i], err = l.create(claims[i])
		return err
	})
	l.claims = slices.DeleteFunc(l.claims, func(claim *written) bool { return claim == nil })
	if err != nil {
		_ = l.remove() // If this fails too, the claims die by themselves.
		l.cancel(err)
		return nil, err
	}
	go l.renew()
	return l, nil
}

// create writes a claim for the first time. It returns nil if the claim is known not to exist.
func (l *Lease) create(claim Claim) (*written, error) {
	host, _ := os.Hostname()
	claim.Tag, claim.Millis = claimTag(), l.ttl.Milliseconds()
	claim.Holder = fmt.Sprintf("%s, process %d", host, os.Getpid())
	own := &written{Claim: claim, made: l.highestMissing(claim.Table.Join(DirName))}
	err := l.write(l.ctx, l.files, own)
	if err == nil {
		return own, nil
	}
	closed := errors.Is(err, store.ErrDenied) || errors.Is(err, syscall.ENOSPC)
	err = fmt.Errorf("write the claim %s: %w", l.at(own), err)
	if store.Transient(err) {
		return own, err
	}
	_ = l.files.Urgent().PruneUpTo(l.ctx, l.at(own), own.made) // Empty directories do no harm.
	if claim.Optional && closed {
		return nil, nil
	}
	return nil, err
}

// highestMissing returns dir, or the highest directory above it that a write there will make.
func (l *Lease) highestMissing(dir store.Location) store.Location {
	if !l.files.Traits(dir).Directories {
		return dir
	}
	for _, above := range dir.Ancestors() {
		if _, err := l.files.Urgent().Stat(l.ctx, above); !errors.Is(err, store.ErrNotFound) {
			break
		}
		dir = above
	}
	return dir
}

func (l *Lease) at(claim *written) store.Location { return claim.Table.Join(DirName + l.name) }

func (l *Lease) write(ctx context.Context, files *transfer.Client, own *written) error {
	claim := own.Claim
	claim.Beat = l.beats + 1
	data, err := json.Marshal(claim)
	if err != nil {
		return err
	}
	return files.Urgent().Put(ctx, l.at(own), data)
}

func (l *Lease) renew() {
	defer close(l.stopped)
	guarded := l.files.Guarded(l.Check)
	for pause := time.Until(l.expires.Load().Add(-2 * l.ttl / 3)); !l.lost(); {
		select {
		case <-l.stop:
			return
		case <-time.After(pause):
		}
		l.beats++
		sent := time.Now()
		ctx, cancel := context.WithTimeout(l.ctx, min(l.ttl/2, time.Until(*l.expires.Load())))
		err := transfer.Each(len(l.claims), func(i int) error { return l.write(ctx, guarded, l.claims[i]) })
		cancel()
		pause = l.ttl / 20
		// A renewal counts only if it was acknowledged within the lease that it
		// extends: only then must a successor have seen it.
		if err == nil && !l.lost() {
			l.expires.Store(new(sent.Add(l.ttl)))
			pause = time.Until(sent.Add(l.ttl / 3))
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

// Files returns the job's client, which stops writing when the lease ends.
func (l *Lease) Files() *transfer.Client { return l.files.Leased(l.ctx, l.Check) }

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

// remove deletes the claims, and the directories that they made.
func (l *Lease) remove() error {
	return transfer.Each(len(l.claims), func(i int) error {
		at := l.at(l.claims[i])
		doomed := []store.Object{{Location: at}}
		for _, dir := range at.Ancestors() {
			if l.claims[i].made.Contains(dir) && l.files.Traits(dir).Directories {
				doomed = append(doomed, store.Object{Location: dir})
			}
		}
		return l.files.Urgent().Delete(context.WithoutCancel(l.ctx), doomed...)
	})
}
