// Package journal stores a job's plan inside its table, so that any machine can finish the job.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
	"unique"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// State is which way a plan is going.
type State string

const (
	// Planned jobs have deleted nothing from their source, and can go either way.
	Planned State = "planned"
	// Committed jobs have finished with the table, and only clean up.
	Committed State = "committed"
	// Reverting jobs are putting the table back.
	Reverting State = "reverting"
)

// Header is what can be known of a plan without reading its files.
type Header struct {
	format.Tag
	State State `json:"state"`
	// Entry names the plan and the job's trash entry.
	Entry string `json:"entry"`
	Job   string `json:"job"`
	Kind  string `json:"kind"`
	// Command is equal for two runs of the same command.
	Command string          `json:"command"`
	Host    string          `json:"host"`
	Opened  time.Time       `json:"opened"`
	Table   store.Location  `json:"table"`
	Source  store.Location  `json:"source"`
	Trash   store.Location  `json:"trash"`
	Scope   partition.Scope `json:"scope"`

	Overwrite bool `json:"overwrite,omitempty"`
	// Purge jobs keep no copy of what they replace.
	Purge bool `json:"purge,omitempty"`
	// Named jobs must leave a record, even with the trash off.
	Named bool `json:"named,omitempty"`
	// Undoes is the entry of the load that an undo reverts.
	Undoes  string  `json:"undoes,omitempty"`
	Catalog Catalog `json:"catalog,omitzero"`
}

// Catalog names the table in which a job registers its partitions; the zero value names none.
type Catalog struct {
	Address string `json:"address"`
	Table   string `json:"table"`
}

// Registration is whether a job brings a partition into the catalog, takes it out, or ("") finds it there.
type Registration string

// A rollback does the opposite.
const (
	Add  Registration = "add"
	Drop Registration = "drop"
)

// Claim returns what a process must hold to work on the plan.
func (h Header) Claim() lease.Claim {
	return lease.Claim{Entry: h.Entry, Source: h.Source, Scope: h.Scope}
}

// Plan is everything that one job will do.
type Plan struct {
	Header
	Partitions []*Partition
	// Litter is deleted from the source with the new files, though not moved.
	Litter []File
}

// Partition is the change to one directory. Each list is in order of name.
type Partition struct {
	// Dir is below the table, and From below the source.
	Dir  format.Bytes `json:"dir"`
	From format.Bytes `json:"from"`
	// At is where the catalog has the partition, if not at Dir.
	At           *store.Location `json:"at,omitempty"`
	Registration Registration    `json:"registration,omitempty"`
	// Old files leave the table, New ones enter it, and Kept ones stay as they are.
	Old  []File     `json:"-"`
	New  []Incoming `json:"-"`
	Kept []File     `json:"-"`
}

// File is one version of a file, named from its directory. A plan holds
// millions, so it is smaller than a store.Object.
type File struct {
	Name  format.Bytes `json:"name"`
	Size  int64        `json:"size"`
	ETag  string       `json:"etag"`
	Class Class        `json:"class,omitzero"`
}

// Incoming is a file of the source.
type Incoming struct {
	File
	// Modified, in Unix milliseconds, tells the file from a rewrite with the same content.
	Modified int64 `json:"modified"`
	// Arrival is nil for most files, which keeps them small.
	*Arrival
}

// Arrival is how a file in the table differs from its source.
type Arrival struct {
	// Renamed is its name in the table, if that differs.
	Renamed format.Bytes `json:"renamed,omitempty"`
	// Result is its ETag in the table, once committed, if that differs.
	Result string `json:"result,omitempty"`
}

// Class is a storage class, in the space of a pointer.
type Class struct{ name unique.Handle[string] }

// MarshalText implements encoding.TextMarshaler.
func (c Class) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Class) UnmarshalText(text []byte) error {
	c.name = unique.Make(string(text))
	return nil
}

func (c Class) String() string {
	if c == (Class{}) {
		return ""
	}
	return c.name.Value()
}

// FileOf records an object that lies below dir. Until Compact, it holds on to the object's whole key.
func FileOf(object store.Object, dir store.Location) File {
	file := File{Name: format.Bytes(object.Rel(dir)), Size: object.Size, ETag: object.ETag}
	if object.Class != "" {
		file.Class.name = unique.Make(object.Class)
	}
	return file
}

// IncomingOf records a source object that lies below dir.
func IncomingOf(object store.Object, dir store.Location) Incoming {
	return Incoming{File: FileOf(object, dir), Modified: object.Modified.UnixMilli()}
}

// In returns the file as an object below dir.
func (f File) In(dir store.Location) store.Object {
	return store.Object{Location: dir.Join(string(f.Name)), Size: f.Size, ETag: f.ETag, Class: f.Class.String()}
}

// ArriveAs sets the file's name and ETag in the table. An empty one stays as it is.
func (f *Incoming) ArriveAs(name format.Bytes, etag string) {
	loaded := f.Loaded()
	name, etag = cmp.Or(name, loaded.Name), cmp.Or(etag, loaded.ETag)
	var arrival Arrival
	if name != f.Name {
		arrival.Renamed = name
	}
	if etag != f.ETag {
		arrival.Result = etag
	}
	if f.Arrival = nil; arrival != (Arrival{}) {
		f.Arrival = new(arrival)
	}
}

// Loaded returns the file as it is in the table.
func (f Incoming) Loaded() File {
	if f.Arrival == nil {
		return f.File
	}
	return File{Name: cmp.Or(f.Renamed, f.Name), Size: f.Size, ETag: cmp.Or(f.Result, f.ETag), Class: f.Class}
}

// Compact moves the names and ETags of a partition's files into one string, and drops
// spare capacity. That saves a large plan much memory, and the collector much work.
func (p *Partition) Compact() {
	p.Old, p.New, p.Kept = slices.Clone(p.Old), slices.Clone(p.New), slices.Clone(p.Kept)
	var texts []*string
	var repeated []*File
	for i := range p.New {
		texts = append(texts, (*string)(&p.New[i].Name), &p.New[i].ETag)
	}
	for _, files := range [][]File{p.Old, p.Kept} {
		for i := range files {
			texts = append(texts, &files[i].ETag)
			if _, shared := Find(p.New, files[i].Name); shared {
				repeated = append(repeated, &files[i])
			} else {
				texts = append(texts, (*string)(&files[i].Name))
			}
		}
	}
	var joined []byte
	for _, text := range texts {
		joined = append(joined, *text...)
	}
	rest := string(joined)
	for _, text := range texts {
		*text, rest = rest[:len(*text)], rest[len(*text):]
	}
	for _, file := range repeated {
		twin, _ := Find(p.New, file.Name)
		file.Name = twin.Name
	}
}

// DirOf returns the directory that readers find a partition in.
func (p *Plan) DirOf(part *Partition) store.Location {
	if part.At != nil {
		return *part.At
	}
	return p.Table.Join(string(part.Dir))
}

// SourceOf returns a partition's directory in the source.
func (p *Plan) SourceOf(part *Partition) store.Location { return p.Source.Join(string(part.From)) }

// Check refuses a plan with a file that could not be stored, or would lie
// outside its partition or the source.
func (p *Plan) Check() error {
	for _, part := range p.Partitions {
		dir, source := p.DirOf(part), p.SourceOf(part)
		if !dir.IsDir() || !source.IsDir() {
			return errors.New("a partition is not a directory")
		}
		for _, file := range part.Old {
			if err := checkFile(file, dir); err != nil {
				return err
			}
		}
		for _, file := range part.New {
			if err := cmp.Or(checkFile(file.File, source), checkFile(file.Loaded(), dir)); err != nil {
				return err
			}
		}
	}
	for _, file := range p.Litter {
		if err := checkFile(file, p.Source); err != nil {
			return err
		}
	}
	return nil
}

func checkFile(file File, dir store.Location) error {
	at := dir.Join(string(file.Name))
	if err := at.Check(); err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	if file.Size < 0 || file.ETag == "" && !at.IsDir() {
		return fmt.Errorf("%s has no size or no ETag to pin it by", at)
	}
	return nil
}
