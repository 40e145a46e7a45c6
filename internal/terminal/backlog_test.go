package terminal

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/mover"
)

// writeLines writes several times what memory holds, and returns it.
func writeLines(t *testing.T, b *backlog) []byte {
	var all []byte
	for i := 0; len(all) < 4*backlogMemory; i++ {
		line := fmt.Appendf(nil, "%0100d\n", i)
		_, err := b.Write(line)
		assert.NoError(t, err)
		all = append(all, line...)
	}
	return all
}

func TestABacklogKeepsOrderInBoundedMemory(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	reader, writer := io.Pipe()
	b := newBacklog(writer)
	for range 2 {
		want := writeLines(t, b)
		b.mu.Lock()
		assert.LessOrEqual(t, len(b.memory), backlogMemory)
		b.mu.Unlock()
		got := make([]byte, len(want))
		_, err := io.ReadFull(reader, got)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(want, got))
	}
	require.NoError(t, b.close(t.Context()))
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestABacklogWithoutADiskWaitsAndLosesNothing(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		b := newBacklog(writer)
		written := make(chan []byte, 1)
		go func() {
			written <- writeLines(t, b)
			assert.NoError(t, b.close(t.Context()))
			assert.NoError(t, writer.Close())
		}()
		synctest.Wait()
		assert.Empty(t, written)
		got, err := io.ReadAll(reader)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(<-written, got))
	})
}

func TestABacklogReportsAReaderThatLeavesOrStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		b := newBacklog(writer)
		writeLines(t, b)
		interrupted, interrupt := context.WithCancel(t.Context())
		interrupt()
		require.ErrorIs(t, b.close(interrupted), mover.ErrInterrupted)

		require.NoError(t, reader.CloseWithError(syscall.EPIPE))
		require.ErrorIs(t, b.close(t.Context()), syscall.EPIPE)
		_, err := b.Write([]byte("more"))
		assert.ErrorIs(t, err, syscall.EPIPE)
	})
}
