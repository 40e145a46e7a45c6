package partition

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/hivetype"
)

// maxAliasNames bounds the product of a path's levels.
const maxAliasNames = 100

// HasAliases reports whether a catalog could have a normal path's partition under another name.
func (t Types) HasAliases(normal Path) bool {
	for i := range normal.Segments() {
		if normalizerOf(t.At(i)) != nil || t.At(i).Kind == hivetype.Char {
			return true
		}
	}
	return false
}

// AliasNames lists the common names of a normal path's partition.
func (t Types) AliasNames(normal Path) []string {
	names := []string{""}
	for i, segment := range normal.Segments() {
		column, value := splitLevel(segment)
		var longer []string
		for _, alias := range Aliases(value) {
			if same, _ := Normalize(alias, t.At(i)); same != value {
				continue
			}
			for _, name := range names {
				longer = append(longer, strings.TrimPrefix(name+"/"+Segment(column, alias), "/"))
			}
		}
		names = longer[:min(len(longer), maxAliasNames)]
	}
	return names
}

// AliasLevels is Aliases for a level of a directory.
func AliasLevels(segment string) []string {
	column, spelled, _ := strings.Cut(segment, "=")
	levels := Aliases(Decode(spelled))
	for i, alias := range levels {
		levels[i] = column + "=" + Escape(alias)
	}
	return levels
}

// Aliases lists the common spellings of a decoded value under any type, starting with the value itself.
// It serves where a table is too large to compare the value with all that it has.
func Aliases(value string) []string {
	aliases, like := []string{value, strings.TrimRight(value, " ")}, likeness(value)
	if n, ok := parseNumber(value); ok {
		aliases = append(aliases, like)
		if n.sign == "" && n.fraction == "" {
			aliases = append(aliases, fmt.Sprintf("%02s", like), fmt.Sprintf("%03s", like), fmt.Sprintf("%04s", like))
		}
		aliases = append(aliases, n.format(1), n.format(2))
	} else if parsed, ok := parseTime(value); ok {
		aliases = append(aliases, parsed.Format(time.DateOnly), parsed.Format("2006-1-2"), like)
		if strings.Contains(value, ":") {
			for _, fraction := range []string{".0", ".000", ".000000", ".000000000"} {
				aliases = append(aliases, parsed.Format(time.DateTime+fraction))
			}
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
