package daemon

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	diskCheckInterval = time.Second
	// probeSize is more than storing one job takes.
	probeSize = 256 << 10
)

var errDiskFault = errors.New("the state directory cannot be written")

// checkDisk keeps the daemon unready for as long as it could not store a job.
func (d *Daemon) checkDisk() {
	if err := d.probeDisk(); err != nil {
		_ = d.noteDiskFault(err)
		return
	}
	for _, record := range d.unsavedEnds() {
		if err := d.saveEnd(record); err != nil {
			return
		}
		d.mu.Lock()
		delete(d.jobs, record.ID)
		d.mu.Unlock()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.diskFault != nil {
		d.log.Info("the state directory can be written again")
		d.diskFault = nil
	}
}

// probeDisk writes a file and deletes it, which notices quotas and read-only mounts as well as a full disk.
func (d *Daemon) probeDisk() error {
	path := filepath.Join(d.config.StateDir, "probe")
	defer func() { _ = os.Remove(path) }()
	content := make([]byte, probeSize)
	_, _ = rand.Read(content) // A file system that compresses would need no room for zeros.
	return os.WriteFile(path, content, 0o600)
}

func (d *Daemon) unsavedEnds() []Record {
	d.mu.Lock()
	defer d.mu.Unlock()
	var records []Record
	for _, job := range d.jobs {
		if job.record.Ended() {
			records = append(records, job.record)
		}
	}
	return records
}

// noteDiskFault makes the daemon unready, and returns the error to give to a client.
func (d *Daemon) noteDiskFault(cause error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.diskFault == nil {
		d.log.Error(errDiskFault.Error(), "error", cause)
	}
	d.diskFault = fmt.Errorf("%w: %w", errDiskFault, cause)
	return d.diskFault
}

func (d *Daemon) lastDiskFault() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.diskFault
}
