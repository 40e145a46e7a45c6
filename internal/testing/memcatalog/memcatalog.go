// Package memcatalog is an in-memory Catalog, for faults and for tests on a fake clock.
package memcatalog

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/s3mover/s3mover/catalog"
)

// Catalog implements catalog.Catalog, for any number of jobs.
type Catalog struct {
	// Fault, if set, decides the fate of each call, which apply makes. Items is the size of its batch.
	Fault func(ctx context.Context, call string, items int, apply func() error) error

	mu         sync.Mutex
	tables     map[catalog.Name]catalog.Table
	partitions map[catalog.Name]map[string]catalog.Partition
}

// New returns a catalog without tables.
func New() *Catalog {
	return &Catalog{tables: map[catalog.Name]catalog.Table{}, partitions: map[catalog.Name]map[string]catalog.Partition{}}
}

// Create adds a table, in place of any of that name.
func (c *Catalog) Create(table catalog.Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tables[table.Name], c.partitions[table.Name] = table, map[string]catalog.Partition{}
}

func (c *Catalog) do(ctx context.Context, call string, name catalog.Name, items int, change func(map[string]catalog.Partition)) error {
	apply := func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.partitions[name] == nil {
			return catalog.ErrNotFound
		}
		change(c.partitions[name])
		return nil
	}
	if c.Fault == nil {
		return apply()
	}
	return c.Fault(ctx, call, items, apply)
}

// Table implements catalog.Catalog.
func (c *Catalog) Table(ctx context.Context, name catalog.Name) (table catalog.Table, err error) {
	err = c.do(ctx, "Table", name, 0, func(map[string]catalog.Partition) { table = c.tables[name] })
	return table, err
}

// AlterTable implements catalog.Catalog.
func (c *Catalog) AlterTable(ctx context.Context, table catalog.Table) error {
	return c.do(ctx, "AlterTable", table.Name, 0, func(map[string]catalog.Partition) { c.tables[table.Name] = table })
}

// Names implements catalog.Catalog.
func (c *Catalog) Names(ctx context.Context, table catalog.Table, limit int) (names []string, err error) {
	err = c.do(ctx, "Names", table.Name, 0, func(all map[string]catalog.Partition) { names = slices.Sorted(maps.Keys(all)) })
	if limit > 0 {
		names = names[:min(limit, len(names))]
	}
	return names, err
}

// Partitions implements catalog.Catalog.
func (c *Catalog) Partitions(ctx context.Context, table catalog.Table, names []string) (found []catalog.Partition, err error) {
	err = c.do(ctx, "Partitions", table.Name, len(names), func(all map[string]catalog.Partition) {
		for _, name := range slices.Backward(names) {
			if p, exists := all[name]; exists {
				found = append(found, p)
			}
		}
	})
	return found, err
}

// Add implements catalog.Catalog.
func (c *Catalog) Add(ctx context.Context, table catalog.Table, partitions []catalog.Partition) error {
	return c.put(ctx, "Add", table, partitions, false)
}

// Alter implements catalog.Catalog.
func (c *Catalog) Alter(ctx context.Context, table catalog.Table, partitions []catalog.Partition) error {
	return c.put(ctx, "Alter", table, partitions, true)
}

func (c *Catalog) put(ctx context.Context, call string, table catalog.Table, partitions []catalog.Partition, ifExists bool) error {
	return c.do(ctx, call, table.Name, len(partitions), func(all map[string]catalog.Partition) {
		for _, p := range partitions {
			if _, exists := all[p.Name]; exists == ifExists {
				all[p.Name] = p
			}
		}
	})
}

// Drop implements catalog.Catalog.
func (c *Catalog) Drop(ctx context.Context, table catalog.Table, names []string) error {
	return c.do(ctx, "Drop", table.Name, len(names), func(all map[string]catalog.Partition) {
		for _, name := range names {
			delete(all, name)
		}
	})
}

// Close implements catalog.Catalog.
func (*Catalog) Close() {}
