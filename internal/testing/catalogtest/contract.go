// Package catalogtest is the contract that every catalog.Catalog must meet, real or fake.
package catalogtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/partition"
)

// Run takes an empty table with the partition columns a and b, 4 buckets, and the parameter owner=etl.
// Each clause goes on from the one before.
func Run(t *testing.T, subject catalog.Catalog, name catalog.Name) {
	t.Helper()
	table, err := subject.Table(t.Context(), name)
	require.NoError(t, err)
	s := &suite{Catalog: subject, table: table}
	// More than fit in one of Glue's calls.
	for i := range 101 {
		s.names = append(s.names, fmt.Sprintf("a=%d/b=x", i))
	}
	for _, value := range []string{"a/b", "x=y", "50%", "é 日本", "12:30", "a+b", `'"#`, "Upper", ""} {
		s.names = append(s.names, partition.NameOf(table.Columns, []string{"odd", value}))
	}
	t.Run("table", s.readTable)
	t.Run("add", s.add)
	t.Run("alter", s.alter)
	t.Run("alter table", s.alterTable)
	t.Run("drop", s.drop)
}

type suite struct {
	catalog.Catalog
	table catalog.Table
	names []string
}

func (s *suite) get(t *testing.T, name string) catalog.Partition {
	t.Helper()
	found, err := s.Partitions(t.Context(), s.table, []string{"a=missing/b=x", name})
	require.NoError(t, err)
	require.Len(t, found, 1, name)
	require.Equal(t, name, found[0].Name)
	return found[0]
}

func (s *suite) readTable(t *testing.T) {
	assert.Equal(t, []any{[]string{"a", "b"}, true, "etl"}, []any{s.table.Columns, s.table.IsBucketed(), s.table.Parameters["owner"]})
	require.NoError(t, s.table.CheckPlain())
	for _, missing := range []catalog.Name{{Database: s.table.Name.Database, Table: "missing"}, {Database: "missing", Table: "t"}} {
		_, err := s.Table(t.Context(), missing)
		require.ErrorIs(t, err, catalog.ErrNotFound)
	}
}

func (s *suite) add(t *testing.T) {
	for _, count := range []catalog.Statistics{{Files: 2, Bytes: 30}, {Files: 9, Bytes: 99}} {
		var partitions []catalog.Partition
		for _, name := range s.names {
			partitions = append(partitions, catalog.Partition{Name: name, Location: s.table.Location() + "/" + name, Parameters: catalog.Parameters{}.With(count)})
		}
		require.NoError(t, s.Add(t.Context(), s.table, partitions))
	}
	names, err := s.Names(t.Context(), s.table, 0)
	require.NoError(t, err)
	assert.ElementsMatch(t, s.names, names)
	names, err = s.Names(t.Context(), s.table, 3)
	assert.Equal(t, []any{3, nil}, []any{len(names), err})
	for _, name := range s.names[100:] {
		p := s.get(t, name)
		count, _ := p.Parameters.Statistics()
		assert.Equal(t, []any{s.table.Location() + "/" + name, catalog.Statistics{Files: 2, Bytes: 30}}, []any{p.Location, count})
	}
}

// changed adds to parameters what a server must store as sent, though no listing would give it.
func changed(stored catalog.Parameters) catalog.Parameters {
	parameters := stored.With(catalog.Statistics{Files: 7, Bytes: 43_000_000})
	parameters["numRows"] = "42"
	return parameters
}

func assertStored(t *testing.T, sent, stored catalog.Parameters) {
	t.Helper()
	// A metastore keeps a time of its own.
	maps.DeleteFunc(stored, func(key, _ string) bool { return strings.HasPrefix(key, "transient_") && sent[key] == "" })
	assert.Equal(t, sent, stored)
}

func (s *suite) alter(t *testing.T) {
	all, err := s.Partitions(t.Context(), s.table, s.names)
	require.NoError(t, err)
	require.Len(t, all, len(s.names))
	before := s.get(t, s.names[101])
	for i := range all {
		all[i].Parameters = changed(all[i].Parameters)
	}
	require.NoError(t, s.Alter(t.Context(), s.table, all))
	after := s.get(t, before.Name)
	assertStored(t, changed(before.Parameters), after.Parameters)

	after.Parameters = before.Parameters
	require.NoError(t, s.Alter(t.Context(), s.table, []catalog.Partition{after}))
	assert.Equal(t, before.Location, s.get(t, before.Name).Location)
	assertStored(t, before.Parameters, s.get(t, before.Name).Parameters)
}

func (s *suite) alterTable(t *testing.T) {
	sent, err := s.Table(t.Context(), s.table.Name)
	require.NoError(t, err)
	sent.Parameters = changed(sent.Parameters)
	require.NoError(t, s.AlterTable(t.Context(), sent))
	stored, err := s.Table(t.Context(), s.table.Name)
	require.NoError(t, err)
	assertStored(t, sent.Parameters, stored.Parameters)
	assert.Equal(t, []any{sent.Type, sent.Columns, sent.Storage}, []any{stored.Type, stored.Columns, stored.Storage})
}

func (s *suite) drop(t *testing.T) {
	for range 2 {
		require.NoError(t, s.Drop(t.Context(), s.table, slices.Concat(s.names[1:], []string{"a=missing/b=x"})))
	}
	names, err := s.Names(t.Context(), s.table, 0)
	assert.Equal(t, []any{s.names[:1], nil}, []any{names, err})
}
