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
	maxDuration              = 100 * 365 * 24 * time.Hour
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
	return func(value string) (err error) {
		if *field, err = strconv.Atoi(value); err != nil || *field < least || *field > most {
			return fmt.Errorf("use a whole number from %d to %d", least, most)
		}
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
	return func(value string) (err error) {
		if *field, err = strconv.ParseBool(strings.ToLower(value)); err != nil {
			return errors.New("use true or false")
		}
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
		if *field = strings.ToUpper(value); value != "" && !slices.Contains(choices, *field) {
			return fmt.Errorf("use one of %s", strings.Join(choices, ", "))
		}
		return nil
	}
}

// duration reads a bare number in the unit that Hadoop gives the key.
func duration(field *time.Duration, unit, least time.Duration) parser {
	return func(value string) error {
		parsed, err := time.ParseDuration(strings.ToLower(value))
		if err != nil {
			days, inDays := strings.CutSuffix(strings.ToLower(value), "d")
			if inDays {
				unit = 24 * time.Hour
			}
			var number float64
			number, err = strconv.ParseFloat(days, 64)
			if parsed = -1; number >= 0 && number*float64(unit) <= float64(maxDuration) {
				parsed = time.Duration(math.Ceil(number * float64(unit)))
			}
		}
		if err != nil || parsed < least || parsed > maxDuration {
			return fmt.Errorf("use a duration such as 90s, 12h or 7d, of at least %s", least)
		}
		*field = parsed
		return nil
	}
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
		if err != nil || address.Hostname() == "" || address.User != nil || address.Scheme != "http" && address.Scheme != "https" {
			return errors.New("use a host or an http(s) URL without credentials, as in https://minio.example.com:9000")
		}
		return nil
	}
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
