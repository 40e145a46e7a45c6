package transfer

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/s3mover/s3mover/store"
)

const (
	// stride is how many times the distance covered so far the next split may leap ahead.
	stride = 6
	// minPagesPerRange keeps most requests full.
	minPagesPerRange = 1.5
	maxSplitsAtOnce  = 8
	// fineDigits is how many digits past a page's first difference are used.
	fineDigits = 3
)

// splitter guesses where to cut a listing into ranges of like size. It reads keys
// as numbers, with the digits that it has seen at each place, and extrapolates.
// A bad guess costs a request, never a key.
type splitter struct {
	prefix string
	// first is the listing's first key, and shared the characters that all keys so far start with.
	first  string
	shared int
	// seen holds the lowest and highest digit at each place.
	seen map[int][2]rune
}

// points returns up to most keys, in order, that cut the rest of a span.
func (p *splitter) points(s *span, page []store.Object, most int) []string {
	line := p.numberLine(page)
	if line == nil {
		return nil
	}
	last, end := line.position(s.after), line.end
	if s.until != "" {
		end = line.position(s.until)
	}
	pageWidth := max(last-line.position(page[0].Key), 1)
	count := min(most, maxSplitsAtOnce, int((end-last)/(minPagesPerRange*pageWidth))-1)
	step := min((end-last)/float64(count+1), stride*max(last-line.position(s.first), pageWidth))

	var points []string
	previous := s.after
	for i := 1; i <= count; i++ {
		point := line.key(last + float64(i)*step)
		if point > previous && (s.until == "" || point < s.until) && CanCutAt(point) {
			points, previous = append(points, point), point
		}
	}
	return points
}

// numberLine returns nil for keys that show no digits.
func (p *splitter) numberLine(page []store.Object) *numberLine {
	lastKey := page[len(page)-1].Key
	if p.first == "" {
		p.first, p.shared, p.seen = page[0].Key, math.MaxInt, map[int][2]rune{}
	}
	p.shared = min(p.shared, firstDifference(p.first, lastKey))
	differsAt := firstDifference(page[0].Key, lastKey)
	alphabet := p.learn(page, differsAt+2*fineDigits)

	line := &numberLine{model: []rune(lastKey), end: 1}
	for i, fine := utf8.RuneCountInString(p.prefix), 0; i < len(line.model) && fine < fineDigits; i++ {
		if !slices.Contains(alphabet, line.model[i]) {
			continue
		}
		digits := alphabet
		// A place that has rolled over has shown its range: months end at 1x, not 9x.
		if bounds, known := p.seen[i]; known && i > p.shared {
			outside := func(r rune) bool { return r < bounds[0] || r > bounds[1] }
			digits = slices.DeleteFunc(slices.Clone(alphabet), outside)
		}
		if len(digits) > 0 {
			line.places = append(line.places, place{i, digits})
			line.end *= float64(len(digits))
		}
		if i >= differsAt {
			fine++
		}
	}
	for ; line.end > 1<<52; line.places = line.places[1:] {
		line.end /= float64(len(line.places[0].digits))
	}
	if len(line.places) == 0 {
		return nil
	}
	return line
}

// learn notes the digits of a page up to a place, and returns those at which neighbours differ.
// Digits are letters and numerals only, so a point never ends in a dot segment, which MinIO rejects.
func (p *splitter) learn(page []store.Object, lastPlace int) []rune {
	var alphabet []rune
	for i, object := range page {
		at := 0
		if i > 0 && i < len(page)-1 {
			at = firstDifference(page[i-1].Key, object.Key)
		}
		if at > lastPlace {
			continue
		}
		key := []rune(object.Key)
		for place := at; place < min(lastPlace+1, len(key)); place++ {
			digit := key[place]
			if !unicode.IsLetter(digit) && !unicode.IsDigit(digit) {
				continue
			}
			if bounds, known := p.seen[place]; !known {
				p.seen[place] = [2]rune{digit, digit}
			} else if digit < bounds[0] || digit > bounds[1] {
				p.seen[place] = [2]rune{min(bounds[0], digit), max(bounds[1], digit)}
			}
			if place == at && i > 0 && i < len(page)-1 {
				alphabet = append(alphabet, digit)
			}
		}
	}
	// A page shows few of the values of its slowest place, so whole classes are assumed.
	for _, class := range []string{"0123456789", "ghijklmnopqrstuvwxyz", "abcdef", "GHIJKLMNOPQRSTUVWXYZ", "ABCDEF"} {
		if slices.ContainsFunc(alphabet, func(r rune) bool { return strings.ContainsRune(class, r) }) {
			alphabet = append(alphabet, []rune(class)...)
		}
	}
	slices.Sort(alphabet)
	return slices.Compact(alphabet)
}

// firstDifference returns the number of whole characters that a and b start with.
func firstDifference(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	for n > 0 && n < len(a) && !utf8.RuneStart(a[n]) {
		n--
	}
	return utf8.RuneCountInString(a[:n])
}

// numberLine maps keys to numbers from 0 to end, by their digits at some places of a model key.
type numberLine struct {
	model  []rune
	places []place
	end    float64
}

type place struct {
	index  int
	digits []rune
}

func (l *numberLine) position(key string) float64 {
	position, unit, places := 0.0, l.end, l.places
	for i, r := range []rune(key) {
		switch {
		case len(places) == 0:
			return position
		case i == places[0].index:
			unit /= float64(len(places[0].digits))
			digit, exact := slices.BinarySearch(places[0].digits, r)
			if position, places = position+float64(digit)*unit, places[1:]; !exact {
				return position
			}
		case r > l.model[i]:
			return position + unit
		case r < l.model[i]:
			return position
		}
	}
	return position
}

func (l *numberLine) key(position float64) string {
	runes := slices.Clone(l.model[:l.places[len(l.places)-1].index+1])
	number := uint64(position)
	for _, place := range slices.Backward(l.places) {
		base := uint64(len(place.digits))
		runes[place.index], number = place.digits[number%base], number/base
	}
	return string(runes)
}
