package mover

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// scratch names a staging directory. It does not make it: many writers refuse one that exists.
func (r *run) scratch(ctx context.Context) error {
	table, _ := partition.TableOf(r.destination)
	// On a file system, only a directory beside the data can be published without copying.
	parent := table
	if table.IsS3() && !r.settings.ScratchInTable {
		root, err := r.scratchRoot()
		if err != nil {
			return fmt.Errorf("hive.exec.scratchdir: %w", err)
		}
		parent = root.Join("s3mover-" + cmp.Or(os.Getenv("HADOOP_USER_NAME"), os.Getenv("USER"), "staging") + "/")
		if !parent.IsS3() {
			if err := r.files.MakePrivate(ctx, parent); err != nil {
				return fmt.Errorf("make %s: %w", parent, err)
			}
		}
	}
	name := "staging-" + r.entry
	if parent == table {
		name = ".hive-" + name
	}
	r.report.emit(Event{Type: Staging, Location: parent.Join(name).String()})
	return nil
}

// scratchRoot reads a bare path as Hive does, on the default file system.
func (r *run) scratchRoot() (_ store.Location, err error) {
	dir := r.settings.ScratchDir
	if strings.HasPrefix(r.settings.DefaultFS, "hdfs:") && !strings.Contains(dir, ":/") {
		dir = strings.TrimSuffix(r.settings.DefaultFS, "/") + cmp.Or(dir, "/tmp/hive")
	}
	if dir == "" {
		if dir, err = os.UserCacheDir(); err != nil {
			return store.Location{}, err
		}
	}
	return r.mover.locate(dir)
}
