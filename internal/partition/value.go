package partition

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/s3mover/s3mover/internal/hivetype"
)

// timestampLayout is Hive's. It leaves out the zeros that end a fraction.
const timestampLayout = "2006-01-02 15:04:05.999999999"

var (
	// The exponent is short, so that a short value cannot ask for a long run of zeros.
	numberPattern = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?$`)
	floatPattern  = regexp.MustCompile(`(?i)^(nan|[+-]?inf(inity)?)$`)
	timePattern   = regexp.MustCompile(
		`^(\d{4}-\d\d?-\d\d?)(?:[ T](\d\d?:\d\d)(:\d\d(?:\.\d{1,9})?)?(?:Z|\+00(?::?00)?)?)?$`)
)

// Decode returns the value that a writer meant by a directory's name. Hive escapes nothing
// beyond ASCII, so escapes that spell UTF-8 come from a writer that URL-encodes.
func Decode(spelled string) string {
	if spelled == "" {
		return DefaultValue
	}
	if decoded, err := url.PathUnescape(spelled); err == nil && utf8.ValidString(decoded) {
		return decoded
	}
	return Unescape(spelled)
}

// Normalize returns the one spelling that all spellings of a decoded value share, which is the
// one that Hive and Spark write. Its error completes the sentence "the value is not ...".
func Normalize(value string, of hivetype.Type) (string, error) {
	if value == DefaultValue {
		return value, nil
	}
	normalize := normalizerOf(of)
	switch {
	case normalize == nil:
		return normalizeText(value, of)
	case strings.EqualFold(value, "null"):
		return DefaultValue, nil
	}
	return normalize(value, of)
}

// normalizerOf returns nil for text, and for a type that is not known.
func normalizerOf(t hivetype.Type) func(string, hivetype.Type) (string, error) {
	switch t.Kind {
	case hivetype.TinyInt, hivetype.SmallInt, hivetype.Int, hivetype.BigInt:
		return normalizeInteger
	case hivetype.Decimal:
		return normalizeDecimal
	case hivetype.Float, hivetype.Double:
		return normalizeFloat
	case hivetype.Boolean:
		return normalizeBoolean
	case hivetype.Date, hivetype.Timestamp:
		return normalizeTime
	}
	return nil
}

func normalizeText(value string, of hivetype.Type) (string, error) {
	if of.Kind != "" && !utf8.ValidString(value) {
		return "", errors.New("UTF-8 text")
	}
	if of.Kind == hivetype.Char {
		value = fmt.Sprintf("%-*s", of.Size, strings.TrimRight(value, " "))
	}
	limited := of.Kind == hivetype.Char || of.Kind == hivetype.Varchar
	if limited && utf8.RuneCountInString(value) > of.Size {
		return "", fmt.Errorf("text of at most %d characters", of.Size)
	}
	return value, nil
}

// number is an exact decimal. Neither part has zeros that could be left out.
type number struct{ sign, whole, fraction string }

func parseNumber(text string) (number, bool) {
	match := numberPattern.FindStringSubmatch(text)
	if match == nil || match[2]+match[3] == "" {
		return number{}, false
	}
	exponent, _ := strconv.Atoi(match[4]) // The pattern allows only a number, or none for 0.
	zeros := strings.Repeat("0", max(exponent, -exponent))
	digits, point := zeros+match[2]+match[3]+zeros, len(zeros)+len(match[2])+exponent
	n := number{whole: strings.TrimLeft(digits[:point], "0"), fraction: strings.TrimRight(digits[point:], "0")}
	if match[1] == "-" && n != (number{}) {
		n.sign = "-"
	}
	return n, true
}

// format pads the fraction to scale digits.
func (n number) format(scale int) string {
	whole := n.whole
	if whole == "" {
		whole = "0"
	}
	fraction := n.fraction + strings.Repeat("0", max(scale-len(n.fraction), 0))
	return strings.TrimSuffix(n.sign+whole+"."+fraction, ".")
}

func normalizeInteger(value string, of hivetype.Type) (string, error) {
	if n, ok := parseNumber(value); ok {
		if parsed, err := strconv.ParseInt(n.format(0), 10, of.Bits()); err == nil {
			return strconv.FormatInt(parsed, 10), nil
		}
	}
	most := int64(math.MaxInt64) >> (64 - of.Bits())
	return "", fmt.Errorf("a whole number from %d to %d", -most-1, most)
}

func normalizeDecimal(value string, of hivetype.Type) (string, error) {
	n, ok := parseNumber(value)
	if !ok || len(n.whole) > of.Size-of.Scale || len(n.fraction) > of.Scale {
		return "", fmt.Errorf("a number with at most %d digits before the point and %d after",
			of.Size-of.Scale, of.Scale)
	}
	return n.format(of.Scale), nil
}

// normalizeFloat spells a number as Java does.
func normalizeFloat(value string, of hivetype.Type) (string, error) {
	bits := 64
	if of.Kind == hivetype.Float {
		bits = 32
	}
	f, err := strconv.ParseFloat(value, bits)
	switch size := math.Abs(f); {
	case err != nil || !numberPattern.MatchString(value) && !floatPattern.MatchString(value):
		return "", errors.New("a number")
	case math.IsNaN(f):
		return "NaN", nil
	case math.IsInf(f, 1):
		return "Infinity", nil
	case math.IsInf(f, -1):
		return "-Infinity", nil
	case size == 0 || size >= 1e-3 && size < 1e7:
		n, _ := parseNumber(strconv.FormatFloat(f, 'f', -1, bits))
		return n.format(1), nil
	}
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'E', -1, bits), "E")
	m, _ := parseNumber(mantissa)
	e, _ := parseNumber(exponent)
	return m.format(1) + "E" + e.format(0), nil
}

func normalizeBoolean(value string, _ hivetype.Type) (string, error) {
	if lower := strings.ToLower(value); lower == "true" || lower == "false" {
		return lower, nil
	}
	return "", errors.New("true or false")
}

func parseTime(text string) (time.Time, bool) {
	match := timePattern.FindStringSubmatch(text)
	if match == nil {
		return time.Time{}, false
	}
	day, minute, second := match[1], match[2], match[3]
	if minute == "" {
		minute = "0:00"
	}
	if second == "" {
		second = ":00"
	}
	parsed, err := time.Parse("2006-1-2 15:04:05", day+" "+minute+second)
	return parsed, err == nil
}

func normalizeTime(value string, of hivetype.Type) (string, error) {
	parsed, ok := parseTime(value)
	switch {
	case of.Kind == hivetype.Timestamp && ok:
		return parsed.Format(timestampLayout), nil
	case of.Kind == hivetype.Timestamp:
		return "", errors.New("a time that exists, written as 2027-01-31 23:59:00 with no offset from UTC")
	case ok && parsed.Equal(parsed.Truncate(24*time.Hour)):
		return parsed.Format(time.DateOnly), nil
	}
	return "", errors.New("a day that exists, written as 2027-01-31")
}

// likeness is equal for two decoded values that are one value under some type.
// The exception is floats that differ only beyond their precision.
func likeness(value string) string {
	value = strings.TrimRight(value, " ")
	if n, ok := parseNumber(value); ok {
		return n.format(0)
	}
	if parsed, ok := parseTime(value); ok {
		return parsed.Format(timestampLayout)
	}
	for _, kind := range []hivetype.Kind{hivetype.Boolean, hivetype.Double} {
		if normal, err := Normalize(value, hivetype.Type{Kind: kind}); err == nil {
			return normal
		}
	}
	return value
}
