package inspect

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"

	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/store"
)

// Scratch names a staging directory. It does not make it: many writers refuse one that exists.
func Scratch(ctx context.Context, env *job.Env) error {
	table, _ := env.DestinationTable()
	name := "staging-" + env.Started.UTC().Format("060102150405") + "-" + strings.ToLower(rand.Text()[:12])
	// On a file system, only a directory beside the data can be published without copying.
	if env.Files.Traits(table).Directories || env.Settings.ScratchInTable {
		env.Report.Emit(job.Event{Type: job.Staging, Location: table.Join(".hive-" + name).String()})
		return nil
	}
	root, err := scratchRoot(env)
	if err != nil {
		return fmt.Errorf("hive.exec.scratchdir: %w", err)
	}
	parent := root.Join("s3mover-" + cmp.Or(os.Getenv("HADOOP_USER_NAME"), os.Getenv("USER"), "staging") + "/")
	if env.Files.Traits(parent).Directories {
		if err := env.Files.MakePrivate(ctx, parent); err != nil {
			return fmt.Errorf("make %s: %w", parent, err)
		}
	}
	env.Report.Emit(job.Event{Type: job.Staging, Location: parent.Join(name).String()})
	return nil
}

// scratchRoot reads a bare path as Hive does, on the default file system.
func scratchRoot(env *job.Env) (_ store.Location, err error) {
	dir, defaultFS := env.Settings.ScratchDir, env.Settings.DefaultFS
	if strings.HasPrefix(defaultFS, "hdfs:") && !strings.Contains(dir, ":/") {
		dir = strings.TrimSuffix(defaultFS, "/") + cmp.Or(dir, "/tmp/hive")
	}
	if dir == "" {
		if dir, err = os.UserCacheDir(); err != nil {
			return store.Location{}, err
		}
	}
	return env.Access.Locate(dir)
}
