package mover

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/pool"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// defaultDirectories is how many directories are listed at once unless the user says.
const defaultDirectories = 512

// run is the state of one Job.
type run struct {
	mover               *Mover
	job                 Job
	source, destination store.Location
	settings            *settings.Settings
	patience            time.Duration
	group               *pool.Group
	files               *transfer.Client
	report              *reporter
	// registered is the table that the job names in the catalog, if it does.
	registered *registration

	// id is the job's name for users; entry, unique to this run, names its plan and trash entry.
	id, entry string
	// command is equal for two runs of the same command.
	command string
	started time.Time
	// touched is set before the job first changes users' data.
	touched atomic.Bool

	// split is set in Begin, which fills it. keys is set in a batch of a move.
	split *Split
	keys  *Batch
	// unsettled is true if this batch leaves something for End to do.
	unsettled bool

	mu sync.Mutex
	// met holds the entries of the jobs that this one waited for or recovered.
	met []string
	// finished is the result of an earlier run of the same command, which this one completed.
	finished *trash.Entry
	// passed holds the entries of dead jobs that this one leaves alone.
	passed   map[string]bool
	catalogs []catalog.Catalog
}

func (m *Mover) newRun(job Job, observer Observer) (*run, error) {
	r := &run{mover: m, job: job, report: newReporter(observer), started: time.Now(), passed: map[string]bool{}}
	if err := job.check(); err != nil {
		return nil, err
	}
	var failures [4]error
	r.settings, failures[0] = m.settings.ForJob(job.Settings)
	r.patience, failures[1] = job.patience()
	r.source, failures[2] = m.locate(job.Source)
	r.destination, failures[3] = m.locate(job.Destination)
	if err := cmp.Or(failures[:]...); err != nil {
		return nil, err
	}
	if job.Table != "" && r.settings.Catalog == "" && m.catalog == nil {
		return nil, fmt.Errorf("--table needs a catalog: give --catalog or %s, where the job runs", settings.KeyCatalog)
	}
	random := strings.ToLower(rand.Text()[:12])
	r.id = cmp.Or(job.ID, job.Ticket, random)
	if r.entry = trash.NewName(r.started, r.id); r.id != random {
		// One name may have many runs, and a scheduler may give it to the loads of many tables.
		r.entry += "." + random
	}
	threads, _ := r.threads()
	r.group = m.pool.Group(r.id, threads)
	r.files = m.transfers.NewClient(r.group, r.settings.RangeThreads, r.stalled)
	if job.DryRun {
		r.files = r.files.Guarded(func() error { return errors.New("a dry run tried to write") })
	}
	return r, nil
}

// threads returns the job's own cap on requests in flight, or 0, and the setting that decides it.
func (r *run) threads() (int, string) {
	move, scan := r.settings.MoveThreads, r.settings.ScanThreads
	if (r.job.Kind == Repair || r.job.Kind == Stat) && scan > 0 && (move == 0 || scan < move) {
		return scan, settings.KeyScanThreads
	}
	return move, settings.KeyMoveThreads
}

func (r *run) stalled(operation string, at store.Location, after time.Duration) {
	r.report.notice("stalled: the %s of %s has had no answer for %s", operation, at, after.Round(time.Millisecond))
	if r.mover.monitor.Stall != nil {
		r.mover.monitor.Stall()
	}
}

// identify sets what makes this the same command as an earlier one.
func (r *run) identify(arguments ...any) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %t %q", r.job.Kind, r.job.Overwrite, arguments))
	r.command = fmt.Sprintf("%x", sum[:12])
}

func (m *Mover) locate(text string) (store.Location, error) {
	if text == "" {
		return store.Location{}, nil
	}
	at, err := store.Parse(text)
	if err != nil {
		return at, err
	}
	return at, m.permit(at)
}

func (m *Mover) permit(at store.Location) error {
	// Some stores and proxies resolve dot segments, which would lead out of a prefix.
	climbs := slices.Contains(strings.FieldsFunc(at.Key, func(r rune) bool { return r == '/' || r == '\\' }), "..")
	confined := m.allow != nil && !at.IsS3() || slices.ContainsFunc(m.allow, store.Location.IsS3)
	if !confined || !climbs && slices.ContainsFunc(m.allow, func(root store.Location) bool { return root.Contains(at) }) {
		return nil
	}
	return fmt.Errorf("%s is %w", at, ErrNotAllowed)
}

// permitTable checks the places beyond its own locations that a job writes to.
func (m *Mover) permitTable(dir store.Location) error {
	if err := m.permit(dir); err != nil || m.trashRoot != nil {
		return err
	}
	if err := m.permit(m.trashOf(dir)); err != nil {
		return fmt.Errorf("the trash of %s: %w; allow the directory above, or set s3mover.trash.root", dir, err)
	}
	return nil
}

// trashOf returns the directory that holds a table's trash entries.
func (m *Mover) trashOf(table store.Location) store.Location {
	if m.trashRoot != nil {
		return *m.trashRoot
	}
	return trash.Beside(table)
}

func (r *run) perform(ctx context.Context) error {
	r.report.summary.Job = r.id
	defer r.closeCatalogs()
	if err := r.resolveTable(ctx); err != nil {
		return err
	}
	r.identify(r.source.Dir(), r.destination.Dir(), r.job.Target)
	return map[Kind]func(context.Context) error{
		Move: r.move, Load: r.load, Remove: r.remove, List: r.list, Undo: r.undo,
		Recover: r.recover, TrashList: r.listTrash, Restore: r.restore, Expunge: r.expunge,
		Repair: r.repair, Stat: r.stat, Scratch: r.scratch,
	}[r.job.Kind](ctx)
}

// purges reports whether the user, or the table, turned the trash off.
func (r *run) purges() bool {
	return r.job.Purge || r.settings.TrashInterval == 0 || r.registered != nil && r.registered.Table.Purges()
}

func (r *run) summarize() Summary {
	held := r.group.Held()
	_, threadsKey := r.threads()
	for key, hit := range map[string]bool{
		threadsKey: held.ByGroupLimit, r.mover.workersKey: held.ByPoolMax, settings.KeyRangeThreads: r.files.RangesHeld(),
	} {
		if hit {
			r.report.heldBy(key)
		}
	}
	var summary Summary
	r.report.update(func(s *Summary) { summary = *s })
	summary.HeldBy = slices.DeleteFunc(summary.HeldBy, func(key string) bool { return !r.settings.IsSet(key) })
	slices.Sort(summary.HeldBy)
	summary.Requests, summary.DryRun = r.files.Requests(), r.job.DryRun
	summary.CatalogSeconds = math.Round(summary.CatalogSeconds*1000) / 1000
	summary.Seconds = time.Since(r.started).Round(time.Millisecond).Seconds()
	return summary
}

// conclude gives the job's error its class and its next step.
func (r *run) conclude(ctx context.Context, err error) error {
	switch failed := r.report.summary.Failed; {
	case err == nil && failed == 0:
		return nil
	case err == nil && failed == 1:
		return fmt.Errorf("1 file failed, and the rest is done: %s", r.report.firstFailure)
	case err == nil:
		return fmt.Errorf("%d files failed, and the rest is done; the first was %s", failed, r.report.firstFailure)
	case ctx.Err() != nil && errors.Is(err, context.Cause(ctx)):
		if errors.Is(err, errReverted) {
			return fmt.Errorf("%w; %w", ErrInterrupted, errReverted)
		}
		if !r.touched.Load() {
			return fmt.Errorf("%w; nothing was changed", ErrInterrupted)
		}
		return errUnfinished
	case r.touched.Load() || store.Transient(err) || errors.Is(err, ErrBusy) || errors.Is(err, lease.ErrLost):
		return advise(err)
	default:
		return refuse(advise(err))
	}
}

// window is how many files may be under way: enough to keep every worker busy.
func (r *run) window() int {
	return 2 * min(cmp.Or(r.settings.MoveThreads, r.mover.workers), r.mover.workers)
}

// eachDirectory calls list for n directories, as many at once as the user allows.
func (r *run) eachDirectory(ctx context.Context, n int, list func(ctx context.Context, i int) error) error {
	limit := cmp.Or(r.settings.DirectoryThreads, defaultDirectories)
	if n > limit {
		r.report.heldBy(settings.KeyDirectoryThreads)
	}
	lists, listCtx := errgroup.WithContext(ctx)
	lists.SetLimit(limit)
	for i := 0; i < n && listCtx.Err() == nil; i++ {
		lists.Go(func() error { return list(listCtx, i) })
	}
	return cmp.Or(lists.Wait(), context.Cause(ctx))
}

// together runs steps at once, and returns the error of the earliest-listed one that failed.
func together(steps ...func() error) error {
	failures := make([]error, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() { failures[i] = step() })
	}
	running.Wait()
	return cmp.Or(failures...)
}

// nothingIn is the outcome for an empty or missing source.
func (r *run) nothingIn(source store.Location) error {
	// A resumed job without a record has emptied its source itself.
	if r.job.AllowEmpty || r.job.Resumed && (r.job.Kind == Move || r.job.Kind == Remove && r.purges()) {
		return nil
	}
	if strings.ContainsAny(source.Key, "*?") {
		return fmt.Errorf("nothing is at %s: wildcards are not expanded; name a directory (mv takes --include)", source)
	}
	check := "check the path"
	if source.IsLocal() {
		check += " (one in a bucket starts with s3://)"
	}
	return fmt.Errorf("nothing to %s: %s is missing or has no files; %s, or pass --allow-empty", r.job.Kind.verb(), source, check)
}

func (k Kind) verb() string {
	return cmp.Or(map[Kind]string{Move: "move", Remove: "remove", List: "list", Stat: "measure"}[k], string(k))
}
