package memstore_test

import (
	"testing"

	"github.com/s3mover/s3mover/internal/testing/memstore"
	"github.com/s3mover/s3mover/internal/testing/storetest"
	"github.com/s3mover/s3mover/store"
)

func TestContractLikeHDFS(t *testing.T) {
	root := store.Location{Bucket: "hdfs://nn"}
	subject := memstore.New(memstore.Quirks{OpaqueETags: true}, root.Bucket)
	storetest.Run(t, storetest.Subject{Store: subject, Root: root, Conditional: true, FileSystem: true})
}

func TestContract(t *testing.T) {
	for name, quirks := range map[string]memstore.Quirks{
		"strict":        {},
		"no conditions": {IgnoreConditions: true},
		"opaque":        {OpaqueETags: true},
		"hides keys":    {HidesKeys: true},
		"versioned":     {Versioned: true},
	} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, storetest.Subject{
				Store: memstore.New(quirks, "b"), Root: store.Location{Bucket: "b"},
				Conditional: !quirks.IgnoreConditions, Versioned: quirks.Versioned, AnyKey: true,
			})
		})
	}
}
