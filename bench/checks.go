package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
)

// stampSize holds a file's version and name.
const stampSize = 64

type order struct {
	ID, Customer, Product, Quantity int64
	Price, Discount                 float64
	Country, Channel, Status        string
	Placed                          time.Time
}

// asParquet makes each file one of ten columns and ten rows, with its version and name in its footer.
func (t tree) asParquet() tree {
	blank := strings.Repeat("?", stampSize)
	var template strings.Builder
	if err := parquet.Write(&template, make([]order, 10), parquet.KeyValueMetadata("stamp", blank)); err != nil {
		panic(err) // The rows are fixed, and a Builder takes every write.
	}
	t.size = template.Len()
	t.encode = func(line string) string {
		return strings.Replace(template.String(), blank, fmt.Sprintf("%-*s", stampSize, line), 1)
	}
	return t
}

// checkedOverwrite shows what reading every footer adds to a load.
func checkedOverwrite() scenario {
	s := overwrite("overwrite-checked",
		"Overwrite 10,000 Parquet files in 500 partitions, with and without checking them",
		remote, partitioned(500, 20).asParquet(), tree{}, false)
	s.contenders = append(s.contenders, row("s3mover --verify", "S3MOVER load --overwrite --verify S3:stage S3:wh/t"))
	return s
}
