package restore

import (
	"context"
	"slices"

	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// lineage maps a version of a file to the ETag that it had once an undo had put it
// back. On stores whose ETags change with each copy, only this shows that it is the same file.
type lineage map[version]string

type version struct {
	at   store.Location
	etag string
}

// leads reports whether undos have turned one ETag of a file into another.
func (l lineage) leads(at store.Location, from, to string) bool {
	for range len(l) {
		from = l[version{at, from}]
		if from == to {
			return true
		}
	}
	return false
}

// readLineage reads the records of the undos among some entries, and of the loads that they reverted.
func readLineage(ctx context.Context, files *transfer.Client, entries []trash.Entry) (lineage, error) {
	result := lineage{}
	for _, entry := range entries {
		undone := slices.IndexFunc(entries, func(other trash.Entry) bool { return other.Name() == entry.Undoes })
		if entry.State != trash.Done || undone < 0 {
			continue
		}
		load, err := plan.ReadRecord(ctx, files, entries[undone])
		if err != nil {
			return nil, err
		}
		undo, err := plan.ReadRecord(ctx, files, entry)
		if err != nil {
			return nil, err
		}
		for i, part := range undo.Partitions[:min(len(load.Partitions), len(undo.Partitions))] {
			for _, file := range part.New {
				if old, found := plan.Find(load.Partitions[i].Old, file.Name); found {
					result[version{old.In(undo.DirOf(part)).Location, old.ETag}] = file.Loaded().ETag
				}
			}
		}
	}
	return result, nil
}
