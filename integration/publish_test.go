package integration_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/internal/testing/testenv"
	"github.com/s3mover/s3mover/store"
)

type sale struct {
	Day, Run string
	Amount   int64
}

// parquetOutput lays rows out as Spark would.
func parquetOutput(t *testing.T, run string, days ...string) (files, []sale) {
	t.Helper()
	output := files{}
	var all []sale
	for _, day := range days {
		for part := range 3 {
			rows := []sale{{day, run, int64(part)}, {day, run, int64(100 + part)}}
			var file bytes.Buffer
			require.NoError(t, parquet.Write(&file, rows))
			output[fmt.Sprintf("day=%s/part-%05d-%s.c000.parquet", day, part, run)] = file.String()
			all = append(all, rows...)
		}
	}
	return output, all
}

// queryTable reads every object, as a reader that globs would.
func queryTable(sh *clitest.Shell) (all []sale) {
	for name, content := range sh.Files("wh/t/") {
		rows, err := parquet.Read[sale](strings.NewReader(content), int64(len(content)))
		require.NoError(sh.T, err, name)
		all = append(all, rows...)
	}
	return all
}

func TestPublishParquetAndUndo(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	replaced, replacedRows := parquetOutput(t, "first", "1", "2")
	kept, keptRows := parquetOutput(t, "first", "10")
	staged, stagedRows := parquetOutput(t, "second", "1", "2", "3")
	staged["_SUCCESS"], staged["day=1/"] = "", ""
	sh.Seed("wh/t/", replaced)
	sh.Seed("wh/t/", kept)
	sh.Seed("stage/", staged)

	plan := sh.Must("load", "--overwrite", "--dry-run", "S3:stage", "S3:wh/t")
	assert.Equal(t, []int{6, 9}, []int{strings.Count(plan.Out, "trash s3://"), strings.Count(plan.Out, "move s3://")})
	records, summary := sh.Must("load", "--overwrite", "--json", "S3:stage/", "S3:wh/t").Records(t)
	assert.Len(t, records, 15)
	assert.Subset(t, summary, map[string]any{"objects": 9.0, "partitions": 3.0, "trashed": 6.0, "failed": 0.0})
	for _, field := range []string{"job", "bytes", "requests", "seconds"} {
		assert.NotZero(t, summary[field], field)
	}
	assert.ElementsMatch(t, append(stagedRows, keptRows...), queryTable(sh))
	assert.Equal(t, replaced, trashed(sh))
	assert.Empty(t, sh.Files("stage"))

	assert.Contains(t, sh.Must("trash", "list", "S3:wh/t").Out, "job "+summary["job"].(string))
	assert.Contains(t, sh.Must("undo", "S3:wh/t").Out, "put back 6 files")
	assert.ElementsMatch(t, append(replacedRows, keptRows...), queryTable(sh))
	assert.Empty(t, sh.Must("trash", "expunge", "-q", "--set", "fs.trash.interval=0", "S3:wh").Out)
	assert.Empty(t, sh.Files("wh/.Trash"))
}

func TestLoadBetweenLocalAndS3(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Seed("wh/t/", version("old", 2, 2))
	require.NoError(t, testenv.WriteTree(sh.Dir+"/out", version("new", 2, 2)))
	sh.Must("load", "--overwrite", "out", "S3:wh/t")
	assert.Equal(t, version("new", 2, 2), sh.Files("wh/t/"))
	assert.NoDirExists(t, sh.Dir+"/out")

	sh.Seed("stage/", version("new", 2, 2))
	sh.Must("load", "S3:stage", "local/t")
	local, err := testenv.ReadTree(sh.Dir + "/local/t")
	require.NoError(t, err)
	assert.Equal(t, version("new", 2, 2), local)
}

func TestOddKeysArriveByteForByte(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	odd := files{}
	names := []string{"a b", "a+b", "a%20b", "q?x=1&y", "esc\x1b[31m", "line\nbreak", "é/日本語", "<x>'\""}
	for _, name := range names {
		odd[name] = name
	}
	sh.Seed("one/", odd)
	sh.Must("mv", "S3:one", "S3:two")
	sh.Must("mv", "S3:two", "local")
	sh.Must("mv", "local", "S3:three")
	sh.Must("rm", "S3:three")
	sh.Must("trash", "restore", "S3:three")
	assert.Equal(t, odd, sh.Files("three/"))
	assert.Empty(t, sh.Files("one"))

	listed := sh.Must("ls", "-r", "S3:three").Out
	assert.Equal(t, len(odd), strings.Count(listed, "\n"))
	assert.Contains(t, listed, `esc\x1b[31m`)
	records, _ := sh.Must("ls", "-r", "--json", "S3:three/é", "S3:three/line\nbreak").Records(t)
	assert.Equal(t, sh.At("three/é/日本語"), records[0]["location"])
	assert.Equal(t, sh.At("three/line\nbreak"), records[1]["location"])
}

func TestAMoveKeepsMetadataAtEverySize(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	options := minio.PutObjectOptions{
		ContentType:        "text/csv",
		CacheControl:       "no-store",
		ContentDisposition: "attachment",
		StorageClass:       "REDUCED_REDUNDANCY",
		UserMetadata:       map[string]string{"Owner": "etl"},
		UserTags:           map[string]string{"team": "a b"},
	}
	sizes := files{"small": "content", "large": strings.Repeat("0123456789abcdef", 11<<16)}
	for name, content := range sizes {
		require.NoError(t, sh.PutWith(t.Context(), "src/"+name, content, options))
	}
	sh.Must("mv", "--set", "fs.s3a.multipart.threshold=5M", "--set", "fs.s3a.multipart.size=5M", "S3:src", "S3:dst")
	assert.True(t, assert.ObjectsAreEqual(sizes, sh.Files("dst/")))
	for name := range sizes {
		info, err := sh.Client.StatObject(t.Context(), sh.Name, "dst/"+name, minio.StatObjectOptions{})
		require.NoError(t, err)
		tags, err := sh.Client.GetObjectTagging(t.Context(), sh.Name, "dst/"+name, minio.GetObjectTaggingOptions{})
		require.NoError(t, err)
		assert.Equal(t, options.ContentType, info.ContentType)
		assert.Equal(t, options.CacheControl, info.Metadata.Get("Cache-Control"))
		assert.Equal(t, options.ContentDisposition, info.Metadata.Get("Content-Disposition"))
		assert.Equal(t, options.StorageClass, info.Metadata.Get("X-Amz-Storage-Class"))
		assert.Equal(t, "etl", info.UserMetadata["Owner"])
		assert.Equal(t, options.UserTags, tags.ToMap())
		assert.Equal(t, name == "large", strings.HasSuffix(info.ETag, "-3"), "only the large file has parts")
	}
}

func TestAMovePastTheFiveGiBCopyLimit(t *testing.T) {
	t.Parallel()
	sh := clitest.NewFake(t, s3test.Profile{})
	_, err := sh.Fake.WriteZeros(store.Target{Location: store.Location{Bucket: sh.Name, Key: "src/huge"}}, 6<<30)
	require.NoError(t, err)
	sh.Must("mv", "--set", "fs.s3a.multipart.threshold=1T", "--set", "fs.s3a.multipart.size=1G", "S3:src", "S3:dst")
	objects, err := sh.List(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, objects, 1)
	assert.Equal(t, []any{"dst/huge", int64(6 << 30)}, []any{objects[0].Key, objects[0].Size})
}

func TestAParallelListingAgreesWithASerialOne(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	keys := files{}
	for i := range 3300 {
		// Dots, spaces and dashes around "/" are where MinIO's start-after has traps.
		keys[fmt.Sprintf([]string{"d%04d/.f%d", "d%04d-x/é %d", "d%04d.y/[%d", "d%04d0%d"}[i%4], i/40, i)] = ""
	}
	sh.Seed("t/", keys)
	serial, err := sh.List(t.Context(), "t/")
	require.NoError(t, err)
	records, summary := sh.Must("ls", "-r", "--json", "S3:t").Records(t)
	require.Len(t, records, len(keys))
	for i, object := range serial {
		require.Equal(t, sh.At(object.Key), records[i]["location"])
	}
	assert.Greater(t, summary["requests"], 4.0, "the listing was split")
}
