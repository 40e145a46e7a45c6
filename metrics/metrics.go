// Package metrics reports what a Mover does to Prometheus. Labels come from
// small fixed sets, and every series exists from the start.
package metrics

import (
	"context"
	"errors"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/pool"
	"github.com/s3mover/s3mover/store"
)

const (
	prefix          = "s3mover_"
	lastSuccessName = "last_success_timestamp_seconds"
)

// Metrics holds the collectors.
type Metrics struct {
	factory promauto.Factory

	jobs, objects, bytes, partitions, trashed, failed *prometheus.CounterVec
	jobSeconds                                        *prometheus.HistogramVec
	lastSuccess                                       *prometheus.GaugeVec

	requests                                        *prometheus.CounterVec
	requestSeconds                                  *prometheus.HistogramVec
	queueSeconds                                    prometheus.Histogram
	retries, throttles, stalls, deadlocks, deadJobs prometheus.Counter
}

// New registers the collectors. Give Monitor to the Mover, and then the Mover to Watch.
func New(registry prometheus.Registerer) *Metrics {
	m := &Metrics{factory: promauto.With(prometheus.WrapRegistererWithPrefix(prefix, registry))}
	m.registerJobMetrics()
	m.registerRequestMetrics()
	return m
}

func (m *Metrics) registerJobMetrics() {
	m.jobs = m.counters("jobs_total", "Jobs that have ended.", "kind", "outcome")
	m.objects = m.counters("objects_total",
		"Files that ended jobs moved, loaded, removed, listed, measured or expunged.", "kind")
	m.bytes = m.counters("bytes_total", "Size of those files.", "kind")
	m.partitions = m.counters("partitions_total", "Partitions that ended jobs changed or measured.", "kind")
	m.trashed = m.counters("trashed_objects_total", "Files that ended jobs sent to the trash.", "kind")
	m.failed = m.counters("failed_objects_total", "Files that ended jobs could not handle.", "kind")
	m.deadJobs = m.counter("dead_jobs_total", "Dead jobs that were taken over, to be finished or rolled back.")

	duration := seconds("job_duration_seconds", "Time that jobs ran.", 0.25)
	m.jobSeconds = m.factory.NewHistogramVec(duration, []string{"kind"})
	lastSuccess := prometheus.GaugeOpts{Name: lastSuccessName, Help: "When a job last succeeded; 0 if none has."}
	m.lastSuccess = m.factory.NewGaugeVec(lastSuccess, []string{"kind"})

	outcomes := []mover.Outcome{mover.Succeeded, mover.Failure, mover.Refused, mover.Busy, mover.Interrupted}
	for _, kind := range mover.Kinds() {
		m.addTotals(string(kind), mover.Summary{})
		m.jobSeconds.WithLabelValues(string(kind))
		m.lastSuccess.WithLabelValues(string(kind))
		for _, outcome := range outcomes {
			m.jobs.WithLabelValues(string(kind), string(outcome))
		}
	}
}

func (m *Metrics) registerRequestMetrics() {
	m.requests = m.counters("requests_total", "Requests to stores, retries included.", "operation", "outcome")
	m.retries = m.counter("retries_total", "Requests that repeated an earlier one.")
	m.throttles = m.counter("throttles_total", "Requests that a store answered with SlowDown.")
	m.stalls = m.counter("stalled_requests_total", "Requests without an answer after a third of their time.")
	m.deadlocks = m.counter("pool_deadlocks_total", "Deadlocks that the pool found and broke.")

	duration := seconds("request_duration_seconds", "Time that requests took.", 0.004)
	m.requestSeconds = m.factory.NewHistogramVec(duration, []string{"operation"})
	wait := seconds("pool_queue_wait_seconds", "Time that requests waited for a worker.", 0.001)
	m.queueSeconds = m.factory.NewHistogram(wait)

	for _, operation := range mover.Operations() {
		m.requestSeconds.WithLabelValues(operation)
		for _, err := range []error{nil, store.ErrNotFound, context.Canceled, store.ErrThrottled, store.ErrDenied} {
			m.requests.WithLabelValues(operation, outcomeOf(err))
		}
	}
}

func (m *Metrics) counter(name, help string) prometheus.Counter {
	return m.factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
}

func (m *Metrics) counters(name, help string, labels ...string) *prometheus.CounterVec {
	return m.factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// seconds describes a histogram whose buckets span four decades above shortest.
func seconds(name, help string, shortest float64) prometheus.HistogramOpts {
	return prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(shortest, 2.5, 11)}
}

// Monitor returns the hooks for mover.Config.
func (m *Metrics) Monitor() mover.Monitor {
	return mover.Monitor{
		Attempt:  m.attempt,
		Job:      m.job,
		Stall:    m.stalls.Inc,
		Deadlock: func(pool.Deadlock) { m.deadlocks.Inc() },
	}
}

// Watch adds the gauges of a Mover's pool.
func (m *Metrics) Watch(of *mover.Mover) {
	stats := of.Pool().Stats
	m.Gauge("pool_workers", "Workers of the shared pool, busy or idle.", func() int { return stats().Workers })
	m.Gauge("pool_busy_workers", "Requests in flight.", func() int { return stats().Running })
	m.Gauge("pool_queue_depth", "Requests queued for a worker.", func() int { return stats().Queued })
	m.Gauge("pool_limit", "The adaptive limit on requests in flight.", func() int { return stats().Limit })
	m.Gauge("connections", "Open connections to stores.", of.Connections)
}

// Gauge adds a gauge that is read at each scrape. The name gets the common prefix.
func (m *Metrics) Gauge(name, help string, read func() int) {
	m.factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
}

// SetLastSuccess carries a time over from an earlier process.
func (m *Metrics) SetLastSuccess(kind mover.Kind, unixSeconds float64) {
	if slices.Contains(mover.Kinds(), kind) {
		m.lastSuccess.WithLabelValues(string(kind)).Set(unixSeconds)
	}
}

func (m *Metrics) job(kind mover.Kind, summary mover.Summary, err error) {
	if summary.DryRun || !slices.Contains(mover.Kinds(), kind) {
		return
	}
	m.jobs.WithLabelValues(string(kind), string(mover.OutcomeOf(err))).Inc()
	m.jobSeconds.WithLabelValues(string(kind)).Observe(summary.Seconds)
	m.addTotals(string(kind), summary)
	if err == nil {
		m.lastSuccess.WithLabelValues(string(kind)).SetToCurrentTime()
	}
}

func (m *Metrics) addTotals(kind string, summary mover.Summary) {
	m.objects.WithLabelValues(kind).Add(float64(summary.Objects))
	m.bytes.WithLabelValues(kind).Add(float64(summary.Bytes))
	m.partitions.WithLabelValues(kind).Add(float64(summary.Partitions))
	m.trashed.WithLabelValues(kind).Add(float64(summary.Trashed))
	m.failed.WithLabelValues(kind).Add(float64(summary.Failed))
	m.deadJobs.Add(float64(summary.Recovered))
}

func (m *Metrics) attempt(attempt mover.Attempt) {
	m.requests.WithLabelValues(attempt.Operation, outcomeOf(attempt.Err)).Inc()
	m.requestSeconds.WithLabelValues(attempt.Operation).Observe(attempt.Took.Seconds())
	m.queueSeconds.Observe(attempt.Queued.Seconds())
	if attempt.Retry {
		m.retries.Inc()
	}
	if errors.Is(attempt.Err, store.ErrThrottled) {
		m.throttles.Inc()
	}
}

// outcomeOf keeps answers that a job expects, and its own cancellations, out of the errors.
func outcomeOf(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrPrecondition):
		return "miss"
	case errors.Is(err, context.Canceled):
		return "canceled"
	case errors.Is(err, store.ErrThrottled):
		return "throttled"
	}
	return "error"
}
