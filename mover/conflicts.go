package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// resolveConflicts handles the sources whose destination has other content. It
// runs after all the others have moved, so that no new name can be one of theirs.
func (m *move) resolveConflicts(ctx context.Context) error {
	if len(m.conflicts) == 0 {
		return nil
	}
	slices.SortFunc(m.conflicts, func(a, b store.Object) int { return cmp.Compare(a.Key, b.Key) })
	if m.job.IfExists == Replace {
		return m.replaceConflicts(ctx)
	}
	var reserved sync.Map
	return m.stream(ctx, func(ctx context.Context) error {
		for _, source := range m.conflicts {
			m.copies.Go(func() error {
				m.copied(ctx, source, m.copyRenamed(ctx, source, &reserved))
				return nil
			})
		}
		return nil
	})
}

// copyRenamed takes the first _copy_N name that is free, or that has this very
// content from an earlier run.
func (m *move) copyRenamed(ctx context.Context, source store.Object, reserved *sync.Map) error {
	taken := m.targetOf(source.Location)
	for n := 1; ; n++ {
		to := taken.Parent().Join(partition.CopyName(taken.Name(), n))
		if _, used := reserved.LoadOrStore(to, true); used {
			continue
		}
		found, exists, err := statIfAny(ctx, m.files, to)
		if err == nil {
			err = m.copy(ctx, source, to, found, exists)
		}
		if !errors.Is(err, errOccupied) {
			m.renamed.Store(source.Location, to)
			return err
		}
	}
}

// replaceConflicts is a planned job like an overwrite, with a lease, a trash entry and recovery.
func (m *move) replaceConflicts(ctx context.Context) error {
	dir, claim := claimOn(m.to)
	from, to := m.from, m.to
	if !from.IsDir() {
		from, to = from.Parent(), to.Parent()
	}
	claim.Source = from
	fill := func(ctx context.Context, plan *journal.Plan) error {
		existing := make([]store.Object, len(m.conflicts))
		err := m.eachDirectory(ctx, len(existing), func(ctx context.Context, i int) (err error) {
			existing[i], _, err = statIfAny(ctx, m.files, m.targetOf(m.conflicts[i].Location))
			return err
		})
		part := &journal.Partition{Dir: format.Bytes(to.Rel(dir))}
		for i, source := range m.conflicts {
			if unreadable := cmp.Or(existing[i].Unreadable, source.Unreadable); unreadable != nil {
				m.report.fail(source, fmt.Errorf("it cannot replace %s: %w", existing[i].Location, unreadable))
				continue
			}
			file := journal.IncomingOf(source, from)
			file.ArriveAs(format.Bytes(m.targetOf(source.Location).Rel(to)), "")
			if part.New = append(part.New, file); existing[i].ETag != "" {
				part.Old = append(part.Old, journal.FileOf(existing[i], to))
			}
		}
		if len(part.New) > 0 {
			plan.Partitions = []*journal.Partition{part}
		}
		return err
	}
	m.report.progress.Total.Add(-int64(len(m.conflicts)))
	return m.openTable(dir).change(ctx, claim, func(context.Context) (*draft, error) { return &draft{claim: claim, fill: fill}, nil })
}
