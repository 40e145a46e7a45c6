// Package move plans mv. Its plan is a stream: files are copied while later ones are being listed, and
// deleted in batches once their copies are confirmed. It is not stored, since whatever is still in the
// source is what is left to do.
//
// A move claims both of its ends, and proves every copy under that lease. So no other job can delete
// the copy that it relies on, nor take the name that it has just seen free.
package move

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/s3mover/s3mover/internal/command/lookup"
	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/engine/txn"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// maxPasses bounds the listings of a source in which each file that goes may uncover more.
const maxPasses = 8

// move is the job.Work of one mv, or of one batch of it.
type move struct {
	env     *job.Env
	session *txn.Session
	// from and to are directories or, if single is set, files.
	from, to store.Location
	single   bool
	// run names the claims. batch is the range of keys, if this is only a part of the job.
	run   string
	batch *txn.Batch

	// What follows outlasts an attempt that another job has disturbed.

	// after is the last key that has been dealt with.
	after             string
	found, foundBytes int64
	// markers wait for the first file: a source with nothing else is empty.
	markers []store.Object
	emptied transfer.Dirs
	// hasTrash is true if a trash lies in the source.
	hasTrash bool
	// renamed maps a source to its _copy_N location, and left holds those that a later pass must not try again.
	renamed, left sync.Map

	mu        sync.Mutex
	conflicts []store.Object
}

// Plan finds out whether the ends are directories or files, and refuses ends that overlap.
func Plan(ctx context.Context, env *job.Env) (job.Work, error) {
	m := newMove(env)
	var sourceIsFile, destinationIsFile bool
	err := transfer.Together(
		func() (err error) { _, sourceIsFile, err = env.Files.FindNamedLike(ctx, m.from); return err },
		func() (err error) { _, destinationIsFile, err = env.Files.FindNamedLike(ctx, m.to); return err },
	)
	if err != nil {
		return nil, err
	}
	sourceIsFile = sourceIsFile && !env.Source.IsDir()
	if sourceIsFile || destinationIsFile {
		if err := m.findEnds(ctx, sourceIsFile, destinationIsFile); err != nil {
			return nil, err
		}
	}
	if !m.single {
		if err := env.Files.CheckApart(ctx, m.from, m.to); err != nil {
			return nil, err
		}
	}
	m.run = env.RunOn(m.claimOn(m.to).Table)
	return m, nil
}

func newMove(env *job.Env) *move {
	return &move{
		env: env, session: txn.NewSession(env, plan.CommandOf(env)),
		from: env.Source.Dir(), to: env.Destination.Dir(), emptied: env.Files.NewDirs(env.Source),
	}
}

// findEnds is for when either end is the name of a file. One file goes into the destination if that is
// a directory, and else takes its name. A missing source may be a file whose move died at the end.
func (m *move) findEnds(ctx context.Context, sourceIsFile, destinationIsFile bool) error {
	var sourceIsDir, destinationIsDir bool
	err := transfer.Together(
		func() (err error) { sourceIsDir, err = m.env.Files.Exists(ctx, m.from); return err },
		func() (err error) { destinationIsDir, err = m.env.Files.Exists(ctx, m.to); return err },
	)
	switch {
	case err != nil:
		return err
	case sourceIsDir && destinationIsFile:
		return transfer.NotDirectory(m.to)
	case sourceIsDir:
		return nil
	}
	directory := m.to
	m.from, m.to, m.single = m.env.Source, m.env.Destination, true
	if m.to.IsDir() || destinationIsDir {
		m.to = directory.Join(m.from.Name())
	}
	if sourceIsFile && m.from == m.to {
		return fmt.Errorf("%s would be moved onto itself", m.from)
	}
	return nil
}

// claimOn returns the claim on one end. That lies in the end's table or,
// if the job may not go there, in the end itself.
func (m *move) claimOn(end store.Location) lease.Claim {
	claim := lease.On(end)
	if m.env.Access.Permit(claim.Table) != nil {
		dir := end
		if !end.IsDir() {
			dir = end.Parent()
		}
		claim.Table, claim.Scope = dir, partition.NewScope(end.Rel(dir))
	}
	claim.Run, claim.Source = m.run, m.from.Dir()
	if m.batch != nil {
		claim.Batch = m.batch.Section.End
	}
	return claim
}

// claims returns that on the destination first. A source may be on a full disk,
// or open only to reads and deletes; then its claims are looked at, and none is made.
func (m *move) claims() []lease.Claim {
	destination, source := m.claimOn(m.to), m.claimOn(m.from)
	if source.Table == destination.Table {
		destination.Scope = partition.NewScope(slices.Concat(destination.Scope, source.Scope)...)
		return []lease.Claim{destination}
	}
	source.Optional = true
	return []lease.Claim{destination, source}
}

func (m *move) tables() []store.Location {
	return []store.Location{m.claimOn(m.to).Table, m.claimOn(m.from).Table}
}

// Preview implements job.Work.
func (m *move) Preview(ctx context.Context) error {
	return m.explained(ctx, func() error {
		if _, err := m.session.Gate(m.tables()...).Clear(ctx, m.claims()...); err != nil {
			return err
		}
		first := m.startPass(ctx)
		defer first.stop()
		if _, err := m.carry(ctx, preview{m.env}, first); err != nil {
			return err
		}
		return m.replaceConflicts(ctx, preview{m.env})
	})
}

// Execute implements job.Work.
func (m *move) Execute(ctx context.Context) error {
	return m.explained(ctx, func() error { return m.execute(ctx) })
}

// Withdraw is for a canceled job. What it has moved stays moved, but a replacement that it had begun is taken back.
func (m *move) Withdraw(ctx context.Context) error {
	m.env.Report.Changing()
	return m.session.Withdraw(ctx, m.claimOn(m.to).Table)
}

func (m *move) execute(ctx context.Context) error {
	if err := m.session.Repeat(ctx, func() error { return m.attempt(ctx) }); err != nil {
		return err
	}
	return m.env.Files.Prune(ctx, m.emptied)
}

// attempt begins to list as soon as its claims are written, so that taking the lease costs one round trip less.
func (m *move) attempt(ctx context.Context) error {
	var current *pass
	restart := func() {
		current.stop()
		current = m.startPass(ctx)
	}
	defer func() { current.stop() }()
	options := m.env.LeaseOptions()
	options.OnClaim = restart
	if m.batch != nil {
		options.Patience = max(options.Patience, job.DefaultWait) // It may have to outwait its own earlier attempt.
	}
	return m.session.GateWith(options, m.tables()...).Hold(ctx, m.claims(), func(held *lease.Lease) error {
		if held.Waited {
			restart()
		} else if !m.env.Files.Traits(m.to).Conditions {
			current.distrustTargets()
		}
		by := executor{env: m.env, session: m.session, held: held, files: held.Files()}
		for passes := 1; ; passes++ {
			found, err := m.carry(ctx, by, current)
			if err != nil {
				return err
			}
			if !found || m.single || passes == maxPasses || !m.env.Files.Traits(m.from).HidesKeys {
				return m.replaceConflicts(ctx, by)
			}
			m.after = ""
			restart()
		}
	})
}

// carry moves what one pass finds, and reports whether that was anything.
func (m *move) carry(ctx context.Context, by carrier, p *pass) (found bool, _ error) {
	before := m.found
	if err := m.stream(ctx, by, p.feed); err != nil {
		return false, err
	}
	return m.found > before, m.renameConflicts(ctx, by)
}

// explained runs the move, and then says what an empty source or a moved table means.
func (m *move) explained(ctx context.Context, run func() error) error {
	wasLoaded := false
	err := transfer.Together(run, func() error {
		wasLoaded = m.isLoadedTable(ctx)
		return nil
	})
	if err != nil {
		return err
	}
	if m.found == 0 {
		return m.nothingFound(ctx)
	}
	if wasLoaded || m.hasTrash {
		m.noteLostUndo()
	}
	return nil
}

// isLoadedTable only informs, so it takes what it cannot learn for a no.
func (m *move) isLoadedTable(ctx context.Context) bool {
	if m.single || lease.On(m.from).Table != m.from {
		return false
	}
	loaded, _ := lookup.WasLoaded(ctx, m.env, m.from)
	return loaded
}

func (m *move) noteLostUndo() {
	m.env.Report.Notice("loads are recorded under a table's path, so those made in %s cannot be undone in %s; "+
		"to undo one, move it back first", m.from, m.to)
}

func (m *move) nothingFound(ctx context.Context) error {
	if done, err := m.session.AdoptEarlier(ctx, m.claimOn(m.to).Table); done || err != nil {
		return err
	}
	// A run of this very job that died with its claims in place has emptied the source, if it got anywhere.
	if m.env.Request.Resumed && m.session.Met(m.env.Owns) {
		arrived, err := m.env.Files.Exists(ctx, m.to)
		if m.single {
			_, arrived, err = m.env.Files.Find(ctx, m.to)
		}
		if arrived || err != nil {
			return err
		}
	}
	return m.env.NothingTo("move", m.env.Source)
}

func (m *move) targetOf(source store.Location) store.Location {
	if renamed, ok := m.renamed.Load(source); ok {
		return renamed.(store.Location)
	}
	if m.single {
		return m.to
	}
	return m.to.Join(source.Rel(m.from))
}
