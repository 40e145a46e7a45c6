package publish

import (
	"context"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/metastore"
)

// maxSummed is the most partitions that a load reads to total its table: cost must follow the job.
const maxSummed = 1000

// difference is a sum of partitions' statistics, which is known only if each of them had some.
type difference struct {
	catalog.Statistics
	known bool
	// The same goes for rows.
	rows      int64
	rowsKnown bool
}

func newDifference(known bool) difference { return difference{known: known, rowsKnown: known} }

func (d *difference) count(parameters catalog.Parameters, sign int64) {
	stored, has := parameters.Statistics()
	d.Statistics = d.Plus(catalog.Statistics{Files: sign * stored.Files, Bytes: sign * stored.Bytes})
	d.known = d.known && has
	rows, hasRows := parameters.Rows()
	d.rows, d.rowsKnown = d.rows+sign*rows, d.rowsKnown && hasRows
}

// storeIn returns a table's parameters with as much of the sum as is known.
func (d *difference) storeIn(stored catalog.Parameters) catalog.Parameters {
	switch {
	case !d.known:
		return stored.Cleared()
	case !d.rowsKnown || d.rows < 0 || d.Files == 0:
		return stored.Cleared().With(d.Statistics)
	}
	return stored.Cleared().With(d.Statistics).WithRows(d.rows)
}

// withCatalogLock keeps the loads of other partitions from editing the table's own row at the same time.
func (r *registrar) withCatalogLock(table *metastore.Table, edit func(*metastore.Table) error) error {
	options := lease.Options{TTL: r.env.Settings.LeaseTTL, Patience: job.DefaultWait, SkipAbove: true}
	// The lock has a run of its own, so that it does not make a dead job's plan look claimed.
	claim := lease.Claim{Table: r.plan.Table, Run: r.plan.Run + ".turn", CatalogLock: true}
	watch := lease.NewWatch(r.env.Files, options, r.plan.Table)
	return watch.Hold(r.ctx, []lease.Claim{claim}, func(lock *lease.Lease) error {
		return edit(table.Guarded(r.task.Lease.Files().Guarded(lock.Check).MayWrite))
	})
}

// registerTotal sums a small table afresh, and adjusts a large one by the change.
// Spark trusts a wrong total, so one that is not known is removed.
func (r *registrar) registerTotal(table *metastore.Table, change difference) error {
	names, err := table.Names(r.ctx, maxSummed+1)
	if err != nil {
		return err
	}
	var total difference
	if len(names) <= maxSummed {
		change.known = false
		if total, err = sumPartitions(r.ctx, table, names); err != nil {
			return err
		}
	}
	err = table.Edit(r.ctx, func(p catalog.Parameters) catalog.Parameters {
		// Only the first attempt adjusts: a later one may be reading that one's result.
		if change.known {
			total, change.known = change, false
			total.count(p, 1)
		}
		return total.storeIn(p)
	})
	if !total.known && err == nil {
		r.env.Report.Notice("the total size of %s is not known, so the catalog has none; s3mover stat --update sets it",
			table.Definition.Name)
	}
	return err
}

func sumPartitions(ctx context.Context, table *metastore.Table, names []string) (difference, error) {
	total := newDifference(true)
	err := table.Read(ctx, names, func(found []catalog.Partition) error {
		for _, p := range found {
			total.count(p.Parameters, 1)
		}
		return nil
	})
	return total, err
}
