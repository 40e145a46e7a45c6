// Package daemon runs jobs as a service: it keeps them on disk, serves the API,
// watches staging directories, and looks after the tables that it has served.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/s3mover/s3mover/metrics"
	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/pool"
	"github.com/s3mover/s3mover/store"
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
	registry := prometheus.NewRegistry()
	measures, err := d.openMover(registry)
	if err != nil {
		return err
	}
	defer d.mover.Close()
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
	if err := d.state.load(func(record Record) { d.reload(record, measures) }); err != nil {
		return err
	}
	servers, err := d.listen(registry)
	if err != nil {
		return err
	}
	defer servers.stop()

	d.setAccepting(true)
	log.Info("ready", "api", servers.api, "metrics", servers.metrics)
	chores, stopChores := context.WithCancel(ctx)
	d.startChores(chores)
	select {
	case <-ctx.Done():
	case err = <-servers.failed:
	}
	stopChores()
	d.drain(interrupt)
	return err
}

func (d *Daemon) openMover(registry *prometheus.Registry) (_ *metrics.Metrics, err error) {
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	measures, config := metrics.New(registry), d.config.Mover
	config.Monitor = measures.Monitor()
	count := config.Monitor.Deadlock
	config.Monitor.Deadlock = func(deadlock pool.Deadlock) {
		count(deadlock)
		d.log.Error("deadlock broken", "waits", deadlock.String())
	}
	if config.Allow == nil {
		config.Allow = []store.Location{}
	}
	if d.mover, err = mover.New(config); err != nil {
		return nil, err
	}
	measures.Watch(d.mover)
	measures.Gauge("jobs_queued", "Jobs accepted and not yet started.", func() int { queued, _ := d.counts(); return queued })
	measures.Gauge("jobs_running", "Jobs under way.", func() int { _, running := d.counts(); return running })
	measures.Gauge("job_queue_capacity", "Queued jobs at which new ones are turned away.", func() int { return d.config.QueueSize })
	measures.Gauge("unrecovered_tables", "Tables whose last scheduled recovery failed.", func() int { return int(d.unrecovered.Load()) })
	return measures, nil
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

func (d *Daemon) probes(registry *prometheus.Registry) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		// These take the locks that all work passes through, and touch no store.
		d.counts()
		d.mover.Pool().Stats()
		_, _ = fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !d.ready() {
			http.Error(w, errDraining.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	return mux
}
