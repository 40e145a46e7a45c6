package trash_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/memstore"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

func at(key string) store.Location { return store.Location{Bucket: "b", Key: key} }

type fixture struct {
	trash.Bin
	t      *testing.T
	bucket *memstore.Store
}

func newFixture(t *testing.T) fixture {
	bucket := memstore.New(memstore.Quirks{}, "b")
	return fixture{trash.Bin{Root: at("wh/.Trash/"), Files: trash.Over(bucket)}, t, bucket}
}

func (f fixture) write(to store.Location, content string) store.Object {
	etag, err := f.bucket.Write(f.t.Context(), store.Target{Location: to}, []byte(content))
	require.NoError(f.t, err)
	return store.Object{Location: to, Size: int64(len(content)), ETag: etag}
}

// entry makes a closed entry that holds one file of the table.
func (f fixture) entry(job, table string) trash.Entry {
	entry := trash.Entry{Job: job, Kind: "rm", Table: at(table), Opened: time.Now()}.Close(trash.Done)
	entry.Dir = f.Root.Join(trash.NewName(entry.Opened, job, entry.Table)).Dir()
	require.NoError(f.t, f.Save(f.t.Context(), entry))
	require.NoError(f.t, f.Put(f.t.Context(), entry, f.write(at(table+"f"), job)))
	return entry
}

func TestOnlyTheListedVersionOfAFileIsSaved(t *testing.T) {
	f := newFixture(t)
	entry := f.entry("first", "wh/t/")
	listed := f.write(at("wh/t/g"), "old")
	f.write(listed.Location, "rewritten")
	require.ErrorIs(t, f.Put(t.Context(), entry, listed), store.ErrPrecondition)
	require.Error(t, f.Put(t.Context(), entry, f.write(at("wh/t/f"), "second")), "a saved file is never replaced")
	held, err := f.Count(t.Context(), entry, entry.Dir)
	require.NoError(t, err)
	assert.Equal(t, trash.Totals{Objects: 1, Bytes: int64(len("first"))}, held)
}

func TestNamesTellTablesApartAndADamagedEntryHidesNoOther(t *testing.T) {
	f := newFixture(t)
	mine, damaged := f.entry("mine", "wh/t/"), f.entry("damaged", "wh/u/")
	f.write(damaged.Dir.Join("_s3mover/entry.json"), "{")
	f.write(f.Root.Join("Current/f"), "Hadoop's")

	names, err := f.Names(t.Context(), trash.Of(at("wh/t/")))
	require.NoError(t, err)
	assert.Equal(t, []string{mine.Name()}, names)
	assert.True(t, trash.Of(at("wh/t/"))("270101000000-untagged"), "the first release's names have no tag")

	names, err = f.Names(t.Context(), trash.Around(at("wh/")))
	require.NoError(t, err)
	listing, err := f.List(t.Context(), names)
	require.NoError(t, err)
	require.Len(t, listing.Entries, 1)
	require.Len(t, listing.Unreadable, 1)
	assert.Equal(t, []string{"mine", damaged.Name()}, []string{listing.Entries[0].Job, listing.Unreadable[0].Name})
}

// stopping is Files whose deletes fail.
type stopping struct{ trash.Files }

func (stopping) Clear(context.Context, store.Location, func(store.Object) bool) error {
	return store.ErrUnavailable
}

func TestAnExpungeMarksItsEntryBeforeItDeletes(t *testing.T) {
	f := newFixture(t)
	entry := f.entry("job", "wh/t/")
	_, err := trash.Bin{Root: f.Root, Files: stopping{f.Files}}.Expunge(t.Context(), entry)
	require.ErrorIs(t, err, store.ErrUnavailable)
	entry, err = f.Read(t.Context(), entry.Name())
	require.NoError(t, err)
	assert.Equal(t, trash.Expunging, entry.State)

	held, err := f.Expunge(t.Context(), entry)
	require.NoError(t, err)
	assert.EqualValues(t, 1, held.Objects)
	left, err := f.bucket.List(t.Context(), store.Query{Prefix: f.Root})
	require.NoError(t, err)
	assert.Empty(t, left.Objects)
}

func TestAnEntryExpiresWhenItsOwnJobSaid(t *testing.T) {
	closed := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	stored := trash.Entry{State: trash.Done, Closed: closed, KeepSeconds: 3600}
	assert.Equal(t, closed.Add(time.Hour), stored.Expires(time.Minute))
	assert.Equal(t, closed.Add(time.Hour), stored.Expires(30*24*time.Hour))

	older := trash.Entry{State: trash.Done, Closed: closed}
	assert.Equal(t, closed.Add(trash.DefaultKeep), older.Expires(time.Minute))
	assert.Equal(t, closed.Add(30*24*time.Hour), older.Expires(30*24*time.Hour))
	assert.Zero(t, trash.Entry{State: trash.Open, KeepSeconds: 1}.Expires(0))
}
