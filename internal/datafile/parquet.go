package datafile

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	parquetMagic, encryptedMagic = "PAR1", "PARE"
	// trailerSize is that of the footer's length and the magic, which end the file.
	trailerSize = 8
)

// footer is the part of format.FileMetaData that is needed. The decoder skips the
// rest, which is mostly statistics, without allocating for it.
type footer struct {
	Schema    []format.SchemaElement `thrift:"2,required"`
	RowGroups []rowGroup             `thrift:"4,required"`
}

type rowGroup struct {
	Chunks []chunk `thrift:"1,required"`
	Rows   int64   `thrift:"3,required"`
}

type chunk struct {
	Metadata struct {
		Size int64 `thrift:"7,required"`
	} `thrift:"3,optional"`
}

func (i *Inspector) inspectParquet(ctx context.Context, file File) (*Contents, error) {
	tail, err := file.tail(ctx, i.window.Load())
	if err != nil {
		return nil, err
	}
	if len(tail) < len(parquetMagic)+trailerSize {
		return nil, errNoEnding
	}
	trailer := tail[len(tail)-trailerSize:]
	size, magic := int64(binary.LittleEndian.Uint32(trailer)), string(trailer[4:])
	dataSize := file.Size - trailerSize - size - int64(len(parquetMagic))
	switch {
	case magic != parquetMagic && magic != encryptedMagic:
		return nil, errNoEnding
	case dataSize < 0 || int64(len(tail)) == file.Size && sniff(tail) != Parquet:
		return nil, Flaw("ends as Parquet, but its start is missing")
	case magic == encryptedMagic:
		return nil, nil
	case size > MaxFooter:
		return nil, Flaw(fmt.Sprintf("has a footer of %d bytes, and at most %d are read", size, MaxFooter))
	case size+trailerSize <= int64(len(tail)):
		return readFooter(tail[int64(len(tail))-trailerSize-size:len(tail)-trailerSize], dataSize)
	}
	// Racing stores may shrink the window again, which costs a read and no more.
	i.window.Store(min(size+size/2, maxWindow))
	var contents *Contents
	err = i.readLarge(ctx, file, file.Size-trailerSize-size, size, func(data []byte) (err error) {
		contents, err = readFooter(data, dataSize)
		return err
	})
	return contents, err
}

// readFooter takes the size of what lies between the opening magic and the footer.
func readFooter(data []byte, dataSize int64) (*Contents, error) {
	var decoded footer
	if err := thrift.NewDecoder(newBoundedReader(data)).Decode(&decoded); err != nil {
		return nil, Flaw("has a damaged Parquet footer")
	}
	columns, err := columnsOf(decoded.Schema)
	if err != nil {
		return nil, err
	}
	contents := &Contents{Columns: columns}
	// Readers go by the row groups, whatever total the footer states.
	for _, group := range decoded.RowGroups {
		if group.Rows < 0 || group.Rows > maxRows-contents.Rows {
			return nil, Flaw("has a damaged Parquet footer: its row count is impossible")
		}
		contents.Rows += group.Rows
		for _, chunk := range group.Chunks {
			if chunk.Metadata.Size < 0 || chunk.Metadata.Size > dataSize {
				return nil, Flaw("has less data than its Parquet footer describes, so a part is missing")
			}
			dataSize -= chunk.Metadata.Size
		}
	}
	return contents, nil
}

// maxRows is far beyond any real file, and small enough that the rows of a job's files add up without overflow.
const maxRows = 1 << 39
