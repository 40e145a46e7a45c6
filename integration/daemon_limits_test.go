package integration_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/testenv"
)

const serveCommand = "exec s3mover serve --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 --state-dir state"

func TestAFullStateDirectory(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	needNamespaces(sh)
	sh.Env = []string{"S3MOVER_TOKEN=" + clitest.Token}
	_, staged := seedOverwrite(sh, 50)
	endpoint, reached, open := gate(sh, "/.Trash/")
	script := "mkdir state && mount -t tmpfs -o size=2m none state && " + serveCommand + " --endpoint-url " + endpoint
	d := sh.StartProgram("unshare", "-rm", "sh", "-ec", script).AwaitReady()
	client := sh.Start("load", "--overwrite", "--json", "--server", d.API, "S3:stage", "S3:wh/t")
	<-reached

	filler := fmt.Sprintf("/proc/%d/cwd/state/filler", d.Process.Process.Pid)
	require.ErrorContains(t, os.WriteFile(filler, make([]byte, 2<<20), 0o600), "no space left")
	open()
	result := client.Wait()
	require.Zero(t, result.Code, result.Log)
	assert.Contains(t, result.Out, "some of the job's events were not kept")
	assert.Equal(t, staged, sh.Files("wh/t/"))

	sh.Eventually("the daemon is unready", func() bool { return d.Probe("/readyz").Status != http.StatusOK })
	assert.Contains(t, d.Probe("/readyz").Text, "no space left")
	assert.Equal(t, http.StatusOK, d.Probe("/healthz").Status)
	assert.Zero(t, d.Metric("s3mover_state_writable"))
	list := job(sh, "ls", "S3:wh/t", "")
	assert.Equal(t, http.StatusServiceUnavailable, d.Call(http.MethodPost, "/v1/jobs", list).Status)

	require.NoError(t, os.Remove(filler))
	sh.Eventually("the daemon is ready", func() bool { return d.Probe("/readyz").Status == http.StatusOK })
	d.Ends(d.Submit(list), "succeeded")
	assert.Len(t, d.Call(http.MethodGet, "/v1/jobs?state=succeeded", "").JSON["jobs"], 2)
}

func TestIdleConnectionsStarveNeitherJobsNorClients(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Env = []string{"S3MOVER_TOKEN=" + clitest.Token}
	staged := version("new", 10, 20)
	require.NoError(t, testenv.WriteTree(sh.Dir+"/out/stage", staged))
	d := sh.StartProgram("sh", "-ec", "ulimit -n 256; "+serveCommand+" --allow out").AwaitReady()

	// Most of these have had an answer, and so may stay for a minute. The others never send a byte.
	for i := range 400 {
		conn, err := net.Dial("tcp", []string{d.API, d.Metrics}[i%2])
		require.NoError(t, err)
		defer func() { _ = conn.Close() }()
		if i%20 < 2 {
			continue
		}
		require.NoError(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
		_, err = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: s3mover\r\n\r\n")
		require.NoError(t, err)
		_, err = conn.Read(make([]byte, 1))
		require.NoError(t, err, "client %d got no answer while the earlier ones were idle", i)
	}
	assert.Equal(t, http.StatusOK, d.Probe("/readyz").Status)
	sh.Must("load", "--server", d.API, "out/stage", "S3:wh/t")
	assert.Equal(t, staged, sh.Files("wh/t/"))
	assert.NotContains(t, d.Log(), "too many open files")
}
