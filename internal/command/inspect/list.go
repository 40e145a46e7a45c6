// Package inspect plans the commands that change no file: ls, trash list, stat and scratch.
package inspect

import (
	"context"

	"github.com/s3mover/s3mover/internal/command/expire"
	"github.com/s3mover/s3mover/internal/command/lookup"
	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// List reports what is in a directory, or one file.
func List(ctx context.Context, env *job.Env) error {
	dir, found := env.Source.Dir(), false
	for page, err := range env.Files.Walk(ctx, store.Query{Prefix: dir, Shallow: !env.Request.Recursive}) {
		if err != nil {
			return err
		}
		found = true
		for _, object := range page {
			if object.Location != dir {
				reportObject(env.Report, object)
			}
		}
	}
	if found || dir.Key == "" {
		return nil
	}
	object, exists, err := env.Files.FindNamedLike(ctx, dir)
	if err != nil {
		return err
	}
	if !exists {
		return env.NothingTo("list", env.Source)
	}
	reportObject(env.Report, object)
	return nil
}

func reportObject(report *job.Reporter, object store.Object) {
	if object.IsDir() && object.Size == 0 {
		report.Emit(job.Event{Type: job.Directory, Location: object.String()})
		return
	}
	report.Add(trash.Totals{Objects: 1, Bytes: object.Size})
	report.Emit(job.Event{
		Type: job.Object, Location: object.String(),
		Size: object.Size, ETag: object.ETag, Modified: object.Modified.UTC(),
	})
}

// ListTrash reports the trash entries of the tables in or above a location.
func ListTrash(ctx context.Context, env *job.Env) error {
	found, err := lookup.Around(ctx, env, env.Destination)
	if err != nil {
		return err
	}
	held := make([]trash.Totals, len(found.Entries))
	err = env.EachDirectory(ctx, len(held), func(ctx context.Context, i int) (err error) {
		entry := found.Entries[i]
		held[i], err = env.Bin(entry.Table).Count(ctx, entry, found.Within(entry))
		return err
	})
	if err != nil {
		return err
	}
	for i, entry := range found.Entries {
		if held[i].Objects > 0 || found.Covers(entry) {
			env.Report.Entry(job.TrashEntry, entry, held[i], expire.Expires(env, entry))
		}
	}
	found.ReportUnreadable(env)
	return nil
}
