package daemon

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/s3mover/s3mover/mover"
)

const (
	// maxSpool holds the events of about five million files.
	maxSpool = 1 << 30
	// eventPage is the most bytes of events in one reply.
	eventPage = 1 << 20
	// spoolLifetime is how long a job's events stay after its last one.
	spoolLifetime = 24 * time.Hour
)

// spool is a file of one job's events, so that a slow reader never holds the job up.
type spool struct {
	path string

	mu   sync.Mutex
	file *os.File
	out  *bufio.Writer
	size int64
	// err is why events are being dropped.
	err error
}

// add opens the file at the first event: most jobs have none. A resumed job appends.
func (s *spool) add(event mover.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil && s.err == nil {
		s.err = s.open()
	}
	if s.size > maxSpool && s.err == nil {
		s.err = errors.New("there are over 1 GiB of them")
	}
	if s.err == nil {
		line, _ := json.Marshal(event)
		_, s.err = s.out.Write(append(line, '\n'))
		s.size += int64(len(line)) + 1
	}
}

func (s *spool) open() (err error) {
	if s.file, err = os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	s.out = bufio.NewWriter(s.file)
	// A killed daemon may have left half a line.
	if s.size, err = s.file.Seek(0, io.SeekEnd); s.size > 0 && err == nil {
		s.size++
		err = s.out.WriteByte('\n')
	}
	return err
}

// flush returns the offset up to which the file can be read.
func (s *spool) flush() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out != nil {
		if err := s.out.Flush(); err != nil {
			s.err = err
		}
	}
	return s.size
}

// close returns why events were dropped, if any were.
func (s *spool) close() error {
	s.flush()
	s.mu.Lock()
	defer s.mu.Unlock()
	dropped := s.err
	if s.err = fs.ErrClosed; s.file != nil {
		return errors.Join(dropped, s.file.Close())
	}
	return dropped
}

// readEvents returns the whole events from offset on, and the offset after them.
func readEvents(path string, offset, end int64) (events []json.RawMessage, next int64, err error) {
	events = []json.RawMessage{}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return events, end, nil
	} else if err != nil {
		return nil, 0, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.NewSectionReader(file, offset, max(min(end-offset, eventPage), 0)))
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	if len(data) == 0 {
		return events, end, err
	}
	for line := range bytes.Lines(data) {
		if json.Valid(line) {
			events = append(events, line)
		}
	}
	return events, offset + int64(len(data)), err
}

// dropOldSpools deletes the events of ended jobs once they are old.
func (d *Daemon) dropOldSpools() error {
	entries, err := os.ReadDir(d.spoolPath(""))
	for _, entry := range entries {
		if info, infoErr := entry.Info(); infoErr == nil && time.Since(info.ModTime()) > spoolLifetime && d.find(entry.Name()) == nil {
			err = errors.Join(err, os.Remove(d.spoolPath(entry.Name())))
		}
	}
	return err
}

func (d *Daemon) spoolPath(id string) string { return filepath.Join(d.config.StateDir, "events", id) }
