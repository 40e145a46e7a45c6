package partition

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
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

// Overlaps reports whether a prefix of either scope lies within one of the other. Jobs need not
// know the columns' types, so any two spellings that could be one value count as one.
func (s Scope) Overlaps(other Scope) bool {
	s, other = s.likeness(), other.likeness()
	return s.reaches(other) || other.reaches(s)
}

func (s Scope) likeness() Scope {
	like := make(Scope, len(s))
	for i, prefix := range s {
		for segment := range strings.SplitAfterSeq(prefix, "/") {
			if isLevel(segment) {
				segment = string(Path(ungarble(segment)).Likeness())
			}
			like[i] += segment
		}
	}
	slices.Sort(like)
	return like
}

// ungarble undoes what the canonical spelling makes of a URL-encoded value: MÃ¼nchen of München.
func ungarble(segment string) string {
	raw := make([]byte, 0, len(segment))
	for _, r := range segment {
		if r > unicode.MaxLatin1 {
			return segment
		}
		raw = append(raw, byte(r))
	}
	if !utf8.Valid(raw) {
		return segment
	}
	return string(raw)
}

func (s Scope) reaches(other Scope) bool {
	return slices.ContainsFunc(s, func(prefix string) bool {
		i, _ := slices.BinarySearch(other, prefix)
		return i < len(other) && strings.HasPrefix(other[i], prefix)
	})
}
