package settings

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

const (
	adaptive   = "adaptive"
	automatic  = "auto"
	maxThreads = 1 << 16
	// S3's bounds for a part, and for an object copied in one request.
	minPartSize, maxPartSize = 5 << 20, 5 << 30
	day                      = 24 * time.Hour
	maxDuration              = 100 * 365 * day
)

var sizePattern = regexp.MustCompile(`(?i)^(\d+)\s*(?:([kmgtpe])(?:ib)?)?$`)

// parser stores one value in its field. Its error says what a good value looks like.
type parser func(value string) error

func text(field *string) parser {
	return func(value string) error {
		*field = value
		return nil
	}
}

func count(field *int, least, most int) parser {
	return func(value string) error {
		number, err := strconv.Atoi(value)
		if err != nil || number < least || number > most {
			return fmt.Errorf("use a whole number from %d to %d", least, most)
		}
		*field = number
		return nil
	}
}

func threads(field *int) parser {
	return func(value string) error {
		if strings.EqualFold(value, adaptive) {
			return nil
		}
		if err := count(field, 0, maxThreads)(value); err != nil {
			return fmt.Errorf("%w (0 is serial), or %s", err, adaptive)
		}
		*field = max(*field, 1)
		return nil
	}
}

func boolean(field *bool) parser {
	return func(value string) error {
		on, err := strconv.ParseBool(strings.ToLower(value))
		if err != nil {
			return errors.New("use true or false")
		}
		*field = on
		return nil
	}
}

func ternary(field *aws.Ternary) parser {
	return func(value string) error {
		if strings.EqualFold(value, automatic) {
			return nil
		}
		var on bool
		err := boolean(&on)(value)
		*field = aws.BoolTernary(on)
		return err
	}
}

func choice(field *string, choices ...string) parser {
	return func(value string) error {
		*field = strings.ToUpper(value)
		if value != "" && !slices.Contains(choices, *field) {
			return fmt.Errorf("use one of %s", strings.Join(choices, ", "))
		}
		return nil
	}
}

// duration reads a bare number in the unit that Hadoop gives the key.
func duration(field *time.Duration, unit, least, most time.Duration) parser {
	return func(value string) error {
		parsed, ok := parseDuration(strings.ToLower(value), unit)
		if ok && least <= parsed && parsed <= most {
			*field = parsed
			return nil
		}
		if most < maxDuration {
			return fmt.Errorf("use a duration such as 90s or 12h, from %s to %.0fh", least, most.Hours())
		}
		return fmt.Errorf("use a duration such as 90s, 12h or 7d, of at least %s", least)
	}
}

// parseDuration adds days and bare numbers to what time.ParseDuration reads.
func parseDuration(value string, unit time.Duration) (time.Duration, bool) {
	if parsed, err := time.ParseDuration(value); err == nil {
		return parsed, true
	}
	digits, inDays := strings.CutSuffix(value, "d")
	if inDays {
		unit = day
	}
	number, err := strconv.ParseFloat(digits, 64)
	nanoseconds := math.Ceil(number * float64(unit))
	// NaN fails both comparisons.
	return time.Duration(nanoseconds), err == nil && number >= 0 && nanoseconds <= float64(maxDuration)
}

func size(field *int64) parser {
	return func(value string) error {
		if match := sizePattern.FindStringSubmatch(value); match != nil {
			shift := 0
			if match[2] != "" {
				shift = 10 * (1 + strings.Index("kmgtpe", strings.ToLower(match[2])))
			}
			if number, err := strconv.ParseInt(match[1], 10, 64-shift); err == nil {
				*field = number << shift
				return nil
			}
		}
		return errors.New("use whole bytes, or K, M or G for powers of 1024, as in 64M")
	}
}

func partSize(field *int64) parser {
	return func(value string) error {
		err := size(field)(value)
		*field = min(max(*field, minPartSize), maxPartSize)
		return err
	}
}

func endpoint(field *string) parser {
	return func(value string) error {
		// Hadoop's files name the global endpoint to mean no endpoint in particular.
		if value == "" || value == "s3.amazonaws.com" {
			return nil
		}
		*field = value
		address, err := url.Parse(S3{Endpoint: value}.URL())
		if err != nil || !isPlainHTTP(address) {
			return errors.New("use a host or an http(s) URL without credentials, as in https://minio.example.com:9000")
		}
		return nil
	}
}

func isPlainHTTP(address *url.URL) bool {
	return (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != "" && address.User == nil
}

// URL returns the endpoint with its scheme, or "" if there is none.
func (s S3) URL() string {
	switch {
	case s.Endpoint == "" || strings.Contains(s.Endpoint, "://"):
		return s.Endpoint
	case s.SSL:
		return "https://" + s.Endpoint
	default:
		return "http://" + s.Endpoint
	}
}
