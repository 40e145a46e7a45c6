package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/store"
)

func TestParse(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(dir+"/real/deep", 0o777))
	require.NoError(t, os.Symlink("real/deep", dir+"/link"))
	t.Chdir(dir)
	for text, want := range map[string]string{
		"s3://b": "s3://b/", "S3A://b/T/": "s3://b/T/", "\ts3n://b/a//../%20+?": "s3://b/a//../%20+?",
		"new/x/": dir + "/new/x/", "link/new": dir + "/real/deep/new", "link/..": dir + "/real",
		"file://" + dir + "/a%20b": dir + "/a%20b", "file:" + dir: dir, "./s3:x": dir + "/s3:x", "ts=12:30": dir + "/ts=12:30",
	} {
		at, err := store.Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, at.String())
	}
	for text, want := range map[string]string{
		" ": "empty", "s3:/b/k": "two slashes", "s3:b": "two slashes", "s3:///k": "not a bucket name", "s3://host:9000/b": "--endpoint-url",
		"gs://b": "not supported", "file://relative": "absolute path", "s3://b--az1--x-s3/k": "directory bucket", "missing/../x": "no such file",
		"s3://id:hunter2@b/k": "cannot hold credentials", "s3://id:hun/ter2@b/k": "cannot hold credentials",
	} {
		_, err := store.Parse(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hun")
	}
}

func TestContainsGoesByWholeSegments(t *testing.T) {
	table := store.Location{Bucket: "b", Key: "t"}
	for key, want := range map[string]bool{"t": true, "t/": true, "t/p=1/f": true, "t2": false, "t2/f": false, "": false} {
		assert.Equal(t, want, table.Contains(table.WithKey(key)), key)
	}
	assert.False(t, table.Contains(store.Location{Key: "t"}))
}

func FuzzLocation(f *testing.F) {
	for _, seed := range []string{"b/k", "b//../%zz/", "b/\xff", "b", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		at, err := store.Parse("s3://" + rest)
		if err != nil {
			return
		}
		text, err := at.MarshalText()
		require.NoError(t, err)
		var back store.Location
		require.NoError(t, back.UnmarshalText(text))
		require.Equal(t, at, back)
		require.True(t, at.Parent().Contains(at))
		require.LessOrEqual(t, len(at.Ancestors()), len(at.Key))
	})
}
