//go:build interop

package interop_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/internal/testing/storetest"
	"github.com/s3mover/s3mover/internal/testing/testenv"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/store/s3"
)

func TestSeaweedFS(t *testing.T) {
	identities := filepath.Join(t.TempDir(), "s3.json")
	const identity = `{"identities": [{"name": "test",
		"credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`
	require.NoError(t, os.WriteFile(identities, fmt.Appendf(nil, identity, s3test.AccessKey, s3test.SecretKey), 0o600))
	endpoint, err := testenv.StartProcess("weed", "/status", func(dir string, ports []string) ([]string, []string) {
		args := []string{
			"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
			"-master.volumeSizeLimitMB=64", "-volume.max=64",
			"-s3", "-s3.config=" + identities, "-s3.port.iceberg=0",
		}
		for i, part := range []string{"s3", "master", "volume", "filer"} {
			args = append(args, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
		}
		return args, nil
	})
	require.NoError(t, err)
	sh := clitest.On(t, endpoint)

	require.NoError(t, testenv.Isolate())
	subject, err := s3.New(t.Context(), s3.Config{Endpoint: sh.URL}, s3.Network{})
	require.NoError(t, err)
	root := store.Location{Bucket: sh.Name, Key: "contract/"}
	storetest.Run(t, storetest.Subject{Store: subject, Root: root, Conditional: true, NoBackslash: true})

	old, staged := partitions("old", 21, 10), partitions("new", 20, 10)
	// SeaweedFS lists these two directories in the wrong order, and here they fill more than a page.
	for i := range 1100 {
		staged[fmt.Sprint([]string{"p=us/", "p=us-east/"}[i%2], i)] = "new"
	}
	sh.Seed("wh/t/", old)
	sh.Seed("stage/", staged)
	sh.Must("load", "--overwrite", "S3:stage", "S3:wh/t")
	for name, content := range old {
		if staged[name] == "" {
			staged[name] = content
		}
	}
	assert.Equal(t, []files{staged, {}}, []files{visible(sh, "wh/t/"), visible(sh, "stage/")})
	sh.Must("undo", "S3:wh/t")
	assert.Equal(t, old, visible(sh, "wh/t/"))
}
