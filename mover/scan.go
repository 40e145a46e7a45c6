package mover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// smallFile is Hive's hive.merge.smallfiles.avgsize.
const smallFile = 16_000_000

// usage is what readers see in one directory.
type usage struct {
	catalog.Statistics
	small int64
}

func (u *usage) add(object store.Object) {
	if u.Statistics = u.Plus(catalog.Statistics{Files: 1, Bytes: object.Size}); object.Size < smallFile {
		u.small++
	}
}

// scan is what one listing shows of a table.
type scan struct {
	// partitions has the directories with a visible file, a hidden one or a marker.
	partitions map[partition.Path]*usage
	// strays maps the paths that fit no partition to the reason.
	strays map[string]string
	sample *store.Object
}

// scanTable lists dir. With nil columns, a file is in whatever partition its path spells.
func (r *run) scanTable(ctx context.Context, dir store.Location, columns []string) (*scan, error) {
	s := &scan{partitions: map[partition.Path]*usage{}, strays: map[string]string{}}
	for page, err := range r.files.Walk(ctx, store.Query{Prefix: dir}) {
		if err != nil {
			return nil, err
		}
		for _, object := range page {
			key := object.Rel(dir)
			if kind := tableKindOf(key); kind != "" {
				return nil, notPlain(dir, key, kind)
			}
			s.add(key, object, columns)
		}
	}
	return s, nil
}

func (s *scan) add(key string, object store.Object, columns []string) {
	path, _ := partition.Split(key)
	isData := partition.HiddenPart(key) == "" && !partition.IsMarker(object)
	if s.partitions[path] == nil && columns != nil {
		var fits bool
		if path, fits = fit(key, columns); !fits {
			s.addStray(key, path, columns, isData)
			return
		}
	}
	if !isData && columns == nil {
		return
	}
	if s.partitions[path] == nil {
		s.partitions[partition.Path(strings.Clone(string(path)))] = &usage{}
	}
	if isData {
		s.partitions[path].add(object)
		if object.Size > 0 && object.Unreadable == nil && s.sample == nil {
			s.sample = &object
		}
	}
}

// fit returns the levels of key that have the columns in order, and whether that is all of them.
func fit(key string, columns []string) (partition.Path, bool) {
	path, _ := partition.Split(key)
	var fitting partition.Path
	for i, segment := range path.Segments() {
		level := partition.Path(segment + "/")
		if i == len(columns) || level.Check() != nil || !slices.Equal(level.Columns(), columns[i:i+1]) {
			break
		}
		fitting += level
	}
	return fitting, len(fitting.Segments()) == len(columns)
}

func (s *scan) addStray(key string, fitting partition.Path, columns []string, isData bool) {
	name, _, isDir := strings.Cut(key[len(fitting):], "/")
	wanted := columns[len(fitting.Segments())]
	switch {
	case isDir && partition.HiddenPart(name) == "":
		s.strays[string(fitting)+name+"/"] = fmt.Sprintf("this directory is not named %s=VALUE", wanted)
	case isData:
		s.strays[key] = fmt.Sprintf("this file lies above the %s=VALUE directories", wanted)
	}
}

// alone runs work on the catalog while no load changes the table, or at once if it is not to write.
func (t *table) alone(ctx context.Context, writes bool, work func() error) error {
	if !writes {
		return work()
	}
	// The claim would make the directory, on what may be the wrong machine's disk.
	if !t.dir.IsS3() {
		if page, err := t.files.Page(ctx, store.Query{Prefix: t.dir, Limit: 1}); len(page.Objects) == 0 {
			return cmp.Or(err, fmt.Errorf("the table's directory %s does not exist here", t.dir))
		}
	}
	claim := wholeTable(t.dir)
	claim.Entry = t.entry
	for done := false; !done; {
		if _, err := t.settle(ctx, claim); err != nil {
			return err
		}
		err := t.holding(ctx, claim, func(held *lease.Lease) error {
			if dead, err := t.deadJobs(ctx, claim); err != nil || len(dead) > 0 {
				return err
			}
			done, t.registered.Guard = true, t.files.Guarded(held.Check).MayWrite
			return work()
		})
		if err != nil {
			return err
		}
	}
	return nil
}
