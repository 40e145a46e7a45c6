package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/layout"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/internal/unfinished"
	"github.com/s3mover/s3mover/store"
)

// staged is what a staging directory holds.
type staged struct {
	dir store.Location
	// partitions have From and New set. Only those with a visible file are here.
	partitions []*plan.Partition
	discards   []plan.Incoming
	writer     unfinished.Watch
	files      int
}

// scanStaging lists the staging directory, once no move is filling or emptying it.
func (l *planner) scanStaging(ctx context.Context) (*staged, error) {
	s := &staged{dir: l.staging}
	var claimed []store.Location
	for page, err := range l.env.Files.Walk(ctx, store.Query{Prefix: l.staging}) {
		if err != nil {
			return nil, err
		}
		for _, object := range page {
			if table, isControl := lease.TableOfControl(object.Location); isControl {
				claimed = append(claimed, table)
			}
			if err := s.add(object); err != nil {
				return nil, badStaging(fmt.Errorf("%s: %w", object.Location, err))
			}
		}
	}
	return s, l.session.CheckBelow(ctx, claimed)
}

func (s *staged) add(object store.Object) error {
	key := object.Rel(s.dir)
	s.files++
	if s.files > plan.MaxFiles {
		return fmt.Errorf("one load takes at most %d files; split it by partition", plan.MaxFiles)
	}
	if kind := layout.FormatOf(key); kind != "" {
		return fmt.Errorf("the staging directory is %s, whose files mean nothing without its metadata", kind)
	}
	s.writer.Add(key)
	hidden := partition.HiddenPart(key)
	switch {
	case partition.IsMarker(object):
		if hidden == "" {
			s.discards = append(s.discards, plan.IncomingOf(object, s.dir))
		}
		return nil
	case hidden != "":
		return s.addHidden(object, hidden)
	case object.Unreadable != nil:
		return object.Unreadable
	case object.IsDir():
		return errors.New("this is named like a directory but has content, which readers would miss")
	}
	path, name := partition.Split(key)
	if partition.HasLevel(name) {
		return errors.New("a directory that is not column=value lies above its partition; " +
			"name the directory that holds the partitions")
	}
	part, err := s.partitionAt(path)
	if err != nil {
		return err
	}
	part.New = append(part.New, plan.IncomingOf(object, s.dir.Join(string(path))))
	return nil
}

func (s *staged) addHidden(object store.Object, hidden string) error {
	name := s.dir.Join(hidden).Name()
	isDir := strings.HasSuffix(hidden, "/")
	isChecksum := strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".crc")
	switch {
	case isDir && strings.HasPrefix(name, "_") && strings.Contains(name, "="):
		return errors.New("a partition column that starts with _ is hidden to Hive, " +
			"so its rows would be left out; rename the column")
	case !isDir && (name == partition.SuccessFile || isChecksum):
		s.discards = append(s.discards, plan.IncomingOf(object, s.dir))
	}
	return nil
}

// partitionAt relies on key order: a partition's files come together, unless depths are mixed.
func (s *staged) partitionAt(path partition.Path) (*plan.Partition, error) {
	if len(s.partitions) > 0 {
		last := s.partitions[len(s.partitions)-1]
		other := partition.Path(last.From)
		if other == path {
			return last, nil
		}
		if !slices.Equal(path.Columns(), other.Columns()) {
			return nil, fmt.Errorf("mixed layouts: this file has %s, but %s has %s", describeColumns(path.Columns()),
				last.New[0].In(s.dir.Join(string(other))).Location, describeColumns(other.Columns()))
		}
		last.Compact()
	}
	if err := path.Filled().Check(); err != nil {
		return nil, err
	}
	path = partition.Path(strings.Clone(string(path)))
	s.partitions = append(s.partitions, &plan.Partition{From: format.Bytes(path)})
	return s.partitions[len(s.partitions)-1], nil
}

// checkComplete refuses the output of a writer that has not finished.
func (s *staged) checkComplete(requireSuccess bool) error {
	var signs offenders
	for _, sign := range s.writer.Signs() {
		signs.add("%s is a work file of %s", s.dir.Join(sign.Key), sign.Writer)
	}
	err := signs.refusal("the writer failed or is still writing, so wait for it, run it again, " +
		"or delete what you know to be left over")
	if err == nil && requireSuccess && !s.writer.Succeeded() {
		return badStaging(fmt.Errorf("%s: it has no %s, which --require-success demands", s.dir, partition.SuccessFile))
	}
	return err
}

func describeColumns(columns []string) string {
	if len(columns) == 0 {
		return "no partition columns"
	}
	return "the partition columns (" + strings.Join(columns, ", ") + ")"
}
