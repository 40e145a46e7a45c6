package transfer

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/s3mover/s3mover/store"
)

// clockGrain is how far two views of one object's modification time can differ.
const clockGrain = 2 * time.Second

// SamePlace proves whether two directories are one, as through an access point,
// a bind mount or a store that folds case: it writes a probe in the first and
// looks for it in the second. A dry run cannot, and takes them for two.
func (c *Client) SamePlace(ctx context.Context, writable, other store.Location) (bool, error) {
	if c.readOnly {
		return false, nil
	}
	name := store.TemporaryName()
	probe := writable.Join(name)
	if err := c.Put(ctx, probe, nil); err != nil {
		return false, fmt.Errorf("write %s to tell it from %s: %w", probe, other, err)
	}
	page, err := c.Page(ctx, store.Query{Prefix: other.Join(name)})
	deleteErr := c.Delete(context.WithoutCancel(ctx), store.Object{Location: probe})
	return len(page.Objects) > 0, errors.Join(err, deleteErr)
}

// SameObject proves whether two objects with equal content are one object under
// two names. Deleting the source of such a "copy" would delete the only copy.
func (c *Client) SameObject(ctx context.Context, source, found store.Object) (bool, error) {
	var nowhere store.Location
	sameName := fold(nowhere.Join(source.Name())) == fold(nowhere.Join(found.Name()))
	if !sameName || source.Modified.Sub(found.Modified).Abs() > clockGrain {
		return false, nil
	}
	dirs := [2]store.Location{found.Parent(), source.Parent()}
	return c.job.places.Get(dirs, func() (bool, error) { return c.SamePlace(ctx, dirs[0], dirs[1]) })
}

// CheckApart refuses directories that overlap, under these names or any other.
func (c *Client) CheckApart(ctx context.Context, source, destination store.Location) error {
	overlap := source.Overlaps(destination)
	inDestination, inSource, may := mayOverlap(destination, source)
	if may && !overlap && c.Alike(source, destination) {
		var err error
		if overlap, err = c.SamePlace(ctx, inDestination, inSource); err != nil {
			return err
		}
	}
	if overlap {
		return fmt.Errorf("%s and %s overlap: one is, or lies inside, the other", source, destination)
	}
	return nil
}

// Alike reports whether two locations are on stores of one sort, which give one file the same ETag.
func (c *Client) Alike(a, b store.Location) bool {
	first, second := c.Traits(a), c.Traits(b)
	return first.Local == second.Local && first.Directories == second.Directories
}

// mayOverlap reports whether the directories a and b would overlap if their
// buckets, or the spellings of their keys, were names for the same thing. If so
// it returns a directory within each that would then be the same place.
func mayOverlap(a, b store.Location) (inA, inB store.Location, may bool) {
	foldedA, foldedB := fold(a), fold(b)
	if strings.HasPrefix(foldedA, foldedB) {
		return a, b.Join(lastSegments(a, strings.Count(foldedA[len(foldedB):], "/"))), true
	}
	if strings.HasPrefix(foldedB, foldedA) {
		inB, inA, may = mayOverlap(b, a)
	}
	return inA, inB, may
}

func fold(dir store.Location) string {
	return strings.TrimSuffix(path.Clean("/"+strings.ToLower(norm.NFC.String(dir.Key))), "/") + "/"
}

func lastSegments(dir store.Location, n int) string {
	above := dir
	for range n {
		above = above.Parent()
	}
	return dir.Rel(above)
}
