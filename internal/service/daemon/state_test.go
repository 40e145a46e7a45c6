package daemon

import (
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

func TestTheFirstReleasesStateOpens(t *testing.T) {
	s, err := openState(released(t), 10)
	require.NoError(t, err)
	defer func() { require.NoError(t, s.db.Close()) }()
	var records []Record
	require.NoError(t, s.load(func(record Record) { records = append(records, record) }))
	require.Len(t, records, 2)
	assert.Equal(t, []any{Succeeded, int64(3)}, []any{records[0].State, records[0].Summary.Objects})
	want := mover.Job{Kind: mover.Load, Source: "s3://b/stage", Destination: "s3://b/wh/t", Overwrite: true, Settings: map[string]string{"hive.mv.files.threads": "4"}}
	assert.Equal(t, []any{Queued, want}, []any{records[1].State, records[1].Job})
	id, err := s.jobWithKey("run42")
	assert.Equal(t, []any{records[1].ID, nil}, []any{id, err})
	tables, err := s.tables()
	assert.Equal(t, []any{60.0, nil}, []any{tables["s3://b/wh/t/"].KeepMinutes, err})
}

func TestNewerOrDamagedStateIsLeftAlone(t *testing.T) {
	for tag, want := range map[string]error{`{"format":"s3mover-daemon-state","version":2}`: format.ErrNewer, `{"form`: format.ErrDamaged} {
		path := released(t)
		db, err := bolt.Open(path, 0o600, nil)
		require.NoError(t, err)
		require.NoError(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte(tag)) }))
		require.NoError(t, db.Close())
		before, err := os.ReadFile(path)
		require.NoError(t, err)
		_, err = openState(path, 10)
		require.ErrorIs(t, err, want)
		after, err := os.ReadFile(path)
		assert.Equal(t, []any{before, nil}, []any{after, err})
	}
}
