package txn

import (
	"context"
	"fmt"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/metastore"
)

// CatalogPlan is a change to a catalog, and to no file.
type CatalogPlan interface {
	// Apply makes the change. It can be repeated.
	Apply(ctx context.Context, table *metastore.Table) error
	// Report tells the user of it, made or planned.
	Report(ctx context.Context) error
}

// CatalogChange is the job.Work of a command that changes only the catalog. No load runs meanwhile.
type CatalogChange struct {
	Session *Session
	// Plan is the planner. It writes nothing.
	Plan func(ctx context.Context) (CatalogPlan, error)
}

// Preview implements job.Work.
func (c CatalogChange) Preview(ctx context.Context) error {
	made, err := c.Plan(ctx)
	if err != nil {
		return err
	}
	return made.Report(ctx)
}

// Execute implements job.Work.
func (c CatalogChange) Execute(ctx context.Context) error {
	env := c.Session.env
	dir := env.Table.Dir
	if err := env.Access.PermitTable(dir); err != nil {
		return err
	}
	// Every partition would look gone, on what may be the wrong machine's disk.
	if env.Files.Traits(dir).Directories {
		if exists, err := env.Files.Exists(ctx, dir); err != nil {
			return err
		} else if !exists {
			return fmt.Errorf("the table's directory %s does not exist here", dir)
		}
	}
	claim, gate := lease.WholeTable(dir), c.Session.Gate(dir)
	claim.Run = env.RunOn(dir)
	env.Report.Claiming(dir)
	return c.Session.Repeat(ctx, func() error {
		return gate.Hold(ctx, []lease.Claim{claim}, func(held *lease.Lease) error {
			made, err := c.Plan(ctx)
			if err != nil {
				return err
			}
			// An interrupt must not cut short the wait for a write that may still land.
			if err := made.Apply(held.Context(), env.Table.Guarded(guard(ctx, held))); err != nil {
				return err
			}
			return made.Report(ctx)
		})
	})
}

// guard stops a job's writes at an interrupt, as well as at the end of its lease.
func guard(stop context.Context, held *lease.Lease) func() error {
	return held.Files().Guarded(func() error { return context.Cause(stop) }).MayWrite
}
