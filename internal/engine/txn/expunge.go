package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// entriesAtOnce is how many entries of one table are deleted side by side.
const entriesAtOnce = 16

// Expunge is the job.Work of deleting trash entries for good.
type Expunge struct {
	Session *Session
	// Subject is the directory that the user named.
	Subject store.Location
	Expired []Expired
	// Orphans are open entries without a plan. They are closed, so that they begin to age.
	Orphans []trash.Entry
}

// Expired is an entry, and when it expired.
type Expired struct {
	trash.Entry
	At time.Time
}

// Preview implements job.Work.
func (e *Expunge) Preview(ctx context.Context) error {
	return e.report(e.Expired, func(entry trash.Entry) (trash.Totals, error) {
		return e.Session.env.Bin(entry.Table).Count(ctx, entry, entry.Dir)
	})
}

// Execute implements job.Work.
func (e *Expunge) Execute(ctx context.Context) error {
	env := e.Session.env
	var tables []store.Location
	byTable := map[store.Location][]Expired{}
	for _, entry := range e.Expired {
		if byTable[entry.Table] == nil {
			tables = append(tables, entry.Table)
		}
		byTable[entry.Table] = append(byTable[entry.Table], entry)
	}
	err := env.EachDirectory(ctx, len(tables), func(ctx context.Context, i int) error {
		return e.expungeTable(ctx, tables[i], byTable[tables[i]])
	})
	if err != nil {
		return err
	}
	for _, orphan := range e.Orphans {
		if err := e.closeOrphan(ctx, orphan); err != nil {
			return err
		}
	}
	if len(tables) == 0 {
		return e.tidy(ctx)
	}
	env.NoteIfVersioned(e.Expired[0].Dir)
	return nil
}

// claim conflicts with every undo and restore of the table, and with no load.
func (e *Expunge) claim(table store.Location) lease.Claim {
	env := e.Session.env
	return lease.Claim{Table: table, Run: env.RunOn(table), Source: env.Access.TrashOf(table)}
}

func (e *Expunge) expungeTable(ctx context.Context, table store.Location, entries []Expired) error {
	env := e.Session.env
	if err := env.Access.PermitTable(table); err != nil {
		return err
	}
	env.Report.Claiming(table)
	gate, claim := e.Session.Gate(table), e.claim(table)
	err := gate.watch.Hold(ctx, []lease.Claim{claim}, func(held *lease.Lease) (err error) {
		if entries, err = e.unread(ctx, gate, claim, entries); err != nil {
			return err
		}
		env.Report.Changing()
		bin := trash.Bin{Root: claim.Source, Files: held.Files()}
		return e.report(entries, func(entry trash.Entry) (trash.Totals, error) {
			totals, err := bin.Expunge(ctx, entry)
			if errors.Is(err, syscall.ENOSPC) {
				return e.expungeWithoutSpace(ctx, entry, bin, func() error { return nil })
			}
			return totals, err
		})
	})
	if errors.Is(err, syscall.ENOSPC) {
		return e.expungeWithoutClaim(ctx, gate, claim, entries)
	}
	return err
}

// unread leaves out the entries that a dead job is restoring from.
func (e *Expunge) unread(ctx context.Context, gate *Gate, claim lease.Claim, entries []Expired) ([]Expired, error) {
	readers, err := gate.DeadJobs(ctx, claim)
	return slices.DeleteFunc(entries, func(entry Expired) bool {
		needsIt := func(reader *plan.Stored) bool { return entry.Dir.Overlaps(reader.Source) }
		needed := slices.ContainsFunc(readers, needsIt)
		if needed {
			e.Session.env.Report.Notice("%s stays: an unfinished job reads it; run s3mover recover %s",
				entry.Dir, claim.Table)
		}
		return needed
	}), err
}

// expungeWithoutClaim is for a store that is too full to take one. A restore writes its claim and then
// looks for the entry's record; this deletes the record and then looks for claims, so one sees the other.
func (e *Expunge) expungeWithoutClaim(ctx context.Context, gate *Gate, claim lease.Claim, entries []Expired) error {
	if err := gate.watch.Look(ctx); err != nil {
		return err
	}
	if _, err := gate.watch.Await(ctx, claim); err != nil {
		return err
	}
	entries, err := e.unread(ctx, gate, claim, entries)
	if err != nil {
		return err
	}
	e.Session.env.Report.Changing()
	return e.report(entries, func(entry trash.Entry) (trash.Totals, error) {
		return e.expungeWithoutSpace(ctx, entry, e.Session.env.Bin(claim.Table), func() error {
			watch := e.Session.Gate(claim.Table).watch
			if err := watch.Look(ctx); err != nil {
				return err
			}
			if claim.ConflictsWithAny(watch.Claims()) {
				return fmt.Errorf("%w: one has just begun to use the trash of %s", lease.ErrBusy, claim.Table)
			}
			return nil
		})
	})
}

// expungeWithoutSpace marks an entry by deleting its record, without which nothing restores from it.
func (e *Expunge) expungeWithoutSpace(
	ctx context.Context, entry trash.Entry, bin trash.Bin, checkUnread func() error,
) (trash.Totals, error) {
	if err := e.Session.env.Files.Delete(ctx, store.Object{Location: entry.Record()}); err != nil {
		return trash.Totals{}, err
	}
	if err := checkUnread(); err != nil {
		return trash.Totals{}, err
	}
	return bin.Discard(ctx, entry)
}

// report deletes or counts the entries, and reports each.
func (e *Expunge) report(entries []Expired, handle func(trash.Entry) (trash.Totals, error)) error {
	var running errgroup.Group
	running.SetLimit(entriesAtOnce)
	for _, entry := range entries {
		running.Go(func() error {
			held, err := handle(entry.Entry)
			if err == nil {
				e.Session.env.Report.Entry(job.Deleted, entry.Entry, held, entry.At)
			}
			return err
		})
	}
	return running.Wait()
}

func (e *Expunge) closeOrphan(ctx context.Context, orphan trash.Entry) error {
	bin := e.Session.env.Bin(orphan.Table)
	// A job closes its entry before it deletes its plan, so this read is final.
	entry, err := bin.Read(ctx, orphan.Name())
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil || entry.State != trash.Open {
		return err
	}
	e.Session.env.Report.Changing()
	return bin.Save(ctx, entry.Close(trash.Abandoned))
}

// tidy clears what an expunge leaves if it dies with no file left to delete: its claim, and empty directories.
func (e *Expunge) tidy(ctx context.Context) error {
	env, claim := e.Session.env, e.claim(e.Subject)
	options := env.LeaseOptions()
	options.SkipAbove = true
	watch := e.Session.GateWith(options, e.Subject).watch
	if err := watch.Look(ctx); err != nil {
		return err
	}
	empty := env.Files.NewDirs(claim.Source)
	if waited, err := watch.Await(ctx, claim); err != nil || !waited || empty == nil {
		return err
	}
	names, err := env.Bin(e.Subject).Names(ctx, trash.Around(e.Subject))
	if err != nil {
		return err
	}
	for _, name := range names {
		dir := claim.Source.Join(name).Dir()
		empty.Add(dir.Join(lease.DirName), dir)
	}
	return env.Files.Prune(ctx, empty)
}
