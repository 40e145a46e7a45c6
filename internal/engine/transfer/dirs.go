package transfer

import (
	"context"
	"slices"

	"github.com/s3mover/s3mover/store"
)

// Dirs collects the directories that deletes may have emptied. It is nil for a store that has none.
type Dirs map[store.Location]struct{}

// NewDirs returns an empty set for the store of a location.
func (c *Client) NewDirs(at store.Location) Dirs {
	if !c.Traits(at).Directories {
		return nil
	}
	return Dirs{}
}

// Add notes at, if it is a directory, and the directories above it up to and including top.
func (d Dirs) Add(at, top store.Location) {
	if d == nil {
		return
	}
	if !at.IsDir() {
		at = at.Parent()
	}
	for ; top.Contains(at); at = at.Parent() {
		if _, seen := d[at]; seen {
			return
		}
		d[at] = struct{}{}
	}
}

// Prune removes those of dirs that are empty, deepest first.
func (c *Client) Prune(ctx context.Context, dirs Dirs) error {
	objects := make([]store.Object, 0, len(dirs))
	for dir := range dirs {
		objects = append(objects, store.Object{Location: dir})
	}
	slices.SortFunc(objects, func(a, b store.Object) int { return len(b.Key) - len(a.Key) })
	var failure FirstFailure
	c.deleteInOrder(ctx, objects, failure.Report)
	return failure.Err()
}

// PruneUpTo removes dir and the directories above it, up to and including top, as far as they are empty.
func (c *Client) PruneUpTo(ctx context.Context, dir, top store.Location) error {
	dirs := c.NewDirs(dir)
	dirs.Add(dir, top)
	return c.Prune(ctx, dirs)
}
