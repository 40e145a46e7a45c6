package local_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/storetest"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/store/local"
)

func scratch(t *testing.T) store.Location {
	t.Helper()
	root, err := store.Parse(t.TempDir() + "/")
	require.NoError(t, err)
	return root
}

func TestContract(t *testing.T) {
	storetest.Run(t, storetest.Subject{Store: &local.Store{}, Root: scratch(t), Conditional: true, FileSystem: true})
}

func TestNothingIsReachedThroughALinkOrDots(t *testing.T) {
	s, root, outside := &local.Store{}, scratch(t), scratch(t)
	secret := outside.Join("secret").String()
	require.NoError(t, os.WriteFile(secret, []byte("s"), 0o600))
	require.NoError(t, os.Symlink(outside.String(), root.Join("dir").String()))
	require.NoError(t, os.Symlink(secret, root.Join("file").String()))

	page, err := s.List(t.Context(), store.Query{Prefix: root})
	require.NoError(t, err)
	require.Len(t, page.Objects, 2)
	require.ErrorIs(t, page.Objects[1].Unreadable, store.ErrNotRegular)
	require.Error(t, s.Read(t.Context(), store.Object{Location: root.Join("file")}, 0, make([]byte, 1)))
	for key, want := range map[string]error{"dir/secret": store.ErrNotRegular, "../" + outside.Name() + "/secret": store.ErrBadKey} {
		at := root.Join(key)
		_, err = s.Write(t.Context(), store.Target{Location: at}, nil)
		require.ErrorIs(t, err, want)
		_, err = s.List(t.Context(), store.Query{Prefix: at})
		require.ErrorIs(t, err, want)
		failures, err := s.Delete(t.Context(), []store.Object{{Location: at}})
		require.NoError(t, err)
		require.ErrorIs(t, failures[0], want)
	}
	content, err := os.ReadFile(secret)
	require.NoError(t, err)
	assert.Equal(t, "s", string(content))
}
