//go:build interop

package interop_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/catalog"
)

type sale struct {
	K int32  `parquet:"k"`
	V string `parquet:"v,optional"`
}

func parquetOf[Row any](t *testing.T, rows ...Row) string {
	var file bytes.Buffer
	// Hive 2.3 reads neither the pages nor the encoding of strings that this library prefers.
	// Nor does it know its annotation of integers, so the queries leave k out.
	options := []parquet.WriterOption{parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain)}
	require.NoError(t, parquet.Write(&file, rows, options...))
	return file.String()
}

func badLoads(t *testing.T, s session) {
	s.sql("CREATE EXTERNAL TABLE bad (k int, v string) PARTITIONED BY (day date, hr int, p string) " +
		"STORED AS PARQUET LOCATION 'S3A:wh/bad'")
	const at = "day=2027-01-02/hr=1/p=a/"
	good := parquetOf(t, sale{1, "a"}, sale{2, "b"}, sale{3, "c"})
	s.Seed("first/", files{at + "f": good})
	s.Must("load", "--table", "bad", "S3:first")
	s.Seed("wh/bad/day=2027-01-02/hr=1/p=EU/", files{"DE/f": good, "FR/f": good})
	for _, country := range []string{"DE", "FR"} {
		s.sql("ALTER TABLE bad ADD PARTITION (day='2027-01-02', hr=1, p='EU/" + country + "') " +
			"LOCATION 'S3A:wh/bad/day=2027-01-02/hr=1/p=EU/" + country + "'")
	}
	orc, err := os.ReadFile("../../internal/datafile/testdata/rows.orc")
	require.NoError(t, err)
	type visit struct{ URL string }
	type retyped struct{ K string }

	before, rows := visible(s.Shell, "wh/"), s.sql("SELECT v, hr, p FROM bad")
	require.Len(t, rows, 9)
	for name, c := range map[string]struct {
		staged            files
		file, reason, fix string
	}{
		"text for an int": {files{"day=2027-01-02/hr=abc/p=a/f": good}, "hr=abc", "not a whole number", "rename"},
		"no such day":     {files{"day=2027-02-30/hr=1/p=a/f": good}, "day=2027-02-30", "a day that exists", "rename"},
		"two spellings": {
			files{at + "f": good, "day=2027-01-02/hr=01/p=a/f": good}, "hr=01", "two spellings", "merge them",
		},
		"raw slash":     {files{"day=2027-01-02/hr=1/p=EU/DE/f": good}, "p=EU/DE", "another partition", "%2F"},
		"CSV":           {files{at + "f.csv": "1,a\n"}, "f.csv", "looks like text", "write"},
		"ORC":           {files{at + "f.orc": string(orc)}, "f.orc", "is ORC, not Parquet", "write"},
		"zero bytes":    {files{at + "f": good, at + "zero": ""}, "zero", "is empty", "write"},
		"truncated":     {files{at + "cut": good[:len(good)/2]}, "cut", "cut short", "write"},
		"another table": {files{at + "visits": parquetOf(t, visit{"/"})}, "visits", "no column in common", "write"},
		"another type":  {files{at + "retyped": parquetOf(t, retyped{"1"})}, "retyped", "k as string", "write"},
		"half a job": {
			files{at + "f": good, ".spark-staging-1/" + at + "g": good}, ".spark-staging-1", "still writing", "again",
		},
		"no commit": {files{at + "f": good, at + "_started_7": ""}, "_started_7", "Databricks", "again"},
		"shrunk":    {files{at + "f": parquetOf(t, sale{1, "a"})}, "p=a", "from 3 to 1 rows", "--max-shrink"},
	} {
		staging := strings.ReplaceAll(name, " ", "-")
		s.Seed(staging+"/", c.staged)
		result := s.Exits(2, c.file, "load", "--overwrite", "--max-shrink", "50", "--table", "bad", "S3:"+staging)
		assert.Contains(t, result.Log, c.reason, name)
		assert.Contains(t, result.Log, c.fix, name)
		assert.Equal(t, c.staged, s.Files(staging+"/"), name)
	}
	assert.Equal(t, before, visible(s.Shell, "wh/"))
	assert.ElementsMatch(t, rows, s.sql("SELECT v, hr, p FROM bad"))
}

func oneValueOnePartition(t *testing.T, s session) {
	s.sql("CREATE EXTERNAL TABLE one (v string) PARTITIONED BY (hr int, city string) LOCATION 'S3A:env=prod/one'")
	const null = "__HIVE_DEFAULT_PARTITION__"
	s.Seed("env=prod/one/", files{
		"hr=1/city=München/f": "old\n", "hr=02/city=K%C3%B6ln/f": "old\n",
		"hr=" + null + "/city=" + null + "/f": "old\n",
	})
	s.Must("repair", "--table", "one")
	names := []string{"hr=02/city=Köln", "hr=1/city=München", "hr=" + null + "/city=" + null}
	require.Equal(t, names, s.sql("SHOW PARTITIONS one"))
	rows := func(v string) []string {
		return []string{v + "\t2\tKöln", v + "\t1\tMünchen", v + "\tNULL\t" + null}
	}

	s.Seed("stage/", files{
		"hr=01/city=M%C3%BCnchen/g": "new\n", "hr=2/city=Köln/g": "new\n", "hr=NULL/city=/g": "new\n",
	})
	s.Must("load", "--overwrite", "--table", "one", "S3:stage")
	assert.Contains(t, s.Must("repair", "--sync", "--table", "one").Out, "added 0 partitions and dropped 0")
	assert.Equal(t, names, s.sql("SHOW PARTITIONS one"))
	assert.ElementsMatch(t, rows("new"), s.sql("SELECT * FROM one"))
	s.Must("undo", "--table", "one")
	assert.ElementsMatch(t, rows("old"), s.sql("SELECT * FROM one"))
}

func changedFormat(t *testing.T, s session) {
	s.sql("CREATE EXTERNAL TABLE evolved (k int) PARTITIONED BY (p string) LOCATION 'S3A:wh/evolved'")
	s.Seed("first/", files{"p=1/f": "1\n"})
	s.Must("load", "--table", "evolved", "S3:first")
	table := catalog.Name{Table: "evolved"}
	s.Analyze(table, "p=1")
	s.sql("ALTER TABLE evolved ADD COLUMNS (v string)")
	s.sql("ALTER TABLE evolved SET FILEFORMAT PARQUET")

	s.Seed("stage/", files{"p=1/f": parquetOf(t, sale{2, "new"})})
	s.Must("load", "--overwrite", "--table", "evolved", "S3:stage")
	assert.Equal(t, []string{"new\t1"}, s.sql("SELECT v, p FROM evolved"))
	assert.Contains(t, s.statistics("evolved PARTITION (p='1')"), "numRows=1")
	assert.False(t, s.Analyzed(table, "p=1"))
	s.Must("undo", "--table", "evolved")
	assert.Equal(t, []string{"1\tNULL\t1"}, s.sql("SELECT * FROM evolved"))
}
