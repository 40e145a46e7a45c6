package journal

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/s3mover/s3mover/internal/format"
)

const (
	// MaxFiles is the most files, old, new and kept, that one plan may name.
	MaxFiles = 50_000_000
	// MaxSize is the most bytes that a stored plan may have.
	MaxSize = 4 << 30
	maxLine = 256 << 20
	// bytesPerFile is about what a file takes once zipped. Growing by doubling would take three times that.
	bytesPerFile = 26
	largePlan    = 250_000
)

func tag() format.Tag { return format.Tag{Format: "s3mover-plan", Version: 1} }

// line is any line after the header. A file belongs to the partition before it.
type line struct {
	Partition *Partition `json:"partition,omitempty"`
	Old       *File      `json:"old,omitempty"`
	New       *Incoming  `json:"new,omitempty"`
	Kept      *File      `json:"kept,omitempty"`
	Litter    *File      `json:"litter,omitempty"`
	// End is on the last line, and shows that no section is missing.
	End bool `json:"end,omitempty"`
}

// Encode returns the plan as gzipped JSON lines. Gzip's checksum exposes damage.
// The header and each section are gzip members of their own, which readers take as one stream.
func (p *Plan) Encode() (Encoded, error) {
	var out bytes.Buffer
	p.MakeRoom()
	out.Grow(p.Files() * bytesPerFile)
	zipper, err := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	if err != nil {
		return Encoded{}, err
	}
	encoder := json.NewEncoder(zipper)
	write := func(value any) { err = cmp.Or(err, encoder.Encode(value)) }
	endMember := func() int64 {
		err = cmp.Or(err, zipper.Close())
		zipper.Reset(&out)
		return int64(out.Len())
	}
	p.Tag = tag()
	write(p.Header)
	var sections []Section
	next := Section{Offset: endMember()}
	for _, end := range Cut(len(p.Partitions), func(i int) int64 { return p.Partitions[i].weight() }) {
		for _, part := range p.Partitions[next.First:end] {
			part.encode(write)
		}
		next.End, next.Size = end, endMember()-next.Offset
		sections, next = append(sections, next), Section{Offset: next.Offset + next.Size, First: end}
	}
	for i := range p.Litter {
		write(line{Litter: &p.Litter[i]})
	}
	write(line{End: true})
	endMember()
	return Encoded{out.Bytes(), sections}, err
}

// MakeRoom collects garbage around the encoding of a large plan, whose buffer would
// otherwise come on top of all that the collector has not yet taken.
func (p *Plan) MakeRoom() {
	if p.Files() >= largePlan {
		debug.FreeOSMemory()
	}
}

// Files counts those that the plan names: old, new and kept.
func (p *Plan) Files() (count int) {
	for _, part := range p.Partitions {
		count += len(part.Old) + len(part.New) + len(part.Kept)
	}
	return count
}

func (p *Partition) encode(write func(any)) {
	write(line{Partition: p})
	for i := range p.Old {
		write(line{Old: &p.Old[i]})
	}
	for i := range p.New {
		write(line{New: &p.New[i]})
	}
	for i := range p.Kept {
		write(line{Kept: &p.Kept[i]})
	}
}

// DecodeHeader reads only a plan's first line.
func DecodeHeader(data []byte) (Header, error) {
	header, _, err := open(data)
	return header, err
}

// Decode reads and checks a whole plan.
func Decode(data []byte) (*Plan, error) { return decode(data, true) }

func decode(data []byte, whole bool) (*Plan, error) {
	header, lines, err := open(data)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Header: header}
	var l line
	for number := 2; lines.Scan(); number++ {
		l = line{}
		if err = json.Unmarshal(lines.Bytes(), &l); err == nil && !l.End {
			err = plan.add(l)
		}
		if number > 2*MaxFiles {
			err = fmt.Errorf("it names more than %d files", MaxFiles)
		}
		if err != nil {
			return nil, format.Damaged(cmp.Or(lines.Err(), fmt.Errorf("line %d: %w", number, err)))
		}
	}
	if whole && !l.End {
		err = errors.New("it is cut short")
	}
	return plan, format.Damaged(cmp.Or(lines.Err(), plan.Check(), plan.checkOrder(), err))
}

func open(data []byte) (Header, *bufio.Scanner, error) {
	var header Header
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return header, nil, format.Damaged(err)
	}
	lines := bufio.NewScanner(unzipped)
	lines.Buffer(nil, maxLine)
	lines.Scan()
	if err := tag().Decode(lines.Bytes(), &header); err != nil {
		return header, nil, err
	}
	known := slices.Contains([]State{Planned, Committed, Reverting}, header.State)
	if !known || len(header.Scope) == 0 || !slices.IsSorted(header.Scope) {
		return header, nil, format.Damaged(errors.New("it has an unknown state or no sorted scope"))
	}
	return header, lines, nil
}

func (p *Plan) add(l line) error {
	switch last := len(p.Partitions) - 1; {
	case l.Partition != nil:
		p.Partitions = append(p.Partitions, l.Partition)
	case l.Litter != nil:
		p.Litter = append(p.Litter, *l.Litter)
	case last >= 0 && l.Old != nil:
		p.Partitions[last].Old = append(p.Partitions[last].Old, *l.Old)
	case last >= 0 && l.New != nil:
		p.Partitions[last].New = append(p.Partitions[last].New, *l.New)
	case last >= 0 && l.Kept != nil:
		p.Partitions[last].Kept = append(p.Partitions[last].Kept, *l.Kept)
	default:
		return errors.New("it is neither a partition nor a file of one")
	}
	return nil
}

func (p *Plan) checkOrder() error {
	for _, part := range p.Partitions {
		if !slices.IsSortedFunc(part.Old, byName) || !slices.IsSortedFunc(part.New, byName) || !slices.IsSortedFunc(part.Kept, byName) {
			return fmt.Errorf("the files of %q are out of order", part.Dir)
		}
	}
	return nil
}

type named interface{ name() format.Bytes }

func (f File) name() format.Bytes { return f.Name }

func byName[F named](a, b F) int { return cmp.Compare(a.name(), b.name()) }

// Find returns the file with that name in one of a Partition's lists.
func Find[F named](files []F, name format.Bytes) (F, bool) {
	i, found := slices.BinarySearchFunc(files, name, func(f F, name format.Bytes) int { return cmp.Compare(f.name(), name) })
	if !found {
		return *new(F), false
	}
	return files[i], true
}
