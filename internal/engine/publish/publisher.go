// Package publish changes the partitions of a table as a plan says.
package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/plan"
)

// ErrIrreversible is a job that cannot be rolled back.
var ErrIrreversible = errors.New("it has replaced files with the trash off, " +
	"so it can only go forward (or be given up: s3mover recover --abandon)")

// Publisher is one way for partitions to change. Every method can be repeated after a
// kill, by any process, and none deletes a file that has no other copy, unless the plan purges.
// The source stays whole, or on a store that renames can be made whole again by Revert.
type Publisher interface {
	// Apply moves the files of some of the plan's partitions, and notes in them what came
	// out otherwise than planned. Once stop ends it starts no further partition.
	Apply(stop context.Context, parts []*plan.Partition) error
	// Reconcile notes the same for partitions that another process has applied.
	Reconcile(parts []*plan.Partition) error
	// Register makes the catalog agree with the applied plan.
	Register() error
	// CheckReversible returns ErrIrreversible if Revert could not put the table back.
	CheckReversible() error
	// Revert puts the table and the catalog back.
	Revert() error
}

// Task is one process's work on one plan.
type Task struct {
	Env   *job.Env
	Plan  *plan.Plan
	Lease *lease.Lease
	// Resumed is true if another process may have moved some of the files, and
	// Registered if one may have changed the catalog.
	Resumed, Registered bool
	// Own is true if the user asked for this plan, rather than merely met it. Only then are its files reported.
	Own bool
}

// New returns the Publisher for a task's plan.
func New(task Task) Publisher { return newInPlace(task) }

// CheckLocations believes a stored plan that reaches outside its table only as far as the catalog does.
func CheckLocations(ctx context.Context, env *job.Env, stored *plan.Plan) error {
	var elsewhere []*plan.Partition
	for _, part := range stored.Partitions {
		if part.At != nil {
			elsewhere = append(elsewhere, part)
		}
	}
	if len(elsewhere) == 0 {
		return nil
	}
	table, err := env.OpenStored(ctx, stored.Catalog, stored.Table)
	if err != nil {
		return err
	}
	found, err := table.Locations(ctx, plan.Names(elsewhere))
	if err != nil {
		return err
	}
	for _, part := range elsewhere {
		if found[part.Name()] != *part.At {
			return fmt.Errorf("job %s has %s at %s, and the catalog does not", stored.Run, part.Name(), part.At)
		}
	}
	return nil
}
