package datafile

import (
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

const (
	// maxItems bounds a footer's lists: its columns, and its row groups.
	maxItems = 200_000
	// maxNesting is twice that of Parquet's own structures.
	maxNesting = 16
)

var errUnbounded = errors.New("the footer has a shape that no writer gives it")

// boundedReader guards parquet-go's decoder, which allocates whatever length a list
// claims, and recurses as deep as the input nests.
type boundedReader struct {
	skippingReader
	size int
	// open holds, for each level of nesting, how many structs have yet to end there.
	open []int32
}

// skippingReader is what parquet-go's reader of a byte slice is. The decoder needs Discard to skip a field.
type skippingReader interface {
	thrift.Reader
	Discard(n int) (int, error)
}

func newBoundedReader(data []byte) *boundedReader {
	reader := new(thrift.CompactProtocol).NewReaderFromBytes(data).(skippingReader)
	return &boundedReader{skippingReader: reader, size: len(data), open: append(make([]int32, 0, maxNesting), 1)}
}

func (r *boundedReader) enter(structs int32) error {
	if len(r.open) == maxNesting {
		return errUnbounded
	}
	r.open = append(r.open, structs)
	return nil
}

func (r *boundedReader) ReadField() (thrift.Field, error) {
	field, err := r.skippingReader.ReadField()
	switch last := len(r.open) - 1; {
	case err != nil:
		return field, err
	case field.Type == thrift.STRUCT:
		return field, r.enter(1)
	case field.Type == thrift.STOP && r.open[last] == 1:
		r.open = r.open[:last]
	case field.Type == thrift.STOP:
		r.open[last]--
	}
	return field, nil
}

func (r *boundedReader) ReadList() (thrift.List, error) {
	list, err := r.skippingReader.ReadList()
	switch {
	case err != nil:
		return list, err
	case list.Type == thrift.LIST || int(list.Size) > min(maxItems, r.size-r.BytesRead()):
		return list, errUnbounded
	case list.Type == thrift.STRUCT && list.Size > 0:
		return list, r.enter(list.Size)
	}
	return list, nil
}

// Parquet has neither sets nor maps.

func (*boundedReader) ReadSet() (thrift.Set, error) { return thrift.Set{}, errUnbounded }
func (*boundedReader) ReadMap() (thrift.Map, error) { return thrift.Map{}, errUnbounded }
