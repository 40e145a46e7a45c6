package recovery

import (
	"context"
	"errors"
	"slices"

	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// fewLevels is the most column=value directories, side by side, that are searched
// for tables, as env=prod may hold some. More than that are taken for partitions.
const fewLevels = 8

// findTables returns the directories below top that may have a control directory, and whether top
// exists. It reads directories and not files, so a table costs about one request whatever its size.
func findTables(ctx context.Context, env *job.Env, top store.Location) (tables []store.Location, exists bool, _ error) {
	for dirs := []store.Location{top}; len(dirs) > 0; {
		read := make([]directory, len(dirs))
		err := env.EachDirectory(ctx, len(dirs), func(ctx context.Context, i int) (err error) {
			read[i], err = readDirectory(ctx, env, dirs[i])
			if dirs[i] != top && errors.Is(err, store.ErrDenied) {
				env.Report.Notice("%s was not searched: %v", dirs[i], err)
				return nil
			}
			return err
		})
		if err != nil {
			return nil, false, err
		}
		var next []store.Location
		for i, dir := range read {
			exists = exists || dir.exists
			if dir.mayHaveJobs && dirs[i] != top {
				tables = append(tables, dirs[i])
			}
			next = append(next, dir.below...)
		}
		dirs = next
	}
	return tables, exists, nil
}

type directory struct {
	exists, mayHaveJobs bool
	// below are the directories to search next.
	below []store.Location
}

// readDirectory stops at a page that holds only files and partitions.
func readDirectory(ctx context.Context, env *job.Env, dir store.Location) (found directory, _ error) {
	var levels []store.Location
	for query := (store.Query{Prefix: dir, Shallow: true}); ; {
		page, err := env.Files.Page(ctx, query)
		if err != nil {
			return found, err
		}
		before := len(found.below)
		for _, object := range page.Objects {
			found.exists = true
			switch name := object.Rel(dir); {
			case name == lease.DirName:
				found.mayHaveJobs = true
			case name == "" || !object.IsDir() || partition.HiddenPart(name) != "":
			case partition.HasLevel(name):
				levels = append(levels, object.Location)
			default:
				found.below = append(found.below, object.Location)
			}
		}
		if page.Next == nil || len(found.below) == before {
			found.mayHaveJobs = found.mayHaveJobs || page.Next != nil
			break
		}
		query.Cursor = page.Next
	}
	if len(levels) <= fewLevels {
		found.below = slices.Concat(found.below, levels)
	}
	return found, nil
}
