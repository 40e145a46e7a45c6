//go:build interop

package interop_test

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
)

func TestATemporalClientObeysASignal(t *testing.T) {
	terminate := func(t *testing.T, client *clitest.Process, want string) {
		client.Signal(syscall.SIGTERM)
		result := client.Wait()
		assert.Equal(t, 143, result.Code)
		assert.Contains(t, result.Log, want)
	}
	t.Run("while it connects", func(t *testing.T) {
		t.Parallel()
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer func() { _ = silent.Close() }()
		client := clitest.New(t).Start("rm", "S3:wh/t", "--temporal", silent.Addr().String())
		conn, err := silent.Accept()
		require.NoError(t, err)
		defer func() { _ = conn.Close() }()
		terminate(t, client, "nothing was changed")
	})
	t.Run("while Temporal is down", func(t *testing.T) {
		t.Parallel()
		f := startCluster(t)
		client := f.Start(f.on("rm", "S3:wh/t")...)
		client.AwaitText("waiting for a worker")
		f.server.Kill()
		terminate(t, client, "temporal workflow cancel --workflow-id s3mover-")
	})
	t.Run("while no worker is up", func(t *testing.T) {
		t.Parallel()
		f := startCluster(t)
		f.Seed("wh/t/", files{"f": "kept"})
		client := f.Start(f.on("rm", "S3:wh/t")...)
		client.AwaitText("waiting for a worker")
		terminate(t, client, "is canceled, and ends once a worker")

		f.worker()
		f.Eventually("the workflow ends", func() bool {
			return len(f.temporal("workflow", "list", "--query", "ExecutionStatus='Completed'").Out) > len("[\n]\n")
		})
		assert.Equal(t, files{"f": "kept"}, f.Files("wh/t/"))
	})
}
