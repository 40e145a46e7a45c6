package partition

import (
	"fmt"
	"strings"

	"github.com/s3mover/s3mover/internal/hivetype"
)

// Types are those of a table's partition columns, in order. A column without one holds text.
type Types []hivetype.Type

// ParseTypes reads the types as a catalog spells them.
func ParseTypes(spelled []string) Types {
	types := make(Types, len(spelled))
	for i, text := range spelled {
		types[i] = hivetype.Parse(text)
	}
	return types
}

// At returns the type of one level.
func (t Types) At(level int) hivetype.Type {
	if level < len(t) {
		return t[level]
	}
	return hivetype.Type{}
}

// Normalize returns the path that all spellings of a partition share, or says which value does not fit its column.
func (t Types) Normalize(path Path) (Path, error) {
	var normal Path
	for i, segment := range path.Segments() {
		column, value := splitLevel(segment)
		normalized, err := Normalize(value, t.At(i))
		if err != nil {
			return "", fmt.Errorf("the column %s is of type %s, and %q is not %w", column, t.At(i), value, err)
		}
		normal += Path(Segment(column, normalized) + "/")
	}
	return normal, nil
}

// Respell returns path with each level that engines would misread in Hive's spelling. A level keeps
// the case of its column, and a whole number keeps its leading zeros where padded says so.
func (t Types) Respell(path Path, padded func(level int) bool) Path {
	var respelled Path
	for i, segment := range path.Segments() {
		column, spelled, _ := strings.Cut(segment, "=")
		normal, err := Normalize(Decode(spelled), t.At(i))
		keepsZeros := t.At(i).Bits() > 0 && IsPadded(segment) && padded(i)
		if err == nil && normal != Unescape(spelled) && !keepsZeros {
			spelled = Escape(normal)
		}
		respelled += Path(column + "=" + spelled + "/")
	}
	return respelled
}

// NameOf returns the name under which to register an existing directory. Leading zeros stay,
// or the repair commands of Hive 2 and Spark would register the directory a second time.
func (t Types) NameOf(dir Path) string { return t.Respell(dir, func(int) bool { return true }).Name() }

// IsPadded reports whether a level's value is a whole number with a leading zero.
func IsPadded(segment string) bool {
	_, value, _ := strings.Cut(segment, "=")
	return len(value) > 1 && value[0] == '0' && strings.Trim(value, "0123456789") == ""
}

// splitLevel returns a level's column, in lower case, and its value, both decoded.
func splitLevel(segment string) (column, value string) {
	column, value, _ = strings.Cut(segment, "=")
	return strings.ToLower(Decode(column)), Decode(value)
}

// Likeness is equal for two paths that are one partition under some types, as hr=1 and hr=01 are.
func (p Path) Likeness() Path {
	var like Path
	for _, segment := range p.Segments() {
		column, value := splitLevel(segment)
		like += Path(Segment(column, likeness(value)) + "/")
	}
	return like
}
