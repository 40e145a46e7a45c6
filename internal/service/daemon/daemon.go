// Package daemon runs jobs as a service: it keeps them on disk, serves the API,
// watches staging directories, and looks after the tables that it has served.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/s3mover/s3mover/internal/service/process"
	"github.com/s3mover/s3mover/metrics"
	"github.com/s3mover/s3mover/mover"
)

// Config is a daemon's settings. All its numbers must be positive.
type Config struct {
	Mover    mover.Config
	StateDir string
	API      Listen
	// MetricsAddress serves /metrics, /healthz and /readyz, without authentication.
	MetricsAddress string
	// MaxJobs run at once, QueueSize more wait, and History ended ones are remembered.
	MaxJobs, QueueSize, History int
	// DrainTimeout is how long running jobs may go on after the daemon is told to stop.
	DrainTimeout time.Duration

	Watches                                         []Watch
	WatchInterval, RecoverInterval, ExpungeInterval time.Duration
}

// Daemon is one running service.
type Daemon struct {
	config Config
	log    *slog.Logger
	mover  *mover.Mover
	state  *state
	// work ends when running jobs must stop at their next safe point.
	work    context.Context
	workers sync.WaitGroup
	// unrecovered counts the tables whose last recovery failed.
	unrecovered atomic.Int64
	// submitting makes checking the key, checking the queue and storing the job one step.
	submitting sync.Mutex

	mu        sync.Mutex
	jobs      map[string]*unfinished
	queue     []*unfinished
	running   int
	accepting bool
}

// Serve runs a daemon until ctx ends and it has drained.
func Serve(ctx context.Context, config Config, log *slog.Logger) (err error) {
	if min(config.MaxJobs, config.QueueSize, config.History) < 1 || min(config.WatchInterval, config.RecoverInterval, config.ExpungeInterval) <= 0 {
		return mover.Refused.Err("the numbers of jobs and the intervals must be positive")
	}
	work, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	d := &Daemon{config: config, log: log, work: work, jobs: map[string]*unfinished{}}
	h, err := process.New(config.Mover, log)
	if err != nil {
		return err
	}
	closeHost := sync.OnceFunc(h.Close)
	defer closeHost()
	d.mover = h.Mover
	d.addGauges(h.Metrics)
	if err := cmp.Or(config.API.check(), d.checkWatches()); err != nil {
		return mover.Refused.Err(err.Error())
	}
	if err := os.MkdirAll(d.spoolPath(""), 0o700); err != nil {
		return err
	}
	if d.state, err = openState(filepath.Join(config.StateDir, "state.db"), config.History); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.state.db.Close()) }()
	if err := d.state.load(func(record Record) { d.reload(record, h.Metrics) }); err != nil {
		return err
	}
	defer closeHost() // Before the state, which the API reads.
	api, err := config.API.serve(h, d.api())
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	probes, err := h.ServeProbes(config.MetricsAddress, d.ready)
	if err != nil {
		return err
	}

	d.setAccepting(true)
	log.Info("ready", "api", api, "metrics", probes)
	chores, stopChores := context.WithCancel(ctx)
	d.startChores(chores)
	select {
	case <-ctx.Done():
	case err = <-h.Failed:
	}
	stopChores()
	d.drain(interrupt)
	return err
}

func (d *Daemon) addGauges(measures *metrics.Metrics) {
	measures.Gauge("jobs_queued", "Jobs accepted and not yet started.", func() int { queued, _ := d.counts(); return queued })
	measures.Gauge("jobs_running", "Jobs under way.", func() int { _, running := d.counts(); return running })
	measures.Gauge("job_queue_capacity", "Queued jobs at which new ones are turned away.", func() int { return d.config.QueueSize })
	measures.Gauge("unrecovered_tables", "Tables whose last scheduled recovery failed.", func() int { return int(d.unrecovered.Load()) })
}

// reload queues a job that an earlier process accepted and did not see the end of.
func (d *Daemon) reload(record Record, measures *metrics.Metrics) {
	if record.State == Succeeded && !record.Job.DryRun {
		measures.SetLastSuccess(record.Job.Kind, float64(record.Finished.Unix()))
	}
	if !record.Ended() {
		d.log.Info("job resumed", "job", record.ID)
		record.Job.Resumed = true
		d.enqueue(record)
	}
}

func (d *Daemon) setAccepting(accepting bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.accepting = accepting
	d.startJobs()
}

// drain lets running jobs end, or else stops them at a safe point. Those, and the queued ones, stay on disk.
func (d *Daemon) drain(interrupt func()) {
	d.setAccepting(false)
	queued, running := d.counts()
	d.log.Info("draining", "running", running, "queued", queued)
	defer time.AfterFunc(d.config.DrainTimeout, interrupt).Stop()
	d.workers.Wait()
	interrupt()
}
