package datafile

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/s3mover/s3mover/internal/hivetype"
)

const (
	// MaxFooter is the largest Parquet footer or Avro header that is read.
	MaxFooter = 16 << 20
	// A first read takes firstWindow bytes, and grows to maxWindow once larger footers have been seen.
	firstWindow, maxWindow = 16 << 10, 256 << 10
	// magicWindow holds any format's magic bytes, and ORC's postscript.
	magicWindow = 256
	// largeBudget bounds the bytes in memory of all the reads that are larger than a window.
	largeBudget = 8 * MaxFooter
)

// Flaw is an error that is the file's own fault. It completes a sentence that starts with the file's name.
type Flaw string

func (f Flaw) Error() string { return string(f) }

// errNoEnding is a file that does not end as its format must.
const errNoEnding = Flaw("has no proper ending")

// File is one version of a file.
type File struct {
	Size int64
	// Read returns exactly size bytes.
	Read func(ctx context.Context, offset, size int64) ([]byte, error)
}

func (f File) head(ctx context.Context, size int64) ([]byte, error) {
	return f.Read(ctx, 0, min(size, f.Size))
}

func (f File) tail(ctx context.Context, size int64) ([]byte, error) {
	size = min(size, f.Size)
	return f.Read(ctx, f.Size-size, size)
}

// Contents is what a Parquet footer tells.
type Contents struct {
	Rows    int64
	Columns []hivetype.Field
}

// Inspector reads the files of one job. It is safe for concurrent use.
type Inspector struct {
	// window is the size of a file's first read. Files of one job are alike, so it learns from their footers.
	window atomic.Int64
	large  *semaphore.Weighted
}

// NewInspector returns an Inspector.
func NewInspector() *Inspector {
	i := &Inspector{large: semaphore.NewWeighted(largeBudget)}
	i.window.Store(firstWindow)
	return i
}

// Inspect returns a Flaw unless the file is a whole one of the format. Contents are nil
// for all but Parquet files with a plain footer. A sound file usually costs one read.
func (i *Inspector) Inspect(ctx context.Context, file File, want Format) (*Contents, error) {
	switch {
	case want == "" || want == Text && file.Size == 0:
		return nil, nil
	case file.Size == 0:
		return nil, Flaw(fmt.Sprintf("is empty, and even without rows a %s file has some bytes", want))
	case want == Parquet || want == ORC || want == Avro:
		contents, err := i.inspectAs(ctx, file, want)
		if !errors.Is(err, errNoEnding) {
			return contents, err
		}
	}
	found, err := i.identify(ctx, file, want)
	switch {
	case err != nil:
		return nil, err
	case found == Sequence && want == RCFile: // Early RCFiles have that magic.
		return nil, nil
	case found == Text && want != Text:
		return nil, Flaw(fmt.Sprintf("is not %s: it looks like text, or has no known format", want))
	case found != want:
		return nil, Flaw(fmt.Sprintf("is %s, not %s", found, want))
	case want == Parquet || want == ORC || want == Avro:
		return nil, Flaw(fmt.Sprintf("starts as %s but does not end as it, so it was cut short", want))
	}
	return nil, nil
}

// Identify returns the format of a file that serves as an example, and its Contents as Inspect does.
func (i *Inspector) Identify(ctx context.Context, file File) (Format, *Contents, error) {
	if file.Size == 0 {
		return "", nil, nil
	}
	format, err := i.identify(ctx, file, "")
	if err != nil || format != Parquet && format != ORC {
		return format, nil, err
	}
	contents, err := i.inspectAs(ctx, file, format)
	return format, contents, err
}

func (i *Inspector) inspectAs(ctx context.Context, file File, format Format) (*Contents, error) {
	switch format {
	case Parquet:
		return i.inspectParquet(ctx, file)
	case ORC:
		return nil, inspectORC(ctx, file)
	}
	return nil, i.inspectAvro(ctx, file)
}

// identify goes by the magic bytes. Text may start with the letters of ORC or PAR1, so
// where text is wanted, a file counts as one of those only if it ends as one too.
func (i *Inspector) identify(ctx context.Context, file File, want Format) (Format, error) {
	head, err := file.head(ctx, magicWindow)
	if err != nil {
		return "", err
	}
	found := sniff(head)
	if want != Text || found != Parquet && found != ORC {
		return found, nil
	}
	_, err = i.inspectAs(ctx, file, found)
	if errors.Is(err, errNoEnding) {
		return Text, nil
	}
	return found, err
}

// readLarge hands use a range that is too large for a window, once there is memory for it.
func (i *Inspector) readLarge(ctx context.Context, file File, offset, size int64, use func([]byte) error) error {
	if err := i.large.Acquire(ctx, size); err != nil {
		return err
	}
	defer i.large.Release(size)
	data, err := file.Read(ctx, offset, size)
	if err != nil {
		return err
	}
	return use(data)
}
