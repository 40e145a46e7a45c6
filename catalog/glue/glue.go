// Package glue is the Catalog for AWS Glue.
package glue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/awsconfig"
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
		return nil, errors.New("write Glue as glue://, with an account and a region if need be: " +
			"glue://123456789012?region=eu-west-1")
	}
	region := parsed.Query().Get("region")
	shared, err := awsconfig.Load(ctx, config.WithSharedConfigProfile(profile), config.WithRegion(region))
	if err != nil {
		return nil, fmt.Errorf("AWS configuration: %w", err)
	}
	if shared.Region == "" {
		return nil, errors.New("no region is set for Glue: set AWS_REGION, or write glue://?region=REGION")
	}
	// The caller is the layer that retries.
	oneAttempt := func(o *glue.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 }
	c := &Catalog{client: glue.NewFromConfig(shared, oneAttempt)}
	if parsed.Host != "" {
		c.id = &parsed.Host
	}
	return c, nil
}

// Close implements catalog.Catalog. Idle connections end by themselves.
func (*Catalog) Close() {}

// Table implements catalog.Catalog.
func (c *Catalog) Table(ctx context.Context, name catalog.Name) (catalog.Table, error) {
	input := &glue.GetTableInput{CatalogId: c.id, DatabaseName: &name.Database, Name: &name.Table}
	output, err := c.client.GetTable(ctx, input)
	if err != nil {
		return catalog.Table{}, classify(err)
	}
	raw := value(output.Table)
	storage := value(raw.StorageDescriptor)
	format := formatOf(storage)
	table := catalog.Table{
		Name: name, Type: value(raw.TableType), Parameters: raw.Parameters, Raw: raw,
		Storage: catalog.Storage{
			Location:         value(storage.Location),
			Buckets:          int(storage.NumberOfBuckets),
			InSubdirectories: storage.StoredAsSubDirectories,
			InputFormat:      format.InputFormat, OutputFormat: format.OutputFormat, Columns: format.Columns,
			Serde: format.Serde, SerdeParameters: format.SerdeParameters,
		},
	}
	for _, key := range raw.PartitionKeys {
		table.Columns = append(table.Columns, strings.ToLower(value(key.Name)))
		table.Types = append(table.Types, value(key.Type))
	}
	return table, nil
}

// AlterTable implements catalog.Catalog. It fails if the table has changed since it was read.
func (c *Catalog) AlterTable(ctx context.Context, table catalog.Table) error {
	raw := table.Raw.(types.Table)
	raw.Parameters = table.Parameters
	input, err := asInput[types.TableInput](raw)
	if err != nil {
		return err
	}
	_, err = c.client.UpdateTable(ctx, &glue.UpdateTableInput{
		CatalogId: c.id, DatabaseName: &table.Name.Database, TableInput: input, VersionId: raw.VersionId,
		SkipArchive: new(true), // Each archived version counts toward a quota.
	})
	return classify(err)
}

func formatOf(storage types.StorageDescriptor) catalog.Format {
	serde := value(storage.SerdeInfo)
	format := catalog.Format{
		InputFormat: value(storage.InputFormat), OutputFormat: value(storage.OutputFormat),
		Serde: value(serde.SerializationLibrary), SerdeParameters: serde.Parameters,
	}
	for _, column := range storage.Columns {
		format.Columns = append(format.Columns,
			catalog.Column{Name: value(column.Name), Type: value(column.Type), Comment: value(column.Comment)})
	}
	return format
}

// withFormat leaves storage that has the format exactly as it came.
func withFormat(storage types.StorageDescriptor, format catalog.Format) *types.StorageDescriptor {
	if formatOf(storage).Equal(format) {
		return &storage
	}
	serde := value(storage.SerdeInfo)
	serde.SerializationLibrary, serde.Parameters = unlessEmpty(format.Serde), format.SerdeParameters
	storage.InputFormat, storage.OutputFormat = unlessEmpty(format.InputFormat), unlessEmpty(format.OutputFormat)
	storage.SerdeInfo, storage.Columns = &serde, nil
	for _, column := range format.Columns {
		storage.Columns = append(storage.Columns,
			types.Column{Name: &column.Name, Type: unlessEmpty(column.Type), Comment: unlessEmpty(column.Comment)})
	}
	return &storage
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

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
