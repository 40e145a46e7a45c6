package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// outageAfter is how many files in a row must outlast their retries before the store counts as down.
const outageAfter = 20

// errStale makes a move start over: another job was at work when it first looked.
var errStale = errors.New("the listing is out of date")

// move is one mv. It streams: files are copied while later ones are being
// listed, and deleted in batches once their copies are confirmed. It needs no
// plan, since whatever is still in the source is what is left to do.
type move struct {
	*run
	// from and to are directories, or both single files.
	from, to store.Location
	occupied *occupancy
	// settled is when the move last looked for other jobs' claims.
	settled time.Time

	copies  errgroup.Group
	deleter *transfer.Deleter
	abort   context.CancelCauseFunc
	outage  atomic.Int32
	// renamed maps a source to its _copy_N location.
	renamed sync.Map

	found, foundBytes int64
	// markers wait for the first file: a source with nothing else is empty.
	markers []store.Object
	emptied transfer.Dirs

	conflictsMu sync.Mutex
	conflicts   []store.Object
}

func (r *run) move(ctx context.Context) (err error) {
	if r.split != nil {
		if r.split.Batches, err = r.splitMove(ctx); err != nil || len(r.split.Batches) > 0 {
			return err
		}
	}
	for {
		m := &move{run: r, from: r.source.Dir(), to: r.destination.Dir(), emptied: transfer.Dirs{}}
		if err := m.attempt(ctx); !errors.Is(err, errStale) {
			return err
		}
	}
}

func (m *move) attempt(ctx context.Context) error {
	m.occupied = &occupancy{files: m.files, dir: m.to}
	if err := m.stream(ctx, m.feedDirectory); err != nil {
		return err
	}
	if m.keys != nil {
		return m.endRange(ctx)
	}
	if m.found == 0 && !m.source.IsDir() {
		if err := m.stream(ctx, m.feedObject); err != nil {
			return err
		}
	}
	if m.found == 0 {
		dir, _ := claimOn(m.to)
		if done, err := m.openTable(dir).adoptEarlier(ctx); done || err != nil {
			return err
		}
		return m.nothingIn(m.source)
	}
	if err := m.resolveConflicts(ctx); err != nil || m.job.DryRun {
		return err
	}
	return m.files.Prune(ctx, m.emptied)
}

// stream runs feed, which starts copies, and returns when they and their deletes
// have ended. An interrupt stops the copies, but confirmed ones are still finished.
func (m *move) stream(ctx context.Context, feed func(context.Context) error) error {
	m.deleter = m.files.NewDeleter(context.WithoutCancel(ctx), m.deleted)
	ctx, m.abort = context.WithCancelCause(ctx)
	defer m.abort(nil)
	m.copies.SetLimit(m.window())
	err := feed(ctx)
	_ = m.copies.Wait()
	m.deleter.Close()
	return cmp.Or(context.Cause(ctx), err)
}

// feedDirectory overlaps its checks with the first page, so they cost no round trip of their own.
func (m *move) feedDirectory(ctx context.Context) error {
	var checks errgroup.Group
	var notDirectory error
	keys, firstTarget := cmp.Or(m.keys, &Batch{}), ""
	if len(keys.After) > 0 {
		firstTarget = transfer.Listable(m.targetOf(m.from.WithKey(string(keys.After))).Key)
	}
	checks.Go(func() error {
		return together(
			func() error { return m.respectClaims(ctx, errStale) },
			func() error { return m.occupied.load(ctx, firstTarget) },
			func() error { notDirectory = m.checkNotObject(ctx, m.to); return nil },
		)
	})
	defer func() { _ = checks.Wait() }()
	ready := sync.OnceValue(func() error {
		if err := cmp.Or(checks.Wait(), notDirectory); err != nil {
			return err
		}
		return m.checkApart(ctx, m.from, m.to)
	})
	for page, err := range m.files.WalkRanges(ctx, store.Query{Prefix: m.from, After: string(keys.After)}, []string{string(keys.Until)}) {
		if err == nil {
			err = ready()
		}
		if err == nil {
			err = m.feedPage(ctx, page)
		}
		if err != nil {
			return err
		}
	}
	return checks.Wait()
}

// respectClaims waits for the loads that overlap either end, and returns disturbed if there were any.
func (m *move) respectClaims(ctx context.Context, disturbed error) error {
	m.settled = time.Now()
	var met atomic.Bool
	settle := func(end store.Location) func() error {
		return func() error {
			dir, claim := claimOn(end)
			claim.Source = m.from.Dir()
			wasDisturbed, err := m.openTable(dir).settle(ctx, claim)
			met.CompareAndSwap(false, wasDisturbed)
			return err
		}
	}
	if err := together(settle(m.from), settle(m.to)); err != nil || !met.Load() {
		return err
	}
	return disturbed
}

func (m *move) feedPage(ctx context.Context, page []store.Object) error {
	var nested []store.Location
	page = slices.DeleteFunc(page, func(object store.Object) bool {
		table, isControl := tableOfControl(object.Location)
		if isControl {
			nested = append(nested, table)
		}
		return isControl || !m.selects(object)
	})
	if _, err := m.settleTables(ctx, nested); err != nil {
		return err
	}
	if time.Since(m.settled) > m.settings.LeaseTTL/3 && !m.job.DryRun {
		if err := m.respectClaims(ctx, nil); err != nil {
			return err
		}
	}
	for _, object := range page {
		if m.markers = append(m.markers, object); !partition.IsMarker(object) {
			m.found, m.foundBytes = m.found+1, m.foundBytes+object.Size
			m.report.progress.Total.Add(1)
		}
		if m.found == 0 && m.keys == nil {
			continue
		}
		for _, object := range m.markers {
			if err := m.start(ctx, object); err != nil {
				return err
			}
		}
		m.markers = m.markers[:0]
	}
	return nil
}

func (m *move) selects(object store.Object) bool {
	if len(m.job.Include)+len(m.job.Exclude) == 0 {
		return true
	}
	key := object.Rel(m.from)
	matches := func(pattern string) bool {
		if pattern = strings.TrimSuffix(pattern, "/"); !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		return doublestar.MatchUnvalidated(strings.TrimPrefix(pattern, "/")+"{,/**}", key)
	}
	included := len(m.job.Include) == 0 || slices.ContainsFunc(m.job.Include, matches)
	return included && !partition.IsMarker(object) && !slices.ContainsFunc(m.job.Exclude, matches)
}

// feedObject moves the source as one file: into the destination if that is a directory, else to that name.
func (m *move) feedObject(ctx context.Context) error {
	object, exists, err := m.objectNamedLike(ctx, m.source)
	if err != nil {
		return err
	}
	intoDirectory := m.destination.IsDir() || len(m.occupied.page) > 0
	directory := m.to
	m.from, m.to, m.occupied = m.source, m.destination, nil
	if intoDirectory {
		m.to = directory.Join(m.source.Name())
	}
	if m.from == m.to {
		return fmt.Errorf("%s would be moved onto itself", m.from)
	}
	if err := m.respectClaims(ctx, errStale); err != nil || !exists || !m.selects(object) {
		return err
	}
	m.found++
	m.report.progress.Total.Add(1)
	return m.start(ctx, object)
}

func (m *move) targetOf(source store.Location) store.Location {
	if renamed, ok := m.renamed.Load(source); ok {
		return renamed.(store.Location)
	}
	if !m.from.IsDir() {
		return m.to
	}
	return m.to.Join(source.Rel(m.from))
}

// start looks the target up, in key order, and copies in the background.
func (m *move) start(ctx context.Context, source store.Object) error {
	to := m.targetOf(source.Location)
	listed := m.occupied != nil && to.IsS3()
	var found store.Object
	var exists bool
	var err error
	if listed {
		if found, exists, err = m.occupied.find(ctx, to); err != nil {
			return err
		}
	}
	if m.from.IsDir() {
		m.emptied.Add(source.Location, m.from)
	}
	m.touched.Store(!m.job.DryRun)
	m.copies.Go(func() error {
		var err error
		// A local copy refuses a taken name by itself.
		if !listed && (to.IsS3() || m.job.DryRun) {
			found, exists, err = statIfAny(ctx, m.files, to)
		}
		if err == nil {
			err = m.copy(ctx, source, to, found, exists)
		}
		m.copied(ctx, source, err)
		return nil
	})
	return context.Cause(ctx)
}

// copy makes to hold source's bytes. found is what is there, if exists.
func (m *move) copy(ctx context.Context, source store.Object, to store.Location, found store.Object, exists bool) (err error) {
	switch {
	case partition.IsMarker(source) && (exists || source.Location == m.from):
	case m.job.DryRun && exists:
		err = checkIdentical(ctx, m.files, source, found)
	case m.job.DryRun:
		err = cmp.Or(source.Unreadable, to.Check())
	case exists:
		_, err = placer{files: m.files}.accept(ctx, source, found)
	default:
		_, err = placer{files: m.files}.place(ctx, source, store.Target{Location: to, IfAbsent: true})
	}
	return err
}

// copied decides what becomes of a source once its copy has ended.
func (m *move) copied(ctx context.Context, source store.Object, err error) {
	switch occupied := errors.Is(err, errOccupied); {
	case err == nil && m.job.DryRun:
		m.deleted(source, nil)
	case err == nil:
		m.outage.Store(0)
		m.deleter.Add(source)
	case ctx.Err() != nil:
	case occupied && m.job.IfExists == Skip:
		m.report.skip(source, err.Error())
	case occupied && (m.job.IfExists == Rename || m.job.IfExists == Replace):
		m.conflictsMu.Lock()
		defer m.conflictsMu.Unlock()
		m.conflicts = append(m.conflicts, source)
	case occupied:
		m.report.fail(source, fmt.Errorf("%w; both stay, unless --if-exists says otherwise", err))
	default:
		m.failed(source, err)
	}
}

func (m *move) deleted(source store.Object, err error) {
	if err != nil {
		m.failed(source, fmt.Errorf("it was copied, but stays in the source: %w", asChanged(err)))
	} else if !partition.IsMarker(source) {
		m.report.add(trash.Totals{Objects: 1, Bytes: source.Size})
		m.report.file(Moved, source, new(m.targetOf(source.Location)))
	}
}

// failed reports one file, and ends the move if the others would fail too.
func (m *move) failed(source store.Object, err error) {
	m.report.fail(source, err)
	hopeless := errors.Is(err, store.ErrCredentials) || errors.Is(err, store.ErrNoBucket) || errors.Is(err, errSameFile) || errors.Is(err, ErrFenced)
	if hopeless || store.Transient(err) && m.outage.Add(1) >= outageAfter {
		m.abort(fmt.Errorf("stopped, with the rest left in the source, at %s: %w", source.Location, err))
	}
}
