package job

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// Reporter builds a job's summary and passes its events on. It is safe for concurrent use.
type Reporter struct {
	onEvent  func(Event)
	progress *Progress
	changed  atomic.Bool

	mu           sync.Mutex
	summary      Summary
	firstFailure string
}

func newReporter(id string, observer Observer) *Reporter {
	progress := cmp.Or(observer.Progress, new(Progress))
	return &Reporter{onEvent: observer.Event, progress: progress, summary: Summary{Job: id}}
}

// Changing must be called before a job first changes users' data. From then on no error is a refusal.
func (r *Reporter) Changing() { r.changed.Store(true) }

// Expect adds files to those that progress is measured against.
func (r *Reporter) Expect(files int64) { r.progress.Total.Add(files) }

// Update changes the summary.
func (r *Reporter) Update(change func(*Summary)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.summary)
}

// Continue takes over what other machines have reported of the job.
func (r *Reporter) Continue(summary Summary, firstFailure string) {
	r.Changing()
	r.Update(func(s *Summary) { *s, r.firstFailure = summary, firstFailure })
}

func (r *Reporter) snapshot() (summary Summary) {
	r.Update(func(s *Summary) {
		summary = *s
		summary.HeldBy = slices.Clone(s.HeldBy)
	})
	return summary
}

// FirstFailure returns the text of the first Failed event.
func (r *Reporter) FirstFailure() (text string) {
	r.Update(func(*Summary) { text = r.firstFailure })
	return text
}

// Emit passes an event on, one at a time.
func (r *Reporter) Emit(event Event) {
	if r.onEvent != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.onEvent(event)
	}
}

// File reports what became of one file; to is nil if it went nowhere.
func (r *Reporter) File(what EventType, source store.Object, to *store.Location) {
	r.progress.Done.Add(1)
	if r.onEvent == nil {
		return
	}
	event := Event{Type: what, Source: source.String(), Size: source.Size}
	if to != nil {
		event.Destination = to.String()
	}
	r.Emit(event)
}

// Partition reports and counts a partition.
func (r *Reporter) Partition(what EventType, name string, at store.Location, count catalog.Statistics) {
	r.Add(trash.Totals{Partitions: 1})
	r.Emit(Event{Type: what, Partition: name, Location: at.String(), Size: count.Bytes, Files: &count.Files})
}

// Entry reports and counts a trash entry, with what it holds.
func (r *Reporter) Entry(what EventType, entry trash.Entry, held trash.Totals, expires time.Time) {
	r.Add(held)
	r.Emit(Event{
		Type: what, Location: entry.Dir.String(), Size: held.Bytes, Files: &held.Objects,
		Modified: cmp.Or(entry.Closed, entry.Opened),
		EntryDetails: EntryDetails{
			Job: entry.Job, Kind: entry.Kind, Table: entry.Table.String(), State: entry.State, Expires: expires,
		},
	})
}

// Add adds to the summary.
func (r *Reporter) Add(totals trash.Totals) {
	r.Update(func(s *Summary) {
		s.Objects += totals.Objects
		s.Bytes += totals.Bytes
		s.Partitions += totals.Partitions
		s.Trashed += totals.Trashed
		s.Rows += totals.Rows
	})
}

// Claiming names the table that the job is about to claim.
func (r *Reporter) Claiming(table store.Location) {
	r.Update(func(s *Summary) { s.Table = table.String() })
}

// Include adds the result of a finished job.
func (r *Reporter) Include(entry trash.Entry) {
	r.Add(entry.Totals)
	if entry.Totals.Trashed > 0 {
		r.Update(func(s *Summary) { s.Trash = entry.Dir.String() })
	}
	// An earlier run has done all the files, if this one has counted none.
	if files := entry.Totals.Objects + entry.Totals.Trashed; r.progress.Total.CompareAndSwap(0, files) {
		r.progress.Done.Store(files)
	}
}

// Adopt makes the result of a finished job this run's own.
func (r *Reporter) Adopt(entry trash.Entry) {
	r.Include(entry)
	r.Update(func(s *Summary) { s.Job = entry.Job })
}

// Skip reports a file that was left where it was on purpose.
func (r *Reporter) Skip(source store.Object, why string) {
	r.progress.Done.Add(1)
	r.Update(func(s *Summary) { s.Skipped++ })
	r.Emit(Event{Type: Skipped, Source: source.String(), Size: source.Size, Message: why})
}

// Fail reports a file that could not be handled, which fails the job once it has done the rest.
func (r *Reporter) Fail(source store.Object, err error) {
	event := Event{Type: Failed, Source: source.String(), Size: source.Size, Message: Advise(err).Error()}
	r.progress.Done.Add(1)
	r.Update(func(s *Summary) {
		s.Failed++
		if s.Failed == 1 {
			r.firstFailure = event.Source + ": " + event.Message
		}
	})
	r.Emit(event)
}

// Notice tells the operator something.
func (r *Reporter) Notice(format string, args ...any) {
	r.Emit(Event{Type: Notice, Message: fmt.Sprintf(format, args...)})
}

// HeldBy notes a setting that has held the job back.
func (r *Reporter) HeldBy(key string) {
	r.Update(func(s *Summary) {
		if !slices.Contains(s.HeldBy, key) {
			s.HeldBy = append(s.HeldBy, key)
		}
	})
}
