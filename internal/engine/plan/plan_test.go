package plan_test

import (
	"bytes"
	"compress/gzip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

const header = `{"format":"s3mover-plan","version":1,"state":"planned","kind":"load","table":"/wh/t/","source":"/stage/","trash":"/wh/.Trash/","scope":[""]}` + "\n"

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
	file := plan.FileOf(store.Object{Location: dir.Join("a\xfe\n\"%2F\uFFFD"), Size: 3, ETag: "e", Class: "STANDARD_IA"}, dir)
	whole := &plan.Plan{
		Header: plan.Header{
			State: plan.Committed, Kind: "load", Opened: time.Unix(1, 2).UTC(), Scope: partition.NewScope("p=\xff/"),
			Table: store.Location{Key: "t/"}, Source: dir, Trash: store.Location{Bucket: "b", Key: ".Trash/"},
		},
		Partitions: []*plan.Partition{{
			Dir: "p=%3A/", Old: []plan.File{file}, Kept: []plan.File{file}, New: []plan.Incoming{{File: file, Modified: 7, Arrival: &plan.Arrival{Renamed: "b", Result: "r"}}},
		}},
		Discards: []plan.Incoming{{File: file, Modified: 8}},
	}
	encoded, err := whole.Encode()
	data := encoded.Data
	require.NoError(t, err)
	back, err := plan.Decode(data)
	require.NoError(t, err)
	assert.Equal(t, whole, back)

	for cut := range data {
		_, err := plan.Decode(data[:cut])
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
		_, err := plan.Decode(zipped(t, text))
		require.ErrorContains(t, err, want)
		assert.True(t, format.Unreadable(err))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(header + `{"partition":{"dir":"p=1/","from":""}}` + "\n" + `{"new":{"name":"a","size":1,"etag":"e"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		decoded, err := plan.Decode(zipped(t, text))
		if err != nil {
			require.True(t, format.Unreadable(err))
			return
		}
		require.NoError(t, decoded.Check())
	})
}
