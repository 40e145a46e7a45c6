package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/s3mover/s3mover/mover"
)

const (
	// backlogMemory is how much output waits in memory before the rest goes to a file.
	backlogMemory = 256 << 10
	// readerPatience is how long an interrupted process waits for a reader that takes nothing.
	readerPatience = 2 * time.Second
	// backlogChunk is the most that is written at once, so that a slow reader is seen to make progress.
	backlogChunk = 32 << 10
)

// backlog is a writer that does not wait for its reader. What the reader has not taken yet is kept,
// in order: first in memory, then in a temporary file. Only if that file cannot be written does
// Write wait, since output must not be lost. It is safe for concurrent use.
type backlog struct {
	out io.Writer
	// advanced is signalled after each write to out, and done is closed after the last.
	advanced, done chan struct{}

	mu      sync.Mutex
	changed *sync.Cond
	// memory is older than the part of file between head and tail.
	memory     []byte
	file       *os.File
	head, tail int64
	closing    bool
	// err is why nothing more reaches out.
	err error
}

func newBacklog(out io.Writer) *backlog {
	b := &backlog{out: out, advanced: make(chan struct{}, 1), done: make(chan struct{})}
	b.changed = sync.NewCond(&b.mu)
	go b.deliver()
	return b
}

// Write returns the error of an earlier write, if one has failed.
func (b *backlog) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.err == nil {
		if b.keepInMemory(data) || b.keepInFile(data) {
			b.changed.Broadcast()
			return len(data), nil
		}
		b.changed.Wait()
	}
	return 0, b.err
}

func (b *backlog) keepInMemory(data []byte) bool {
	fits := len(b.memory) == 0 || len(b.memory)+len(data) <= backlogMemory
	if !fits || b.head < b.tail {
		return false
	}
	b.memory = append(b.memory, data...)
	return true
}

func (b *backlog) keepInFile(data []byte) bool {
	if b.file == nil {
		file, err := os.CreateTemp("", "s3mover-output-")
		if err != nil {
			return false
		}
		_ = os.Remove(file.Name()) // Without a name, it goes when the process does.
		b.file = file
	}
	if _, err := b.file.WriteAt(data, b.tail); err != nil {
		return false
	}
	b.tail += int64(len(data))
	return true
}

// deliver passes everything on to out, until the backlog is closed and empty, or a write fails.
func (b *backlog) deliver() {
	defer close(b.done)
	chunk := make([]byte, backlogChunk)
	for {
		n, err := b.take(chunk)
		if err == nil {
			_, err = b.out.Write(chunk[:n])
		}
		if err != nil {
			b.end(err)
			return
		}
		select {
		case b.advanced <- struct{}{}:
		default:
		}
	}
}

// take waits for output, and moves the oldest into chunk. It returns os.ErrClosed after the last.
func (b *backlog) take(chunk []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.changed.Broadcast()
	for len(b.memory) == 0 && b.head == b.tail {
		if b.closing {
			return 0, os.ErrClosed
		}
		b.changed.Wait()
	}
	if len(b.memory) > 0 {
		n := copy(chunk, b.memory)
		b.memory = b.memory[n:]
		return n, nil
	}
	length := min(int64(len(chunk)), b.tail-b.head)
	n, err := b.file.ReadAt(chunk[:length], b.head)
	b.head += int64(n)
	if b.head == b.tail {
		b.head, b.tail = 0, 0
		_ = b.file.Truncate(0) // This only gives the space back.
	}
	return n, err
}

func (b *backlog) end(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.err = err
	if b.file != nil {
		_ = b.file.Close()
	}
	b.changed.Broadcast()
}

// close waits until the reader has taken everything. Once ctx has
// ended it gives up on a reader that takes nothing for two seconds.
func (b *backlog) close(ctx context.Context) error {
	b.mu.Lock()
	b.closing = true
	b.changed.Broadcast()
	b.mu.Unlock()

	select {
	case <-b.done:
	case <-ctx.Done():
	}
	for {
		select {
		case <-b.advanced:
		case <-time.After(readerPatience):
			return fmt.Errorf("%w while nothing was reading it", mover.ErrInterrupted)
		case <-b.done:
			if errors.Is(b.err, os.ErrClosed) {
				return nil
			}
			return b.err
		}
	}
}
