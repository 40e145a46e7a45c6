package memcatalog_test

import (
	"testing"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/testing/catalogtest"
	"github.com/s3mover/s3mover/internal/testing/memcatalog"
)

func TestContract(t *testing.T) {
	fake, name := memcatalog.New(), catalog.Name{Database: "default", Table: "t"}
	fake.Create(catalog.Table{
		Name: name, Columns: []string{"a", "b"}, Types: []string{"string", "string"},
		Parameters: catalog.Parameters{"owner": "etl"},
		Storage: catalog.Storage{
			Location: "s3a://b/t", Buckets: 4, InputFormat: "TextInputFormat", Serde: "LazySimpleSerDe",
			Columns: []catalog.Column{{Name: "k", Type: "int", Comment: "key"}, {Name: "v", Type: "string"}},
		},
	})
	catalogtest.Run(t, fake, name, fake)
}
