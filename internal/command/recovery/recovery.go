// Package recovery plans recover: it finds the dead jobs at and below a location, and leaves live ones alone.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/s3mover/s3mover/internal/command/lookup"
	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/engine/txn"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

type recovery struct {
	env     *job.Env
	session *txn.Session
	dir     store.Location
	// gates are those of the tables that have claims or plans.
	gates []*txn.Gate
}

// Plan finds the tables that have jobs.
func Plan(ctx context.Context, env *job.Env) (job.Work, error) {
	dir, _, err := lookup.Table(ctx, env)
	if err != nil {
		return nil, err
	}
	r := &recovery{env: env, session: txn.NewRecovery(env), dir: dir}
	tables := []store.Location{dir}
	if !env.Request.Routine {
		below, exists, err := findTables(ctx, env, dir)
		if err != nil {
			return nil, err
		}
		if !exists && !env.Request.AllowEmpty {
			return nil, fmt.Errorf("%s does not exist, or has no files; check the path, or pass --allow-empty", dir)
		}
		tables = append(tables, below...)
	}
	options := r.options()
	options.SkipAbove = true
	for _, table := range tables {
		r.gates = append(r.gates, r.session.GateWith(options, table))
	}
	err = env.EachDirectory(ctx, len(r.gates), func(ctx context.Context, i int) error {
		return r.gates[i].Watch().Look(ctx)
	})
	if err != nil {
		return nil, err
	}
	if env.Request.Rollback || env.Request.Abandon {
		if err := r.keepToOneTable(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *recovery) options() lease.Options {
	options := r.env.LeaseOptions()
	options.AcceptNewer = r.env.Request.Abandon
	return options
}

// keepToOneTable makes sure that no job is rolled back or given up in a table that the user did not name.
func (r *recovery) keepToOneTable() error {
	for _, gate := range r.gates[1:] {
		if plans := gate.Watch().Plans(); len(plans) > 0 && len(r.gates[0].Watch().Plans()) == 0 {
			table, run := plan.Locate(plans[0].Location)
			return fmt.Errorf("job %s is unfinished in %s, which lies below %s; name the table", run, table, r.dir)
		}
	}
	r.gates = r.gates[:1]
	return nil
}

// Preview implements job.Work. It does not wait to see which claims are dead.
func (r *recovery) Preview(ctx context.Context) error {
	var plans []store.Object
	for _, gate := range r.gates {
		plans = append(plans, gate.Watch().Plans()...)
	}
	if len(plans) == 0 {
		r.env.Report.Notice("%s has no dead job", r.dir)
	}
	for _, object := range plans {
		table, run := plan.Locate(object.Location)
		r.env.Report.Notice("job %s is unfinished in %s; a real run would take it over, unless it is alive", run, table)
		if r.env.Request.Abandon {
			continue
		}
		if err := r.count(ctx, object); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (r *recovery) count(ctx context.Context, object store.Object) error {
	stored, err := plan.Read(ctx, r.env.Files, object)
	if err != nil {
		return err
	}
	unfinished, err := stored.Plan()
	switch {
	case err != nil:
		return err
	case r.env.Request.Rollback && stored.State == plan.Committed:
		return fmt.Errorf("roll back job %s: %w", stored.Run, txn.ErrCommitted)
	case r.env.Request.Rollback || stored.State == plan.Reverting:
		r.env.Report.Add(rolledBack(unfinished.Totals()))
	default:
		r.env.Report.Add(unfinished.Totals())
	}
	return nil
}

// rolledBack returns what a job that was rolled back counts for: its files, of which none is in the trash.
func rolledBack(totals trash.Totals) trash.Totals {
	totals.Trashed = 0
	return totals
}

// Execute implements job.Work. A job that cannot be recovered does not hold up the others.
func (r *recovery) Execute(ctx context.Context) error {
	failures := make([][]error, len(r.gates))
	err := r.env.EachDirectory(ctx, len(r.gates), func(ctx context.Context, i int) error {
		live, err := r.gates[i].Watch().Outwait(ctx)
		if err != nil {
			failures[i] = []error{err}
			return nil //nolint:nilerr // It is reported once the other tables have had their turn.
		}
		for _, claim := range live {
			r.env.Report.Notice("job %s is alive on %s, and was left alone", claim.Run, claim.Holder)
		}
		for _, object := range r.gates[i].UnclaimedPlans() {
			failures[i] = append(failures[i], r.recoverJob(ctx, object))
		}
		return nil
	})
	outcomes := slices.Concat(failures...)
	if len(outcomes) == 0 && err == nil {
		r.env.Report.Notice("%s has no dead job", r.dir)
	}
	if failure := errors.Join(outcomes...); failure != nil {
		return failure
	}
	return err
}

func (r *recovery) recoverJob(ctx context.Context, object store.Object) error {
	table, _ := plan.Locate(object.Location)
	gate := r.session.GateWith(r.options(), table)
	stored, err := plan.Read(ctx, r.env.Files, object)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	r.env.Report.Claiming(table)
	switch {
	case r.env.Request.Abandon && (err == nil || format.Unreadable(err)):
		return gate.Abandon(ctx, stored, err == nil)
	case err != nil:
		return err
	case r.env.Request.Rollback:
		return gate.TakeOver(ctx, stored.Header, func(c *txn.Coordinator) error {
			if err := c.Reverse(); err != nil {
				return fmt.Errorf("roll back job %s: %w", stored.Run, err)
			}
			r.env.Report.Add(rolledBack(c.Totals()))
			r.env.Report.Notice("rolled back job %s", stored.Run)
			return nil
		})
	}
	entry, err := gate.Finish(ctx, stored)
	if entry.State == trash.Done {
		r.env.Report.Include(entry)
	}
	if errors.Is(err, txn.ErrWasReverting) {
		return nil
	}
	return err
}
