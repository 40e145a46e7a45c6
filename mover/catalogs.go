package mover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/catalog/glue"
	"github.com/s3mover/s3mover/catalog/hms"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/internal/registry"
	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/store"
)

// registration is a table in a catalog.
type registration struct {
	*registry.Client
	named journal.Catalog
	dir   store.Location
}

func (m *Mover) connect(ctx context.Context, address string) (catalog.Catalog, error) {
	switch {
	case m.catalog != nil:
		return m.catalog, nil
	case strings.HasPrefix(strings.ToLower(address), "glue:"):
		return glue.New(ctx, address, m.stores.profile)
	}
	return hms.New(address)
}

// openCatalog reads a table, over a connection that lasts as long as the run.
func (r *run) openCatalog(ctx context.Context, named journal.Catalog) (*registration, error) {
	name, err := catalog.ParseName(named.Table)
	if err != nil {
		return nil, err
	}
	connection, err := r.mover.connect(ctx, named.Address)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	r.catalogs = append(r.catalogs, connection)
	r.mu.Unlock()
	client, err := registry.Open(ctx, connection, name, registry.Options{
		BatchSize: r.settings.CatalogBatchSize, Timeout: r.settings.CatalogTimeout,
		OnCall:   func(took time.Duration) { r.report.update(func(s *Summary) { s.CatalogSeconds += took.Seconds() }) },
		OnShrink: func(size int) { r.report.notice("the catalog timed out; going on in batches of %d", size) },
	})
	if err == nil {
		err = client.Table.CheckPlain()
	}
	if err != nil {
		return nil, err
	}
	dir, err := r.mover.locateRegistered(name.String(), client.Table.Location())
	return &registration{client, journal.Catalog{Address: named.Address, Table: name.String()}, dir}, err
}

func (m *Mover) locateRegistered(what, location string) (store.Location, error) {
	if !strings.Contains(location, ":/") {
		return store.Location{}, fmt.Errorf("the catalog has no full address for %s, only %q", what, location)
	}
	at, err := m.locate(location)
	if err != nil {
		return at, fmt.Errorf("the location of %s: %w", what, err)
	}
	return at.Dir(), nil
}

// resolveTable gives a job that names a table its destination.
func (r *run) resolveTable(ctx context.Context) (err error) {
	if r.job.Table == "" {
		return nil
	}
	if r.registered, err = r.openCatalog(ctx, journal.Catalog{Address: r.settings.Catalog, Table: r.job.Table}); err != nil {
		return err
	}
	dir := r.registered.dir
	if _, below := partition.TableOf(dir); below != "" {
		return fmt.Errorf("%s is at %s, whose path has a column=value directory, and so cannot be told from a partition", r.job.Table, dir)
	}
	if given, _ := partition.TableOf(r.destination); r.job.Destination == "" {
		r.destination = dir
	} else if given != dir {
		return fmt.Errorf("the catalog has %s at %s, not %s; leave the location out", r.job.Table, dir, given)
	}
	return nil
}

// catalogOf returns the table that a plan registers in. A stored plan is input, so
// a confined process follows it to no catalog but its own.
func (r *run) catalogOf(ctx context.Context, header journal.Header) (_ *registration, err error) {
	named, registered := header.Catalog, r.registered
	switch own := r.settings.Catalog; {
	case r.mover.allow != nil && named.Address != own:
		return nil, fmt.Errorf("job %s uses the catalog %q, which is %w", header.Entry, named.Address, ErrNotAllowed)
	case r.settings.OnCommandLine(settings.KeyCatalog):
		named.Address = own // The catalog may have moved.
	}
	if registered == nil || registered.named != named {
		if registered, err = r.openCatalog(ctx, named); err != nil {
			return nil, err
		}
	}
	if registered.dir != header.Table {
		return nil, fmt.Errorf("the catalog now has %s at %s, not %s", named.Table, registered.dir, header.Table)
	}
	return registered, nil
}

// locations returns where the catalog has those of the partitions that it knows.
func (r *run) locations(ctx context.Context, registered *registration, names []string) (map[string]store.Location, error) {
	found := map[string]store.Location{}
	return found, registered.Read(ctx, names, func(partitions []catalog.Partition) (err error) {
		for _, p := range partitions {
			if found[p.Name], err = r.mover.locateRegistered(p.Name, p.Location); err != nil {
				break
			}
		}
		return err
	})
}

func nameOf(part *journal.Partition) string { return partition.Path(part.Dir).Name() }

func namesOf(parts []*journal.Partition) []string {
	names := make([]string, len(parts))
	for i, part := range parts {
		names[i] = nameOf(part)
	}
	return names
}

// checkElsewhere believes a stored plan that reaches outside its table only as far as the catalog does.
func (r *run) checkElsewhere(ctx context.Context, plan *journal.Plan) error {
	elsewhere := slices.DeleteFunc(slices.Clone(plan.Partitions), func(part *journal.Partition) bool { return part.At == nil })
	if len(elsewhere) == 0 {
		return nil
	}
	registered, err := r.catalogOf(ctx, plan.Header)
	if err != nil {
		return err
	}
	found, err := r.locations(ctx, registered, namesOf(elsewhere))
	for _, part := range elsewhere {
		if found[nameOf(part)] != *part.At {
			return cmp.Or(err, fmt.Errorf("job %s has %s at %s, and the catalog does not", plan.Entry, nameOf(part), part.At))
		}
	}
	return err
}

// newPartition spells its location as the catalog does the table's: a metastore may know s3a:// but not s3://.
func (g *registration) newPartition(path partition.Path, count catalog.Statistics) catalog.Partition {
	location := strings.TrimSuffix(g.Table.Location(), "/") + "/" + strings.TrimSuffix(string(path), "/")
	return catalog.Partition{Name: path.Name(), Location: location, Parameters: catalog.Parameters{}.With(count)}
}

func (r *run) closeCatalogs() {
	for _, connection := range r.catalogs {
		connection.Close()
	}
	r.catalogs = nil
}
