package catalog_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/catalog"
)

func TestARowCountIsBelievedOnlyWhileItIsMarkedAccurate(t *testing.T) {
	counted := catalog.Parameters{}.With(catalog.Statistics{Files: 1, Bytes: 9}).WithRows(5)
	rows, has := counted.Rows()
	assert.Equal(t, []any{int64(5), true}, []any{rows, has})
	_, has = counted.With(catalog.Statistics{Files: 2, Bytes: 9}).Rows()
	assert.False(t, has, "the files have changed")
	_, has = catalog.Parameters{"numRows": "5"}.Rows()
	assert.False(t, has, "Hive leaves the number, and removes the mark")
}

func TestProjectedLocation(t *testing.T) {
	table := catalog.Table{Columns: []string{"region", "day", "hr"}, Storage: catalog.Storage{Location: "s3://b/t/"}}
	table.Parameters = catalog.Parameters{
		"projection.enabled":     "TRUE",
		"projection.Region.type": "enum", "projection.Region.values": "eu, us",
		"projection.day.type": "date", "projection.day.format": "yyyy/MM/dd",
		"projection.hr.type": "integer", "projection.hr.range": "0,22",
		"projection.hr.digits": "2", "projection.hr.interval": "2",
	}
	require.True(t, table.Projects())
	locate := func(values string) string {
		location, err := table.ProjectedLocation(strings.Fields(values))
		if err != nil {
			return err.Error()
		}
		return location
	}
	assert.Equal(t, "s3://b/t/region=us/day=2027/01/02/hr=04", locate("us 2027/01/02 4"))
	table.Parameters["storage.location.template"] = "s3://b/t/${Region}/${day}/${hr}/"
	assert.Equal(t, "s3://b/t/us/2027/01/02/04/", locate("us 2027/01/02 4"))
	assert.Contains(t, locate("asia 2027/01/02 4"), "its values are eu, us")
	assert.Contains(t, locate("us 2027-01-02 4"), "its format is yyyy/MM/dd")
	assert.Contains(t, locate("us 2027/01/02 24"), "its range is 0,22")
	assert.Contains(t, locate("us 2027/01/02 3"), "in steps of 2")
}
