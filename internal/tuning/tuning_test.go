package tuning_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/s3mover/s3mover/internal/tuning"
)

func advise(size int64, start string) (tuning.Report, string) {
	report := tuning.Advise([]tuning.Partition{{Files: 1, Bytes: size}}, 0, []byte(start),
		tuning.Limits{MapJoin: 25_000_000, PerReducer: 256_000_000})
	var statements []string
	for _, advice := range report.Advice {
		statements = append(statements, advice.Set...)
	}
	return report, strings.ReplaceAll(strings.Join(statements, " "), "SET ", "")
}

func TestAdvice(t *testing.T) {
	for _, c := range []struct {
		size        int64
		start, want string
		mapJoin     bool
	}{
		{0, "", "", true},
		{10_000_000, "a,b", "", true},
		{
			25_000_000, "PAR1", "hive.auto.convert.join.noconditionaltask.size=28000000; " +
				"spark.sql.autoBroadcastJoinThreshold=28000000;", true,
		},
		{43_000_000, "a\x01b", "hive.mapjoin.smalltable.filesize=48000000; " +
			"hive.auto.convert.join.noconditionaltask.size=48000000; " +
			"spark.sql.autoBroadcastJoinThreshold=48000000;", false},
		{768_000_000, "ORC", "mapreduce.job.reduces=3;", false},
		{
			768_000_001, "a\x01b", "mapreduce.job.reduces=4; hive.exec.compress.intermediate=true; " +
				"mapreduce.map.output.compress=true;", false,
		},
		{512_000_000_000, "\x00\xff", "mapreduce.job.reduces=2000; hive.exec.reducers.max=2000;", false},
	} {
		report, statements := advise(c.size, c.start)
		assert.Equal(t, []any{c.want, c.mapJoin}, []any{statements, report.MapJoin}, c.size)
	}
}

func TestSkew(t *testing.T) {
	report := tuning.Advise([]tuning.Partition{{Name: "a", Bytes: 10}, {Name: "b", Bytes: 500}, {Name: "c", Bytes: 20}},
		3, nil, tuning.Limits{})
	assert.Equal(t, []any{25.0, "b"}, []any{report.Skew, report.Largest[0].Name})
}
