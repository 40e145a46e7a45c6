package mover

import (
	"strings"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// survey is what a partition's directory holds, as far as the plan names it.
type survey struct {
	part        *journal.Partition
	dir, source store.Location
	// present is nil if the directory is known to be as planned.
	present, saved map[format.Bytes]store.Object
	temporaries    []store.Object
}

// survey lists the partition and its trash copies, if look is true.
func (e *execution) survey(part *journal.Partition, look bool) (*survey, error) {
	s := &survey{part: part, dir: e.plan.DirOf(part), source: e.plan.SourceOf(part)}
	if !look {
		return s, nil
	}
	var names commonStart
	for _, file := range part.Old {
		names.add(file.Name)
	}
	for _, file := range part.New {
		names.add(file.Loaded().Name)
	}
	if !s.dir.IsS3() && len(part.New) > 0 {
		// Unfinished files have names of their own.
		names.start = names.start[:strings.LastIndexByte(names.start, '/')+1]
	}
	err := together(func() (err error) {
		s.present, err = e.index(s.dir, names.prefix())
		return err
	}, func() (err error) {
		if !e.plan.Purge && len(part.Old) > 0 {
			s.saved, err = e.index(e.entry.Holding(s.dir), names.prefix())
		}
		return err
	})
	for name, object := range s.present {
		if object.IsTemporary() && partition.HiddenPart(string(name)) == string(name) {
			s.temporaries = append(s.temporaries, object)
		}
	}
	return s, err
}

// index lists the files below dir that start with prefix, by name.
func (e *execution) index(dir store.Location, prefix string) (map[format.Bytes]store.Object, error) {
	objects, err := e.files.List(e.ctx, store.Query{Prefix: dir.Join(prefix)})
	byName := make(map[format.Bytes]store.Object, len(objects))
	for _, object := range objects {
		byName[format.Bytes(object.Rel(dir))] = object
	}
	return byName, err
}

func (s *survey) find(name format.Bytes) (store.Object, bool) {
	if s.present != nil {
		found, exists := s.present[name]
		return found, exists
	}
	old, exists := journal.Find(s.part.Old, name)
	return old.In(s.dir), exists
}

// isOld reports whether the table still has the old file of that name.
func (s *survey) isOld(name format.Bytes) bool {
	old, planned := journal.Find(s.part.Old, name)
	found, exists := s.find(name)
	return planned && exists && found.ETag == old.ETag
}

// commonStart finds a prefix that covers some names, so that a job on a few
// files of a large directory lists only those.
type commonStart struct {
	start string
	any   bool
}

func (c *commonStart) add(name format.Bytes) {
	if !c.any {
		c.start, c.any = string(name), true
	}
	for !strings.HasPrefix(string(name), c.start) {
		c.start = c.start[:len(c.start)-1]
	}
}

func (c *commonStart) prefix() string { return transfer.Listable(c.start) }
