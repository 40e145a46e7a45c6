package mover

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// maxSummed is the most partitions that a load reads to total its table: cost must follow the job.
const maxSummed = 1000

// register is step 5 of the protocol: it makes the catalog agree with the applied
// plan or, in a rollback, with the table as it was. It can be repeated.
func (e *execution) register() error {
	if e.plan.Catalog.Table == "" {
		return nil
	}
	registered, err := e.run.catalogOf(e.ctx, e.plan.Header)
	if err != nil {
		return err
	}
	e.registering, registered.Guard = true, e.files.MayWrite
	defer func() { registered.Guard = func() error { return nil } }()
	var change *catalog.Statistics
	if len(registered.Table.Columns) > 0 {
		if change, err = e.registerPartitions(registered); err != nil {
			return err
		}
	}
	// The turn has an entry of its own, so that it does not make a dead job's plan look claimed.
	turn := e.run.openTable(e.plan.Table)
	turn.watch.Patience, turn.watch.OnWait = DefaultWait, func(lease.Claim) {}
	return turn.holding(e.ctx, lease.Claim{Entry: e.plan.Entry + ".turn", Turn: true}, func(held *lease.Lease) error {
		registered.Guard = e.files.Guarded(held.Check).MayWrite
		if len(registered.Table.Columns) == 0 {
			return registered.EditTable(e.ctx, func(p catalog.Parameters) catalog.Parameters { return e.restate(p, e.plan.Partitions[0]) })
		}
		return e.registerTotal(registered, change)
	})
}

// unregister lets a rollback end unless the catalog is only away: no failure may wedge a table.
func (e *execution) unregister() error {
	if !e.registering && !e.resumed {
		return nil
	}
	err := e.register()
	if err == nil || store.Transient(err) || e.files.MayWrite() != nil {
		return err
	}
	e.run.report.notice("the files are back, but the catalog may need s3mover repair --sync and stat --update: %v", err)
	return nil
}

// restate returns the parameters for a partition's files.
func (e *execution) restate(stored catalog.Parameters, part *journal.Partition) catalog.Parameters {
	var count catalog.Statistics
	add := func(file journal.File) {
		if partition.HiddenPart(string(file.Name)) == "" && !isMarker(file) {
			count = count.Plus(catalog.Statistics{Files: 1, Bytes: file.Size})
		}
	}
	for _, file := range part.Kept {
		add(file)
	}
	if e.plan.State == journal.Reverting {
		for _, file := range part.Old {
			add(file)
		}
		return stored.With(count)
	}
	for _, file := range part.New {
		add(file.Loaded())
	}
	return stored.Cleared().With(count)
}

// registerPartitions returns how the table's total has changed, or nil if that is not known.
func (e *execution) registerPartitions(registered *registration) (*catalog.Statistics, error) {
	reverting, leaving := e.plan.State == journal.Reverting, journal.Drop
	if reverting {
		leaving = journal.Add
	}
	missing := map[string]*journal.Partition{}
	for _, part := range e.plan.Partitions {
		missing[nameOf(part)] = part
	}
	var change catalog.Statistics
	var dropped []string
	known := !e.resumed && !reverting
	count := func(p catalog.Partition, sign int64) {
		stored, has := p.Parameters.Statistics()
		change, known = change.Plus(catalog.Statistics{Files: sign * stored.Files, Bytes: sign * stored.Bytes}), known && has
	}
	err := registered.Read(e.ctx, namesOf(e.plan.Partitions), func(found []catalog.Partition) error {
		var altered []catalog.Partition
		for _, p := range found {
			part := missing[p.Name]
			if delete(missing, p.Name); part == nil {
				continue // A metastore on MySQL may answer for another letter case.
			}
			if count(p, -1); part.Registration == leaving {
				dropped = append(dropped, p.Name)
				continue
			}
			stored := p.Parameters
			p.Parameters = e.restate(stored, part)
			if count(p, 1); !maps.Equal(stored, p.Parameters) {
				altered = append(altered, p)
			}
		}
		return registered.Alter(e.ctx, altered)
	})
	var added []catalog.Partition
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if part := missing[name]; part.Registration != leaving && part.At == nil {
			p := registered.newPartition(partition.Path(part.Dir), catalog.Statistics{})
			p.Parameters = e.restate(nil, part)
			count(p, 1)
			added = append(added, p)
		}
	}
	if err == nil {
		err = cmp.Or(registered.Add(e.ctx, added), registered.Drop(e.ctx, dropped))
	}
	if !known {
		return nil, err
	}
	return &change, err
}

// registerTotal sums a small table afresh, and adjusts a large one by the change.
// Spark trusts a wrong total, so one that is not known is removed.
func (e *execution) registerTotal(registered *registration, change *catalog.Statistics) error {
	names, err := registered.Names(e.ctx, maxSummed+1)
	if err != nil {
		return err
	}
	var total *catalog.Statistics
	if len(names) <= maxSummed {
		if total, err = sumPartitions(e.ctx, registered, names); err != nil {
			return err
		}
		change = nil
	}
	err = registered.EditTable(e.ctx, func(p catalog.Parameters) catalog.Parameters {
		// Only the first attempt adjusts: a later one may be reading that one's result.
		if stored, has := p.Statistics(); has && change != nil {
			total, change = new(stored.Plus(*change)), nil
		}
		return withTotal(p, total)
	})
	if total == nil && err == nil {
		e.run.report.notice("the total size of %s is not known, so the catalog has none; s3mover stat --update sets it", registered.Table.Name)
	}
	return err
}

// sumPartitions returns nil if any of them has no statistics.
func sumPartitions(ctx context.Context, registered *registration, names []string) (*catalog.Statistics, error) {
	total := &catalog.Statistics{}
	err := registered.Read(ctx, names, func(found []catalog.Partition) error {
		for _, p := range found {
			if stored, has := p.Parameters.Statistics(); has && total != nil {
				*total = total.Plus(stored)
			} else {
				total = nil
			}
		}
		return nil
	})
	return total, err
}

// withTotal returns the parameters of a table whose partitions have changed.
func withTotal(stored catalog.Parameters, total *catalog.Statistics) catalog.Parameters {
	if total == nil {
		return stored.Cleared()
	}
	return stored.Cleared().With(*total)
}
