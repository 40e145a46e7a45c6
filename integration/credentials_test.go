package integration_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/internal/testing/testenv"
)

func TestTheOutputOfACredentialProcessIsNeverRepeated(t *testing.T) {
	t.Parallel()
	const secret, advice = "hunter2-the-secret-key", "credential_process must print one JSON object"
	sh := clitest.NewFake(t, s3test.Profile{})
	require.NoError(t, testenv.WriteTree(sh.Dir, files{
		"config":        "[default]\ncredential_process = cat keys\n",
		"keys":          `warning: upgrade me {"Version": 1, "AccessKeyId": "id", "SecretAccessKey": "` + secret + `"}`,
		"staging/p=1/f": "rows",
	}))
	sh.Env = []string{"AWS_CONFIG_FILE=config", "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}

	for _, command := range [][]string{
		{"ls", "S3:"},
		{"mv", "--json", "S3:a", "S3:b"},
		{"load", "--catalog", "glue://", "--table", "db.t", "staging"},
	} {
		result := sh.Run(command...)
		assert.NotZero(t, result.Code, command)
		assert.Contains(t, result.Out+result.Log, advice, command)
		assert.NotContains(t, result.Out+result.Log, secret, command)
	}

	daemon := sh.Serve()
	id := daemon.Submit(job(sh, "mv", "S3:a", "S3:b"))
	reply := daemon.Call("GET", "/v1/jobs/"+id+"/wait?timeout=60", "")
	assert.Contains(t, reply.Text, advice)
	daemon.Signal(syscall.SIGTERM)
	log := daemon.Wait().Log
	state, err := os.ReadFile(filepath.Join(sh.Dir, "state", "state.db"))
	require.NoError(t, err)
	for name, text := range map[string]string{"API": reply.Text, "log": log, "state": string(state)} {
		assert.NotContains(t, text, secret, name)
	}
}
