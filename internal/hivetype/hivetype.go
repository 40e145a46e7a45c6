// Package hivetype reads the column types that a catalog stores, such as array<struct<price:decimal(9,2)>>.
package hivetype

import (
	"fmt"
	"strconv"
	"strings"
)

// Kind is a type without its sizes and members.
type Kind string

// The kinds that s3mover knows. A catalog may name others.
const (
	Boolean   Kind = "boolean"
	TinyInt   Kind = "tinyint"
	SmallInt  Kind = "smallint"
	Int       Kind = "int"
	BigInt    Kind = "bigint"
	Float     Kind = "float"
	Double    Kind = "double"
	Decimal   Kind = "decimal"
	String    Kind = "string"
	Char      Kind = "char"
	Varchar   Kind = "varchar"
	Binary    Kind = "binary"
	Date      Kind = "date"
	Timestamp Kind = "timestamp"
	Array     Kind = "array"
	Map       Kind = "map"
	Struct    Kind = "struct"
)

const (
	// MaxDepth is the deepest nesting that is read.
	MaxDepth = 100
	// maxSize is the longest varchar, which no other size exceeds.
	maxSize = 65535
	// defaultPrecision is that of a decimal which states none.
	defaultPrecision = 10
)

// Type is a column's type. The zero value is a type that is not known.
type Type struct {
	Kind Kind
	// Size is a decimal's precision, or the length of a char or varchar.
	Size, Scale int
	// Members are a struct's fields, an array's element, or a map's key and value.
	Members []Field
}

// Field is a column, or a member of one. Only a struct's members have names.
type Field struct {
	Name string
	Type Type
}

// NewField reads a column of a catalog.
func NewField(name, spelledType string) Field {
	return Field{Name: strings.ToLower(name), Type: Parse(spelledType)}
}

// Bits returns the width of an integer type, and 0 for any other.
func (t Type) Bits() int {
	switch t.Kind {
	case TinyInt:
		return 8
	case SmallInt:
		return 16
	case Int:
		return 32
	case BigInt:
		return 64
	}
	return 0
}

// String spells the type as Hive does.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Size, t.Scale)
	case Char, Varchar:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Size)
	case Array, Map, Struct:
		members := make([]string, len(t.Members))
		for i, member := range t.Members {
			members[i] = member.Type.String()
			if t.Kind == Struct {
				members[i] = member.Name + ":" + members[i]
			}
		}
		return string(t.Kind) + "<" + strings.Join(members, ",") + ">"
	}
	return string(t.Kind)
}

// Parse reads a type in any letter case. It returns the zero Type for text that it does
// not understand: Glue stores any text, and a check must not refuse what it cannot judge.
func Parse(text string) Type {
	p := parser{rest: strings.ToLower(text)}
	parsed := p.readType(0)
	if p.failed || strings.TrimSpace(p.rest) != "" {
		return Type{}
	}
	return parsed
}

type parser struct {
	rest   string
	failed bool
}

// take consumes token if it comes next.
func (p *parser) take(token string) bool {
	rest, found := strings.CutPrefix(strings.TrimSpace(p.rest), token)
	p.rest = rest
	return found
}

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.failed = true
	}
}

// until consumes the text before the first of the stops.
func (p *parser) until(stops string) string {
	end := strings.IndexAny(p.rest, stops)
	if end < 0 {
		end = len(p.rest)
	}
	word := strings.TrimSpace(p.rest[:end])
	p.rest = p.rest[end:]
	return word
}

func (p *parser) readType(depth int) Type {
	t := Type{Kind: kindOf(p.until("<>(),"))}
	if t.Kind == Decimal {
		t.Size = defaultPrecision
	}
	switch {
	case depth > MaxDepth:
		p.failed = true
	case p.take("("):
		t.Size = p.readSize()
		if p.take(",") {
			t.Scale = p.readSize()
		}
		p.expect(")")
	case p.take("<"):
		t.Members = p.readMembers(t.Kind == Struct, depth+1)
	}
	switch t.Kind {
	case Array:
		p.failed = p.failed || len(t.Members) != 1
	case Map:
		p.failed = p.failed || len(t.Members) != 2
	case Char, Varchar:
		if t.Size == 0 {
			return Type{Kind: String}
		}
	}
	return t
}

func (p *parser) readSize() int {
	size, err := strconv.Atoi(p.until(",)"))
	if err != nil || size < 0 || size > maxSize {
		p.failed = true
	}
	return size
}

func (p *parser) readMembers(named bool, depth int) []Field {
	var members []Field
	for more := !strings.HasPrefix(p.rest, ">"); more && !p.failed; more = p.take(",") {
		var member Field
		if named {
			member.Name = p.readName()
		}
		member.Type = p.readType(depth)
		members = append(members, member)
	}
	p.expect(">")
	return members
}

func (p *parser) readName() string {
	var name string
	if p.take("`") {
		name = p.until("`")
		p.expect("`")
	} else {
		name = p.until(":")
	}
	p.expect(":")
	return name
}

// kindOf resolves the synonyms that Hive, Spark and Athena accept.
func kindOf(name string) Kind {
	switch name {
	case "integer":
		return Int
	case "long":
		return BigInt
	case "real":
		return Float
	case "double precision":
		return Double
	case "numeric", "dec":
		return Decimal
	case "timestamp_ntz":
		return Timestamp
	}
	return Kind(name)
}
