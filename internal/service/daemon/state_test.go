package daemon

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/mover"
)

// released copies the state file of the first release, which must never change.
func released(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/state-v1")))
	return filepath.Join(dir, "state.db")
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func TestTheFirstReleasesStateOpens(t *testing.T) {
	s, err := openState(released(t), 10)
	require.NoError(t, err)
	defer func() { require.NoError(t, s.db.Close()) }()
	var records []Record
	require.NoError(t, s.load(func(record Record) { records = append(records, record) }))
	require.Len(t, records, 2)
	assert.Equal(t, Succeeded, records[0].State)
	assert.EqualValues(t, 3, records[0].Summary.Objects)
	assert.Equal(t, Queued, records[1].State)
	assert.Equal(t, mover.Job{
		Kind:        mover.Load,
		Source:      "s3://b/stage",
		Destination: "s3://b/wh/t",
		Overwrite:   true,
		Settings:    map[string]string{"hive.mv.files.threads": "4"},
	}, records[1].Job)

	id, err := s.jobWithKey("run42")
	require.NoError(t, err)
	assert.Equal(t, records[1].ID, id)
	tables, err := s.tables()
	require.NoError(t, err)
	assert.EqualValues(t, 60, tables["s3://b/wh/t/"].KeepMinutes)
}

func TestNewerOrDamagedContentIsLeftAlone(t *testing.T) {
	const newerTag = `{"format":"s3mover-daemon-state","version":2}`
	for name, c := range map[string]struct {
		bucket, key, value string
		want               error
	}{
		"a newer format":      {metaBucket, formatKey, newerTag, format.ErrNewer},
		"half a tag":          {metaBucket, formatKey, `{"form`, format.ErrDamaged},
		"half a job":          {jobsBucket, "1", `{"id":"1","sta`, format.ErrDamaged},
		"a job with no state": {jobsBucket, "1", `{"id":"1"}`, format.ErrDamaged},
		"bytes in an id":      {keysBucket, "run42", "\"\xff\"", format.ErrDamaged},
		"half a table":        {tablesBucket, "s3://b/t/", `{"last`, format.ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			path := released(t)
			db, err := bolt.Open(path, 0o600, nil)
			require.NoError(t, err)
			require.NoError(t, db.Update(func(tx *bolt.Tx) error {
				return tx.Bucket([]byte(c.bucket)).Put([]byte(c.key), []byte(c.value))
			}))
			require.NoError(t, db.Close())
			before := read(t, path)
			_, err = openState(path, 10)
			require.ErrorIs(t, err, c.want)
			assert.Equal(t, before, read(t, path))
		})
	}
}

// busyState returns a state file with enough jobs to have branch pages and free ones, cut to the pages in use.
func busyState(t *testing.T) []byte {
	t.Helper()
	path := released(t)
	s, err := openState(path, 1000)
	require.NoError(t, err)
	s.db.NoSync = true
	for i := range 60 {
		record := Record{State: Queued, IdempotencyKey: fmt.Sprint("key", i), Job: mover.Job{Kind: mover.List}}
		require.NoError(t, s.add(&record, "random"))
	}
	var used int64
	require.NoError(t, s.db.View(func(tx *bolt.Tx) error {
		used = tx.Size()
		return nil
	}))
	require.NoError(t, s.db.Close())
	return read(t, path)[:used]
}

// openDamaged reports whether a damaged file was refused. If not, the damage must be harmless.
func openDamaged(t *testing.T, content []byte) (refused bool) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "state.db")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	s, err := openState(path, 10)
	if err != nil {
		require.True(t, format.Unreadable(err), err)
		require.ErrorContains(t, err, path)
		require.True(t, bytes.Equal(content, read(t, path)), "the file was changed")
		return true
	}
	s.db.NoSync = true
	require.NoError(t, s.load(func(Record) {}))
	record := Record{State: Succeeded}
	require.NoError(t, s.add(&record, "random"))
	_, err = s.end(record, 0)
	require.NoError(t, err)
	require.NoError(t, s.db.Close())
	return false
}

func TestATruncatedStateIsRefused(t *testing.T) {
	whole := busyState(t)
	require.False(t, openDamaged(t, whole))
	for size := 0; size < len(whole); size += 1024 {
		assert.True(t, openDamaged(t, whole[:size]), "cut to %d bytes", size)
	}
}

func TestGarbageInAPageIsRefusedOrHarmless(t *testing.T) {
	const pageSize = 4096
	whole := busyState(t)
	random := rand.NewChaCha8([32]byte{})
	refused := 0
	for page := 0; page < len(whole); page += pageSize {
		// These hit each field of a page's header and of its first element, and then its data.
		for _, span := range [][2]int{
			{0, pageSize}, {0, 8}, {8, 10}, {10, 12}, {12, 16}, {16, 20}, {20, 24}, {24, 28}, {28, 32},
			{16, pageSize}, {200, 264},
		} {
			for _, zeros := range []bool{true, false} {
				damaged := bytes.Clone(whole)
				part := damaged[page+span[0] : page+span[1]]
				clear(part)
				if !zeros {
					_, _ = random.Read(part)
				}
				if openDamaged(t, damaged) {
					refused++
				}
			}
		}
	}
	assert.Positive(t, refused)
}
