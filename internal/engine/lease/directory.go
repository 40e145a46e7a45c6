package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/store"
)

// staleTemporary is the age at which an unfinished claim or plan has no writer.
const staleTemporary = 10 * time.Minute

// observed is one version of a claim, as a Watch has seen it.
type observed struct {
	Claim
	object store.Object
	// since is when a listing that showed this version first returned.
	since time.Time
	// guessed is true if the claim could not be read, and is taken for one on the whole table.
	guessed bool
	// missing is true if it was listed, and then not found.
	missing bool
	dead    bool
}

// controlDir is one table's control directory at the last look.
type controlDir struct {
	files   *transfer.Client
	options Options
	table   store.Location
	// above is true if it is not one of the job's own, so that a policy may hide it.
	above bool

	claims map[string]*observed
	plans  []store.Object
	// showsOwn is true if the listing had the job's own claim.
	showsOwn bool
}

// look lists the directory, ignoring the claim named own, and deletes dead claims.
func (d *controlDir) look(ctx context.Context, own string) error {
	missed, err := d.lookOnce(ctx, own)
	if err == nil && missed {
		// A job left between the listing and the reading of its claim, and may have left a plan.
		_, err = d.lookOnce(ctx, own)
	}
	if d.above && (errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrNotRegular)) {
		return nil
	}
	return err
}

// lookOnce reports whether it listed a claim that it then could not find.
func (d *controlDir) lookOnce(ctx context.Context, own string) (missed bool, _ error) {
	asked := time.Now()
	objects, err := d.files.List(ctx, store.Query{Prefix: d.table.Join(DirName)})
	if err != nil {
		return false, err
	}
	answered := time.Now()
	claims := map[string]*observed{}
	var dying []store.Object
	var unread []*observed
	d.plans, d.showsOwn = nil, false
	for _, object := range objects {
		seen := d.claims[object.Key]
		_, isControl := TableOfControl(object.Location)
		switch {
		case object.Name() == own:
			d.showsOwn = true
		case !isControl:
		case strings.HasSuffix(object.Key, PlanSuffix):
			d.plans = append(d.plans, object)
		case seen == nil || seen.missing || seen.guessed && seen.object.ETag != object.ETag:
			claims[object.Key] = &observed{object: object, since: answered}
			unread = append(unread, claims[object.Key])
		case seen.object.ETag != object.ETag:
			claims[object.Key] = &observed{Claim: seen.Claim, object: object, since: answered}
		default:
			claims[object.Key] = seen
			if !seen.dead && asked.Sub(seen.since) >= 2*seen.ttl() {
				seen.dead = true
				dying = append(dying, store.Object{Location: object.Location})
			}
		}
	}
	if err := transfer.Each(len(unread), func(i int) error { return d.read(ctx, unread[i]) }); err != nil {
		return false, err
	}
	d.claims = claims
	missed = slices.ContainsFunc(unread, func(seen *observed) bool { return seen.missing })
	return missed, d.tidy(ctx, objects, dying)
}

// read fills in a claim. "Not found" is no proof that its job has left, so like a
// damaged claim it stands for the whole table until a later look knows better.
func (d *controlDir) read(ctx context.Context, seen *observed) error {
	data, err := d.files.Fetch(ctx, seen.object, maxClaimSize)
	if err == nil {
		seen.Claim, err = decodeClaim(data)
	}
	seen.missing = errors.Is(err, store.ErrNotFound)
	newer := errors.Is(err, format.ErrNewer) && d.options.AcceptNewer
	if seen.missing || newer || errors.Is(err, format.ErrDamaged) {
		seen.Claim, seen.guessed = WholeTable(d.table), true
		seen.Run, seen.Holder, seen.Millis = seen.object.Name(), "an unknown host", d.options.TTL.Milliseconds()
	} else if err != nil {
		return fmt.Errorf("read the claim %s: %w", seen.object.Location, err)
	}
	seen.Table = d.table
	return nil
}

// tidy deletes dead claims, the unfinished files that their holders may have left, and the empty directory.
func (d *controlDir) tidy(ctx context.Context, objects, dead []store.Object) error {
	dir := d.table.Join(DirName)
	leftEmpty := len(objects) == 1 && objects[0].Location == dir && d.files.Traits(dir).Directories
	if len(dead) == 0 && !leftEmpty || d.files.MayWrite() != nil {
		return nil //nolint:nilerr // A job that may not write leaves the tidying to another.
	}
	allDead := len(dead) == len(d.claims) && !d.showsOwn
	for _, object := range objects {
		if object.IsTemporary() && (allDead || time.Since(object.Modified) > staleTemporary) {
			dead = append(dead, store.Object{Location: object.Location})
		}
	}
	if d.files.Traits(dir).Directories {
		dead = append(dead, store.Object{Location: dir})
	}
	if err := d.files.Urgent().Delete(ctx, dead...); !errors.Is(err, store.ErrDenied) && !leftEmpty {
		return err
	}
	return nil
}
