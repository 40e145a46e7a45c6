package mover

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// EventType says what an Event reports.
type EventType string

// In a dry run the first four report what a real run would do.
const (
	// Moved is a file that is now at Destination.
	Moved EventType = "move"
	// Trashed is a file that is now in the trash, at Destination.
	Trashed EventType = "trash"
	// Deleted is a file or trash entry that is gone for good.
	Deleted EventType = "delete"
	// Skipped is a file left where it was, for the reason in Message.
	Skipped EventType = "skip"
	// Failed is a file that could not be handled, for the reason in Message.
	Failed EventType = "error"
	// Notice is something that the operator should know.
	Notice EventType = "notice"
	// Object and Directory are what a List finds.
	Object    EventType = "object"
	Directory EventType = "directory"
	// TrashEntry is what a TrashList finds.
	TrashEntry EventType = "entry"
	// Added and Dropped are the partitions that a Repair changes, or would.
	Added   EventType = "add"
	Dropped EventType = "drop"
	// Partition is one that a Stat has measured, and Statistics its result.
	Partition  EventType = "partition"
	Statistics EventType = "statistics"
	// Staging is the location that a Scratch gives.
	Staging EventType = "scratch"
)

// Event is one thing that a job did or found.
type Event struct {
	Type        EventType `json:"type"`
	Source      string    `json:"source,omitempty"`
	Destination string    `json:"destination,omitempty"`
	// Location is what the job found.
	Location string    `json:"location,omitempty"`
	Size     int64     `json:"size"`
	ETag     string    `json:"etag,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
	Message  string    `json:"message,omitempty"`
	// Partition is a name as in the catalog.
	Partition string `json:"partition,omitempty"`
	// Files counts those of a partition, table or trash entry, as Size does their bytes.
	Files *int64 `json:"files,omitempty"`
	*EntryDetails
	*Tuning
}

// AboutOneFile reports whether the event only says that a file went as planned. A job may have millions.
func (e Event) AboutOneFile() bool {
	return e.Type == Moved || e.Type == Trashed || e.Type == Deleted && e.EntryDetails == nil
}

// Log writes the event to a service's log, if it has a message.
func (e Event) Log(log *slog.Logger) {
	switch e.Type {
	case Notice:
		log.Info("notice", "message", e.Message)
	case Skipped:
		log.Info("file skipped", "source", e.Source, "reason", e.Message)
	case Failed:
		log.Warn("file failed", "source", e.Source, "error", e.Message)
	default:
	}
}

// EntryDetails describes a trash entry.
type EntryDetails struct {
	Job     string      `json:"job"`
	Kind    string      `json:"kind"`
	Table   string      `json:"table"`
	State   trash.State `json:"state"`
	Expires time.Time   `json:"expires,omitzero"`
}

// Observer follows a running job. Its zero value ignores everything.
type Observer struct {
	// Event is called for one event at a time; the job waits for it.
	Event func(Event)
	// Progress, if set, is kept up to date.
	Progress *Progress
}

// Progress counts files. Total grows while a job is still finding them.
type Progress struct {
	Done, Total atomic.Int64
}

// Summary is what a job did.
type Summary struct {
	Job string `json:"job"`
	// Objects and Bytes count the files moved, loaded, removed, listed or expunged.
	Objects    int64 `json:"objects"`
	Bytes      int64 `json:"bytes"`
	Partitions int64 `json:"partitions"`
	Trashed    int64 `json:"trashed"`
	Skipped    int64 `json:"skipped"`
	Failed     int64 `json:"failed"`
	// Requests includes retries.
	Requests int64   `json:"requests"`
	Seconds  float64 `json:"seconds"`
	// CatalogSeconds is the part of Seconds spent waiting for the catalog.
	CatalogSeconds float64 `json:"catalog_seconds,omitempty"`
	// Added and Dropped count the partitions of a Repair.
	Added   int64 `json:"added,omitempty"`
	Dropped int64 `json:"dropped,omitempty"`
	// Recovered counts the dead jobs that this one took over.
	Recovered int64 `json:"recovered,omitempty"`
	// Table is the table that the job claimed, or waited to.
	Table string `json:"table,omitempty"`
	// Trash is the job's entry, if files went there.
	Trash string `json:"trash,omitempty"`
	// HeldBy names the settings that the user set and that held the job back.
	HeldBy []string `json:"held_by,omitempty"`
	DryRun bool     `json:"dry_run,omitempty"`
}

// reporter builds a job's summary and passes its events on. It is safe for concurrent use.
type reporter struct {
	onEvent  func(Event)
	progress *Progress

	mu      sync.Mutex
	summary Summary
	// firstFailure is the first Failed event's text.
	firstFailure string
}

func newReporter(observer Observer) *reporter {
	if observer.Progress == nil {
		observer.Progress = new(Progress)
	}
	return &reporter{onEvent: observer.Event, progress: observer.Progress}
}

func (r *reporter) update(change func(*Summary)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.summary)
}

func (r *reporter) emit(event Event) {
	if r.onEvent != nil {
		r.update(func(*Summary) { r.onEvent(event) })
	}
}

// file reports what became of one file; to is nil if it went nowhere.
func (r *reporter) file(what EventType, source store.Object, to *store.Location) {
	r.progress.Done.Add(1)
	if r.onEvent == nil {
		return
	}
	event := Event{Type: what, Source: source.String(), Size: source.Size}
	if to != nil {
		event.Destination = to.String()
	}
	r.emit(event)
}

func (r *reporter) partition(what EventType, name string, at store.Location, count catalog.Statistics) {
	r.add(trash.Totals{Partitions: 1})
	r.emit(Event{Type: what, Partition: name, Location: at.String(), Size: count.Bytes, Files: &count.Files})
}

func (r *reporter) add(totals trash.Totals) {
	r.update(func(s *Summary) {
		s.Objects += totals.Objects
		s.Bytes += totals.Bytes
		s.Partitions += totals.Partitions
		s.Trashed += totals.Trashed
	})
}

func (r *reporter) skip(source store.Object, why string) {
	r.progress.Done.Add(1)
	r.update(func(s *Summary) { s.Skipped++ })
	r.emit(Event{Type: Skipped, Source: source.String(), Size: source.Size, Message: why})
}

func (r *reporter) fail(source store.Object, err error) {
	event := Event{Type: Failed, Source: source.String(), Size: source.Size, Message: advise(err).Error()}
	r.progress.Done.Add(1)
	r.update(func(s *Summary) {
		if s.Failed++; s.Failed == 1 {
			r.firstFailure = event.Source + ": " + event.Message
		}
	})
	r.emit(event)
}

func (r *reporter) notice(format string, args ...any) {
	r.emit(Event{Type: Notice, Message: fmt.Sprintf(format, args...)})
}

func (r *reporter) heldBy(key string) {
	r.update(func(s *Summary) {
		if !slices.Contains(s.HeldBy, key) {
			s.HeldBy = append(s.HeldBy, key)
		}
	})
}
