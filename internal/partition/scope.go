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
		path, rest := Split(key)
		if rest != "" {
			rest = strings.TrimSuffix(rest, "/") + "/"
		}
		// Scopes are stored as JSON, which must give back the same text.
		scope[i] = strings.ToValidUTF8(string(path.Canonical())+rest, "?")
	}
	slices.Sort(scope)
	return slices.Compact(scope)
}

// Overlaps reports whether a prefix of either scope lies within one of the other.
func (s Scope) Overlaps(other Scope) bool { return s.reaches(other) || other.reaches(s) }

func (s Scope) reaches(other Scope) bool {
	return slices.ContainsFunc(s, func(prefix string) bool {
		i, _ := slices.BinarySearch(other, prefix)
		return i < len(other) && strings.HasPrefix(other[i], prefix)
	})
}
