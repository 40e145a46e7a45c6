package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Projects reports whether Athena computes the table's partitions from its
// parameters, and so ignores those that are registered.
func (t Table) Projects() bool { return t.has("projection.enabled", "true") }

// ProjectedLocation returns where Athena looks for the partition with these values, or why it never looks for it.
func (t Table) ProjectedLocation(values []string) (string, error) {
	template := t.projection("storage.location.template")
	usual := strings.TrimSuffix(t.Location(), "/")
	var placeholders []string
	for i, column := range t.Columns {
		value, err := t.project(column, values[i])
		if err != nil {
			return "", fmt.Errorf("the projection of the column %s leaves out %q: %w", column, values[i], err)
		}
		usual += "/" + column + "=" + value
		placeholders = append(placeholders, "${"+column+"}", value)
	}
	if template == "" {
		return usual, nil
	}
	template = placeholderPattern.ReplaceAllStringFunc(template, strings.ToLower)
	return strings.NewReplacer(placeholders...).Replace(template), nil
}

var (
	placeholderPattern = regexp.MustCompile(`\$\{[^}]*\}`)
	// digitsPattern matches the date patterns that are only fields of a fixed width and punctuation.
	digitsPattern = regexp.MustCompile(`^(yyyy|uuuu|MM|dd|HH|mm|ss)([-/_. :]?(yyyy|uuuu|MM|dd|HH|mm|ss))*$`)
	letterOrDigit = regexp.MustCompile(`[A-Za-z0-9]`)
)

// projection returns a parameter whose key may spell a column in any case.
func (t Table) projection(key string) string {
	for stored, value := range t.Parameters {
		if strings.EqualFold(stored, key) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// project returns a value as Athena spells it in a location.
func (t Table) project(column, value string) (string, error) {
	option := func(name string) string { return t.projection("projection." + column + "." + name) }
	switch strings.ToLower(option("type")) {
	case "enum":
		matches := func(member string) bool { return strings.TrimSpace(member) == value }
		if !slices.ContainsFunc(strings.Split(option("values"), ","), matches) {
			return "", fmt.Errorf("its values are %s", option("values"))
		}
	case "integer":
		return projectInteger(value, option)
	case "date":
		shape := func(text string) string { return letterOrDigit.ReplaceAllString(text, "0") }
		format := option("format")
		if digitsPattern.MatchString(format) && !strings.Contains(format, "MMM") && shape(format) != shape(value) {
			return "", fmt.Errorf("its format is %s", format)
		}
	}
	return value, nil
}

func projectInteger(value string, option func(name string) string) (string, error) {
	read := func(text string, otherwise int64) int64 {
		if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
			return n
		}
		return otherwise
	}
	n, err := strconv.ParseInt(value, 10, 64)
	from, to, _ := strings.Cut(option("range"), ",")
	first, last, interval := read(from, n), read(to, n), max(read(option("interval"), 1), 1)
	if err != nil || n < first || n > last || (n-first)%interval != 0 {
		return "", fmt.Errorf("its range is %s, in steps of %d", option("range"), interval)
	}
	const maxDigits = 19
	return fmt.Sprintf("%0*d", min(max(read(option("digits"), 0), 0), maxDigits), n), nil
}
