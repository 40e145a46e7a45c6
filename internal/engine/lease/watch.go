// Package lease gives one job at a time the right to change some partitions of a table.
//
// A contender writes a claim of its own and then lists the others; it may go on
// only if none overlaps. Of two contenders at least one sees the other, so this
// needs only listings that show finished writes, and no conditional request.
//
// A holder rewrites its claim every third of the lease, and stops writing when
// it has gone a whole lease without an acknowledged renewal. Others call a claim
// dead once they have watched it stay the same for two leases. No clocks are compared.
package lease

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

const (
	// DirName is the directory of a table that holds claims and plans.
	DirName     = "_s3mover/"
	claimSuffix = ".claim"

	maxClaimSize        = 256 << 20
	firstPoll, lastPoll = 20 * time.Millisecond, time.Second
	// staleTemporary is the age at which an unfinished local claim or plan has no writer.
	staleTemporary = 10 * time.Minute
)

// ErrBusy is returned when another job's claim outlasts the wait.
var ErrBusy = errors.New("another job holds the partitions")

func claimTag() format.Tag { return format.Tag{Format: "s3mover-claim", Version: 1} }

// Claim says who wants which partitions.
type Claim struct {
	format.Tag
	// Entry names the job's plan and trash entry.
	Entry  string `json:"entry"`
	Holder string `json:"holder"`
	// Source is the directory that the job takes files from, and Scope what it changes.
	Source store.Location  `json:"source"`
	Scope  partition.Scope `json:"scope"`
	// Turn is a claim on the table's own entry in the catalog, and on nothing else.
	Turn bool `json:"turn,omitempty"`
	// A job on several machines has one Standing claim, and one for each Batch under way, numbered from 1.
	Standing bool `json:"standing,omitempty"`
	Batch    int  `json:"batch,omitempty"`
	// Millis is the length of the holder's lease.
	Millis int64 `json:"lease_ms"`
	// Beat makes each renewal's ETag differ.
	Beat int `json:"beat"`
}

// Conflicts reports whether two jobs must take turns.
func (c Claim) Conflicts(other Claim) bool {
	if c.Turn || other.Turn {
		return c.Turn && other.Turn
	}
	if c.Entry == other.Entry && (c.Standing || other.Standing || c.Batch != other.Batch && min(c.Batch, other.Batch) > 0) {
		return false
	}
	return c.Scope.Overlaps(other.Scope) || c.Source.Overlaps(other.Source)
}

// sighting is a claim as a Watch has seen it.
type sighting struct {
	Claim
	object store.Object
	// since is when a listing that showed this version first returned.
	since time.Time
}

// Watch follows the claims on one table for one job. It is not safe for concurrent use.
type Watch struct {
	// TTL is the length of this job's leases.
	TTL time.Duration
	// Patience is how much longer the job will wait for other jobs.
	Patience time.Duration
	// OnWait hears of each job that this one starts to wait for.
	OnWait func(Claim)
	// Lenient takes an unreadable claim as one on the whole table, instead of failing.
	Lenient bool

	files   *transfer.Client
	dir     store.Location
	claims  map[string]*sighting
	others  []store.Object
	missed  bool
	awaited string
}

// NewWatch returns a Watch that has not looked yet.
func NewWatch(files *transfer.Client, table store.Location) *Watch {
	return &Watch{files: files, dir: table.Join(DirName), OnWait: func(Claim) {}}
}

// Claims returns the other jobs' claims at the last look, oldest first.
func (w *Watch) Claims() []Claim {
	var claims []Claim
	for _, seen := range w.matching(anyClaim) {
		claims = append(claims, seen.Claim)
	}
	return claims
}

// IsClaim reports whether at is named like a claim.
func IsClaim(at store.Location) bool { return strings.HasSuffix(at.Key, claimSuffix) }

// Others returns what else the directory held at the last look.
func (w *Watch) Others() []store.Object { return w.others }

// Look reads the directory once.
func (w *Watch) Look(ctx context.Context) error { return w.look(ctx, "") }

// Await returns once no claim conflicts with wanted, and reports whether it had
// to wait. It starts from the last look.
func (w *Watch) Await(ctx context.Context, wanted Claim) (waited bool, err error) {
	for poll := firstPoll; ; poll = w.nextPoll(poll) {
		rivals := w.matching(wanted.Conflicts)
		if len(rivals) == 0 {
			return waited, nil
		}
		waited = true
		if err := w.pause(ctx, rivals[0], poll); err != nil {
			return true, err
		}
		if err := w.Look(ctx); err != nil {
			return true, err
		}
	}
}

// Outwait watches the claims of the last look until each has been renewed,
// released or found dead, and returns those that are alive.
func (w *Watch) Outwait(ctx context.Context) ([]Claim, error) {
	first := w.claims
	for poll := firstPoll; ; poll = w.nextPoll(poll) {
		doubtful := slices.DeleteFunc(w.matching(anyClaim), func(seen *sighting) bool { return seen != first[seen.object.Key] })
		if len(doubtful) == 0 {
			return w.Claims(), nil
		}
		if err := w.pause(ctx, doubtful[0], poll); err != nil {
			return nil, err
		}
		if err := w.Look(ctx); err != nil {
			return nil, err
		}
	}
}

func anyClaim(Claim) bool { return true }

func (w *Watch) nextPoll(poll time.Duration) time.Duration { return min(poll*3/2, lastPoll, w.TTL/4) }

func (w *Watch) pause(ctx context.Context, rival *sighting, poll time.Duration) error {
	if w.Patience <= 0 {
		return fmt.Errorf("%w: job %s on %s claims them in %s; wait longer with --wait (a dead job's claim ends after %s)",
			ErrBusy, rival.Entry, rival.Holder, w.dir, 2*rival.ttl())
	}
	if w.awaited != rival.Entry {
		w.awaited = rival.Entry
		w.OnWait(rival.Claim)
	}
	poll = min(poll/2+rand.N(poll), w.Patience)
	w.Patience -= poll
	return transfer.Sleep(ctx, poll)
}

func (w *Watch) matching(match func(Claim) bool) []*sighting {
	var found []*sighting
	for _, seen := range w.claims {
		if match(seen.Claim) {
			found = append(found, seen)
		}
	}
	slices.SortFunc(found, func(a, b *sighting) int { return strings.Compare(a.object.Key, b.object.Key) })
	return found
}

// look lists the directory, ignoring the claim at key own, and deletes dead claims.
func (w *Watch) look(ctx context.Context, own string) error {
	err := w.lookOnce(ctx, own)
	if err == nil && w.missed {
		// A job left between the listing and the reading of its claim, and may have left a plan.
		return w.lookOnce(ctx, own)
	}
	return err
}

func (w *Watch) lookOnce(ctx context.Context, own string) error {
	asked := time.Now()
	objects, err := w.files.List(ctx, store.Query{Prefix: w.dir})
	if err != nil {
		return err
	}
	answered := time.Now()
	claims := map[string]*sighting{}
	var dead, unread []store.Object
	w.others = nil
	for _, object := range objects {
		seen := w.claims[object.Key]
		switch {
		case object.Key == own:
		case !IsClaim(object.Location):
			w.others = append(w.others, object)
		case seen == nil:
			unread = append(unread, object)
		case seen.object.ETag != object.ETag:
			claims[object.Key] = &sighting{seen.Claim, object, answered}
		case asked.Sub(seen.since) >= 2*seen.ttl():
			dead = append(dead, object)
		default:
			claims[object.Key] = seen
		}
	}
	found, err := w.read(ctx, unread)
	if err != nil {
		return err
	}
	for _, seen := range found {
		seen.since, claims[seen.object.Key] = answered, seen
	}
	w.claims, w.missed = claims, len(found) < len(unread)
	if len(objects) == 1 && objects[0].Location == w.dir {
		_ = w.files.Delete(ctx, removableDir(w.dir)...) // A job died removing it; a reader may leave it too.
	}
	if len(dead) == 0 {
		return nil
	}
	return w.bury(ctx, dead)
}

// bury deletes dead claims, and the unfinished files that their holders may have left.
func (w *Watch) bury(ctx context.Context, dead []store.Object) error {
	for _, object := range w.others {
		if object.IsTemporary() && (len(w.claims) == 0 || time.Since(object.Modified) > staleTemporary) {
			dead = append(dead, object)
		}
	}
	for i := range dead {
		dead[i].ETag = ""
	}
	return w.files.Delete(ctx, append(dead, removableDir(w.dir)...)...)
}

// read leaves out the claims that no longer exist.
func (w *Watch) read(ctx context.Context, objects []store.Object) ([]*sighting, error) {
	found := make([]*sighting, len(objects))
	var reads errgroup.Group
	for i, object := range objects {
		reads.Go(func() error {
			data, err := w.files.Fetch(ctx, object, maxClaimSize)
			if errors.Is(err, store.ErrNotFound) {
				return nil
			}
			found[i] = &sighting{object: object}
			if err == nil {
				err = decodeClaim(data, &found[i].Claim)
			}
			if format.Unreadable(err) && w.Lenient {
				found[i].Claim = Claim{Entry: object.Name(), Holder: "an unknown host", Source: w.dir, Scope: partition.NewScope(""), Millis: w.TTL.Milliseconds()}
			} else if err != nil {
				return fmt.Errorf("read the claim %s: %w", object.Location, err)
			}
			return nil
		})
	}
	err := reads.Wait()
	return slices.DeleteFunc(found, func(seen *sighting) bool { return seen == nil }), err
}

func decodeClaim(data []byte, claim *Claim) error {
	if err := claimTag().Decode(data, claim); err != nil {
		return err
	}
	if claim.Millis <= 0 || !slices.IsSorted(claim.Scope) {
		return format.Damaged(errors.New("it has no lease length or no sorted scope"))
	}
	return nil
}

func (c Claim) ttl() time.Duration { return time.Duration(c.Millis) * time.Millisecond }

// removableDir returns dir as something to delete last, on a store that has directories.
func removableDir(dir store.Location) []store.Object {
	if dir.IsS3() {
		return nil
	}
	return []store.Object{{Location: dir}}
}
