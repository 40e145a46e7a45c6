package restore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/command/lookup"
	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/engine/publish"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/engine/txn"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// PlanUndo checks an undo's arguments.
func PlanUndo(ctx context.Context, env *job.Env) (job.Work, error) {
	table, below, err := lookup.Table(ctx, env)
	if err != nil {
		return nil, err
	}
	if below != "" {
		return nil, fmt.Errorf("undo reverts a whole load; name the table, %s", table)
	}
	session := txn.NewSession(env, plan.CommandOf(env))
	check := func(ctx context.Context) (*txn.Draft, error) { return checkUndo(ctx, env, session, table) }
	// Any unfinished load could turn out to be the last one.
	return &txn.Change{Session: session, Concerns: lease.WholeTable(table), Check: check}, nil
}

// undoer plans an overwrite whose source is a load's trash entry.
type undoer struct {
	env    *job.Env
	load   trash.Entry
	record *plan.Plan
	// isLast is true if the table has had no job since the load.
	isLast bool
	// lineage is read only if an ETag has changed.
	lineage func() (lineage, error)
}

func checkUndo(ctx context.Context, env *job.Env, session *txn.Session, table store.Location) (*txn.Draft, error) {
	found, err := lookup.OfTable(ctx, env, table)
	if err != nil {
		return nil, err
	}
	load, err := found.Choose(env.Request.Target, func(entry trash.Entry) (bool, error) {
		return entry.Kind == string(job.Load) && entry.State != trash.Reverted, nil
	})
	switch {
	case err != nil:
		return nil, err
	case load == nil:
		return nil, fmt.Errorf("%s has no %s on record in %s; see s3mover trash list "+
			"(a load is recorded under the path that the table had then)",
			table, strings.TrimSpace("load "+env.Request.Target), env.Access.TrashOf(table))
	case load.State != trash.Done:
		return nil, fmt.Errorf("job %s cannot be undone: its trash entry is %s", load.Job, load.State)
	case txn.Undone(*load, found.Entries) && session.Finished() != nil:
		env.Report.Adopt(*session.Finished())
		return nil, nil
	case txn.Undone(*load, found.Entries):
		env.Report.Notice("job %s has been undone already; name an earlier job to go further back", load.Job)
		return nil, nil
	}
	record, err := plan.ReadRecord(ctx, env.Files, *load)
	if err != nil {
		return nil, err
	}
	if record.Purge && record.HasOld() {
		return nil, fmt.Errorf("job %s cannot be undone: "+
			"it ran with the trash off, and what it replaced is gone", load.Job)
	}
	position := slices.IndexFunc(found.Entries, func(entry trash.Entry) bool { return entry.Dir == load.Dir })
	later := found.Entries[position+1:]
	u := &undoer{env: env, load: *load, record: record, isLast: len(later) == 0}
	var once transfer.Memo[struct{}, lineage]
	u.lineage = func() (lineage, error) {
		return once.Get(struct{}{}, func() (lineage, error) { return readLineage(ctx, env.Files, later) })
	}
	return &txn.Draft{Claim: lease.Claim{Table: table, Source: load.Dir, Scope: record.Scope}, Fill: u.fill}, nil
}

func (u *undoer) fill(ctx context.Context, p *plan.Plan) error {
	// The record of an undo is what makes repeating it harmless, so it always has a trash entry.
	p.Undoes, p.Purge, p.Catalog = u.load.Name(), false, u.record.Catalog
	if p.Catalog.Table != "" {
		// A catalog that is away should stop the job before it changes a file.
		if _, err := u.env.OpenStored(ctx, p.Catalog, p.Table); err != nil {
			return err
		}
	}
	if err := publish.CheckLocations(ctx, u.env, u.record); err != nil {
		return err
	}
	// A summary of the whole table would be stale after any later job, so then it stays in the trash.
	if last := len(u.record.Partitions) - 1; last >= 0 && u.record.Partitions[last].AtTop && !u.isLast {
		u.record.Partitions = u.record.Partitions[:last]
	}
	p.Partitions, p.Formats = make([]*plan.Partition, len(u.record.Partitions)), u.record.Formats
	u.env.Report.Notice("undoing job %s, a load from %s at %s",
		u.load.Job, u.record.Source, u.load.Closed.Format(time.DateTime+" MST"))
	return u.env.EachDirectory(ctx, len(p.Partitions), func(ctx context.Context, i int) error {
		loaded := u.record.Partitions[i]
		from := format.Bytes(u.record.DirOf(loaded).Key)
		part := &plan.Partition{
			Dir: loaded.Dir, At: loaded.At, From: from, Kept: loaded.Kept,
			Named: loaded.Named, Before: loaded.After, After: loaded.Before, AtTop: loaded.AtTop,
		}
		if loaded.Registration == plan.Add {
			part.Registration = plan.Drop
		}
		p.Partitions[i] = part
		defer part.Compact()
		return transfer.Together(
			func() (err error) { part.Old, err = u.added(ctx, loaded); return err },
			func() (err error) { part.New, err = u.replaced(ctx, loaded); return err },
		)
	})
}

// added returns the files that the load added, if the partition is as the load left it.
func (u *undoer) added(ctx context.Context, loaded *plan.Partition) ([]plan.File, error) {
	if loaded.AtTop {
		return nil, nil
	}
	dir := u.record.DirOf(loaded)
	expected, isNew := map[format.Bytes]string{}, map[format.Bytes]bool{}
	for _, file := range loaded.Kept {
		if !file.IsMarker() {
			expected[file.Name] = file.ETag
		}
	}
	for _, file := range loaded.New {
		expected[file.Loaded().Name], isNew[file.Loaded().Name] = file.Loaded().ETag, true
	}
	objects, err := u.env.Files.List(ctx, store.Query{Prefix: dir})
	if err != nil {
		return nil, err
	}
	var added []plan.File
	for _, object := range objects {
		file := plan.FileOf(object, dir)
		if partition.HiddenPart(string(file.Name)) != "" || partition.IsMarker(object) {
			continue
		}
		etag, known := expected[file.Name]
		if !known {
			return nil, u.changedSince(object.Location, "was added")
		}
		if err := u.checkVersion(object, etag); err != nil {
			return nil, err
		}
		delete(expected, file.Name)
		if isNew[file.Name] {
			added = append(added, file)
		}
	}
	for name := range expected {
		return nil, fmt.Errorf("%w, or if the table was moved, move it back",
			u.changedSince(dir.Join(string(name)), "was removed"))
	}
	return added, nil
}

// checkVersion refuses an object that is not the file that had that ETag.
func (u *undoer) checkVersion(object store.Object, etag string) error {
	if object.ETag == etag {
		return nil
	}
	restored, err := u.lineage()
	if err == nil && !restored.leads(object.Location, etag, object.ETag) {
		return u.changedSince(object.Location, "was replaced")
	}
	return err
}

func (u *undoer) changedSince(at store.Location, how string) error {
	return fmt.Errorf("job %s cannot be undone: %s %s since; undo the later loads first (see s3mover trash list)",
		u.load.Job, at, how)
}

// replaced returns the trash copies of what the load replaced, all of which must be there.
func (u *undoer) replaced(ctx context.Context, loaded *plan.Partition) ([]plan.Incoming, error) {
	if len(loaded.Old) == 0 {
		return nil, nil
	}
	dir := u.load.Holding(u.record.DirOf(loaded))
	objects, err := u.env.Files.List(ctx, store.Query{Prefix: dir, Shallow: loaded.AtTop})
	if err != nil {
		return nil, err
	}
	var saved []plan.Incoming
	for _, object := range objects {
		file := plan.IncomingOf(object, dir)
		if old, planned := plan.Find(loaded.Old, file.Name); planned && old.Size == file.Size && !old.IsMarker() {
			file.Class = old.Class // The trash holds every file in the standard class.
			saved = append(saved, file)
		}
	}
	for _, old := range loaded.Old {
		if _, found := plan.Find(saved, old.Name); !found && !old.IsMarker() {
			missing := old.In(dir).Location
			return nil, fmt.Errorf("job %s cannot be undone: the trash no longer has %s", u.load.Job, missing)
		}
	}
	return saved, nil
}
