package daemon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

// maxLoggedFailures keeps one job from flooding the log; its events have them all.
const maxLoggedFailures = 100

var (
	errQueueFull = errors.New("the job queue is full")
	errDraining  = errors.New("the daemon is shutting down")
	errKeyReused = errors.New("this Idempotency-Key was used for a different job")
)

// unfinished is a job that is queued or running.
type unfinished struct {
	// record and cancel are guarded by Daemon.mu.
	record   Record
	cancel   context.CancelCauseFunc
	progress mover.Progress
	events   spool
	ended    chan struct{}
}

// submit returns once the job is on disk. A known key returns its first job
// instead, unless again, which may be nil, says to replace that one.
func (d *Daemon) submit(record Record, again func(Record) bool) (Record, error) {
	if err := d.check(record.Job); err != nil {
		return Record{}, err
	}
	d.submitting.Lock()
	defer d.submitting.Unlock()
	if id, err := d.state.jobWithKey(record.IdempotencyKey); err == nil {
		// A job can leave the history at any moment, and takes its key along.
		if first, err := d.get(id); err == nil && (again == nil || !again(first)) {
			return first, sameJob(first.Job, record.Job)
		}
	}
	if queued, _ := d.counts(); queued >= d.config.QueueSize {
		return Record{}, errQueueFull
	}
	if !d.ready() {
		return Record{}, errDraining
	}
	record.State, record.Created = Queued, time.Now().UTC()
	if err := d.state.add(&record, strings.ToLower(rand.Text()[:8])); err != nil {
		return Record{}, fmt.Errorf("store the job: %w", err)
	}
	d.log.Info("job accepted", "job", record.ID, "kind", record.Job.Kind, "source", record.Job.Source, "destination", record.Job.Destination)
	d.enqueue(record)
	return record, nil
}

func (d *Daemon) check(job mover.Job) error {
	for _, location := range []string{job.Source, job.Destination} {
		at, err := store.Parse(location)
		if err == nil && at.IsLocal() && !filepath.IsAbs(strings.TrimPrefix(location, "file:")) {
			return mover.Refused.Err(fmt.Sprintf("%q: the daemon takes s3:// addresses and absolute paths", location))
		}
	}
	return d.mover.Check(job)
}

func sameJob(a, b mover.Job) error {
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	if !bytes.Equal(first, second) {
		return errKeyReused
	}
	return nil
}

func (d *Daemon) enqueue(record Record) {
	job := &unfinished{record: record, events: spool{path: d.spoolPath(record.ID)}, ended: make(chan struct{})}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.jobs[record.ID], d.queue = job, append(d.queue, job)
	d.startJobs()
}

// startJobs needs d.mu held.
func (d *Daemon) startJobs() {
	for len(d.queue) > 0 && d.running < d.config.MaxJobs && d.accepting {
		job := d.queue[0]
		d.queue[0], d.queue = nil, d.queue[1:]
		d.running++
		ctx, cancel := context.WithCancelCause(d.work)
		job.cancel, job.record.State, job.record.Started = cancel, Running, time.Now().UTC()
		record := job.record
		d.workers.Go(func() {
			defer cancel(nil)
			d.run(ctx, job, record)
			d.mu.Lock()
			defer d.mu.Unlock()
			d.running--
			d.startJobs()
		})
	}
}

func (d *Daemon) run(ctx context.Context, job *unfinished, record Record) {
	log, failures := d.log.With("job", record.ID), 0
	record.Job.Ticket = record.ID
	summary, err := d.mover.Run(ctx, record.Job, mover.Observer{Progress: &job.progress, Event: func(event mover.Event) {
		if !event.AboutOneFile() || record.AllEvents || record.Job.DryRun {
			job.events.add(event)
		}
		if event.Type == mover.Failed || event.Type == mover.Skipped {
			failures++
		}
		if failures <= maxLoggedFailures {
			event.Log(log)
		}
	}})
	if errors.Is(err, mover.ErrInterrupted) && !errors.Is(context.Cause(ctx), mover.ErrCanceled) {
		log.Info("job paused until the next start")
		_ = job.events.close()
		return
	}
	record.Summary = &summary
	d.end(job, record, err)
}

func (d *Daemon) end(job *unfinished, record Record, err error) {
	record.Progress, record.EventsEnd = job.counts(), job.events.flush()
	if dropped := job.events.close(); dropped != nil && err == nil {
		err = fmt.Errorf("the job is done, but some of its events were not kept: %w", dropped)
	}
	record.Outcome, record.Finished = mover.OutcomeOf(err), time.Now().UTC()
	record.State = cmp.Or(map[mover.Outcome]State{mover.Succeeded: Succeeded, mover.Interrupted: Canceled}[record.Outcome], Failed)
	summary, _ := record.Result()
	level := slog.LevelInfo
	if err != nil {
		record.Error, level = err.Error(), slog.LevelWarn
	}
	d.log.Log(context.Background(), level, "job ended", "job", record.ID, "state", record.State, "error", record.Error,
		"objects", summary.Objects, "bytes", summary.Bytes, "trashed", summary.Trashed, "seconds", summary.Seconds)

	evicted, storeErr := d.state.end(record, summary.Table, d.mover.TrashInterval(record.Job))
	for _, id := range evicted {
		_ = os.Remove(d.spoolPath(id)) // Most jobs have no events.
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if job.record = record; storeErr == nil {
		delete(d.jobs, record.ID)
	} else {
		d.log.Error("the job's end is not on disk, so the next start will check it again", "job", record.ID, "error", storeErr)
	}
	close(job.ended)
}

func (j *unfinished) counts() Progress {
	return Progress{Done: j.progress.Done.Load(), Total: j.progress.Total.Load()}
}

func (d *Daemon) find(id string) *unfinished {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.jobs[id]
}

func (d *Daemon) get(id string) (Record, error) {
	job := d.find(id)
	if job == nil {
		return d.state.job(id)
	}
	return d.snapshot(job), nil
}

func (d *Daemon) snapshot(job *unfinished) Record {
	d.mu.Lock()
	record := job.record
	d.mu.Unlock()
	record.Progress, record.EventsEnd = job.counts(), job.events.flush()
	return record
}

// wait returns the job when it has ended, or as it is when ctx does.
func (d *Daemon) wait(ctx context.Context, id string) (Record, error) {
	job := d.find(id)
	if job == nil {
		return d.state.job(id)
	}
	select {
	case <-job.ended:
	case <-ctx.Done():
	}
	return d.snapshot(job), nil
}

// cancel does not wait for a running job to stop, and does nothing to an ended one.
func (d *Daemon) cancel(id string) (Record, error) {
	d.mu.Lock()
	job := d.jobs[id]
	place := slices.Index(d.queue, job)
	if place >= 0 {
		d.queue = slices.Delete(d.queue, place, place+1)
	} else if job != nil && job.cancel != nil {
		job.cancel(mover.ErrCanceled)
	}
	d.mu.Unlock()
	if place >= 0 {
		d.end(job, d.snapshot(job), mover.Interrupted.Err("canceled before it started"))
	}
	return d.get(id)
}

// list returns up to limit jobs, newest first, and the cursor for the next page, if there is one.
func (d *Daemon) list(cursor string, limit int, only State) (records []Record, next string, err error) {
	records = []Record{}
	err = d.state.before(cursor, func(record Record) bool {
		if job := d.find(record.ID); job != nil {
			record = d.snapshot(job)
		}
		if only != "" && record.State != only {
			return true
		}
		if len(records) == limit {
			next = records[limit-1].ID
			return false
		}
		records = append(records, record)
		return true
	})
	return records, next, err
}

func (d *Daemon) counts() (queued, running int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.queue), d.running
}

func (d *Daemon) ready() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.accepting
}
