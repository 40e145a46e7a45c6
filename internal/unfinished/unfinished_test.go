package unfinished_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/unfinished"
)

func signsOf(keys string) []unfinished.Sign {
	var watch unfinished.Watch
	for key := range strings.FieldsSeq("p=1/part-0.parquet " + keys) {
		watch.Add(key)
	}
	return watch.Signs()
}

func TestUnfinishedOutput(t *testing.T) {
	for keys, writer := range map[string]string{
		"_temporary/0/_temporary/attempt_1/p=1/f": "file committer",
		"_temporary/0/":                                    "file committer",
		"_temporary/0/_SUCCESS p=1/_SUCCESS":               "file committer",
		"__magic_job-7/tasks/a/__base/p=1/f.pending":       "magic",
		".emrfs_staging_0_attempt_1/f":                     "EMR",
		"_DYN0.53/p=1/f":                                   "HCatalog",
		".spark-staging-9f/p=2/f _SUCCESS":                 "Spark",
		".hive-staging_hive_2027/_tmp.-ext-10000/000000_0": "Hive",
		"p=1/_tmp.000001_0":                                "Hive",
		"_impala_insert_staging/q/f":                       "Impala",
		"p=1/.part-a-0.inprogress.b1 _SUCCESS":             "Flink",
		"p=1/_part-0-0.pending":                            "Flink",
		"p=1/_part-a-0_tmp_b1":                             "Flink",
		".staging_1798/task-0/f":                           "Flink",
		".temp-beam-1/f":                                   "Beam",
		"+tmp/topic/f":                                     "Kafka",
		"p=1/.tmp-sort.f.0":                                "Trino",
		".distcp.tmp.attempt_1":                            "DistCp",
		"p=1/f._COPYING_":                                  "hadoop fs",
		"p=1/f.1a2b.partial":                               "rclone",
		"p=1/FlumeData.1.tmp":                              "Flume",

		"p=1/_started_7 p=1/_started_8 p=1/_committed_8 p=2/_committed_7 _SUCCESS": "Databricks",
	} {
		signs := signsOf(keys)
		require.Len(t, signs, 1, keys)
		assert.Equal(t, strings.Fields(keys)[0], signs[0].Key)
		assert.Contains(t, signs[0].Writer, writer)
	}
}

func TestFinishedOutput(t *testing.T) {
	for _, keys := range []string{
		"", "_temporary/0/attempt_2/f _SUCCESS", "_temporary_$folder$", ".hive-staging_hive_2027/", "_metadata",
		"p=1/_committed_7 p=1/_started_7 p=1/_committed_vacuum9", "p=1/..part-0.inprogress.b1.crc", "p=a.tmp/f",
		"_logs/history.tmp", "p=_temporary/f",
	} {
		assert.Empty(t, signsOf(keys), keys)
	}
}

func TestOnlyTheFirstFewSignsAreKept(t *testing.T) {
	assert.Len(t, signsOf("a.tmp b.tmp c.tmp d.tmp _started_1 _temporary/f"), 3)
}
