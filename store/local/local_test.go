package local_test

import (
	"os"
	"strings"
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
	for key, want := range map[string]error{
		"dir/secret":                       store.ErrNotRegular,
		"../" + outside.Name() + "/secret": store.ErrBadKey,
	} {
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

func TestAWriteWhoseUnfinishedFileWasClearedIsSettled(t *testing.T) {
	s, root := &local.Store{}, scratch(t)
	upload, err := s.Begin(t.Context(), store.Target{Location: root.Join("d/f")})
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(root.Join("d").String()))
	_, err = upload.Complete(t.Context())
	assert.ErrorIs(t, err, store.ErrUnavailable)
	assert.ErrorIs(t, err, store.ErrSettled)
}

func TestTheLongestNamesThatPassTheCheckCanBeUsed(t *testing.T) {
	s, root := &local.Store{}, scratch(t)
	deepest := root
	for deepest.Join("directory/f").Check() == nil {
		deepest = deepest.Join("directory/")
	}
	for _, at := range []store.Location{root.Join(strings.Repeat("x", 255)), deepest.Join("f")} {
		_, err := s.Write(t.Context(), store.Target{Location: at}, []byte("content"))
		require.NoError(t, err)
		page, err := s.List(t.Context(), store.Query{Prefix: at})
		require.NoError(t, err)
		assert.Len(t, page.Objects, 1)
	}
}
