package terminal_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/s3mover/s3mover/internal/terminal"
)

func TestPrintable(t *testing.T) {
	assert.Equal(t, `a "b" é 日本\n\x1b[2J\u202e\xff\u009b`, terminal.Printable("a \"b\" é 日本\n\x1b[2J\u202e\xff\u009b"))
}
