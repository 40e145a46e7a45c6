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
	maxSplitsAtOnce  = 4
	// fineDigits is how many digits past a page's first difference are used.
	fineDigits = 3
)

// splitPoints guesses up to most keys that cut the rest of a span into ranges of
// like size. It reads keys as numbers, in the alphabet that the last page shows,
// and extrapolates. A bad guess costs a request, never a key.
func splitPoints(prefixLength int, s *span, page []store.Object, most int) []string {
	line := newNumberLine(prefixLength, page)
	if line == nil {
		return nil
	}
	last, end := line.position(s.after), line.end()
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
		// MinIO reads "[minio_cache:" in a marker as a tag of its own.
		if point > previous && (s.until == "" || point < s.until) && !strings.Contains(point, "[") {
			points, previous = append(points, point), point
		}
	}
	return points
}

// numberLine maps keys to numbers by the digits that they have in some slots of a model key.
// Digits are letters and numerals only, so a key made here never ends in a dot
// segment, which MinIO rejects.
type numberLine struct {
	model    []rune
	slots    []int
	alphabet []rune
}

func newNumberLine(prefixLength int, page []store.Object) *numberLine {
	lastKey := page[len(page)-1].Key
	line := &numberLine{model: []rune(lastKey), alphabet: alphabetOf(page)}
	if len(line.alphabet) < 2 {
		return nil
	}
	differsAt := len([]rune(lastKey[:commonPrefix(page[0].Key, lastKey)]))
	for i, fine := len([]rune(lastKey[:prefixLength])), 0; i < len(line.model) && fine < fineDigits; i++ {
		if _, isDigit := slices.BinarySearch(line.alphabet, line.model[i]); isDigit {
			line.slots = append(line.slots, i)
			if i >= differsAt {
				fine++
			}
		}
	}
	if len(line.slots) == 0 {
		return nil
	}
	exactDigits := int(52 / math.Log2(float64(len(line.alphabet))))
	line.slots = line.slots[max(len(line.slots)-exactDigits, 0):]
	return line
}

// alphabetOf collects the characters at which neighbouring keys differ, near the page's first difference.
func alphabetOf(page []store.Object) []rune {
	var alphabet []rune
	limit := commonPrefix(page[0].Key, page[len(page)-1].Key) + 2*fineDigits
	for i := 1; i < len(page); i++ {
		at := commonPrefix(page[i-1].Key, page[i].Key)
		if at > limit {
			continue
		}
		for _, key := range []string{page[i-1].Key, page[i].Key} {
			if r, _ := utf8.DecodeRuneInString(key[at:]); unicode.IsLetter(r) || unicode.IsDigit(r) {
				alphabet = append(alphabet, r)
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

// commonPrefix returns the bytes of the whole characters that a and b start with.
func commonPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	for n > 0 && n < len(a) && !utf8.RuneStart(a[n]) {
		n--
	}
	return n
}

func (l *numberLine) end() float64 { return math.Pow(float64(len(l.alphabet)), float64(len(l.slots))) }

func (l *numberLine) position(key string) float64 {
	runes := []rune(key)
	position, unit, slot := 0.0, l.end(), 0
	for i := 0; i < len(runes) && slot < len(l.slots); i++ {
		if i == l.slots[slot] {
			slot++
			unit /= float64(len(l.alphabet))
			digit, exact := slices.BinarySearch(l.alphabet, runes[i])
			if position += float64(digit) * unit; !exact {
				break
			}
		} else if runes[i] != l.model[i] {
			if runes[i] > l.model[i] {
				position += unit
			}
			break
		}
	}
	return position
}

func (l *numberLine) key(position float64) string {
	runes := slices.Clone(l.model[:l.slots[len(l.slots)-1]+1])
	number, base := uint64(position), uint64(len(l.alphabet))
	for _, slot := range slices.Backward(l.slots) {
		runes[slot], number = l.alphabet[number%base], number/base
	}
	return string(runes)
}
