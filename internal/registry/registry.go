// Package registry turns a Catalog's single attempts into dependable operations
// on one table: with deadlines, retries, and batches that shrink when they time out.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/engine/transfer"
)

// readSize is how many partitions are fetched at once, as by Hive's own client. Each carries every column.
const readSize = 300

// Options are a job's settings.
type Options struct {
	// BatchSize is the most partitions in one write; 0 is no limit.
	BatchSize int
	Timeout   time.Duration
	// OnCall hears how long each attempt took, and OnShrink of each smaller batch size.
	OnCall   func(time.Duration)
	OnShrink func(size int)
}

// Client is one job's view of one table. It is not safe for concurrent use.
type Client struct {
	// Table is as it was last read.
	Table catalog.Table
	// Guard is asked just before each write.
	Guard func() error

	catalog catalog.Catalog
	options Options
}

// Open reads the table.
func Open(ctx context.Context, of catalog.Catalog, name catalog.Name, options Options) (*Client, error) {
	options.BatchSize = cmp.Or(options.BatchSize, math.MaxInt)
	c := &Client{Table: catalog.Table{Name: name}, Guard: func() error { return nil }, catalog: of, options: options}
	return c, c.do(ctx, "read", c.readTable)
}

func (c *Client) readTable(ctx context.Context) error {
	table, err := c.catalog.Table(ctx, c.Table.Name)
	if err == nil {
		c.Table = table
	}
	return err
}

// EditTable changes the table's parameters, as they are now.
func (c *Client) EditTable(ctx context.Context, edit func(catalog.Parameters) catalog.Parameters) error {
	return c.do(ctx, "update", func(ctx context.Context) error {
		if err := c.readTable(ctx); err != nil {
			return err
		}
		table := c.Table
		if table.Parameters = edit(table.Parameters); maps.Equal(table.Parameters, c.Table.Parameters) {
			return nil
		}
		if err := c.Guard(); err != nil {
			return err
		}
		return c.catalog.AlterTable(ctx, table)
	})
}

// Names returns the names of up to limit partitions, or (0) all.
func (c *Client) Names(ctx context.Context, limit int) (names []string, err error) {
	err = c.do(ctx, "list the partitions of", func(ctx context.Context) (err error) {
		names, err = c.catalog.Names(ctx, c.Table, limit)
		return err
	})
	return names, err
}

// Read passes on those of the named partitions that exist, some at a time.
func (c *Client) Read(ctx context.Context, names []string, use func([]catalog.Partition) error) error {
	for some := range slices.Chunk(names, readSize) {
		var found []catalog.Partition
		err := inBatches(ctx, c, "read partitions of", some, func(ctx context.Context, table catalog.Table, names []string) error {
			more, err := c.catalog.Partitions(ctx, table, names)
			if err == nil {
				found = append(found, more...)
			}
			return err
		})
		if err == nil {
			err = use(found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Add registers the partitions that do not exist.
func (c *Client) Add(ctx context.Context, partitions []catalog.Partition) error {
	return inBatches(ctx, c, "add partitions to", partitions, c.catalog.Add)
}

// Alter stores the parameters of partitions that Read gave.
func (c *Client) Alter(ctx context.Context, partitions []catalog.Partition) error {
	return inBatches(ctx, c, "update partitions of", partitions, c.catalog.Alter)
}

// Drop forgets partitions, and leaves their files.
func (c *Client) Drop(ctx context.Context, names []string) error {
	return inBatches(ctx, c, "drop partitions of", names, c.catalog.Drop)
}

func inBatches[T any](ctx context.Context, c *Client, what string, items []T, send func(context.Context, catalog.Table, []T) error) error {
	for len(items) > 0 {
		batch := items[:min(len(items), c.options.BatchSize)]
		err := c.do(ctx, what, func(ctx context.Context) error {
			if err := c.Guard(); err != nil {
				return err
			}
			return send(ctx, c.Table, batch)
		})
		switch {
		case err == nil:
			items = items[len(batch):]
		case errors.Is(err, catalog.ErrTimeout) && len(batch) > 1:
			c.options.BatchSize = len(batch) / 2
			c.options.OnShrink(c.options.BatchSize)
		default:
			return err
		}
	}
	return nil
}

// do does not repeat a call that timed out: the server may still be working on it.
func (c *Client) do(ctx context.Context, what string, call func(context.Context) error) error {
	var last error
	err := transfer.Retry(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, c.options.Timeout)
		defer cancel()
		start := time.Now()
		last = call(limited)
		if c.options.OnCall(time.Since(start)); last != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if errors.Is(last, catalog.ErrTimeout) {
			return nil
		}
		return last
	})
	if err = cmp.Or(err, last); err != nil {
		return fmt.Errorf("%s %s in the catalog: %w", what, c.Table.Name, err)
	}
	return nil
}
