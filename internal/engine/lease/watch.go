package lease

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/store"
)

const firstPoll, lastPoll = 20 * time.Millisecond, time.Second

// ErrBusy is returned when another job's claim outlasts the wait.
var ErrBusy = errors.New("another job holds the partitions")

// Options are how one job takes leases.
type Options struct {
	// TTL is the length of its leases.
	TTL time.Duration
	// Patience is how long it will wait for other jobs, in all.
	Patience time.Duration
	// SkipAbove leaves out the directories above the tables.
	SkipAbove bool
	// AcceptNewer takes a claim of a newer release for one on the whole table, instead of failing.
	AcceptNewer bool
	// OnWait, if set, hears of each job that it starts to wait for.
	OnWait func(Claim)
	// OnClaim, if set, is called each time that its claims have been written, before it knows
	// whether they win. A job below that a listing begun from then on does not show will see them.
	OnClaim func()
}

// Watch follows the claims on some tables for one job. It is not safe for concurrent use.
type Watch struct {
	options Options
	files   *transfer.Client
	dirs    []*controlDir
	// awaited is the run that OnWait last heard of.
	awaited string
}

// NewWatch returns a Watch that has not looked yet.
func NewWatch(files *transfer.Client, options Options, tables ...store.Location) *Watch {
	w := &Watch{options: options, files: files}
	add := func(table store.Location, above bool) {
		if !slices.ContainsFunc(w.dirs, func(dir *controlDir) bool { return dir.table == table }) {
			w.dirs = append(w.dirs, &controlDir{files: files, options: options, table: table, above: above})
		}
	}
	for _, table := range tables {
		add(table, false)
	}
	for _, table := range tables {
		for _, above := range table.Ancestors() {
			if !options.SkipAbove {
				add(above, true)
			}
		}
	}
	return w
}

// Look reads the control directories once.
func (w *Watch) Look(ctx context.Context) error { return w.look(ctx, "") }

// look ignores the claims that have the name own.
func (w *Watch) look(ctx context.Context, own string) error {
	return transfer.Each(len(w.dirs), func(i int) error { return w.dirs[i].look(ctx, own) })
}

// Claims returns the other jobs' claims at the last look, oldest first.
func (w *Watch) Claims() []Claim { return claimsOf(w.matching(anyClaim)) }

// Plans returns the plans at the last look.
func (w *Watch) Plans() (plans []store.Object) {
	for _, dir := range w.dirs {
		plans = append(plans, dir.plans...)
	}
	return plans
}

// Await returns once no claim conflicts with those wanted, and reports whether it had
// to wait. It starts from the last look.
func (w *Watch) Await(ctx context.Context, wanted ...Claim) (waited bool, err error) {
	return w.pollWhile(ctx, func(seen *observed) bool { return seen.ConflictsWithAny(wanted) })
}

// Outwait watches the claims of the last look until each has been renewed,
// released or found dead, and returns those that are alive.
func (w *Watch) Outwait(ctx context.Context) ([]Claim, error) {
	first := w.matching(anyClaim)
	_, err := w.pollWhile(ctx, func(seen *observed) bool { return slices.Contains(first, seen) })
	return w.Claims(), err
}

// pollWhile looks again and again for as long as any claim matches.
func (w *Watch) pollWhile(ctx context.Context, match func(*observed) bool) (waited bool, _ error) {
	for poll := firstPoll; ; poll = w.nextPoll(poll) {
		rivals := w.matching(match)
		if len(rivals) == 0 {
			return waited, nil
		}
		waited = true
		if err := w.pause(ctx, rivals[0].Claim, poll); err != nil {
			return true, err
		}
		if err := w.Look(ctx); err != nil {
			return true, err
		}
	}
}

func (w *Watch) nextPoll(poll time.Duration) time.Duration {
	return min(poll*3/2, lastPoll, w.options.TTL/4)
}

func (w *Watch) pause(ctx context.Context, rival Claim, poll time.Duration) error {
	if w.options.Patience <= 0 {
		return fmt.Errorf(
			"%w: job %s on %s claims them in %s; wait longer with --wait (a dead job's claim ends after %s)",
			ErrBusy, rival.Run, rival.Holder, rival.Table.Join(DirName), 2*rival.ttl())
	}
	if w.awaited != rival.Run && w.options.OnWait != nil {
		w.options.OnWait(rival)
	}
	w.awaited = rival.Run
	poll = min(poll/2+rand.N(poll), w.options.Patience)
	w.options.Patience -= poll
	return transfer.Sleep(ctx, poll)
}

// matching returns live claims, oldest first.
func (w *Watch) matching(match func(*observed) bool) (found []*observed) {
	for _, dir := range w.dirs {
		for _, seen := range dir.claims {
			if !seen.dead && match(seen) {
				found = append(found, seen)
			}
		}
	}
	slices.SortFunc(found, func(a, b *observed) int { return strings.Compare(a.object.Name(), b.object.Name()) })
	return found
}

func anyClaim(*observed) bool { return true }

func claimsOf(found []*observed) (claims []Claim) {
	for _, seen := range found {
		claims = append(claims, seen.Claim)
	}
	return claims
}
