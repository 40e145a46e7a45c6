package txn

import (
	"context"
	"errors"
	"fmt"

	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/engine/publish"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

var errTakenOver = errors.New("another process took it for dead")

// Split implements Splitter. It leaves the stored plan of a large job under a reservation.
func (c *Change) Split(ctx context.Context) (split Split, err error) {
	err = c.withPlan(ctx, func(made *plan.Plan, held *lease.Lease) error {
		made.Divide()
		coordinator := c.Session.coordinate(made, held)
		encoded, err := coordinator.Prepare(ctx)
		if err != nil {
			return err
		}
		if len(encoded.Sections) <= 1 {
			return c.Session.adopt(coordinator.complete(ctx))
		}
		stored, err := held.Files().Stat(held.Context(), plan.At(made.Table, made.Run))
		if err == nil {
			err = held.Reserve()
		}
		if err != nil {
			return coordinator.unfinished(err)
		}
		split.Reference = Reference{
			Table: made.Table, Run: made.Run, ETag: stored.ETag,
			HeaderSize: encoded.Sections[0].Offset, Batches: len(encoded.Sections),
		}
		for _, section := range encoded.Sections {
			split.Batches = append(split.Batches, Batch{Section: section, Files: plan.Work(made.Select(section))})
		}
		return nil
	})
	return split, err
}

// gate returns the gate of a job that has won already, and so waits as long as it takes.
func (r Reference) gate(env *job.Env) *Gate {
	options := env.LeaseOptions()
	options.Patience = job.DefaultWait
	return NewRecovery(env).GateWith(options, r.Table)
}

// ApplyBatch applies one section of a stored plan. Its lease keeps out other jobs, and other
// attempts at this section. It gives no receipt if it finds that the plan has gone, or gone further.
func ApplyBatch(ctx context.Context, env *job.Env, of Reference, batch Batch) (receipts []Receipt, _ error) {
	if err := env.Access.PermitTable(of.Table); err != nil {
		return nil, err
	}
	version := store.Object{Location: plan.At(of.Table, of.Run), ETag: of.ETag}
	section, err := plan.ReadSection(ctx, env.Files, version, of.HeaderSize, batch.Section)
	if errors.Is(err, store.ErrPrecondition) || errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if section.Table != of.Table {
		return nil, fmt.Errorf("the plan in %s is that of %s", of.Table, section.Table)
	}
	if err := checkStored(env, section.Header); err != nil {
		return nil, err
	}
	if err := publish.CheckLocations(ctx, env, section); err != nil {
		return nil, err
	}
	claim, gate := section.Claim(), of.gate(env)
	claim.Batch = batch.Section.End
	err = gate.watch.Hold(ctx, []lease.Claim{claim}, func(held *lease.Lease) error {
		if listed, _ := gate.listed(of.Table, of.Run); listed.ETag != of.ETag {
			return nil
		}
		defer held.KeepReserved()()
		resumed := env.Request.Resumed || held.Waited
		c := newCoordinator(publish.Task{Env: env, Plan: section, Lease: held, Resumed: resumed, Own: true})
		receipt, err := c.Apply(ctx, batch.Section)
		if err == nil {
			receipts = []Receipt{receipt}
		} else if lost := c.files.MayWrite(); lost != nil {
			return lost
		}
		return err
	})
	return receipts, err
}

// End takes a distributed job on from where its batches have left it.
func End(ctx context.Context, env *job.Env, of Reference, tally Tally) error {
	if err := env.Access.PermitTable(of.Table); err != nil {
		return err
	}
	gate := of.gate(env)
	claim, err := of.claim(ctx, gate)
	if err != nil {
		return err
	}
	var entry trash.Entry
	err = gate.watch.Hold(ctx, []lease.Claim{claim}, func(held *lease.Lease) error {
		entry, err = of.end(ctx, gate, held, tally)
		if endErr := held.EndReservation(); err == nil {
			return endErr
		}
		return err
	})
	if err != nil {
		return err
	}
	if entry.State == "" {
		return of.adoptRecord(ctx, env, tally)
	}
	return of.adopt(env, entry, tally)
}

// claim returns that of the plan or, if that is gone, one that serves to end the reservation.
func (r Reference) claim(ctx context.Context, gate *Gate) (lease.Claim, error) {
	stored, err := plan.Read(ctx, gate.env.Files, store.Object{Location: plan.At(r.Table, r.Run)})
	if errors.Is(err, store.ErrNotFound) {
		return lease.Claim{Table: r.Table, Run: r.Run, Source: r.Table.Join(lease.DirName + r.Run)}, nil
	}
	return stored.Claim(), err
}

// end returns the zero entry if another process has ended the job. It goes by the
// tally only if the plan is the version that the batches worked on.
func (r Reference) end(ctx context.Context, gate *Gate, held *lease.Lease, tally Tally) (trash.Entry, error) {
	stored, etag, err := gate.reopen(ctx, r.Table, r.Run)
	if stored == nil {
		return trash.Entry{}, err
	}
	defer held.KeepReserved()()
	// A process that took the job for dead may have registered it, and then a receipt is missing.
	registered := gate.env.Request.Resumed || etag != r.ETag || len(tally.Receipts) < r.Batches
	c := newCoordinator(publish.Task{
		Env: gate.env, Plan: stored, Lease: held, Resumed: true, Registered: registered, Own: true,
	})
	switch {
	case etag != r.ETag:
		return c.Resume(ctx)
	case tally.Failure != "":
		return trash.Entry{}, c.giveUp(tally.Stopped())
	case tally.Interrupted:
		return trash.Entry{}, tally.Stopped()
	}
	receipts, err := c.gather(tally.Receipts)
	if err != nil {
		return trash.Entry{}, c.giveUp(err)
	}
	return c.Commit(receipts)
}

// gather learns what the batches have amended in their own copies of the plan, and
// applies the partitions that none has given a receipt for.
func (c *Coordinator) gather(receipts []Receipt) ([]Receipt, error) {
	var amended []*plan.Partition
	for _, receipt := range receipts {
		if receipt.First < 0 || receipt.First > receipt.End || receipt.End > len(c.plan.Partitions) {
			return nil, errors.New("a batch does not fit the plan")
		}
		if receipt.Amended {
			amended = append(amended, c.plan.Partitions[receipt.First:receipt.End]...)
		}
	}
	if err := c.publisher.Reconcile(amended); err != nil {
		return nil, err
	}
	for _, missing := range unreceipted(len(c.plan.Partitions), receipts) {
		receipt, err := c.Apply(c.ctx, missing)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, receipt)
	}
	return receipts, nil
}

// adoptRecord takes the outcome of a job that another process has ended.
func (r Reference) adoptRecord(ctx context.Context, env *job.Env, tally Tally) error {
	entry, err := env.Bin(r.Table).Read(ctx, r.Run)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	// A removal that purges leaves no record, but nothing can take back what its receipts show.
	unrecorded := env.Purges() && plan.Header{Kind: env.Request.Kind}.Policy().FileByFile
	if err != nil && unrecorded && len(tally.Receipts) == r.Batches {
		return nil
	}
	return r.adopt(env, entry, tally)
}

func (r Reference) adopt(env *job.Env, entry trash.Entry, tally Tally) error {
	if entry.State == trash.Done {
		env.Report.Adopt(entry)
		return nil
	}
	cause := tally.Stopped()
	if cause == nil {
		cause = errTakenOver
	}
	return fmt.Errorf("job %s did not complete, and was rolled back or abandoned: %w", r.Run, cause)
}
