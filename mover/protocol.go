package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// draft is a job that has been checked, and knows what it must claim.
type draft struct {
	claim lease.Claim
	// fill completes the plan, under the lease. It may leave it without partitions.
	fill func(ctx context.Context, plan *journal.Plan) error
}

// table is one job's dealings with the other jobs of one table. It is not safe for concurrent use.
type table struct {
	*run
	dir   store.Location
	watch *lease.Watch
}

func (r *run) openTable(dir store.Location) *table {
	watch := lease.NewWatch(r.files, dir)
	watch.TTL, watch.Patience = r.settings.LeaseTTL, r.patience
	watch.OnWait = func(other lease.Claim) {
		r.meet(other.Entry)
		r.report.notice("waiting for job %s (%s), which claims part of %s", other.Entry, other.Holder, dir)
	}
	return &table{run: r, dir: dir, watch: watch}
}

func (r *run) meet(entry string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.met = append(r.met, entry)
}

// change runs the protocol: recover what concerns the job, check, lease, plan,
// execute. A nil draft means that there is nothing to do.
func (t *table) change(ctx context.Context, concerns lease.Claim, check func(context.Context) (*draft, error)) error {
	if err := t.mover.permitTable(t.dir); err != nil {
		return err
	}
	for {
		if _, err := t.settle(ctx, concerns); err != nil {
			return err
		}
		// What the source holds now is not this job's, if it has finished once. A named job judges that by its files.
		if t.job.Resumed && t.job.ID == "" {
			if done, err := t.adoptEarlier(ctx); done || err != nil {
				return err
			}
		}
		d, err := check(ctx)
		if d == nil || err != nil {
			return err
		}
		d.claim.Entry = t.entry
		if t.job.DryRun {
			return t.preview(ctx, d)
		}
		var dead []*journal.Stored
		var again bool
		err = t.holding(ctx, d.claim, func(held *lease.Lease) (err error) {
			if dead, err = t.deadJobs(ctx, d.claim); err != nil || len(dead) > 0 {
				return err
			}
			again, err = t.planAndExecute(ctx, held, d, check)
			return err
		})
		if err == nil {
			err = t.finishAll(ctx, dead, d.claim)
		}
		if err != nil || len(dead) == 0 && !again {
			return err
		}
	}
}

// planAndExecute reports true if the job must start over with another claim.
func (t *table) planAndExecute(ctx context.Context, held *lease.Lease, d *draft, check func(context.Context) (*draft, error)) (bool, error) {
	if held.Waited {
		claimed := d.claim
		var err error
		if d, err = check(ctx); d == nil || err != nil {
			return false, err
		}
		if !slices.Equal(d.claim.Scope, claimed.Scope) || d.claim.Source != claimed.Source {
			return true, nil
		}
	}
	plan, err := t.plan(ctx, d)
	if err != nil || len(plan.Partitions)+len(plan.Litter) == 0 {
		return false, err
	}
	return false, t.newExecution(plan, held).start(ctx)
}

func (t *table) holding(ctx context.Context, claim lease.Claim, work func(*lease.Lease) error) error {
	if err := t.mover.permitTable(t.dir); err != nil {
		return err
	}
	t.report.update(func(s *Summary) { s.Table = t.dir.String() })
	held, err := t.watch.Acquire(ctx, claim)
	if err != nil {
		return err
	}
	err = work(held)
	if releaseErr := held.Release(); releaseErr != nil && err == nil {
		return fmt.Errorf("the job is done, but its claim stays until the next job finds it dead: %w", releaseErr)
	}
	return err
}

func (t *table) plan(ctx context.Context, d *draft) (*journal.Plan, error) {
	host, _ := os.Hostname()
	plan := &journal.Plan{Header: journal.Header{
		State: journal.Planned, Entry: t.entry, Job: t.id, Kind: string(t.job.Kind), Command: t.command, Host: host, Opened: t.started.UTC(),
		Table: t.dir, Source: d.claim.Source, Trash: t.mover.trashOf(t.dir), Scope: d.claim.Scope, Overwrite: t.job.Overwrite, Purge: t.purges(), Named: t.job.ID != "",
	}}
	if err := d.fill(ctx, plan); err != nil {
		return nil, err
	}
	return plan, cmp.Or(plan.Check(), checkTrashable(plan))
}

func checkTrashable(plan *journal.Plan) error {
	if plan.Files() > journal.MaxFiles {
		return fmt.Errorf("one job can name at most %d files; split it by partition", journal.MaxFiles)
	}
	entry := entryOf(plan.Header)
	for _, part := range plan.Partitions {
		for _, old := range part.Old {
			at := old.In(plan.DirOf(part)).Location
			if err := entry.Holding(at).Check(); err != nil && !plan.Purge {
				return fmt.Errorf("%s cannot go to the trash: %w; choose a shorter s3mover.trash.root, or --purge", at, err)
			}
		}
	}
	return nil
}

// settle returns once no live job conflicts with wanted, having finished the
// dead ones that do. It reports whether there were any.
func (t *table) settle(ctx context.Context, wanted lease.Claim) (disturbed bool, err error) {
	for {
		if err := t.watch.Look(ctx); err != nil {
			return disturbed, err
		}
		if t.job.DryRun {
			return false, t.foretell(ctx, wanted)
		}
		waited, err := t.watch.Await(ctx, wanted)
		if err != nil {
			return true, err
		}
		dead, err := t.deadJobs(ctx, wanted)
		if disturbed = disturbed || waited; err != nil || len(dead) == 0 {
			return disturbed, err
		}
		if err := t.finishAll(ctx, dead, wanted); err != nil {
			return true, err
		}
		disturbed = true
	}
}

// foretell warns a dry run that its plan may be out of date.
func (t *table) foretell(ctx context.Context, wanted lease.Claim) error {
	for _, other := range t.watch.Claims() {
		if other.Conflicts(wanted) {
			t.report.notice("job %s claims part of %s; a real run would wait for it, or finish it if it is dead", other.Entry, t.dir)
		}
	}
	dead, err := t.deadJobs(ctx, wanted)
	for _, stored := range dead {
		t.report.notice("job %s is unfinished in %s; a real run would finish it first", stored.Entry, t.dir)
	}
	return err
}

// unclaimedPlans returns the plans, at the last look, that nobody is working on.
func (t *table) unclaimedPlans() map[string]store.Object {
	plans := map[string]store.Object{}
	for _, object := range t.watch.Others() {
		if entry, isPlan := journal.EntryOf(object.Location); isPlan {
			plans[entry] = object
		}
	}
	for _, claim := range t.watch.Claims() {
		delete(plans, claim.Entry)
	}
	return plans
}

// deadJobs returns the unclaimed plans that conflict with wanted.
func (t *table) deadJobs(ctx context.Context, wanted lease.Claim) ([]*journal.Stored, error) {
	var dead []*journal.Stored
	for entry, object := range t.unclaimedPlans() {
		if t.hasPassed(entry) {
			continue
		}
		stored, err := journal.Read(ctx, t.files, object, t.dir, entry)
		if errors.Is(err, store.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		if stored.Claim().Conflicts(wanted) {
			dead = append(dead, stored)
		}
	}
	slices.SortFunc(dead, func(a, b *journal.Stored) int { return cmp.Compare(a.Entry, b.Entry) })
	return dead, nil
}

// finishAll recovers dead jobs on behalf of a job that wants its own claim. One
// that has committed is done with the table, so it holds up only a job that
// would take the same source files again.
func (t *table) finishAll(ctx context.Context, dead []*journal.Stored, wanted lease.Claim) error {
	for _, stored := range dead {
		optional := stored.State == journal.Committed && !stored.Source.Overlaps(wanted.Source)
		if optional && stagedElsewhere(stored.Header) {
			t.pass(stored.Entry)
			continue
		}
		err := t.resume(ctx, stored.Header, (*execution).finish)
		if err != nil && (!optional || ctx.Err() != nil || format.Unreadable(err)) {
			return err
		} else if err != nil {
			t.pass(stored.Entry)
			t.report.notice("%v", advise(err))
		}
	}
	return nil
}

// stagedElsewhere is true when another machine's disk holds a job's source. It
// would look clean from here, and that machine's rerun would then load it twice.
func stagedElsewhere(header journal.Header) bool {
	host, _ := os.Hostname()
	return header.Source.IsLocal() && !header.Table.IsLocal() && header.Host != host
}

func (r *run) pass(entry string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.passed[entry] = true
}

func (r *run) hasPassed(entry string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.passed[entry]
}

// resume takes a dead job's claim and applies step to its plan, unless another process got there first.
func (t *table) resume(ctx context.Context, header journal.Header, step func(*execution, context.Context) error) error {
	t.meet(header.Entry)
	if err := t.checkStored(header); err != nil {
		return fmt.Errorf("cannot recover job %s of %s: %w", header.Entry, t.dir, err)
	}
	return t.holding(ctx, header.Claim(), func(held *lease.Lease) error {
		e, err := t.reopen(ctx, header.Entry, held)
		if e == nil {
			return err
		}
		t.report.update(func(s *Summary) { s.Recovered++ })
		return step(e, ctx)
	})
}

// reopen reads a stored plan under its lease. It returns nil if there is none any more.
func (t *table) reopen(ctx context.Context, entry string, held *lease.Lease) (*execution, error) {
	stored, err := journal.Read(ctx, t.files, store.Object{Location: journal.At(t.dir, entry)}, t.dir, entry)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	plan, err := stored.Plan()
	if err == nil {
		err = t.checkStored(plan.Header)
	}
	if err == nil && plan.State != journal.Committed {
		err = t.checkElsewhere(ctx, plan)
	}
	if err != nil {
		return nil, err
	}
	e := t.newExecution(plan, held)
	e.resumed = true
	return e, nil
}

// checkStored treats a plan as input: whoever can write to the table can write one.
func (t *table) checkStored(header journal.Header) error {
	root := t.mover.trashOf(t.dir)
	switch {
	case !trash.IsName(header.Entry) || !header.Source.IsDir():
		return format.Damaged(errors.New("its entry or source is not one"))
	case header.Trash != root:
		return fmt.Errorf("it uses the trash %s, and this process %s; run again with its s3mover.trash.root", header.Trash, root)
	case root.Contains(header.Source):
		return nil
	}
	return t.mover.permit(header.Source)
}
