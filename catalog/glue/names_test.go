package glue_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/catalog/glue"
	"github.com/s3mover/s3mover/internal/testing/testenv"
)

// The emulator of the interop tests neither throttles nor knows segments.
func TestAThrottledPageIsAskedForAgainWithinItsSegment(t *testing.T) {
	var mu sync.Mutex
	asked := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var input struct {
			NextToken string
			Segment   struct{ SegmentNumber, TotalSegments int }
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&input))
		page := fmt.Sprintf("%dof%d%s", input.Segment.SegmentNumber, input.Segment.TotalSegments, input.NextToken)
		mu.Lock()
		defer mu.Unlock()
		asked[page]++
		switch {
		case input.NextToken == "":
			_, _ = fmt.Fprintf(w, `{"Partitions": [{"Values": [%q]}], "NextToken": "b"}`, page)
		case page == "3of5b" && asked[page] == 1:
			http.Error(w, `{"__type": "ThrottlingException", "message": "Rate exceeded"}`, http.StatusBadRequest)
		default:
			_, _ = fmt.Fprintf(w, `{"Partitions": [{"Values": [%q]}]}`, page)
		}
	}))
	defer server.Close()
	require.NoError(t, testenv.Isolate())
	t.Setenv("AWS_ENDPOINT_URL_GLUE", server.URL)
	subject, err := glue.New(t.Context(), "glue://", "")
	require.NoError(t, err)

	table := catalog.Table{Name: catalog.Name{Database: "db", Table: "t"}, Columns: []string{"p"}}
	names, err := subject.Names(t.Context(), table, 0)
	require.NoError(t, err)
	assert.Len(t, names, 10)
	assert.Contains(t, names, "p=3of5b")
	assert.Equal(t, []int{1, 2}, []int{asked["3of5"], asked["3of5b"]})
}
