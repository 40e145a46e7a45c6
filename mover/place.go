package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/store"
)

// placer copies files to where an earlier attempt may have put them already.
type placer struct {
	files *transfer.Client
	// distinct is true if no source can be its target under another name.
	distinct bool
}

// place makes the target hold source's bytes, and returns its ETag. Only after a
// nil error may the source be deleted.
//
// A failed condition does not say whose it was, and may come from our own
// attempt whose reply was lost; so place looks at both ends.
func (p placer) place(ctx context.Context, source store.Object, to store.Target) (string, error) {
	files := p.files
	etag, err := files.Copy(ctx, source, to)
	if !errors.Is(err, store.ErrPrecondition) && !errors.Is(err, store.ErrNotFound) {
		return etag, err
	}
	found, exists, statErr := statIfAny(ctx, files, to.Location)
	if exists && found.ETag != to.IfMatch {
		return p.accept(ctx, source, found)
	}
	if statErr == nil {
		_, statErr = unchanged(ctx, files, source)
	}
	return "", cmp.Or(statErr, err)
}

// accept takes an existing object as source's copy, or returns errOccupied.
func (p placer) accept(ctx context.Context, source, found store.Object) (string, error) {
	files := p.files
	source, err := unchanged(ctx, files, source)
	if err != nil {
		return "", err
	}
	if err := checkIdentical(ctx, files, source, found); err != nil {
		return "", err
	}
	if !p.distinct {
		if same, err := files.SameObject(ctx, source, found); same || err != nil {
			return "", cmp.Or(err, errSameFile)
		}
	}
	if source.Protection == 0 || !found.IsS3() {
		return found.ETag, nil
	}
	if found, err = unchanged(ctx, files, found); err != nil || found.Protection >= source.Protection {
		return found.ETag, err
	}
	return files.Copy(ctx, source, store.Target{Location: found.Location, IfMatch: found.ETag})
}

func checkIdentical(ctx context.Context, files *transfer.Client, source, found store.Object) error {
	identical, err := files.Identical(ctx, source, found)
	if err == nil && !identical {
		return fmt.Errorf("%w: %s", errOccupied, found.Location)
	}
	return err
}

// unchanged returns the object with all that Stat tells, or errChanged.
func unchanged(ctx context.Context, files *transfer.Client, object store.Object) (store.Object, error) {
	now, exists, err := statIfAny(ctx, files, object.Location)
	if err == nil && (!exists || now.ETag != object.ETag) {
		err = errChanged
	}
	return now, err
}

func statIfAny(ctx context.Context, files *transfer.Client, at store.Location) (store.Object, bool, error) {
	object, err := files.Stat(ctx, at)
	if errors.Is(err, store.ErrNotFound) {
		return object, false, nil
	}
	return object, err == nil, err
}

// objectNamedLike returns the object, if any, that has a directory's name. A
// policy that covers only what lies below the directory may hide it.
func (r *run) objectNamedLike(ctx context.Context, dir store.Location) (store.Object, bool, error) {
	if dir.Bare().IsDir() {
		return store.Object{}, false, nil
	}
	object, exists, err := statIfAny(ctx, r.files, dir.Bare())
	if errors.Is(err, store.ErrDenied) {
		return object, false, nil
	}
	return object, exists, err
}

func (r *run) checkNotObject(ctx context.Context, dir store.Location) error {
	_, exists, err := r.objectNamedLike(ctx, dir)
	if exists {
		return fmt.Errorf("%s is a file, not a directory", dir.Bare())
	}
	return err
}

// checkApart refuses directories that overlap, under these names or any other.
func (r *run) checkApart(ctx context.Context, source, destination store.Location) error {
	overlap := source.Overlaps(destination)
	if inDestination, inSource, may := transfer.MayOverlap(destination, source); may && !overlap && !r.job.DryRun {
		var err error
		if overlap, err = r.files.SamePlace(ctx, inDestination, inSource); err != nil {
			return err
		}
	}
	if overlap {
		return fmt.Errorf("%s and %s overlap: one is, or lies inside, the other", source, destination)
	}
	return nil
}
