package mover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// removal is one rm. Its plan holds only old files, all named from one directory.
type removal struct {
	*table
	// target is a directory or one file.
	target store.Location
}

func (r *run) remove(ctx context.Context) error {
	if r.source.Key == "" && (!r.job.Force || !r.source.IsS3()) {
		return fmt.Errorf("%s is a whole bucket or file system; a bucket can be emptied with --force", r.source)
	}
	target, err := r.findRemoval(ctx)
	if err != nil {
		return err
	}
	dir, claim := claimOn(target)
	inTrash := r.mover.trashOf(dir).Contains(target) || strings.Contains("/"+target.Key, "/"+trash.DirName)
	if inTrash && !r.purges() {
		return fmt.Errorf("%s is in the trash already; use s3mover trash expunge, or --purge", target)
	}
	m := &removal{table: r.openTable(dir), target: target}
	err = m.change(ctx, claim, func(ctx context.Context) (*draft, error) {
		if page, err := r.files.Page(ctx, m.query(sampleSize)); err != nil {
			return nil, err
		} else if target == dir && !dir.IsS3() && len(page.Objects) == 1 && page.Objects[0].Location == dir {
			return nil, nil // Only the empty directory is left, which goes below.
		} else if !slices.ContainsFunc(page.Objects, m.covers) && page.Next == nil {
			return nil, m.nothingLeft(ctx)
		}
		return &draft{claim: claim, fill: m.fill}, nil
	})
	if err != nil || r.job.DryRun || target != dir {
		return err
	}
	return r.files.Prune(ctx, transfer.Dirs{dir: {}})
}

// findRemoval returns the source as a directory if it is one. If it is nothing,
// it may be a file whose removal died at the end, so its directory is settled.
func (r *run) findRemoval(ctx context.Context) (store.Location, error) {
	if r.source.IsDir() {
		return r.source, nil
	}
	page, err := r.files.Page(ctx, store.Query{Prefix: r.source.Dir(), Limit: 1})
	if len(page.Objects) > 0 {
		return r.source.Dir(), nil
	}
	return r.source, err
}

// claimOn returns the table of a directory or file, and the claim that covers it.
func claimOn(at store.Location) (store.Location, lease.Claim) {
	dir := at
	if !at.IsDir() {
		dir = at.Parent()
	}
	table, _ := partition.TableOf(dir)
	// Nothing is taken from this source; it only keeps the claim apart from others'.
	return table, lease.Claim{Source: at.Dir(), Scope: partition.NewScope(at.Rel(table))}
}

func (m *removal) query(limit int) store.Query {
	return store.Query{Prefix: m.target, Shallow: !m.target.IsDir(), Limit: limit}
}

// covers reports whether the removal takes an object that its query lists.
func (m *removal) covers(object store.Object) bool {
	if !m.target.IsDir() {
		return object.Location == m.target
	}
	return !m.dir.Join(lease.DirName).Contains(object.Location) && (m.purges() || !m.mover.trashOf(m.dir).Contains(object.Location))
}

func (m *removal) nothingLeft(ctx context.Context) error {
	if done, err := m.adoptEarlier(ctx); done || err != nil || len(m.met) > 0 && m.purges() {
		return err
	}
	return m.nothingIn(m.source)
}

func (m *removal) fill(ctx context.Context, plan *journal.Plan) error {
	dir := m.target
	if !dir.IsDir() {
		dir = dir.Parent()
	}
	for {
		part := &journal.Partition{Dir: format.Bytes(dir.Rel(m.dir))}
		var nested []store.Location
		var stuck []store.Object
		for page, err := range m.files.Walk(ctx, m.query(0)) {
			if err != nil {
				return err
			}
			for _, object := range page {
				if !m.covers(object) {
					continue
				}
				if table, busy := tableOfControl(object.Location); busy {
					nested = append(nested, table)
				} else if object.Unreadable != nil && !plan.Purge {
					stuck = append(stuck, object)
				} else {
					part.Old = append(part.Old, journal.FileOf(object, dir))
				}
			}
			if !m.target.IsDir() {
				break
			}
		}
		if disturbed, err := m.settleTables(ctx, nested); err != nil {
			return err
		} else if disturbed {
			continue
		}
		for _, object := range stuck {
			m.report.fail(object, fmt.Errorf("it cannot go to the trash (--purge deletes it): %w", object.Unreadable))
		}
		if len(part.Old) > 0 {
			part.Compact()
			plan.Partitions = m.divide(part)
		}
		return nil
	}
}

// divide gives a job that is to be spread a partition for each batch.
func (m *removal) divide(whole *journal.Partition) (parts []*journal.Partition) {
	if m.split == nil {
		return []*journal.Partition{whole}
	}
	first := 0
	for _, end := range journal.Cut(len(whole.Old), func(i int) int64 { return journal.Weight(whole.Old[i].Size) }) {
		parts, first = append(parts, &journal.Partition{Dir: whole.Dir, Old: whole.Old[first:end]}), end
	}
	return parts
}

// tableOfControl reports whether at is a job's claim or plan, and of which table.
func tableOfControl(at store.Location) (store.Location, bool) {
	_, isPlan := journal.EntryOf(at)
	if !isPlan && !lease.IsClaim(at) || at.Parent().Name()+"/" != lease.DirName || !trash.IsName(at.Name()) {
		return store.Location{}, false
	}
	return at.Parent().Parent(), true
}

// settleTables waits for or finishes every job of the tables, and reports whether there was any.
func (r *run) settleTables(ctx context.Context, dirs []store.Location) (disturbed bool, err error) {
	for _, dir := range slices.Compact(dirs) {
		met, err := r.openTable(dir).settle(ctx, wholeTable(dir))
		if err != nil {
			return true, err
		}
		disturbed = disturbed || met
	}
	return disturbed, nil
}

// applyRemoval sends each file to the trash by itself: one that cannot go stays,
// is reported and leaves the plan, and the others still go.
func (e *execution) applyRemoval(stop context.Context) error {
	for _, part := range e.plan.Partitions {
		if err := e.removeFiles(stop, part); err != nil {
			return err
		}
	}
	return nil
}

func (e *execution) removeFiles(stop context.Context, part *journal.Partition) error {
	e.started = len(e.plan.Partitions)
	now, err := e.survey(part, e.resumed)
	if err != nil {
		return err
	}
	var stayed sync.Map
	outcome := func(object store.Object, err error) {
		switch {
		case err == nil && e.isOwn():
			e.run.report.reportOld(e.plan, e.entry, object)
		case err == nil:
		case store.Transient(err) || e.ctx.Err() != nil:
			_ = e.fail(fmt.Errorf("%s: %w", object.Location, err))
		default:
			stayed.Store(format.Bytes(object.Rel(now.dir)), true)
			e.run.report.fail(object, asChanged(err))
		}
	}
	deleter := e.files.NewDeleter(e.ctx, outcome)
	err = e.eachFile(len(part.Old), func(i int) error {
		file := part.Old[i]
		if _, exists := now.find(file.Name); !exists || stop.Err() != nil {
			return context.Cause(stop)
		}
		err := errChanged
		if now.isOld(file.Name) {
			err = e.save(now, file)
		}
		if err == nil {
			deleter.Add(file.In(now.dir))
		} else {
			outcome(file.In(now.dir), err)
		}
		return nil
	})
	deleter.Close()
	if err = cmp.Or(err, e.failed(), e.pruneTable(now.dir, part.Old)); err != nil {
		return err
	}
	part.Old = slices.DeleteFunc(part.Old, func(file journal.File) bool {
		_, failed := stayed.Load(file.Name)
		return failed
	})
	return nil
}
