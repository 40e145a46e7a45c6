// Package trash keeps what jobs replace or remove, in one entry per job:
//
//	ROOT/<yyMMddHHmmss>-<job>/<original path>
//
// An entry's manifest is written before its first file and deleted after its
// last, so a directory without one is not an entry and is never touched.
package trash

import (
	"regexp"
	"time"

	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/store"
)

const (
	// DirName is the name of the trash beside a table.
	DirName = ".Trash/"
	// ownDir holds an entry's own files. No file under that name is ever trashed.
	ownDir = "_s3mover/"
)

var namePattern = regexp.MustCompile(`^\d{12}-[\w.:+@-]+$`)

// State is where an entry is in its life.
type State string

const (
	// Open entries belong to a job that is running, or dead and not yet recovered.
	Open State = "open"
	// Done entries belong to a job that finished.
	Done State = "done"
	// Reverted entries hold what a rolled-back job could not prove to have another copy.
	Reverted State = "reverted"
	// Abandoned entries hold whatever their job had saved when it was given up.
	Abandoned State = "abandoned"
	// Expunging entries are partly deleted.
	Expunging State = "expunging"
)

// Entry is the manifest of one job's trash.
type Entry struct {
	format.Tag
	// Dir is the entry's directory.
	Dir   store.Location `json:"-"`
	State State          `json:"state"`
	Job   string         `json:"job"`
	Kind  string         `json:"kind"`
	// Command is equal for two runs of the same command.
	Command string         `json:"command"`
	Table   store.Location `json:"table"`
	// Undoes names the entry of the load that this job reverted.
	Undoes string    `json:"undoes,omitempty"`
	Opened time.Time `json:"opened"`
	Closed time.Time `json:"closed,omitzero"`
	Totals Totals    `json:"totals"`
}

// Totals is what a job did.
type Totals struct {
	Objects    int64 `json:"objects"`
	Bytes      int64 `json:"bytes"`
	Partitions int64 `json:"partitions"`
	Trashed    int64 `json:"trashed"`
}

// Beside returns the default trash of a table or removed directory.
func Beside(table store.Location) store.Location { return table.Parent().Join(DirName) }

// NewName returns the name for a job's entry. Names sort by time, in UTC.
func NewName(opened time.Time, job string) string {
	return opened.UTC().Format("060102150405") + "-" + job
}

// IsName reports whether name could be an entry's.
func IsName(name string) bool { return namePattern.MatchString(name) }

// Name returns the entry's name.
func (e Entry) Name() string { return e.Dir.Name() }

// Holding returns where the entry keeps the file or directory that was at original.
func (e Entry) Holding(original store.Location) store.Location { return e.Dir.Join(original.Key) }

// Withdrawn returns where the entry keeps a file that a rollback took out of the table.
func (e Entry) Withdrawn(original store.Location) store.Location {
	return e.Dir.Join(ownDir + "withdrawn/" + original.Rel(e.Table))
}

// Record returns where the entry keeps its job's plan.
func (e Entry) Record() store.Location { return e.Dir.Join(ownDir + "record.plan") }

// IsContent reports whether an object in the entry is a user's file.
func (e Entry) IsContent(object store.Object) bool {
	return !object.IsDir() && !object.IsTemporary() && object.Location != e.Record() && object.Location != e.manifest()
}

// Expired reports whether the entry may be expunged. Only closed entries age.
func (e Entry) Expired(now time.Time, interval time.Duration) bool {
	return e.State == Expunging || e.State != Open && (interval == 0 || now.Sub(e.Closed) >= interval)
}

func (e Entry) manifest() store.Location { return e.Dir.Join(ownDir + "entry.json") }

func manifestTag() format.Tag { return format.Tag{Format: "s3mover-trash-entry", Version: 1} }
