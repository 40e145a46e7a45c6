package trash

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/store"
)

const (
	maxManifestSize = 1 << 20
	readsAtOnce     = 256
)

// Files is what the trash needs of its store, retries included.
type Files interface {
	Walk(ctx context.Context, query store.Query) iter.Seq2[[]store.Object, error]
	Fetch(ctx context.Context, object store.Object, limit int64) ([]byte, error)
	Put(ctx context.Context, at store.Location, data []byte) error
	// Clear deletes everything below dir that keep does not accept, and the local directories that this empties.
	Clear(ctx context.Context, dir store.Location, keep func(store.Object) bool) error
}

// Save writes an entry's manifest.
func Save(ctx context.Context, files Files, entry Entry) error {
	entry.Tag = manifestTag()
	data, err := json.MarshalIndent(entry, "", "  ")
	if err == nil {
		err = files.Put(ctx, entry.manifest(), append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write the trash entry %s: %w", entry.Dir, err)
	}
	return nil
}

// Read returns the entry in dir, or store.ErrNotFound.
func Read(ctx context.Context, files Files, dir store.Location) (Entry, error) {
	entry := Entry{Dir: dir.Dir()}
	data, err := files.Fetch(ctx, store.Object{Location: entry.manifest()}, maxManifestSize)
	if err == nil {
		err = manifestTag().Decode(data, &entry)
	}
	known := slices.Contains([]State{Done, Reverted, Abandoned, Expunging}, entry.State) && !entry.Closed.IsZero()
	if err == nil && entry.State != Open && !known {
		err = format.Damaged(errors.New("it has an unknown state or no closing time"))
	}
	if err != nil {
		return entry, fmt.Errorf("read the trash entry %s: %w", entry.Dir, err)
	}
	return entry, nil
}

// List returns the entries under root whose name is wanted, in the order in
// which their jobs ended. Those that are damaged or from a newer release come
// back as errors, and do not hide the rest.
func List(ctx context.Context, files Files, root store.Location, wanted func(name string) bool) (entries []Entry, unreadable []error, err error) {
	var dirs []store.Location
	for page, err := range files.Walk(ctx, store.Query{Prefix: root.Dir(), Shallow: true}) {
		if err != nil {
			return nil, nil, err
		}
		for _, object := range page {
			if object.IsDir() && IsName(object.Name()) && wanted(object.Name()) {
				dirs = append(dirs, object.Location)
			}
		}
	}
	read, failures := make([]Entry, len(dirs)), make([]error, len(dirs))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i, dir := range dirs {
		reads.Go(func() error {
			read[i], failures[i] = Read(ctx, files, dir)
			return nil
		})
	}
	_ = reads.Wait()
	for i, err := range failures {
		switch {
		case err == nil:
			entries = append(entries, read[i])
		case format.Unreadable(err):
			unreadable = append(unreadable, err)
		case !errors.Is(err, store.ErrNotFound):
			return nil, nil, err
		}
	}
	slices.SortFunc(entries, Compare)
	return entries, unreadable, nil
}

// Compare orders entries by when their jobs ended, or began if they have not.
func Compare(a, b Entry) int {
	return cmp.Or(cmp.Or(a.Closed, a.Opened).Compare(cmp.Or(b.Closed, b.Opened)), cmp.Compare(a.Dir.Key, b.Dir.Key))
}

// Expunge deletes an entry for good, and returns the files that it held. It marks
// the entry first, so one that is half deleted is never restored, and is finished by the next call.
func Expunge(ctx context.Context, files Files, entry Entry) (Totals, error) {
	entry.State = Expunging
	if err := Save(ctx, files, entry); err != nil {
		return Totals{}, err
	}
	return Discard(ctx, files, entry)
}

// Discard deletes an entry that nothing can restore from, its manifest last.
func Discard(ctx context.Context, files Files, entry Entry) (held Totals, err error) {
	err = files.Clear(ctx, entry.Dir, func(object store.Object) bool {
		if entry.IsContent(object) {
			held.Objects++
			held.Bytes += object.Size
		}
		return object.Location == entry.manifest()
	})
	if err != nil {
		return Totals{}, err
	}
	return held, files.Clear(ctx, entry.Dir, func(store.Object) bool { return false })
}
