package flatxml_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/flatxml"
)

func scan(document string) (seen []string, err error) {
	err = flatxml.Scan([]byte(document), func(parent, name, text []byte) error {
		seen = append(seen, string(parent)+"/"+string(name)+"="+string(text))
		return nil
	})
	return seen, err
}

func TestScan(t *testing.T) {
	seen, err := scan(xml.Header + `<r xmlns="x"><!-- c --><a> &quot;1&lt;</a><b/><c><d><![CDATA[<&>]]></d></c></r>`)
	require.NoError(t, err)
	assert.Equal(t, []string{`r/a= "1<`, "r/b=", "c/d=<&>", "r/c=", "/r="}, seen)
	tooDeep := strings.Repeat("<a>", 100)
	for _, bad := range []string{"", "text", "<r><a>1</a>", "<r></a>", "</r>", "<r>&bogus;</r>", tooDeep} {
		_, err := scan(bad)
		assert.ErrorIs(t, err, flatxml.ErrMalformed, bad)
	}
}

func FuzzScanReadsWhatTheStandardLibraryWrites(f *testing.F) {
	f.Add("a\"b&c<\r\n é")
	f.Add("<r><a>&#34;</a>")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = scan(text) // Any bytes may be refused, but must not panic.
		document, err := xml.Marshal(text)
		require.NoError(t, err)
		var want string
		require.NoError(t, xml.Unmarshal(document, &want))
		seen, err := scan(string(document))
		require.NoError(t, err)
		require.Equal(t, []string{"/string=" + want}, seen)
	})
}
