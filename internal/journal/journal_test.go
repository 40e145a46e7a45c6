package journal_test

import (
	"bytes"
	"compress/gzip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

const header = `{"format":"s3mover-plan","version":1,"state":"planned","table":"/wh/t/","source":"/stage/","trash":"/wh/.Trash/","scope":[""]}` + "\n"

func zipped(tb testing.TB, text string) []byte {
	tb.Helper()
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	_, err := zipper.Write([]byte(text))
	require.NoError(tb, err)
	require.NoError(tb, zipper.Close())
	return out.Bytes()
}

func TestAPlanSurvivesStorageByteForByte(t *testing.T) {
	dir := store.Location{Key: "stage\xff%41/"}
	file := journal.FileOf(store.Object{Location: dir.Join("a\xfe\n\"%2F\uFFFD"), Size: 3, ETag: "e", Class: "STANDARD_IA"}, dir)
	plan := &journal.Plan{
		Header: journal.Header{
			State: journal.Committed, Opened: time.Unix(1, 2).UTC(), Scope: partition.NewScope("p=\xff/"),
			Table: store.Location{Key: "t/"}, Source: dir, Trash: store.Location{Bucket: "b", Key: ".Trash/"},
		},
		Partitions: []*journal.Partition{{
			Dir: "p=%3A/", Old: []journal.File{file}, Kept: []journal.File{file}, New: []journal.Incoming{{File: file, Modified: 7, Arrival: &journal.Arrival{Renamed: "b", Result: "r"}}},
		}},
		Litter: []journal.File{file},
	}
	encoded, err := plan.Encode()
	data := encoded.Data
	require.NoError(t, err)
	back, err := journal.Decode(data)
	require.NoError(t, err)
	assert.Equal(t, plan, back)

	for cut := range data {
		_, err := journal.Decode(data[:cut])
		require.ErrorIs(t, err, format.ErrDamaged, "cut to %d bytes", cut)
	}
}

func TestAPlanIsCheckedLikeAnyInput(t *testing.T) {
	part := `{"partition":{"dir":"p=1/","from":""}}` + "\n"
	for text, want := range map[string]string{
		`{"format":"s3mover-plan","version":2,"table":7}`:                                            "newer s3mover",
		`{"format":"other","version":1}`:                                                             "not a versioned s3mover-plan",
		header + `{"old":{"name":"a","etag":"e"}}`:                                                   "line 2",
		header + part + `{"old":{"name":"../../etc/passwd","etag":"e"}}`:                             `the segment ".."`,
		header + part + `{"new":{"name":"a","etag":"e","renamed":"../x"}}`:                           `the segment ".."`,
		header + part + `{"old":{"name":"a"}}`:                                                       "no ETag",
		header + part + `{"old":{"name":"b","etag":"e"}}` + "\n" + `{"old":{"name":"a","etag":"e"}}`: "out of order",
	} {
		_, err := journal.Decode(zipped(t, text))
		require.ErrorContains(t, err, want)
		assert.True(t, format.Unreadable(err))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(header + `{"partition":{"dir":"p=1/","from":""}}` + "\n" + `{"new":{"name":"a","size":1,"etag":"e"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		plan, err := journal.Decode(zipped(t, text))
		if err != nil {
			require.True(t, format.Unreadable(err))
			return
		}
		require.NoError(t, plan.Check())
	})
}
