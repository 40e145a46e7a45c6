package mover

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// sampleSize is how many keys are read to learn a table's columns.
const sampleSize = 50

var (
	acidPattern    = regexp.MustCompile(`(^|/)(base_\d+|(delete_)?delta_\d+_\d+(_\d+)?)(_v\d+)?/`)
	icebergPattern = regexp.MustCompile(`(^|/)metadata/[^/]+\.metadata\.json(\.gz)?$`)
)

// tableKindOf names the kind of table that a key gives away, or returns "".
func tableKindOf(key string) string {
	within := func(dir string) bool { return strings.HasPrefix(key, dir) || strings.Contains(key, "/"+dir) }
	switch {
	case !strings.Contains(key, "/"):
		return ""
	case within("_delta_log/"):
		return "a Delta table"
	case within(".hoodie/"):
		return "a Hudi table"
	case within("_spark_metadata/"):
		return "a Spark streaming sink"
	case within("metadata/") && icebergPattern.MatchString(key):
		return "an Iceberg table"
	case (within("base_") || within("delta_") || within("delete_delta_")) && acidPattern.MatchString(key):
		return "a Hive ACID table"
	}
	return ""
}

func notPlain(dir store.Location, key, kind string) error {
	return fmt.Errorf("%s is %s (it has %s), which only its own writer may change", dir, kind, key)
}

// checkPlainTable refuses a table that has a log of its files, or lies inside one that has.
func (l *load) checkPlainTable(ctx context.Context) error {
	var probes []func() error
	for _, dir := range append(l.dir.Ancestors(), l.dir) {
		// Iceberg's metadata files start with a zero or a v, and manifests may crowd out either.
		for _, start := range []string{"_delta_log/", ".hoodie/", "_spark_metadata/", "metadata/", "metadata/v"} {
			probes = append(probes, func() error { return l.probeKind(ctx, dir, start) })
		}
	}
	return together(probes...)
}

func (l *load) probeKind(ctx context.Context, dir store.Location, start string) error {
	page, err := l.files.Page(ctx, store.Query{Prefix: dir.Join(start), Shallow: true, Limit: sampleSize})
	if dir != l.dir && (errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrNotRegular)) {
		return nil // A policy may show nothing above the table.
	}
	for _, object := range page.Objects {
		if kind := tableKindOf(object.Rel(dir)); kind != "" {
			return notPlain(dir, object.Rel(dir), kind)
		}
	}
	return err
}

// tableSample is one data file of a table, a partitioned one if any was seen.
type tableSample struct {
	// file is its key below the table; empty if the table has no data.
	file string
	path partition.Path
}

func (l *load) sampleTable(ctx context.Context) (tableSample, error) { return l.sampleFrom(ctx, "") }

// sampleFrom reads until a page has shown a visible file, leaping over hidden directories.
func (l *load) sampleFrom(ctx context.Context, start string) (tableSample, error) {
	var sample tableSample
	for query := (store.Query{Prefix: l.dir.Join(start), Limit: sampleSize}); ; {
		page, err := l.files.Page(ctx, query)
		if err != nil {
			return sample, err
		}
		hidden := ""
		for _, object := range page.Objects {
			key := object.Rel(l.dir)
			if hidden = partition.HiddenPart(key); hidden != "" || partition.IsMarker(object) {
				continue
			}
			if kind := tableKindOf(key); kind != "" {
				return sample, notPlain(l.dir, key, kind)
			}
			if path, _ := partition.Split(key); sample.file == "" || sample.path == "" && path != "" {
				sample = tableSample{key, path}
			}
		}
		if sample.file != "" || page.Next == nil {
			return sample, nil
		}
		query.Cursor, query.Limit = page.Next, store.PageSize
		if leap := l.dir.Key + hidden + string(unicode.MaxRune); strings.HasSuffix(hidden, "/") && leap > page.Objects[len(page.Objects)-1].Key {
			query.Cursor, query.After = nil, leap
		}
	}
}

// checkColumns refuses a load whose partitions, like path, do not fit the table.
func (l *load) checkColumns(ctx context.Context, path partition.Path, sample tableSample) (tableSample, error) {
	if l.registered != nil {
		if columns := l.registered.Table.Columns; !slices.Equal(columns, path.Columns()) {
			return sample, fmt.Errorf("the load has %s, but the catalog has %s with %s; check the table and --partition",
				describeColumns(path.Columns()), l.job.Table, describeColumns(columns))
		} else if !slices.Equal(columns, sample.path.Columns()) {
			return tableSample{}, nil // The sample is a stray.
		}
	}
	if sample.file != "" && sample.path == "" && path != "" {
		// Stray files at the top of a partitioned table may have filled the sample.
		column, _, _ := strings.Cut(string(path), "=")
		partitioned, err := l.sampleFrom(ctx, column+"=")
		if err != nil {
			return sample, err
		}
		if partitioned.path != "" {
			sample = partitioned
		}
	}
	if sample.file != "" && !slices.Equal(sample.path.Columns(), path.Columns()) {
		return sample, l.misfit(sample.file, path)
	}
	return sample, nil
}

func (l *load) misfit(file string, path partition.Path) error {
	has, _ := partition.Split(file)
	if has == path && partition.HasLevel(file) {
		return fmt.Errorf("%s holds another table (it has %s); name the table's own directory", l.dir, file)
	}
	return fmt.Errorf("the load has %s, but the table %s has %s, as in %s; check the table and --partition",
		describeColumns(path.Columns()), l.dir, describeColumns(has.Columns()), file)
}
