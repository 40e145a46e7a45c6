package job

import (
	"context"
	"fmt"

	"github.com/s3mover/s3mover/internal/engine/metastore"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/store"
)

// ResolveTable reads the table that the request names, if it names one, and takes the destination from it.
func (e *Env) ResolveTable(ctx context.Context) error {
	name := e.Request.Table
	if name == "" || e.Table != nil {
		return nil
	}
	table, err := e.catalogs.Open(ctx, metastore.Reference{Address: e.Settings.Catalog, Table: name})
	if err != nil {
		return err
	}
	if e.Request.Destination == "" {
		e.Destination = table.Dir
	}
	below := e.Destination.Dir().Rel(table.Dir)
	if levels, _ := partition.Split(below); !table.Dir.Contains(e.Destination.Dir()) || below != "" && levels == "" {
		given, _ := partition.TableOf(e.Destination)
		return fmt.Errorf("the catalog has %s at %s, not %s; leave the location out", name, table.Dir, given)
	}
	e.Table = table
	return nil
}

// DestinationTable cuts the destination into its table and what lies below. The catalog says
// where a table starts. Without one, that is above the first column=value directory.
func (e *Env) DestinationTable() (table store.Location, below string) {
	if e.Table != nil {
		return e.Table.Dir, e.Destination.Dir().Rel(e.Table.Dir)
	}
	return partition.TableOf(e.Destination)
}

// OpenStored returns the table that a stored plan on dir registers in. A plan is
// input, so a confined process follows it to no catalog but its own.
func (e *Env) OpenStored(ctx context.Context, named metastore.Reference, dir store.Location) (*metastore.Table, error) {
	switch own := e.Settings.Catalog; {
	case e.Access.Allow != nil && named.Address != own:
		return nil, fmt.Errorf("a job of %s uses the catalog %q, which is %w", dir, named.Address, ErrNotAllowed)
	case e.Settings.OnCommandLine(settings.KeyCatalog):
		named.Address = own // The catalog may have moved.
	}
	table := e.Table
	if table == nil || table.Reference != named {
		var err error
		if table, err = e.catalogs.Open(ctx, named); err != nil {
			return nil, err
		}
	}
	if table.Dir != dir {
		return nil, fmt.Errorf("the catalog now has %s at %s, not %s", named.Table, table.Dir, dir)
	}
	return table, nil
}
