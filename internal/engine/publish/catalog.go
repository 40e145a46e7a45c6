package publish

import (
	"context"
	"maps"
	"slices"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/metastore"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// registrar makes the catalog agree with an applied plan or, in a rollback, with the table as it was.
type registrar struct {
	task Task
	env  *job.Env
	plan *plan.Plan
	ctx  context.Context
	// begun is true once this process may have changed the catalog.
	begun bool
}

func newRegistrar(task Task) *registrar {
	return &registrar{task: task, env: task.Env, plan: task.Plan, ctx: task.Lease.Context()}
}

// register can be repeated.
func (r *registrar) register() error {
	if r.plan.Catalog.Table == "" {
		return nil
	}
	table, err := r.env.OpenStored(r.ctx, r.plan.Catalog, r.plan.Table)
	if err != nil {
		return err
	}
	r.begun = true
	table = table.Guarded(r.task.Lease.Files().MayWrite)
	if len(table.Definition.Columns) == 0 {
		if err := r.dropColumnStatistics(table, []string{""}); err != nil {
			return err
		}
		return r.withCatalogLock(table, func(table *metastore.Table) error {
			return table.Edit(r.ctx, func(p catalog.Parameters) catalog.Parameters {
				return r.restate(p, r.plan.Partitions[0])
			})
		})
	}
	change, err := r.registerPartitions(table)
	if err != nil {
		return err
	}
	return r.withCatalogLock(table, func(table *metastore.Table) error { return r.registerTotal(table, change) })
}

// unregister lets a rollback end unless the catalog is only away: no failure may wedge a table.
func (r *registrar) unregister() error {
	if !r.begun && !r.task.Registered {
		return nil
	}
	err := r.register()
	if err == nil || store.Transient(err) || r.task.Lease.Files().MayWrite() != nil {
		return err
	}
	r.env.Report.Notice("the files are back, but the catalog may need s3mover repair --sync and stat --update: %v", err)
	return nil
}

// factsOf returns those of the files that the partition now has.
func (r *registrar) factsOf(part *plan.Partition) plan.Facts {
	if r.plan.State == plan.Reverting {
		return part.Before
	}
	return part.After
}

// restate returns the parameters for a partition's files. A rollback keeps those that the job has not touched.
func (r *registrar) restate(stored catalog.Parameters, part *plan.Partition) catalog.Parameters {
	count := plan.Visible(part.Kept)
	if r.plan.State == plan.Reverting {
		count = count.Plus(plan.Visible(part.Old))
		if rows, has := stored.Rows(); has && part.After.Rows != nil && rows == *part.After.Rows {
			stored = stored.Cleared()
		}
	} else {
		count, stored = count.Plus(part.Incoming()), stored.Cleared()
	}
	if rows := r.factsOf(part).Rows; rows != nil {
		return stored.With(count).WithRows(*rows)
	}
	return stored.With(count)
}

// dropColumnStatistics deletes those of partitions whose files have changed. They only guide
// planners, so a catalog that refuses, as for want of a permission, does not fail the job.
func (r *registrar) dropColumnStatistics(table *metastore.Table, names []string) error {
	if r.plan.State == plan.Reverting {
		return nil
	}
	err := table.DropColumnStatistics(r.ctx, names)
	if err == nil || store.Transient(err) || r.task.Lease.Files().MayWrite() != nil {
		return err
	}
	r.env.Report.Notice("column statistics may be stale, so analyze the loaded partitions again: %v", err)
	return nil
}

// registerPartitions returns how the table's total has changed.
func (r *registrar) registerPartitions(table *metastore.Table) (difference, error) {
	reverting, leaving := r.plan.State == plan.Reverting, plan.Drop
	if reverting {
		leaving = plan.Add
	}
	missing := map[string]*plan.Partition{}
	for _, part := range r.plan.Partitions {
		if !part.AtTop {
			missing[part.Name()] = part
		}
	}
	change := newDifference(!r.task.Registered && !reverting)
	var dropped, changed []string
	err := table.Read(r.ctx, slices.Sorted(maps.Keys(missing)), func(found []catalog.Partition) error {
		var altered []catalog.Partition
		for _, p := range found {
			part := missing[p.Name]
			if part == nil {
				continue // A metastore on MySQL may answer for another letter case.
			}
			delete(missing, p.Name)
			change.count(p.Parameters, -1)
			if part.Registration == leaving {
				dropped = append(dropped, p.Name)
				continue
			}
			stored := p
			p.Parameters = r.restate(stored.Parameters, part)
			if number := r.factsOf(part).Format; number > 0 {
				p.Format = r.plan.Formats[number-1].WithSecretsOf(table.Definition.Format())
			}
			change.count(p.Parameters, 1)
			changed = append(changed, p.Name)
			if !maps.Equal(stored.Parameters, p.Parameters) || !stored.Format.Equal(p.Format) {
				altered = append(altered, p)
			}
		}
		return table.Alter(r.ctx, altered)
	})
	if err != nil {
		return change, err
	}
	if err := r.dropColumnStatistics(table, changed); err != nil {
		return change, err
	}
	var added []catalog.Partition
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if part := missing[name]; part.Registration != leaving && part.At == nil {
			p := table.NewPartition(name, partition.Path(part.Dir), r.restate(nil, part))
			change.count(p.Parameters, 1)
			added = append(added, p)
		}
	}
	if err := table.Add(r.ctx, added); err != nil {
		return change, err
	}
	return change, table.Drop(r.ctx, dropped)
}
