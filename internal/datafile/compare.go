package datafile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/internal/hivetype"
)

// maxNamed is how many columns a message names.
const maxNamed = 5

// Schema is the columns that a table's readers ask a file for.
type Schema struct {
	// Columns and PartitionColumns are in lower case. Files may hold the latter, and readers ignore them there.
	Columns          []hivetype.Field
	PartitionColumns []string
	// ByPosition matches columns by their order, and not by their names.
	ByPosition bool
}

// Compare returns a Flaw if engines could not read a file's columns as the table's. Otherwise it returns
// the differences that they can live with, each of which completes a sentence that starts with the file's name.
func (s Schema) Compare(columns []hivetype.Field) (remarks []string, err error) {
	if len(s.Columns) == 0 {
		return nil, nil
	}
	if s.ByPosition {
		columns = slices.Clone(columns)
		for i := range min(len(columns), len(s.Columns)) {
			columns[i].Name = s.Columns[i].Name
		}
	}
	var c comparison
	if err := c.fields("", columns, s.Columns); err != nil {
		return nil, err
	}
	if c.shared == 0 {
		return nil, Flaw(fmt.Sprintf("has no column in common with the table: it has (%s), and the table has (%s)",
			list(namesOf(columns)), list(namesOf(s.Columns))))
	}
	if len(c.missing) > 0 {
		c.remarks = append(c.remarks, fmt.Sprintf("lacks the columns (%s), which will read as null", list(c.missing)))
	}
	extra := slices.DeleteFunc(c.extra, func(name string) bool { return slices.Contains(s.PartitionColumns, name) })
	if len(extra) > 0 {
		c.remarks = append(c.remarks, fmt.Sprintf("has the columns (%s), which the table lacks", list(extra)))
	}
	return c.remarks, nil
}

type comparison struct {
	shared                  int
	missing, extra, remarks []string
}

// fields compares the columns of a file, or the fields of a struct, whose names follow prefix.
func (c *comparison) fields(prefix string, have, want []hivetype.Field) error {
	unseen := make(map[string]int, len(want))
	for i, field := range want {
		unseen[field.Name] = i
	}
	const seen = -1
	for _, field := range have {
		i, wanted := unseen[field.Name]
		switch {
		case !wanted:
			c.extra = append(c.extra, prefix+field.Name)
			continue
		case i == seen:
			return Flaw(fmt.Sprintf("has the column %s twice, for engines ignore letter case", prefix+field.Name))
		}
		unseen[field.Name] = seen
		c.shared++
		if err := c.types(prefix+field.Name, field.Type, want[i].Type); err != nil {
			return err
		}
	}
	for _, field := range want {
		if unseen[field.Name] != seen {
			c.missing = append(c.missing, prefix+field.Name)
		}
	}
	return nil
}

func (c *comparison) types(name string, have, want hivetype.Type) error {
	switch {
	case have.Kind == hivetype.Struct && want.Kind == hivetype.Struct:
		return c.fields(name+".", have.Members, want.Members)
	case have.Kind == hivetype.Array && want.Kind == hivetype.Array:
		return c.types(name+"[]", have.Members[0].Type, want.Members[0].Type)
	case have.Kind == hivetype.Map && want.Kind == hivetype.Map:
		if err := c.types(name+".key", have.Members[0].Type, want.Members[0].Type); err != nil {
			return err
		}
		return c.types(name+".value", have.Members[1].Type, want.Members[1].Type)
	}
	switch supportFor(have, want) {
	case noEngine:
		return Flaw(fmt.Sprintf("has the column %s as %s, which engines cannot read as the table's %s",
			name, have, want))
	case someEngines:
		c.remarks = append(c.remarks,
			fmt.Sprintf("has the column %s as %s, which only some engines read as the table's %s", name, have, want))
	}
	return nil
}

// support is which engines read one type as another.
type support int

const (
	noEngine support = iota
	someEngines
	allEngines
)

// supportFor follows what Spark 4.1, Trino 434 and Hive 2.3 do. A narrowing that works
// only while the values happen to fit counts as unreadable.
func supportFor(have, want hivetype.Type) support {
	// by gives the kinds that all engines read, and those that some do.
	by := func(all hivetype.Kind, some ...hivetype.Kind) support {
		switch {
		case have.Kind == all:
			return allEngines
		case slices.Contains(some, have.Kind):
			return someEngines
		}
		return noEngine
	}
	switch want.Kind {
	case hivetype.TinyInt, hivetype.SmallInt, hivetype.Int:
		return by(hivetype.Int, untypedNothing)
	case hivetype.BigInt:
		return by(hivetype.BigInt, hivetype.Int, unsignedInt, unsignedBigInt, hivetype.Timestamp, nanoTimestamp,
			untypedNothing)
	case hivetype.Double:
		return by(hivetype.Double, hivetype.Float, hivetype.Int, untypedNothing)
	case hivetype.String, hivetype.Char, hivetype.Varchar:
		return by(hivetype.String)
	case hivetype.Binary:
		return by(hivetype.String, fixedBinary)
	case hivetype.Date:
		return by(hivetype.Date, hivetype.Int, untypedNothing)
	case hivetype.Timestamp:
		return by(hivetype.Timestamp, nanoTimestamp)
	case hivetype.Decimal:
		return supportForDecimal(have, want)
	case hivetype.Boolean, hivetype.Float, hivetype.Array, hivetype.Map, hivetype.Struct,
		unsignedInt, unsignedBigInt, nanoTimestamp, fixedBinary:
		return by(want.Kind)
	}
	return allEngines // What is not known is not refused.
}

func supportForDecimal(have, want hivetype.Type) support {
	switch {
	case have.Kind != hivetype.Decimal || have.Scale > want.Scale || have.Size-have.Scale > want.Size-want.Scale:
		return noEngine
	case have.Size == want.Size:
		return allEngines
	}
	return someEngines
}

func namesOf(fields []hivetype.Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

func list(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}
