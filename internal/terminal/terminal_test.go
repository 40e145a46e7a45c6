package terminal_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/s3mover/s3mover/internal/terminal"
	"github.com/s3mover/s3mover/mover"
)

func TestPrintable(t *testing.T) {
	escaped := terminal.Printable("a \"b\" é 日本\n\x1b[2J\u202e\xff\u009b")
	assert.Equal(t, `a "b" é 日本\n\x1b[2J\u202e\xff\u009b`, escaped)
}

func TestTheSummaryOfARollback(t *testing.T) {
	var out strings.Builder
	printer := terminal.NewPrinter(&out, nil)
	printer.Summary(mover.Job{Kind: mover.Recover, Rollback: true}, mover.Summary{Objects: 3}, nil)
	assert.NoError(t, printer.CloseResults(t.Context()))
	assert.Regexp(t, "^rolled back 3 files", out.String())
}
