package hivetype_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/hivetype"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"INTEGER": "int", "decimal": "decimal(10,0)", "Decimal( 9, 2 )": "decimal(9,2)", "varchar(5)": "varchar(5)",
		"varchar": "string", "struct<>": "struct<>", "timestamp with local time zone": "timestamp with local time zone",
		"map<string, array<struct<`a:b`:int, c d : char(2)>>>": "map<string,array<struct<a:b:int,c d:char(2)>>>",

		"": "", "array<int": "", "array<int,int>": "", "map<int>": "", "struct<a>": "", "decimal(x)": "", "int>": "",
		strings.Repeat("array<", 200) + "int" + strings.Repeat(">", 200): "",
	} {
		assert.Equal(t, want, hivetype.Parse(text).String(), text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("map<string,array<struct<`a`:decimal(9,2),b:char(2)>>>")
	f.Fuzz(func(t *testing.T, text string) {
		parsed := hivetype.Parse(text)
		if want, fixed := map[hivetype.Kind]int{hivetype.Array: 1, hivetype.Map: 2}[parsed.Kind]; fixed {
			require.Len(t, parsed.Members, want)
		}
		require.True(t, strings.HasPrefix(parsed.String(), string(parsed.Kind)))
	})
}
