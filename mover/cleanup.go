package mover

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// cleanSource deletes the source files that the committed plan has copied. It
// lists them again, since a writer may have refilled the source and some stores
// ignore a delete's ETag.
func (e *execution) cleanSource() error {
	sources := newSourceIndex(e.plan)
	if !sources.names.any && e.plan.Kind != string(Load) {
		return nil
	}
	var once sync.Once
	var failure, listErr error
	deleter := e.files.NewDeleter(e.ctx, func(object store.Object, err error) {
		if err != nil && !errors.Is(err, store.ErrPrecondition) {
			once.Do(func() { failure = fmt.Errorf("delete %s: %w", object.Location, err) })
		}
	})
	var litter []store.Object
	refilled := false
	for page, err := range e.files.WalkRanges(e.ctx, store.Query{Prefix: sources.prefix()}, sources.rangeEnds()) {
		listErr = err
		for _, object := range page {
			key := object.Rel(e.plan.Source)
			if file, found := journal.Find(e.plan.Litter, format.Bytes(key)); found && file.ETag == object.ETag {
				litter = append(litter, object)
			} else if sources.copied(object) {
				deleter.Add(object)
			} else if partition.HiddenPart(key) == "" && !partition.IsMarker(object) {
				refilled = true
			}
		}
	}
	deleter.Close()
	if err := cmp.Or(listErr, failure); err != nil {
		return err
	}
	// A refilled staging directory keeps its _SUCCESS for the next load.
	if !refilled || e.plan.Kind != string(Load) {
		if err := e.files.Delete(e.ctx, litter...); err != nil {
			return err
		}
	}
	return e.files.Prune(e.ctx, sources.dirs)
}

// sourceIndex finds a plan's new files by their keys in the source.
type sourceIndex struct {
	plan   *journal.Plan
	byFrom map[format.Bytes]*journal.Partition
	names  commonStart
	// cuts are planned keys, nearly a page apart.
	cuts []string
	// dirs are the local directories that cleaning may empty.
	dirs transfer.Dirs
}

func newSourceIndex(plan *journal.Plan) *sourceIndex {
	s := &sourceIndex{plan: plan, byFrom: map[format.Bytes]*journal.Partition{}, dirs: transfer.Dirs{}}
	top := plan.Source
	if plan.Trash.Contains(top) {
		top = plan.Trash
	}
	count := 0
	add := func(name format.Bytes) {
		s.names.add(name)
		// A move's source may be one file, whose directory is not the job's to remove.
		if !plan.Source.IsS3() && plan.Kind != string(Move) {
			s.dirs.Add(plan.Source.Join(string(name)), top)
		}
	}
	for _, part := range plan.Partitions {
		s.byFrom[part.From] = part
		for _, file := range part.New {
			add(part.From + file.Name)
			if count++; count%(store.PageSize*9/10) == 0 && plan.Source.IsS3() {
				s.cuts = append(s.cuts, transfer.Listable(file.In(plan.SourceOf(part)).Key))
			}
		}
	}
	for _, file := range plan.Litter {
		add(file.Name)
	}
	return s
}

func (s *sourceIndex) prefix() store.Location {
	if s.plan.Kind == string(Load) {
		return s.plan.Source
	}
	return s.plan.Source.Join(s.names.prefix())
}

// rangeEnds lets the source be listed in one round trip, if it is as planned.
func (s *sourceIndex) rangeEnds() []string {
	slices.Sort(s.cuts)
	return append(slices.DeleteFunc(slices.Compact(s.cuts), func(cut string) bool { return cut <= s.prefix().Key || !transfer.CanCutAt(cut) }), "")
}

// copied reports whether a listed source object is one that the table now has.
func (s *sourceIndex) copied(object store.Object) bool {
	var part *journal.Partition
	for dir := object.Location; part == nil && len(dir.Key) > len(s.plan.Source.Key); {
		dir = dir.Parent()
		part = s.byFrom[format.Bytes(dir.Rel(s.plan.Source))]
	}
	if part == nil {
		return false
	}
	file, planned := journal.Find(part.New, format.Bytes(object.Rel(s.plan.SourceOf(part))))
	// A rewrite with the same content belongs to the next overwrite, which would
	// otherwise replace the partition without it. In an append it would be a double.
	rewritten := s.plan.Overwrite && file.Modified != object.Modified.UnixMilli()
	return planned && file.ETag == object.ETag && !rewritten
}
