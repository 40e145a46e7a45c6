package mover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// repair is one MSCK REPAIR TABLE. It changes the catalog, and no file.
type repair struct {
	*table
	scan *scan
	// unregistered maps names to their directories.
	unregistered map[string][]partition.Path
	// unseen maps the registered partitions that the scan did not show to their locations.
	unseen map[string]store.Location
	// total counts the files of the registered partitions, as far as the scan shows them.
	total catalog.Statistics
}

func (r *run) repair(ctx context.Context) error {
	if len(r.registered.Table.Columns) == 0 {
		return fmt.Errorf("%s has no partition columns, so there is nothing to repair", r.job.Table)
	}
	p := &repair{table: r.openTable(r.registered.dir)}
	return p.alone(ctx, !r.job.DryRun, func() error {
		if err := p.compare(ctx); err != nil {
			return err
		}
		gone, err := p.findGone(ctx)
		if err != nil {
			return err
		}
		return p.apply(ctx, p.findNew(), gone)
	})
}

func (p *repair) compare(ctx context.Context) error {
	var names []string
	err := together(
		func() (err error) { p.scan, err = p.scanTable(ctx, p.dir, p.registered.Table.Columns); return err },
		func() (err error) { names, err = p.registered.Names(ctx, 0); return err },
	)
	if err != nil {
		return err
	}
	p.unregistered = map[string][]partition.Path{}
	for path := range p.scan.partitions {
		p.unregistered[path.Name()] = append(p.unregistered[path.Name()], path)
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		paths, seen := p.unregistered[name]
		if delete(p.unregistered, name); seen {
			p.total = p.total.Plus(p.scan.partitions[slices.Min(paths)].Statistics)
		}
		return seen
	})
	p.unseen, err = p.locations(ctx, p.registered, names)
	return err
}

// findGone looks at each unseen partition's own location, which may be anywhere.
func (p *repair) findGone(ctx context.Context) ([]string, error) {
	if !p.job.Drop {
		return nil, nil
	}
	names := slices.Sorted(maps.Keys(p.unseen))
	err := p.eachDirectory(ctx, len(names), func(ctx context.Context, i int) error {
		page, err := p.files.Page(ctx, store.Query{Prefix: p.unseen[names[i]], Limit: 1})
		if err != nil && ctx.Err() == nil {
			p.report.fail(store.Object{Location: p.unseen[names[i]]}, fmt.Errorf("the partition %s stays: %w", names[i], err))
		}
		if err != nil || len(page.Objects) > 0 {
			names[i] = ""
		}
		return nil
	})
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), err
}

// findNew reports the strays, and returns the directories to register.
func (p *repair) findNew() (paths []partition.Path) {
	inUse := map[store.Location]bool{}
	for _, at := range p.unseen {
		inUse[at] = true
	}
	for name, spellings := range p.unregistered {
		// Registering the location of another partition would double its rows.
		spellings = slices.DeleteFunc(spellings, func(path partition.Path) bool { return inUse[p.dir.Join(string(path))] })
		if len(spellings) == 1 {
			paths = append(paths, spellings[0])
			continue
		}
		for _, path := range spellings {
			p.scan.strays[string(path)] = fmt.Sprintf("%s has %d directories; merge them with s3mover mv", name, len(spellings))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.scan.strays)) {
		if at := p.dir.Join(key); !inUse[at] {
			p.report.skip(store.Object{Location: at}, p.scan.strays[key])
		}
	}
	if p.job.Drop && !p.job.Add {
		return nil
	}
	slices.Sort(paths)
	return paths
}

func (p *repair) apply(ctx context.Context, paths []partition.Path, gone []string) error {
	added := make([]catalog.Partition, len(paths))
	for i, path := range paths {
		added[i] = p.registered.newPartition(path, p.scan.partitions[path].Statistics)
		p.total = p.total.Plus(p.scan.partitions[path].Statistics)
	}
	if !p.job.DryRun && len(added)+len(gone) > 0 {
		p.touched.Store(true)
		// The old total goes first: a repair that dies later finds nothing to do, and must not leave that one.
		if err := p.registered.EditTable(ctx, catalog.Parameters.Cleared); err != nil {
			return err
		}
		if err := cmp.Or(p.registered.Add(ctx, added), p.registered.Drop(ctx, gone)); err != nil {
			return err
		}
		if len(gone) == len(p.unseen) {
			if err := p.registered.EditTable(ctx, func(stored catalog.Parameters) catalog.Parameters { return stored.With(p.total) }); err != nil {
				return err
			}
		}
	}
	for _, path := range paths {
		p.report.partition(Added, path.Name(), p.dir.Join(string(path)), p.scan.partitions[path].Statistics)
	}
	for _, name := range gone {
		p.report.partition(Dropped, name, p.unseen[name], catalog.Statistics{})
	}
	p.report.update(func(s *Summary) { s.Added, s.Dropped = int64(len(paths)), int64(len(gone)) })
	return nil
}
