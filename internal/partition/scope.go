package partition

import (
	"slices"
	"strings"
)

// Scope is the parts of a table that a job claims: sorted prefixes in canonical
// spelling, each ending in "/". The empty prefix is the whole table.
type Scope []string

// NewScope returns the scope of some directories or files below a table.
func NewScope(keys ...string) Scope {
	scope := make(Scope, len(keys))
	for i, key := range keys {
		var prefix Path
		for key != "" {
			// Levels may also lie below a plain directory, in a table that is inside another's path.
			levels, rest := Split(strings.TrimSuffix(key, "/") + "/")
			plain, below, hasMore := strings.Cut(rest, "/")
			prefix, key = prefix+levels.Canonical(), below
			if hasMore {
				prefix += Path(plain + "/")
			}
		}
		// Scopes are stored as JSON, which must give back the same text.
		scope[i] = strings.ToValidUTF8(string(prefix), "?")
	}
	slices.Sort(scope)
	return slices.Compact(scope)
}

// Below returns the scope as a table sees it that has this one at the path dir.
// A scope with no prefix becomes all of dir.
func (s Scope) Below(dir string) Scope {
	if len(s) == 0 {
		return NewScope(dir)
	}
	start := NewScope(dir)[0]
	below := make(Scope, len(s))
	for i, prefix := range s {
		below[i] = start + prefix
	}
	return below
}

// Overlaps reports whether a prefix of either scope lies within one of the other.
func (s Scope) Overlaps(other Scope) bool { return s.reaches(other) || other.reaches(s) }

func (s Scope) reaches(other Scope) bool {
	return slices.ContainsFunc(s, func(prefix string) bool {
		i, _ := slices.BinarySearch(other, prefix)
		return i < len(other) && strings.HasPrefix(other[i], prefix)
	})
}
