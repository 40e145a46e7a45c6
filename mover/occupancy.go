package mover

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/store"
)

// occupancyLifetime bounds the time between seeing a name free and using it, on
// stores that ignore a copy's conditions.
const occupancyLifetime = 5 * time.Second

// occupancy tells which names a destination has, for keys asked in order. It
// lists a page at the key that it is asked about: an empty destination costs one
// request, and a large one never more than the job has files.
type occupancy struct {
	files *transfer.Client
	dir   store.Location
	page  []store.Object
	// more is true if the destination has keys beyond the page.
	more   bool
	loaded time.Time
}

func (o *occupancy) load(ctx context.Context, after string) error {
	query := store.Query{Prefix: o.dir, After: after}
	if !o.dir.IsS3() {
		query.Limit = 1 // Local names are looked up one by one; this only shows that it can be read.
	}
	o.loaded = time.Now()
	page, err := o.files.Page(ctx, query)
	o.page, o.more = page.Objects, page.Next != nil
	return err
}

func (o *occupancy) find(ctx context.Context, at store.Location) (store.Object, bool, error) {
	justBefore := transfer.Listable(at.Key[:max(len(at.Key)-1, 0)])
	if time.Since(o.loaded) > occupancyLifetime {
		if err := o.load(ctx, justBefore); err != nil {
			return store.Object{}, false, err
		}
	}
	for o.more && o.page[len(o.page)-1].Key < at.Key {
		if err := o.load(ctx, max(justBefore, o.page[len(o.page)-1].Key)); err != nil {
			return store.Object{}, false, err
		}
	}
	i, found := slices.BinarySearchFunc(o.page, at.Key, func(object store.Object, key string) int { return strings.Compare(object.Key, key) })
	if !found {
		return store.Object{}, false, nil
	}
	return o.page[i], true, nil
}
