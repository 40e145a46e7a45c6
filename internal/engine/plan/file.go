package plan

import (
	"cmp"
	"slices"
	"unique"

	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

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
	f.Arrival = nil
	if arrival != (Arrival{}) {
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

// IsMarker reports whether the file only stands for a directory. Those are
// deleted without a trash copy, and not counted.
func (f File) IsMarker() bool {
	return f.Size == 0 && partition.IsMarker(f.In(store.Location{Key: "/"}))
}

// Named is a File or an Incoming.
type Named interface{ name() format.Bytes }

func (f File) name() format.Bytes { return f.Name }

// ByName is the order of a plan's lists.
func ByName[F Named](a, b F) int { return cmp.Compare(a.name(), b.name()) }

// Find returns the file with that name in one of a plan's lists.
func Find[F Named](files []F, name format.Bytes) (F, bool) {
	i, found := slices.BinarySearchFunc(files, name, func(f F, name format.Bytes) int {
		return cmp.Compare(f.name(), name)
	})
	if !found {
		return *new(F), false
	}
	return files[i], true
}
