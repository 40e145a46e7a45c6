package settings

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
)

// maxIncludes bounds the files that one site file pulls in, which also ends a cycle.
const maxIncludes = 32

// siteReader reads Hadoop's XML format, with XInclude of local files.
type siteReader struct{ includes int }

func (r *siteReader) parse(path, content string) ([]property, error) {
	decoder := xml.NewDecoder(strings.NewReader(content))
	// ReadText has decoded the bytes already, whatever the header says.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	var properties []property
	for root := true; ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return properties, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		element, ok := token.(xml.StartElement)
		if !ok {
			continue
		}
		line, _ := decoder.InputPos()
		var found []property
		switch element.Name.Local {
		case "property":
			found, err = parseProperty(decoder, element, fmt.Sprintf("%s:%d", path, line))
		case "include":
			found, err = r.include(decoder, element, path)
		case "configuration":
		default:
			if root {
				err = fmt.Errorf("expected <configuration>, not <%s>", element.Name.Local)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, line, err)
		}
		properties, root = append(properties, found...), false
	}
}

func parseProperty(decoder *xml.Decoder, element xml.StartElement, origin string) ([]property, error) {
	var p struct {
		Name      string `xml:"name"`
		Value     string `xml:"value"`
		Final     string `xml:"final"`
		NameAttr  string `xml:"name,attr"`
		ValueAttr string `xml:"value,attr"`
		FinalAttr string `xml:"final,attr"`
	}
	if err := decoder.DecodeElement(&p, &element); err != nil {
		return nil, err
	}
	return []property{{
		key:   strings.TrimSpace(cmp.Or(p.Name, p.NameAttr)),
		given: given{strings.TrimSpace(cmp.Or(p.Value, p.ValueAttr)), origin},
		final: strings.EqualFold(strings.TrimSpace(cmp.Or(p.Final, p.FinalAttr)), "true"),
	}}, nil
}

func (r *siteReader) include(decoder *xml.Decoder, element xml.StartElement, from string) ([]property, error) {
	var include struct {
		Href     string `xml:"href,attr"`
		Fallback *struct {
			Content string `xml:",innerxml"`
		} `xml:"fallback"`
	}
	if err := decoder.DecodeElement(&include, &element); err != nil {
		return nil, err
	}
	if r.includes++; r.includes > maxIncludes {
		return nil, fmt.Errorf("more than %d files are included", maxIncludes)
	}
	path := strings.TrimPrefix(include.Href, "file://")
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(from), path)
	}
	content, err := ReadText(path)
	if errors.Is(err, fs.ErrNotExist) && include.Fallback != nil {
		return r.parse(from, include.Fallback.Content)
	} else if err != nil {
		return nil, err
	}
	return r.parse(path, content)
}
