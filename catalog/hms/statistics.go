package hms

import (
	"context"
	"errors"
	"slices"

	"github.com/s3mover/s3mover/catalog"
)

const (
	// Hive 4 keeps statistics for each engine; Hive and Trino share these. Older versions skip the field.
	engine = "hive"
	// The engine's field, in the two requests that read statistics and the two calls that delete them.
	tableRequestEngine, partitionsRequestEngine = 6, 7
	tableDeleteEngine, partitionDeleteEngine    = 4, 5

	noSuchStatistics = 1
	// statisticsAtOnce bounds a reply, in columns times partitions.
	statisticsAtOnce = 10_000
)

// DropColumnStatistics implements catalog.Catalog. A deletion takes a call for
// each partition, so it first asks which of them have any.
func (m *Metastore) DropColumnStatistics(ctx context.Context, table catalog.Table, names []string) error {
	var columns []string
	for _, column := range table.DataColumns() {
		columns = append(columns, column.Name)
	}
	if len(columns) == 0 {
		return nil
	}
	if len(table.Columns) == 0 {
		return m.dropTableStatistics(ctx, table.Name, columns)
	}
	for some := range slices.Chunk(names, max(statisticsAtOnce/len(columns), 1)) {
		if err := m.dropPartitionStatistics(ctx, table.Name, columns, some); err != nil {
			return err
		}
	}
	return nil
}

func (m *Metastore) dropTableStatistics(ctx context.Context, name catalog.Name, columns []string) error {
	request := numbered(name.Database, name.Table, listOf(columns)).with(tableRequestEngine, engine)
	reply, err := m.call(ctx, "get_table_statistics_req", request)
	if err != nil || len(get[container](get[record](reply, result), 1).items) == 0 {
		return err
	}
	arguments := numbered(name.Database, name.Table).with(tableDeleteEngine, engine)
	return m.deleteStatistics(ctx, "delete_table_column_statistics", arguments)
}

func (m *Metastore) dropPartitionStatistics(ctx context.Context, name catalog.Name, columns, names []string) error {
	request := numbered(name.Database, name.Table, listOf(columns), listOf(names)).with(partitionsRequestEngine, engine)
	reply, err := m.call(ctx, "get_partitions_statistics_req", request)
	if err != nil {
		return err
	}
	for analyzed := range getMap(get[record](reply, result), 1) {
		arguments := numbered(name.Database, name.Table, analyzed).with(partitionDeleteEngine, engine)
		if err := m.deleteStatistics(ctx, "delete_partition_column_statistics", arguments); err != nil {
			return err
		}
	}
	return nil
}

// deleteStatistics takes arguments that name no column, which stands for all of them.
func (m *Metastore) deleteStatistics(ctx context.Context, method string, arguments record) error {
	_, err := m.callWith(ctx, method, arguments)
	if thrown, ok := errors.AsType[exception](err); ok && thrown.id == noSuchStatistics {
		return nil
	}
	return err
}
