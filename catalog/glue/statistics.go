package glue

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/partition"
)

// maxColumns is the most columns whose statistics Glue returns in one call.
const maxColumns = 100

// DropColumnStatistics implements catalog.Catalog. Glue deletes one column's
// statistics in a call, so it first asks each partition which it has.
func (c *Catalog) DropColumnStatistics(ctx context.Context, table catalog.Table, names []string) error {
	var columns []string
	for _, column := range table.DataColumns() {
		columns = append(columns, column.Name)
	}
	if len(table.Columns) == 0 {
		names = []string{""}
	}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(2 * callsAtOnce)
	for _, name := range names {
		of := statistics{Catalog: c, table: table.Name, values: partition.Path(name).Values()}
		for some := range slices.Chunk(columns, maxColumns) {
			calls.Go(func() error { return of.drop(ctx, some) })
		}
	}
	return classify(calls.Wait())
}

// statistics are those of the partition with these values or, without any, of the table.
type statistics struct {
	*Catalog
	table  catalog.Name
	values []string
}

func (s statistics) drop(ctx context.Context, columns []string) error {
	found, err := s.read(ctx, columns)
	if err != nil {
		return err
	}
	for _, column := range found {
		if err := s.delete(ctx, column.ColumnName); err != nil && codeOf(err) != codeMissing {
			return err
		}
	}
	return nil
}

func (s statistics) read(ctx context.Context, columns []string) ([]types.ColumnStatistics, error) {
	if len(s.values) == 0 {
		output, err := s.client.GetColumnStatisticsForTable(ctx, &glue.GetColumnStatisticsForTableInput{
			CatalogId: s.id, DatabaseName: &s.table.Database, TableName: &s.table.Table, ColumnNames: columns,
		}, retryStep)
		return value(output).ColumnStatisticsList, err
	}
	output, err := s.client.GetColumnStatisticsForPartition(ctx, &glue.GetColumnStatisticsForPartitionInput{
		CatalogId: s.id, DatabaseName: &s.table.Database, TableName: &s.table.Table, ColumnNames: columns,
		PartitionValues: s.values,
	}, retryStep)
	return value(output).ColumnStatisticsList, err
}

func (s statistics) delete(ctx context.Context, column *string) error {
	if len(s.values) == 0 {
		_, err := s.client.DeleteColumnStatisticsForTable(ctx, &glue.DeleteColumnStatisticsForTableInput{
			CatalogId: s.id, DatabaseName: &s.table.Database, TableName: &s.table.Table, ColumnName: column,
		}, retryStep)
		return err
	}
	_, err := s.client.DeleteColumnStatisticsForPartition(ctx, &glue.DeleteColumnStatisticsForPartitionInput{
		CatalogId: s.id, DatabaseName: &s.table.Database, TableName: &s.table.Table, ColumnName: column,
		PartitionValues: s.values,
	}, retryStep)
	return err
}
