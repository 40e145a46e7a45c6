// Package flatxml reads documents of plain elements, such as S3's listings,
// about ten times faster than encoding/xml, which would take most of a job's CPU time.
package flatxml

import (
	"bytes"
	stdxml "encoding/xml"
	"errors"
	"slices"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/xml"
)

// maxDepth is far above any S3 document's.
const maxDepth = 32

// ErrMalformed is a document that is cut short, or not XML.
var ErrMalformed = errors.New("the XML is incomplete or malformed")

// Visit receives an element as it closes. The root's parent is empty. Its
// arguments are valid only during the call.
type Visit func(parent, name, text []byte) error

// Scan visits every element of a document, which it may change.
func Scan(document []byte, visit Visit) error {
	lexer := xml.NewLexer(parse.NewInputBytes(document))
	open := make([][]byte, 1, 8)
	var text []byte
	for {
		switch token, _ := lexer.Next(); token {
		case xml.StartTagToken:
			open, text = append(open, lexer.Text()), text[:0]
			if len(open) > maxDepth {
				return ErrMalformed
			}
		case xml.TextToken:
			var err error
			if text, err = appendUnescaped(text, lexer.Text()); err != nil {
				return ErrMalformed
			}
		case xml.CDATAToken:
			text = append(text, lexer.Text()...)
		case xml.EndTagToken, xml.StartTagCloseVoidToken:
			last := len(open) - 1
			if last == 0 || token == xml.EndTagToken && !bytes.Equal(lexer.Text(), open[last]) {
				return ErrMalformed
			}
			if err := visit(open[last-1], open[last], text); err != nil || last == 1 {
				return err
			}
			open, text = open[:last], text[:0]
		case xml.ErrorToken:
			return ErrMalformed
		default:
		}
	}
}

// appendUnescaped handles the quotes around an ETag itself, and leaves any rarer entity to encoding/xml.
func appendUnescaped(text, raw []byte) ([]byte, error) {
	for {
		plain, rest, escaped := bytes.Cut(raw, []byte("&"))
		text = append(text, plain...)
		if !escaped {
			return text, nil
		}
		entity, after, _ := bytes.Cut(rest, []byte(";"))
		if string(entity) != "quot" && string(entity) != "#34" {
			var decoded string
			err := stdxml.Unmarshal(slices.Concat([]byte("<t>&"), rest, []byte("</t>")), &decoded)
			return append(text, decoded...), err
		}
		text, raw = append(text, '"'), after
	}
}
