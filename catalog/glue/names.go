package glue

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/partition"
)

// Glue allows up to 10 segments. Its rate limit is shared by the whole account, so this leaves room for others.
const segments, stepAttempts = 5, 6

// retryStep is for one request of many that make up a call. If only the caller retried, it would
// start again from the first, and under steady throttling a large table would never reach its last.
func retryStep(o *glue.Options) {
	o.Retryer = retry.NewStandard(func(standard *retry.StandardOptions) {
		standard.MaxAttempts, standard.RateLimiter = stepAttempts, ratelimit.None
	})
}

// Names implements catalog.Catalog. It reads a whole table in parallel segments.
func (c *Catalog) Names(ctx context.Context, table catalog.Table, limit int) ([]string, error) {
	if limit > 0 {
		names, err := c.readNames(ctx, table, nil, limit)
		return names, classify(err)
	}
	found := make([][]string, segments)
	readers, ctx := errgroup.WithContext(ctx)
	for i := range found {
		segment := &types.Segment{SegmentNumber: int32(i), TotalSegments: new(int32(segments))}
		readers.Go(func() (err error) {
			found[i], err = c.readNames(ctx, table, segment, 0)
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, classify(err)
	}
	// Emulators of Glue give the whole table for each segment.
	names := slices.Concat(found...)
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (c *Catalog) readNames(
	ctx context.Context, table catalog.Table, segment *types.Segment, limit int,
) (names []string, err error) {
	pages := glue.NewGetPartitionsPaginator(c.client, &glue.GetPartitionsInput{
		CatalogId: c.id, DatabaseName: &table.Name.Database, TableName: &table.Name.Table,
		ExcludeColumnSchema: new(true), MaxResults: new(int32(maxReads)), Segment: segment,
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx, retryStep)
		if err != nil {
			return nil, err
		}
		for _, raw := range page.Partitions {
			names = append(names, partition.NameOf(table.Columns, raw.Values))
			if len(names) == limit {
				return names, nil
			}
		}
	}
	return names, nil
}
