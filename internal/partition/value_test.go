package partition_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/partition"
)

const null = partition.DefaultValue

func normalize(columnType, spelled string) (partition.Path, error) {
	return partition.ParseTypes([]string{columnType}).Normalize(partition.Path("p=" + spelled + "/"))
}

func TestSpellingsOfOneValue(t *testing.T) {
	// The first of each is the normal one.
	for _, c := range []struct{ columnType, spellings string }{
		{"int", "1|01|+1|%2B1|1.0|0001|1e0"},
		{"int", "0|-0|00"},
		{"bigint", "-9223372036854775808|-09223372036854775808"},
		{"int", null + "||NULL|null"},
		{"string", null + "|"},
		{"string", "München|M%C3%BCnchen|M%c3%bcnchen|M%FCnchen"},
		{"string", "a b%2Fc|a%20b%2fc"},
		{"string", "%25C3%25BC"},
		{"string", "01"},
		{"string", "NULL"},
		{"char(3)", "ab |ab|ab%20%20%20"},
		{"varchar(2)", "日本"},
		{"boolean", "true|True|TRUE"},
		{"decimal(5,2)", "1.50|1.5|01.500|15E-1"},
		{"decimal(2,2)", "-0.05|-.05"},
		{"double", "1.0|1|1.00|1E0"},
		{"double", "1.0E10|10000000000|1e+10|10000000000.0"},
		{"double", "-1.5E-7|-1.5e-07|-0.00000015"},
		{"double", "NaN|nan"},
		{"float", "-Infinity|-inf"},
		{"float", "0.1|0.10"},
		{"date", "2027-01-02|2027-1-2|2027-01-02 00%3A00%3A00.000000000"},
		{"timestamp", "2027-01-02 03%3A04%3A05|2027-01-02T03:04:05Z|2027-01-02%2003%3A04%3A05.000|2027-1-2 3:04:05+00"},
		{"timestamp", "2027-01-02 00%3A00%3A00.12|2027-01-02 00:00:00.120000"},
	} {
		spellings := strings.Split(c.spellings, "|")
		want := partition.Path("p=" + spellings[0] + "/")
		for _, spelled := range spellings {
			normal, err := normalize(c.columnType, spelled)
			require.NoError(t, err, c)
			assert.Equal(t, want, normal, "%s as %s", spelled, c.columnType)
			assert.Equal(t, want.Likeness(), partition.Path("P="+spelled+"/").Likeness(), spelled)
		}
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	for columnType, values := range map[string]string{
		"int": "abc|1.5|2147483648|1 |0x1|1_0|.|-|१", "tinyint": "128", "boolean": "1|yes", "double": "1,5|0x1p2|1_0",
		"float": "1e39", "decimal(4,2)": "100|1.005|NaN", "varchar(2)": "abc", "char(1)": "ab", "string": "\xff",
		"date":      "2027-02-30|2027-13-01|20270102|01%2F02%2F2027|2027-01-02 10:00:00|27-01-02",
		"timestamp": "2027-01-02 25:00:00|2027-01-02 03:04:05+01:00|1798859045",
	} {
		for spelled := range strings.SplitSeq(values, "|") {
			_, err := normalize(columnType, spelled)
			assert.ErrorContains(t, err, "the column p is of type "+columnType, spelled)
		}
	}
}

func TestRespell(t *testing.T) {
	types := partition.ParseTypes([]string{"int", "int", "string", "string", "string"})
	respelled := types.Respell("M=01/h=02/a=x%20y/c=M%C3%BC/n=/", func(level int) bool { return level == 0 })
	assert.EqualValues(t, "M=01/h=2/a=x%20y/c=Mü/n="+null+"/", respelled)
}

func TestAliases(t *testing.T) {
	assert.Equal(t, []string{"07", "7", "007", "0007", "7.0", "7.00"}, partition.Aliases("07"))
	assert.Equal(t, []string{"eu"}, partition.Aliases("eu"))
	assert.Subset(t, partition.Aliases("2027-01-02"), []string{"2027-1-2", "2027-01-02 00:00:00"})
	names := partition.ParseTypes([]string{"string", "date"}).AliasNames("s=1/d=2027-01-02/")
	assert.Equal(t, []string{"s=1/d=2027-01-02", "s=1/d=2027-1-2", "s=1/d=2027-01-02 00%3A00%3A00"}, names)
	assert.NotContains(t, partition.Aliases("2027-01-02 03:04:05"), "2027-01-02")
}

// checkValue is part of FuzzNames. Claims go by likeness, so it must not tell a value from its normal form.
func checkValue(t *testing.T, spelled string) {
	if strings.Contains(spelled, "/") {
		return
	}
	for _, columnType := range strings.Fields("int decimal(9,2) double boolean date timestamp char(4) string") {
		normal, err := normalize(columnType, spelled)
		if err != nil {
			continue
		}
		again, err := partition.ParseTypes([]string{columnType}).Normalize(normal)
		require.NoError(t, err)
		require.Equal(t, normal, again, columnType)
		if columnType != "double" {
			require.Equal(t, normal.Likeness(), partition.Path("p="+spelled+"/").Likeness(), columnType)
		}
	}
}
