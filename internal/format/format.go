// Package format holds what every stored format shares: a name, a version, and
// text that can carry any bytes.
package format

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

var (
	// ErrNewer is a document that a later release wrote.
	ErrNewer = errors.New("written by a newer s3mover; upgrade this one")
	// ErrDamaged is a document that no release wrote.
	ErrDamaged = errors.New("damaged")
)

// Tag opens every stored document.
type Tag struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// Decode reads a JSON document that must carry this tag. The tag is judged
// first, since a later version may have changed any other field.
func (t Tag) Decode(data []byte, into any) error {
	var found Tag
	switch err := json.Unmarshal(data, &found); {
	case err != nil:
		return Damaged(err)
	case found.Format != t.Format || found.Version < 1:
		return Damaged(fmt.Errorf("it is not a versioned %s", t.Format))
	case found.Version > t.Version:
		return fmt.Errorf("%w (version %d, and this release reads %d)", ErrNewer, found.Version, t.Version)
	}
	return Damaged(json.Unmarshal(data, into))
}

// Damaged marks a non-nil error as ErrDamaged.
func Damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (%s)", ErrDamaged, err.Error())
}

// Unreadable reports whether err is about a document's content rather than the store.
func Unreadable(err error) bool { return errors.Is(err, ErrNewer) || errors.Is(err, ErrDamaged) }

// Bytes is a key or path. JSON holds only Unicode, so "%" and the bytes that
// are not UTF-8 are stored as %XX.
type Bytes string

// MarshalText implements encoding.TextMarshaler.
func (b Bytes) MarshalText() ([]byte, error) {
	text := strings.ReplaceAll(string(b), "%", "%25")
	if utf8.ValidString(text) {
		return []byte(text), nil
	}
	var out []byte
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			out = fmt.Appendf(out, "%%%02X", text[0])
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error {
	plain, err := url.PathUnescape(string(text))
	*b = Bytes(plain)
	return err
}
