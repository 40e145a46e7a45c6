// Package mover moves files and loads Hive partitions, on S3, HDFS and local disks.
//
// One Mover serves a whole process: every Job that it runs shares its workers
// and connections. A job that changes a table plans first, stores the plan in
// the table, and then executes it, so running a job again finishes one that died.
package mover

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/pool"
	"github.com/s3mover/s3mover/store"
)

// spareConnections are kept from the workers, so that lease renewals find one free.
const spareConnections = 8

// Config is what all of a Mover's jobs have in common. The zero value uses the
// defaults and the standard AWS chain.
type Config struct {
	// Settings come from these four; a later one wins. See docs/settings.md.
	Files   []string
	Environ []string
	Set     map[string]string
	Flags   map[string]string

	// Profile names a profile of the shared AWS files.
	Profile string
	// Allow, unless nil, confines local and HDFS paths to the directories in it, and
	// s3:// addresses to the S3 ones, if it has any. A table's trash must lie within too.
	Allow   []store.Location
	Monitor Monitor
	// Wrap, if set, is put around each store, once.
	Wrap func(store.Store) store.Store
	// Remote, if set, serves every location that is not local, in place of the S3 and HDFS clients.
	Remote store.Store
	// Catalog, if set, serves every job in place of the one that the settings name.
	Catalog catalog.Catalog
}

// Monitor hears of what all jobs do. Its functions may be nil, and are called from many goroutines.
type Monitor struct {
	// Attempt hears of every try of every request.
	Attempt func(Attempt)
	// Stall hears of a request that has used a third of its time. Its job's notice names it.
	Stall func()
	// Deadlock hears of tasks that a caller of Pool left waiting for each other.
	Deadlock func(pool.Deadlock)
	// Job hears how each Run ended.
	Job func(Kind, Summary, error)
}

// Attempt is one try of one request.
type Attempt = transfer.Attempt

// Mover runs jobs. It is safe for concurrent use.
type Mover struct {
	settings *settings.Settings
	allow    []store.Location
	monitor  Monitor
	catalog  catalog.Catalog
	// trashRoot is nil when each table has its trash beside it.
	trashRoot *store.Location
	pool      *pool.Pool
	stores    *stores
	transfers *transfer.Shared
	// workers is the most requests in flight, and workersKey the setting that decides it.
	workers    int
	workersKey string
}

// New checks the settings and returns a Mover. Its errors match ErrRefused.
func New(config Config) (*Mover, error) {
	set, err := settings.Load(settings.Sources{Files: config.Files, Environ: config.Environ, Set: config.Set, Flags: config.Flags})
	if err != nil {
		return nil, refuse(err)
	}
	m := &Mover{settings: set, allow: config.Allow, monitor: config.Monitor, catalog: config.Catalog, workers: max(set.MaxThreads, 1), workersKey: settings.KeyMaxThreads}
	if set.TrashRoot != "" {
		root, err := store.Parse(set.TrashRoot)
		if err != nil {
			return nil, refuse(fmt.Errorf("%s: %w", settings.KeyTrashRoot, err))
		}
		m.trashRoot = new(root.Dir())
	}
	connections := min(set.MaxConnections, connectionsThatFit())
	if usable := connections - min(spareConnections, connections/8); usable < m.workers {
		m.workers, m.workersKey = usable, settings.KeyMaxConnections
	}
	m.pool = pool.New(pool.Config{
		Core: set.CoreThreads, Max: m.workers, KeepAlive: set.KeepAlive,
		Queue: set.MaxTasks, Reject: !set.Blocking, Adaptive: set.Adaptive, OnDeadlock: config.Monitor.Deadlock,
	})
	m.stores = newStores(config, set, connections)
	m.transfers = transfer.NewShared(transfer.Options{
		Open: m.stores.open, MD5: m.stores.hasher.MD5, Pool: m.pool, Timeout: set.RequestTimeout, OnAttempt: config.Monitor.Attempt,
		MultipartThreshold: set.MultipartThreshold, PartSize: set.MultipartSize, DeletePageSize: set.DeletePageSize,
	})
	if !set.BulkDelete {
		m.transfers.DeletePageSize = 1
	}
	return m, nil
}

// Close releases the workers and connections. Call it once every Run has returned.
func (m *Mover) Close() {
	m.pool.Close()
	m.stores.closeIdle()
	m.stores.hasher.Close()
}

// TrashInterval returns how long the trash is kept under a job's settings.
func (m *Mover) TrashInterval(job Job) time.Duration {
	if own, err := m.settings.ForJob(job.Settings); err == nil {
		return own.TrashInterval
	}
	return m.settings.TrashInterval
}

// TrashRoot returns the directory of all trash entries, or nil if each table has its own.
func (m *Mover) TrashRoot() *store.Location { return m.trashRoot }

// LeaseTTL returns the length of a lease.
func (m *Mover) LeaseTTL() time.Duration { return m.settings.LeaseTTL }

// MaxRequests returns the most requests that can be in flight.
func (m *Mover) MaxRequests() int { return m.workers }

// Pool returns the shared pool, on which a program may run work of its own.
func (m *Mover) Pool() *pool.Pool { return m.pool }

// Connections returns how many connections to stores are open.
func (m *Mover) Connections() int { return m.stores.connections.Open() }

// Setting is one effective setting and where it came from. Secrets are hidden.
type Setting = settings.Entry

// Settings returns the effective settings.
func (m *Mover) Settings() []Setting { return m.settings.Entries() }

// Run runs one job, and returns its summary even with an error.
//
// When ctx ends the job stops at the next safe point: a load finishes the
// partitions that it has started. Running the same job again completes it. If
// the cause of ctx is ErrCanceled, the load is rolled back instead.
func (m *Mover) Run(ctx context.Context, job Job, observer Observer) (Summary, error) {
	r, err := m.newRun(job, observer)
	if err != nil {
		return Summary{Job: job.ID}, m.ended(job, Summary{}, refuse(err))
	}
	err = r.perform(r.files.Counting(ctx))
	summary := r.summarize()
	return summary, m.ended(job, summary, r.conclude(ctx, err))
}

// ended tells the monitor, and returns err.
func (m *Mover) ended(job Job, summary Summary, err error) error {
	if m.monitor.Job != nil {
		m.monitor.Job(job.Kind, summary, err)
	}
	return err
}

// Check returns the error that Run would refuse the job with before asking any store.
func (m *Mover) Check(job Job) error {
	_, err := m.newRun(job, Observer{})
	return refuse(err)
}

// connectionsThatFit leaves half of the open-file limit to local files, of which each worker can hold one.
func connectionsThatFit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		limit.Cur = 1024
	}
	return max(int(min(limit.Cur, 1<<20))/2-64, 1)
}
