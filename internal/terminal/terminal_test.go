package terminal_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestOneStreamForResultsAndMessagesKeepsTheirOrder(t *testing.T) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	printer := terminal.NewPrinter(writer, writer)
	printer.Decouple()
	const notices = 50_000
	for range notices {
		printer.Log("notice")
	}
	go func() {
		printer.Line("summary")
		assert.NoError(t, printer.CloseResults(t.Context()))
		printer.Log("error")
		printer.CloseMessages(t.Context())
		assert.NoError(t, writer.Close())
	}()
	got, err := io.ReadAll(reader)
	require.NoError(t, err)
	assert.True(t, string(got) == strings.Repeat("s3mover: notice\n", notices)+"summary\ns3mover: error\n")
}
