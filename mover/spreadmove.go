package mover

import (
	"context"

	"github.com/s3mover/s3mover/internal/journal"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

// splitMove cuts the source into ranges of like weight, in one pass: whenever there
// are too many, it joins them in pairs. It returns none if one would do.
func (r *run) splitMove(ctx context.Context) ([]Batch, error) {
	m := &move{run: r, from: r.source.Dir(), to: r.destination.Dir()}
	batches, weight, filled := []Batch{{}}, int64(journal.LeastBatch), int64(0)
	for page, err := range r.files.Walk(ctx, store.Query{Prefix: m.from}) {
		if err != nil {
			return nil, err
		}
		for _, object := range page {
			if !m.selects(object) || partition.IsMarker(object) {
				continue
			}
			last := &batches[len(batches)-1]
			last.Files, last.Bytes = last.Files+1, last.Bytes+object.Size
			if filled += journal.Weight(object.Size); filled < weight {
				continue
			}
			if last.Until = []byte(object.Key); len(batches) == journal.MaxBatches {
				batches, weight = joinPairs(batches), 2*weight
			}
			batches, filled = append(batches, Batch{After: []byte(object.Key)}), 0
		}
	}
	if len(batches) == 1 {
		return nil, nil
	}
	return batches, together(func() error { return r.checkNotObject(ctx, m.to) }, func() error { return r.checkApart(ctx, m.from, m.to) })
}

func joinPairs(batches []Batch) (joined []Batch) {
	for i := 0; i < len(batches); i += 2 {
		a, b := batches[i], batches[i+1]
		joined = append(joined, Batch{After: a.After, Until: b.Until, Files: a.Files + b.Files, Bytes: a.Bytes + b.Bytes})
	}
	return joined
}

// endRange leaves conflicts to the job's end, since another range may yet take the names that they would get.
func (m *move) endRange(ctx context.Context) error {
	m.unsettled = len(m.conflicts) > 0
	if m.job.Resumed {
		// What has left the range since it was cut is an earlier attempt's work.
		m.report.add(trash.Totals{Objects: max(m.keys.Files-m.found, 0), Bytes: max(m.keys.Bytes-m.foundBytes, 0)})
	}
	return m.files.Prune(ctx, m.emptied)
}

// endMove moves what is left, if that includes conflicts. Files that failed get another try, and are counted then.
func (r *run) endMove(ctx context.Context, tally Tally) error {
	if err := tally.stopped(); err != nil || len(tally.Unsettled) == 0 {
		return err
	}
	r.report.summary.Failed, r.job.AllowEmpty = 0, true
	return r.perform(ctx)
}
