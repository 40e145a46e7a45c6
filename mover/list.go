package mover

import (
	"context"

	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

func (r *run) list(ctx context.Context) error {
	dir, found := r.source.Dir(), false
	for page, err := range r.files.Walk(ctx, store.Query{Prefix: dir, Shallow: !r.job.Recursive}) {
		if err != nil {
			return err
		}
		found = true
		for _, object := range page {
			if object.Location != dir {
				r.report.listed(object)
			}
		}
	}
	if found || dir.Key == "" {
		return nil
	}
	object, exists, err := r.objectNamedLike(ctx, dir)
	if exists {
		r.report.listed(object)
	}
	if exists || err != nil {
		return err
	}
	return r.nothingIn(r.source)
}

func (r *reporter) listed(object store.Object) {
	if object.IsDir() && object.Size == 0 {
		r.emit(Event{Type: Directory, Location: object.String()})
		return
	}
	r.add(trash.Totals{Objects: 1, Bytes: object.Size})
	r.emit(Event{Type: Object, Location: object.String(), Size: object.Size, ETag: object.ETag, Modified: object.Modified.UTC()})
}
