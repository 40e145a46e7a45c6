package storetest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/store"
)

// traits compares what a store says of itself with what the other clauses show that it does.
func traits(t *testing.T, s Subject) {
	file := s.put(t, s.to("dir/f"), "content")
	claimed := s.Traits(s.Root)
	assert.Equal(t, s.Versioned, claimed.Versioned)
	assert.Equal(t, s.FileSystem, claimed.Directories)
	assert.Equal(t, s.Root.IsLocal(), claimed.Local)
	if claimed.Conditions {
		assert.True(t, s.Conditional, "the store claims conditions that it ignores")
	}
	if !claimed.Renames {
		require.ErrorIs(t, s.Rename(t.Context(), file, s.to("renamed")), store.ErrUnsupported)
	}
	if claimed.Links {
		etag, err := s.Copy(t.Context(), file, s.to("link"))
		require.NoError(t, err)
		assert.Equal(t, file.ETag, etag, "a link is the same file as its source")
	}
}

// hiddenKeys gives one name to both an object and a directory, where the store allows that.
func hiddenKeys(t *testing.T, s Subject) {
	s.put(t, s.to("a/b"), "below")
	s.put(t, s.to("a/c/d"), "far below")
	if s.FileSystem || s.NoBackslash {
		assert.False(t, s.Traits(s.Root).HidesKeys)
		return
	}
	object := s.put(t, s.to("a"), "above")
	all, below := store.Query{Prefix: s.Root}, store.Query{Prefix: s.Root.Join("a/")}
	if !s.Traits(s.Root).HidesKeys {
		assert.Equal(t, []string{"a", "a/b", "a/c/d"}, s.names(t, all))
		return
	}
	assert.Equal(t, []string{"a"}, s.names(t, all))
	assert.Equal(t, []string{"a"}, s.names(t, store.Query{Prefix: s.Root, Shallow: true}))
	assert.Empty(t, s.names(t, below))
	assert.Equal(t, []string{"a/c/d"}, s.names(t, store.Query{Prefix: s.Root.Join("a/c/")}))
	assert.Equal(t, "below", s.get(t, "a/b"))

	require.Empty(t, s.remove(t, object))
	// In a versioned bucket of MinIO, the delete marker goes on hiding them.
	if !s.Versioned {
		assert.Equal(t, []string{"a/b", "a/c/d"}, s.names(t, below))
	}
}
