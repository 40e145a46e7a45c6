// Package partition knows how Hive names partitions and files.
package partition

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// DefaultValue stands for a null or empty value.
	DefaultValue = "__HIVE_DEFAULT_PARTITION__"
	// hiveSpecials are escaped by Hive, as are the control characters.
	hiveSpecials = "\"#%'*/:=?\\[]^{\x7f"
	// urlSpecials are what writers that URL-encode values escape as well.
	urlSpecials = hiveSpecials + " !$&()+,;<>@`|}"
)

// Escape spells a column name or value as Hive does in a path.
func Escape(text string) string {
	if text == "" {
		return DefaultValue
	}
	return escape(text, hiveSpecials, "%%%02X")
}

func escape(text, specials, format string) string {
	var out strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || strings.IndexByte(specials, c) >= 0 {
			fmt.Fprintf(&out, format, c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

// encode also escapes the bytes beyond ASCII, as writers that URL-encode do.
func encode(escaped string) string {
	var out strings.Builder
	for _, c := range []byte(escaped) {
		if c >= utf8.RuneSelf {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

// Unescape reverses Escape. Unlike in a URL, "%" and two hex digits make one
// code point, any other "%" is literal, and "+" is a plus.
func Unescape(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				out.WriteRune(rune(code))
				i += 2
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// Segment spells one level of a partition's path, keeping the column's case.
func Segment(column, value string) string { return Escape(column) + "=" + Escape(value) }

// Spellings lists the ways in which a table may have written segment, whose
// column it spells tableColumn. The first is segment itself.
func Spellings(segment, tableColumn string) []string {
	column, spelled, _ := strings.Cut(segment, "=")
	value := Decode(spelled)
	values := []string{
		spelled, Escape(value), escape(value, hiveSpecials, "%%%02x"), escape(value, urlSpecials, "%%%02X"),
		encode(escape(value, urlSpecials, "%%%02X")), encode(Escape(value)),
	}
	if value == DefaultValue {
		values = append(values, "")
	}
	if !strings.ContainsAny(value, "/=%\x00") {
		values = append(values, value)
	}
	var spellings []string
	for _, column := range []string{column, strings.ToLower(column), tableColumn} {
		for _, value := range values {
			if spelling := column + "=" + value; column != "" && !slices.Contains(spellings, spelling) {
				spellings = append(spellings, spelling)
			}
		}
	}
	return spellings
}

// CopyName returns the name that Hive gives the nth file to collide with name.
func CopyName(name string, n int) string {
	stem, extension := name, ""
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		stem, extension = name[:dot], strings.TrimSuffix(name[dot:], ".")
	}
	return stem + "_copy_" + strconv.Itoa(n) + extension
}
