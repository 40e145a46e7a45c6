package load

import (
	"context"
	"slices"

	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// isSummary reports whether a name is that of a Parquet summary, or of Hadoop's checksum for it.
// Any load makes a summary wrong, so it goes to the trash.
func isSummary(name string) bool {
	return name == partition.SummaryFile || name == partition.ChecksumName(partition.SummaryFile)
}

// findSummary returns the summary at the top of the table, if there is one, after its checksum.
func (l *planner) findSummary(ctx context.Context) (files []plan.File, _ error) {
	for _, name := range []string{partition.SummaryFile, partition.ChecksumName(partition.SummaryFile)} {
		page, err := l.env.Files.Page(ctx, store.Query{Prefix: l.table.Join(name), Shallow: true, Limit: 1})
		if len(page.Objects) == 0 || page.Objects[0].Location != l.table.Join(name) {
			return files, err
		}
		files = slices.Insert(files, 0, plan.FileOf(page.Objects[0], l.table))
	}
	return files, nil
}

// planSummary looks again, since another load may have taken the summary before this one had its lease.
func (l *planner) planSummary(ctx context.Context, p *plan.Plan) error {
	summary, err := l.findSummary(ctx)
	if len(summary) > 0 {
		p.Partitions = append(p.Partitions, &plan.Partition{AtTop: true, Old: summary})
	}
	return err
}
