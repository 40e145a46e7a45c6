// Package glue is the Catalog for AWS Glue.
package glue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/smithy-go"
	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/partition"
)

const (
	// The most items that Glue takes in one call.
	maxWrites, maxDeletes, maxReads = 100, 25, 1000
	callsAtOnce                     = 4

	codeExists, codeMissing = "AlreadyExistsException", "EntityNotFoundException"
)

// Catalog implements catalog.Catalog.
type Catalog struct {
	client *glue.Client
	// id is nil for the caller's own account.
	id *string
}

// New takes glue://[CATALOG_ID][?region=REGION]. All else comes from the standard AWS chain.
func New(ctx context.Context, address, profile string) (*Catalog, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User != nil || strings.Trim(parsed.Path+parsed.Host, "/0123456789") != "" {
		return nil, errors.New("write Glue as glue://, with an account and a region if need be: glue://123456789012?region=eu-west-1")
	}
	shared, err := config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(profile), config.WithRegion(parsed.Query().Get("region")))
	if err == nil && shared.Region == "" {
		err = errors.New("no region is set for Glue: set AWS_REGION, or write glue://?region=REGION")
	}
	if err != nil {
		return nil, fmt.Errorf("AWS configuration: %w", err)
	}
	// The caller is the only layer that retries.
	c := &Catalog{client: glue.NewFromConfig(shared, func(o *glue.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 })}
	if parsed.Host != "" {
		c.id = &parsed.Host
	}
	return c, nil
}

// Close implements catalog.Catalog. Idle connections end by themselves.
func (*Catalog) Close() {}

// Table implements catalog.Catalog.
func (c *Catalog) Table(ctx context.Context, name catalog.Name) (catalog.Table, error) {
	output, err := c.client.GetTable(ctx, &glue.GetTableInput{CatalogId: c.id, DatabaseName: &name.Database, Name: &name.Table})
	if err != nil {
		return catalog.Table{}, classify(err)
	}
	raw := value(output.Table)
	storage := value(raw.StorageDescriptor)
	table := catalog.Table{Name: name, Type: value(raw.TableType), Parameters: raw.Parameters, Raw: raw, Storage: catalog.Storage{
		Location: value(storage.Location), InputFormat: value(storage.InputFormat), Buckets: int(storage.NumberOfBuckets),
		InSubdirectories: storage.StoredAsSubDirectories, SerdeParameters: value(storage.SerdeInfo).Parameters,
	}}
	for _, key := range raw.PartitionKeys {
		table.Columns = append(table.Columns, strings.ToLower(value(key.Name)))
	}
	return table, nil
}

// AlterTable implements catalog.Catalog. It fails if the table has changed since it was read.
func (c *Catalog) AlterTable(ctx context.Context, table catalog.Table) error {
	raw := table.Raw.(types.Table)
	raw.Parameters = table.Parameters
	input, err := asInput[types.TableInput](raw)
	if err == nil {
		// Each archived version counts toward a quota.
		_, err = c.client.UpdateTable(ctx, &glue.UpdateTableInput{
			CatalogId: c.id, DatabaseName: &table.Name.Database, TableInput: input, VersionId: raw.VersionId, SkipArchive: new(true),
		})
	}
	return classify(err)
}

// Names implements catalog.Catalog.
func (c *Catalog) Names(ctx context.Context, table catalog.Table, limit int) (names []string, err error) {
	pages := glue.NewGetPartitionsPaginator(c.client, &glue.GetPartitionsInput{
		CatalogId: c.id, DatabaseName: &table.Name.Database, TableName: &table.Name.Table, ExcludeColumnSchema: new(true), MaxResults: aws.Int32(maxReads),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, classify(err)
		}
		for _, raw := range page.Partitions {
			if names = append(names, partition.NameOf(table.Columns, raw.Values)); len(names) == limit {
				return names, nil
			}
		}
	}
	return names, nil
}

// Partitions implements catalog.Catalog.
func (c *Catalog) Partitions(ctx context.Context, table catalog.Table, names []string) (partitions []catalog.Partition, err error) {
	var mu sync.Mutex
	err = inCalls(valueLists(names), maxReads, func(wanted []types.PartitionValueList) error {
		for len(wanted) > 0 {
			output, err := c.client.BatchGetPartition(ctx, &glue.BatchGetPartitionInput{
				CatalogId: c.id, DatabaseName: &table.Name.Database, TableName: &table.Name.Table, PartitionsToGet: wanted,
			})
			if err != nil {
				return err
			}
			if len(output.UnprocessedKeys) >= len(wanted) {
				return fmt.Errorf("%w (it left every partition unread)", catalog.ErrUnavailable)
			}
			mu.Lock()
			for _, raw := range output.Partitions {
				name, location := partition.NameOf(table.Columns, raw.Values), value(value(raw.StorageDescriptor).Location)
				partitions = append(partitions, catalog.Partition{Name: name, Location: location, Parameters: raw.Parameters, Raw: raw})
			}
			mu.Unlock()
			wanted = output.UnprocessedKeys
		}
		return nil
	})
	return partitions, err
}

// Add implements catalog.Catalog.
func (c *Catalog) Add(ctx context.Context, table catalog.Table, partitions []catalog.Partition) error {
	return inCalls(partitions, maxWrites, func(some []catalog.Partition) error {
		input := &glue.BatchCreatePartitionInput{CatalogId: c.id, DatabaseName: &table.Name.Database, TableName: &table.Name.Table}
		for _, p := range some {
			storage := value(table.Raw.(types.Table).StorageDescriptor)
			storage.Location = &p.Location
			input.PartitionInputList = append(input.PartitionInputList,
				types.PartitionInput{Values: partition.Path(p.Name).Values(), StorageDescriptor: &storage, Parameters: p.Parameters})
		}
		output, err := c.client.BatchCreatePartition(ctx, input)
		if err != nil {
			return err
		}
		return firstFailure(output.Errors, codeExists)
	})
}

// Alter implements catalog.Catalog.
func (c *Catalog) Alter(ctx context.Context, table catalog.Table, partitions []catalog.Partition) error {
	return inCalls(partitions, maxWrites, func(some []catalog.Partition) error {
		input := &glue.BatchUpdatePartitionInput{CatalogId: c.id, DatabaseName: &table.Name.Database, TableName: &table.Name.Table}
		for _, p := range some {
			raw := p.Raw.(types.Partition)
			raw.Parameters = p.Parameters
			changed, err := asInput[types.PartitionInput](raw)
			if err != nil {
				return err
			}
			input.Entries = append(input.Entries, types.BatchUpdatePartitionRequestEntry{PartitionValueList: raw.Values, PartitionInput: changed})
		}
		output, err := c.client.BatchUpdatePartition(ctx, input)
		if err != nil || len(output.Errors) == 0 {
			return err
		}
		return failureOf(output.Errors[0].PartitionValueList, output.Errors[0].ErrorDetail)
	})
}

// Drop implements catalog.Catalog.
func (c *Catalog) Drop(ctx context.Context, table catalog.Table, names []string) error {
	return inCalls(valueLists(names), maxDeletes, func(some []types.PartitionValueList) error {
		output, err := c.client.BatchDeletePartition(ctx, &glue.BatchDeletePartitionInput{
			CatalogId: c.id, DatabaseName: &table.Name.Database, TableName: &table.Name.Table, PartitionsToDelete: some,
		})
		if err != nil {
			return err
		}
		return firstFailure(output.Errors, codeMissing)
	})
}

func inCalls[T any](items []T, most int, call func([]T) error) error {
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	for some := range slices.Chunk(items, most) {
		calls.Go(func() error { return call(some) })
	}
	return classify(calls.Wait())
}

func valueLists(names []string) []types.PartitionValueList {
	lists := make([]types.PartitionValueList, len(names))
	for i, name := range names {
		lists[i].Values = partition.Path(name).Values()
	}
	return lists
}

// asInput copies every field that Glue's input type shares with what it returned: an update replaces the whole object.
func asInput[Input any](read any) (*Input, error) {
	data, err := json.Marshal(read)
	if err != nil {
		return nil, err
	}
	input := new(Input)
	return input, json.Unmarshal(data, input)
}

func value[T any](pointer *T) T {
	if pointer == nil {
		return *new(T)
	}
	return *pointer
}

// firstFailure looks into a call that succeeded, whose items may not have.
func firstFailure(failures []types.PartitionError, harmless string) error {
	for _, failure := range failures {
		if value(value(failure.ErrorDetail).ErrorCode) != harmless {
			return failureOf(failure.PartitionValues, failure.ErrorDetail)
		}
	}
	return nil
}

func failureOf(values []string, detail *types.ErrorDetail) error {
	return &smithy.GenericAPIError{Code: value(value(detail).ErrorCode), Message: fmt.Sprintf("partition %q: %s", values, value(value(detail).ErrorMessage))}
}

func classify(err error) error {
	var code string
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code = api.ErrorCode()
	}
	passes := slices.Contains([]string{"ConcurrentModificationException", "InternalServiceException", "VersionMismatchException"}, code)
	switch {
	case err == nil:
		return nil
	case code == codeMissing:
		return fmt.Errorf("%w (%s)", catalog.ErrNotFound, err.Error())
	case code == "OperationTimeoutException" || errors.Is(err, context.DeadlineExceeded):
		return catalog.ErrTimeout
	case passes || retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool():
		return fmt.Errorf("%w (%s)", catalog.ErrUnavailable, err.Error())
	}
	return err
}
