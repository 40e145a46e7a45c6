package trash

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/s3mover/s3mover/store"
)

// Files is what a Bin needs of its store. A Mover's own has retries and parallel requests.
type Files interface {
	// Walk yields the pages of a listing; an error is the last thing that it yields.
	Walk(ctx context.Context, query store.Query) iter.Seq2[[]store.Object, error]
	// Fetch reads the current version of an object of at most limit bytes.
	Fetch(ctx context.Context, object store.Object, limit int64) ([]byte, error)
	Put(ctx context.Context, at store.Location, data []byte) error
	// Place copies or renames exactly source's version, and returns the target's ETag.
	Place(ctx context.Context, source store.Object, to store.Target) (string, error)
	// Clear deletes everything below dir that keep does not accept.
	Clear(ctx context.Context, dir store.Location, keep func(store.Object) bool) error
}

// Over returns Files that send each request to one store, one at a time and only once.
func Over(s store.Store) Files { return direct{s} }

type direct struct{ store store.Store }

func (d direct) Walk(ctx context.Context, query store.Query) iter.Seq2[[]store.Object, error] {
	return func(yield func([]store.Object, error) bool) {
		for {
			page, err := d.store.List(ctx, query)
			if !yield(page.Objects, err) || err != nil || page.Next == nil {
				return
			}
			query.Cursor = page.Next
		}
	}
}

func (d direct) Fetch(ctx context.Context, object store.Object, limit int64) ([]byte, error) {
	object, err := d.store.Stat(ctx, object.Location)
	if err != nil {
		return nil, err
	}
	if object.Size > limit {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", object.Size, limit)
	}
	data := make([]byte, object.Size)
	return data, d.store.Read(ctx, object, 0, data)
}

func (d direct) Put(ctx context.Context, at store.Location, data []byte) error {
	_, err := d.store.Write(ctx, store.Target{Location: at}, data)
	return err
}

func (d direct) Place(ctx context.Context, source store.Object, to store.Target) (string, error) {
	if d.store.Traits(to.Location).Renames {
		return source.ETag, d.store.Rename(ctx, source, to)
	}
	return d.store.Copy(ctx, source, to)
}

func (d direct) Clear(ctx context.Context, dir store.Location, keep func(store.Object) bool) error {
	for page, err := range d.Walk(ctx, store.Query{Prefix: dir}) {
		if err != nil {
			return err
		}
		for _, object := range slices.DeleteFunc(page, keep) {
			// A file system keeps its directories until they are deleted too, which does nothing while they are in use.
			doomed := []store.Object{object}
			for _, above := range object.Ancestors() {
				if dir.Contains(above) && d.store.Traits(dir).Directories {
					doomed = append(doomed, store.Object{Location: above})
				}
			}
			failures, err := d.store.Delete(ctx, doomed)
			if err != nil {
				return err
			}
			if failures[0] != nil {
				return failures[0]
			}
		}
	}
	return nil
}
