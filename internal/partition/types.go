package partition

import (
	"fmt"
	"slices"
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
		if Decode(column) != Unescape(column) {
			column = Escape(Decode(column))
		}
		respelled += Path(column + "=" + spelled + "/")
	}
	return respelled
}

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

// Aliases lists the common spellings of a decoded value under any type, starting with the value itself.
// It serves where a table is too large to compare the value with all that it has.
func Aliases(value string) []string {
	aliases, like := []string{value}, likeness(value)
	if n, ok := parseNumber(value); ok {
		aliases = append(aliases, n.format(0), n.format(1), n.format(2))
		if n.sign == "" && n.fraction == "" {
			aliases = append(aliases, fmt.Sprintf("%02s", like), fmt.Sprintf("%03s", like), fmt.Sprintf("%04s", like))
		}
	} else if parsed, ok := parseTime(value); ok {
		const seconds = "2006-01-02 15:04:05"
		for _, layout := range []string{"2006-01-02", "2006-1-2", timestampLayout, seconds + ".0", seconds + ".000",
			seconds + ".000000", seconds + ".000000000"} {
			aliases = append(aliases, parsed.Format(layout))
		}
	} else if like == "true" || like == "false" {
		aliases = append(aliases, like, strings.ToUpper(like), strings.ToUpper(like[:1])+like[1:])
	} else if like == DefaultValue {
		aliases = append(aliases, DefaultValue, "NULL", "null")
	}
	return distinct(slices.DeleteFunc(aliases, func(alias string) bool { return likeness(alias) != like }))
}

// distinct drops repeats from a short list, and keeps its order.
func distinct(texts []string) []string {
	var kept []string
	for _, text := range texts {
		if !slices.Contains(kept, text) {
			kept = append(kept, text)
		}
	}
	return kept
}
