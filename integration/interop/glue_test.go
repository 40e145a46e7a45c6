//go:build interop

package interop_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	awsglue "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/catalog/glue"
	"github.com/s3mover/s3mover/internal/testing/catalogtest"
	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/testenv"
)

// Glue itself is not run: moto is an emulator.
func TestGlueAsMotoEmulatesIt(t *testing.T) {
	sh := clitest.New(t)
	ports, err := testenv.FreePorts(1)
	require.NoError(t, err)
	endpoint := "http://127.0.0.1:" + ports[0]
	moto := sh.StartProgram("moto_server", "--host", "127.0.0.1", "--port", ports[0])
	require.NoError(t, testenv.AwaitHTTP(endpoint+"/moto-api/data.json"))
	require.NoError(t, testenv.Isolate())
	t.Setenv("AWS_ENDPOINT_URL_GLUE", endpoint)
	sh.Env = []string{"AWS_ENDPOINT_URL_GLUE=" + endpoint}

	shared, err := config.LoadDefaultConfig(t.Context())
	require.NoError(t, err)
	client := awsglue.NewFromConfig(shared)
	_, err = client.CreateDatabase(t.Context(), &awsglue.CreateDatabaseInput{DatabaseInput: &types.DatabaseInput{Name: new("db")}})
	require.NoError(t, err, moto.Log())
	for _, name := range []string{"contract", "sales"} {
		_, err = client.CreateTable(t.Context(), &awsglue.CreateTableInput{DatabaseName: new("db"), TableInput: &types.TableInput{
			Name: &name, Description: new("kept"), Parameters: map[string]string{"owner": "etl"}, PartitionKeys: []types.Column{{Name: new("a")}, {Name: new("B")}},
			StorageDescriptor: &types.StorageDescriptor{Location: new(sh.At("wh/" + name)), NumberOfBuckets: 4, Columns: []types.Column{{Name: new("v")}}},
		}})
		require.NoError(t, err)
	}
	subject, err := glue.New(t.Context(), "glue://", "")
	require.NoError(t, err)
	catalogtest.Run(t, subject, catalog.Name{Database: "db", Table: "contract"})

	sh.Seed("", files{"wh/sales/a=0/b=0/f": "old", "stage/a=1/b=x%2Fy/f": "newer"})
	sh.Must("repair", "--catalog", "glue://", "--table", "db.sales")
	sh.Must("load", "--catalog", "glue://?region=us-east-1", "--table", "db.sales", "S3:stage")
	added, err := client.GetPartition(t.Context(), &awsglue.GetPartitionInput{DatabaseName: new("db"), TableName: new("sales"), PartitionValues: []string{"1", "x/y"}})
	require.NoError(t, err)
	assert.Equal(t, sh.At("wh/sales/a=1/b=x%2Fy"), *added.Partition.StorageDescriptor.Location)
	for _, size := range []string{"8", "3"} {
		stored, err := client.GetTable(t.Context(), &awsglue.GetTableInput{DatabaseName: new("db"), Name: new("sales")})
		require.NoError(t, err)
		assert.Equal(t, []any{size, "kept", 1}, []any{stored.Table.Parameters["totalSize"], *stored.Table.Description, len(stored.Table.StorageDescriptor.Columns)})
		sh.Must("undo", "S3:wh/sales")
	}
}
