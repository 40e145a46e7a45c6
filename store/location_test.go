package store_test

import (
	"os"
	"path/filepath"
	"strings"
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
		"s3://b":                   "s3://b/",
		"S3A://b/T/":               "s3://b/T/",
		"\ts3n://b/a//../%20+?":    "s3://b/a//../%20+?",
		"new/x/":                   dir + "/new/x/",
		"link/new":                 dir + "/real/deep/new",
		"link/..":                  dir + "/real",
		"file://" + dir + "/a%20b": dir + "/a%20b",
		"file:" + dir:              dir,
		"./s3:x":                   dir + "/s3:x",
		"ts=12:30":                 dir + "/ts=12:30",
	} {
		at, err := store.Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, at.String())
	}
	for text, want := range map[string]string{
		" ":                    "empty",
		"s3:/b/k":              "two slashes",
		"s3:b":                 "two slashes",
		"s3:///k":              "not a bucket name",
		"s3://host:9000/b":     "--endpoint-url",
		"gs://b":               "not supported",
		"file://relative":      "absolute path",
		"s3://b--az1--x-s3/k":  "directory bucket",
		"missing/../x":         "no such file",
		"s3://id:hunter2@b/k":  "cannot hold credentials",
		"s3://id:hun/ter2@b/k": "cannot hold credentials",
		"s3://b/caf\xe9":       "not valid UTF-8",
	} {
		_, err := store.Parse(text)
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hun")
	}
}

func TestOneClusterHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"hdfs://nn/T":                "hdfs://nn/T",
		"hdfs://nn:8020/T":           "hdfs://nn/T",
		"hdfs://NN:8020/T":           "hdfs://nn/T",
		"hdfs://NN.Example.com/T":    "hdfs://nn.example.com/T",
		"hdfs://NN:9000/T":           "hdfs://nn:9000/T",
		"hdfs://nn:18020/T":          "hdfs://nn:18020/T",
		"hdfs://[FE80::1]:8020/T":    "hdfs://[fe80::1]/T",
		"hdfs://ProdService/T:8020x": "",
		"hdfs://ProdService/T":       "hdfs://ProdService/T",
	} {
		parsed, err := store.Parse(text)
		if want == "" {
			require.ErrorIs(t, err, store.ErrBadKey)
			continue
		}
		require.NoError(t, err, text)
		var stored store.Location
		require.NoError(t, stored.UnmarshalText([]byte(text)))
		assert.Equal(t, want, parsed.String())
		assert.Equal(t, parsed, stored)
	}
}

func TestCheckRefusesWhatTheStoreCannotHold(t *testing.T) {
	name := func(length int) string { return strings.Repeat("x", length) }
	deep := func(length int) string { return strings.Repeat(name(99)+"/", length/100) + name(length%100) }
	const s3, local, hdfs = "b", "", "hdfs://nn"
	for _, c := range []struct{ bucket, key, want string }{
		{s3, name(1024), ""},
		{s3, name(1025), "S3 allows 1024"},
		{s3, "caf\xe9", "not valid UTF-8"},
		{local, "caf\xe9", ""},
		{local, "d/" + name(255) + "/", ""},
		{local, "d/" + name(256), "allows 255"},
		{local, deep(950), ""},
		{local, deep(4095), "path is too long"},
		{hdfs, "caf\xe9", "not valid UTF-8"},
		{hdfs, name(256) + "/f", "allows 255"},
		{hdfs, deep(7950), ""},
		{hdfs, deep(8001), "path is too long"},
		{hdfs, deep(7900) + name(70) + "/f", "path is too long"},
		{hdfs, strings.Repeat("d/", 1000) + "f", "too deep"},
	} {
		err := store.Location{Bucket: c.bucket, Key: c.key}.Check()
		if c.want == "" {
			assert.NoError(t, err)
			continue
		}
		assert.ErrorIs(t, err, store.ErrBadKey, c.want)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestAStoredLocationOpensEvenIfItCannotBeWritten(t *testing.T) {
	var at store.Location
	require.NoError(t, at.UnmarshalText([]byte("s3://b/caf%E9")))
	assert.Equal(t, "caf\xe9", at.Key)
	assert.ErrorIs(t, at.UnmarshalText([]byte("/a/../b")), store.ErrBadKey)
}

func TestContainsGoesByWholeSegments(t *testing.T) {
	table := store.Location{Bucket: "b", Key: "t"}
	for key, want := range map[string]bool{
		"t": true, "t/": true, "t/p=1/f": true, "t2": false, "t2/f": false, "": false,
	} {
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
