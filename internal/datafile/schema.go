package datafile

import (
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/s3mover/s3mover/internal/hivetype"
)

// The kinds that Parquet has and Hive does not.
const (
	unsignedInt    hivetype.Kind = "unsigned int"
	unsignedBigInt hivetype.Kind = "unsigned bigint"
	nanoTimestamp  hivetype.Kind = "timestamp in nanoseconds"
	fixedBinary    hivetype.Kind = "binary of fixed length"
	untypedNothing hivetype.Kind = "null, with no type"
)

const errBadSchema = Flaw("has a damaged Parquet footer: its schema is not a tree, or is nested too deeply")

// node is an element of a Parquet schema, with the elements below it.
type node struct {
	*format.SchemaElement
	children []node
}

// columnsOf returns a file's columns, in lower case and with the Hive types that they are written as.
func columnsOf(elements []format.SchemaElement) ([]hivetype.Field, error) {
	root, rest, err := readNode(elements, 0)
	if err != nil || len(rest) > 0 {
		return nil, errBadSchema
	}
	return root.fields(), nil
}

// readNode takes one subtree from a schema, which lists its elements depth first.
func readNode(elements []format.SchemaElement, depth int) (n node, rest []format.SchemaElement, err error) {
	// An array or a map takes two levels.
	if len(elements) == 0 || depth > 2*hivetype.MaxDepth {
		return n, nil, errBadSchema
	}
	n, rest = node{SchemaElement: &elements[0]}, elements[1:]
	for range n.NumChildren.V {
		var child node
		child, rest, err = readNode(rest, depth+1)
		if err != nil {
			return n, nil, err
		}
		n.children = append(n.children, child)
	}
	return n, rest, nil
}

func (n node) fields() []hivetype.Field {
	fields := make([]hivetype.Field, len(n.children))
	for i, child := range n.children {
		fields[i] = hivetype.Field{Name: strings.ToLower(child.Name), Type: child.fieldType()}
	}
	return fields
}

func (n node) isRepeated() bool { return n.RepetitionType.V == format.Repeated }

func (n node) isConverted(to deprecated.ConvertedType) bool {
	return n.ConvertedType.Valid && n.ConvertedType.V == to
}

// is reports whether the node has an annotation, in its old form or its new one.
func is[Logical format.LogicalTypeValue](n node, converted deprecated.ConvertedType) bool {
	_, logical := n.LogicalType.Value.(Logical)
	return logical || n.isConverted(converted)
}

func arrayOf(element hivetype.Type) hivetype.Type {
	return hivetype.Type{Kind: hivetype.Array, Members: []hivetype.Field{{Type: element}}}
}

// fieldType is the type of the field that the node declares: a repeated one is an array.
func (n node) fieldType() hivetype.Type {
	if n.isRepeated() {
		return arrayOf(n.valueType())
	}
	return n.valueType()
}

func (n node) valueType() hivetype.Type {
	if n.Type.Valid && len(n.children) == 0 {
		return n.primitiveType()
	}
	if len(n.children) == 1 && n.children[0].isRepeated() {
		switch entry := n.children[0]; {
		case is[*format.ListType](n, deprecated.List):
			return arrayOf(entry.elementType(n.Name))
		case len(entry.children) == 2 && (is[*format.MapType](n, deprecated.Map) ||
			is[*format.MapType](n, deprecated.MapKeyValue)):
			return hivetype.Type{Kind: hivetype.Map, Members: entry.fields()}
		}
	}
	return hivetype.Type{Kind: hivetype.Struct, Members: n.fields()}
}

// elementType takes the repeated node of a list. Today it wraps the element; older writers made it the element.
func (n node) elementType(list string) hivetype.Type {
	if len(n.children) != 1 || n.Name == "array" || n.Name == list+"_tuple" {
		return n.valueType()
	}
	return n.children[0].fieldType()
}

func (n node) primitiveType() hivetype.Type {
	if decimal, ok := n.LogicalType.Value.(*format.DecimalType); ok {
		return hivetype.Type{Kind: hivetype.Decimal, Size: int(decimal.Precision), Scale: int(decimal.Scale)}
	}
	if is[*format.DecimalType](n, deprecated.Decimal) {
		return hivetype.Type{Kind: hivetype.Decimal, Size: int(n.Precision.V), Scale: int(n.Scale.V)}
	}
	return hivetype.Type{Kind: n.primitiveKind()}
}

func (n node) primitiveKind() hivetype.Kind {
	switch logical := n.LogicalType.Value.(type) {
	case *format.NullType:
		return untypedNothing
	case *format.TimestampType:
		if _, nanos := logical.Unit.Value.(*format.NanoSeconds); nanos {
			return nanoTimestamp
		}
	}
	switch physical := n.Type.V; {
	case physical == format.Boolean:
		return hivetype.Boolean
	case is[*format.DateType](n, deprecated.Date):
		return hivetype.Date
	case physical == format.Int96 || is[*format.TimestampType](n, deprecated.TimestampMillis) ||
		is[*format.TimestampType](n, deprecated.TimestampMicros):
		return hivetype.Timestamp
	case n.isConverted(deprecated.Uint32):
		return unsignedInt
	case n.isConverted(deprecated.Uint64):
		return unsignedBigInt
	case physical == format.Int32:
		return hivetype.Int
	case physical == format.Int64:
		return hivetype.BigInt
	case physical == format.Float:
		return hivetype.Float
	case physical == format.Double:
		return hivetype.Double
	case physical == format.ByteArray:
		return hivetype.String
	}
	return fixedBinary
}
