package partition_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// vectors are outputs of real Hive and Spark calls; the file names its source.
type vectors struct {
	EscapedCodePoints struct{ Hive []rune } `json:"escaped_code_points"`
	Escape            []struct {
		Value     string
		Hive      string `json:"hive_escape"`
		HiveName  string `json:"hive_part_name"`
		SparkName string `json:"spark_part_name"`
	}
	Unescape []struct{ Text, Hive, Spark string }
	PartName []struct {
		Keys, Values []string
		Hive, Spark  string
	} `json:"part_name"`
}

func readVectors(t *testing.T) (v vectors) {
	t.Helper()
	data, err := os.ReadFile("testdata/partition-names.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &v))
	require.Equal(t, []int{95, 40, 9}, []int{len(v.Escape), len(v.Unescape), len(v.PartName)})
	return v
}

func TestEscapeAgreesWithHive(t *testing.T) {
	v := readVectors(t)
	for _, c := range v.Escape {
		assert.Equal(t, c.Hive, partition.Escape(c.Value))
		assert.Equal(t, c.HiveName, partition.Segment("p", c.Value))
		assert.EqualValues(t, c.HiveName+"/", partition.Path(c.SparkName).Canonical())
	}
	for r := range rune(0x300) {
		escaped := partition.Escape(string(r)) != string(r)
		assert.Equal(t, slices.Contains(v.EscapedCodePoints.Hive, r), escaped, "U+%04X", r)
	}
}

// Hive and Spark differ only where Hive's number parser takes signs and non-ASCII digits.
func TestUnescapeAgreesWithSparkAndWithHiveApartFromItsAccidents(t *testing.T) {
	for _, c := range readVectors(t).Unescape {
		assert.Equal(t, c.Spark, partition.Unescape(c.Text))
		if !slices.Contains([]string{"%+1", "%-0", "%１２"}, c.Text) {
			assert.Equal(t, c.Hive, partition.Unescape(c.Text))
		}
	}
}

func TestNamesAgreeWithBoth(t *testing.T) {
	for _, c := range readVectors(t).PartName {
		var segments []string
		for i, key := range c.Keys {
			segments = append(segments, partition.Segment(key, c.Values[i]))
		}
		assert.Equal(t, c.Spark, strings.Join(segments, "/"))
		assert.EqualValues(t, c.Hive+"/", partition.Path(c.Spark).Canonical())
	}
}

func TestTableOf(t *testing.T) {
	for key, want := range map[string][2]string{
		"wh/t": {"wh/t/", ""}, "wh/t/a=1/b=2": {"wh/t/", "a=1/b=2/"}, "a=1/": {"", "a=1/"}, "": {"", ""},
		"wh/_x=1/t": {"wh/_x=1/t/", ""},
	} {
		table, below := partition.TableOf(store.Location{Bucket: "b", Key: key})
		assert.Equal(t, want, [2]string{table.Key, below})
	}
}

func TestScopes(t *testing.T) {
	for _, c := range []struct {
		a, b    string
		overlap bool
	}{
		{"p=1/", "p=10/", false}, {"p=1/", "P=1/", true}, {"p=a b/", "p=a%20b/", true}, {"p=a/", "p=A/", false},
		{"p=1/", "p=01/", true}, {"p=Köln/", "p=K%C3%B6ln/", true}, {"p=/", "p=NULL/", true},
		{"p=1.5/", "p=15/", false},
		{"e=x/t/d=2027-1-2/", "e=x/t/d=2027-01-02/f", true},
		{"", "p=1/", true}, {"a=1/", "a=1/b=2/", true}, {"a=1/f", "a=1/", true}, {"a=1/f", "a=1/f2", false},
	} {
		a, b := partition.NewScope("z=0/", c.a), partition.NewScope(c.b, "b=0/")
		assert.Equal(t, []bool{c.overlap, c.overlap}, []bool{a.Overlaps(b), b.Overlaps(a)}, "%+v", c)
	}
}

func FuzzNames(f *testing.F) {
	for _, seed := range []string{"a=1/b=x%2Fy", "ts=12:30", "=", "a=%", "a=%00/", "é=日本", " a = 1", "a=%20"} {
		f.Add(seed)
	}
	for _, seed := range []string{"01", "-1.50e3", "2027-1-2T3:04:05.10Z", "M%C3%BC", "%FC%", "null", "ab  ", "TRUE"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkValue(t, text)
		if text != "" {
			require.Equal(t, text, partition.Unescape(partition.Escape(text)))
		}
		path, err := partition.Parse(text)
		if err != nil {
			return
		}
		whole, rest := partition.Split(string(path) + "file")
		require.Equal(t, []string{string(path), "file"}, []string{string(whole), rest})
		require.Equal(t, path.Canonical(), path.Canonical().Canonical())
	})
}
