package mover

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/internal/tuning"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// Tuning is what a Stat makes of a table's sizes.
type Tuning = tuning.Report

// stat is one measuring of a table.
type stat struct {
	*table
	sizes []tuning.Partition
	total usage
	// sample is a file from which to tell the format.
	sample *store.Object
}

func (r *run) stat(ctx context.Context) error {
	s := &stat{table: r.openTable(r.destination.Dir())}
	measure := s.measureDirectory
	if r.registered != nil {
		s.table, measure = r.openTable(r.registered.dir), s.measureRegistered
	}
	if err := s.alone(ctx, r.job.Update && !r.job.DryRun, func() error { return measure(ctx) }); err != nil {
		return err
	}
	if s.total.Files == 0 && r.registered == nil {
		return r.nothingIn(r.destination)
	}
	var start []byte
	if s.sample != nil {
		// The format only adds advice, so a file that cannot be read is passed over.
		start, _ = r.files.ReadRange(ctx, *s.sample, 0, min(s.sample.Size, tuning.MagicSize))
	}
	report := tuning.Advise(s.sizes, s.total.small, start, tuning.Limits{MapJoin: r.settings.MapJoinSize, PerReducer: r.settings.BytesPerReducer})
	r.report.add(trash.Totals{Objects: s.total.Files, Bytes: s.total.Bytes})
	r.report.emit(Event{Type: Statistics, Location: s.dir.String(), Size: s.total.Bytes, Files: &s.total.Files, Tuning: &report})
	return nil
}

func (s *stat) count(name string, at store.Location, found usage) {
	s.sizes = append(s.sizes, tuning.Partition{Name: name, Files: found.Files, Bytes: found.Bytes})
	s.total.Statistics, s.total.small = s.total.Plus(found.Statistics), s.total.small+found.small
	if name != "" {
		s.report.partition(Partition, name, at, found.Statistics)
	}
}

func (s *stat) measureDirectory(ctx context.Context) error {
	found, err := s.scanTable(ctx, s.dir, nil)
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(found.partitions)) {
		s.count(path.Name(), s.dir.Join(string(path)), *found.partitions[path])
	}
	s.sample = found.sample
	return nil
}

// measureRegistered counts what the engines read: the registered partitions, each at its own location.
func (s *stat) measureRegistered(ctx context.Context) error {
	columns := append([]string{}, s.registered.Table.Columns...)
	found, err := s.scanTable(ctx, s.dir, columns)
	if err != nil {
		return err
	}
	if s.sample = found.sample; len(columns) == 0 {
		s.count("", s.dir, *cmp.Or(found.partitions[""], &usage{}))
	} else if err := s.measurePartitions(ctx, found); err != nil {
		return err
	}
	if !s.job.Update || s.job.DryRun {
		return nil
	}
	return s.registered.EditTable(ctx, func(stored catalog.Parameters) catalog.Parameters { return stored.With(s.total.Statistics) })
}

func (s *stat) measurePartitions(ctx context.Context, found *scan) error {
	names, err := s.registered.Names(ctx, 0)
	if err != nil {
		return err
	}
	slices.Sort(names)
	err = s.registered.Read(ctx, names, func(partitions []catalog.Partition) error { return s.measureSome(ctx, found, partitions) })
	if len(found.partitions) > 0 && err == nil {
		s.report.notice("%d directories, such as %s, are not registered and were not counted; see s3mover repair",
			len(found.partitions), slices.Min(slices.Collect(maps.Keys(found.partitions))))
	}
	return err
}

// measureSome takes the partitions out of found, and lists those that are not in it.
func (s *stat) measureSome(ctx context.Context, found *scan, partitions []catalog.Partition) error {
	slices.SortFunc(partitions, func(a, b catalog.Partition) int { return strings.Compare(a.Name, b.Name) })
	places, usages := make([]store.Location, len(partitions)), make([]*usage, len(partitions))
	err := s.eachDirectory(ctx, len(partitions), func(ctx context.Context, i int) (err error) {
		if places[i], err = s.mover.locateRegistered(partitions[i].Name, partitions[i].Location); err != nil {
			return err
		}
		if usages[i] = found.partitions[partition.Path(places[i].Rel(s.dir))]; usages[i] != nil && s.dir.Contains(places[i]) {
			return nil
		}
		own, err := s.scanTable(ctx, places[i], []string{})
		if err == nil {
			usages[i] = cmp.Or(own.partitions[""], &usage{})
		}
		return err
	})
	if err != nil {
		return err
	}
	var stale []catalog.Partition
	for i, p := range partitions {
		if s.count(p.Name, places[i], *usages[i]); s.dir.Contains(places[i]) {
			delete(found.partitions, partition.Path(places[i].Rel(s.dir)))
		}
		if p.Parameters = p.Parameters.With(usages[i].Statistics); s.job.Update && !s.job.DryRun && !maps.Equal(p.Parameters, partitions[i].Parameters) {
			s.touched.Store(true)
			stale = append(stale, p)
		}
	}
	return s.registered.Alter(ctx, stale)
}
