package local

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// syncsAtOnce lets the file system fold many directories into one journal commit.
const syncsAtOnce = 64

// unsynced is a set of directories to flush. Flushing them together, and only
// before a step that depends on them, costs far less than a flush per file.
type unsynced struct {
	// flushing makes a sync wait for an earlier one that took its directories.
	flushing sync.Mutex
	mu       sync.Mutex
	dirs     map[string]struct{}
}

func (u *unsynced) add(dirs ...string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.dirs == nil {
		u.dirs = map[string]struct{}{}
	}
	for _, dir := range dirs {
		u.dirs[dir] = struct{}{}
	}
}

// sync returns once every directory added before the call is on disk.
func (u *unsynced) sync() error {
	u.flushing.Lock()
	defer u.flushing.Unlock()
	u.mu.Lock()
	dirs := slices.Collect(maps.Keys(u.dirs))
	u.dirs = nil
	u.mu.Unlock()

	var syncs errgroup.Group
	syncs.SetLimit(syncsAtOnce)
	for _, dir := range dirs {
		syncs.Go(func() error { return syncDir(dir) })
	}
	err := syncs.Wait()
	if err != nil {
		u.add(dirs...)
	}
	return err
}

func (s *Store) syncAll() error { return errors.Join(s.created.sync(), s.replaced.sync()) }

func syncDir(path string) error {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
