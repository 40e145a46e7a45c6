package integration_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/testenv"
)

const manyFiles = 2000

// writeManyFiles fills a local directory with files whose records are several times what memory and a pipe hold.
func writeManyFiles(sh *clitest.Shell, dir, content string) {
	many := files{}
	for i := range manyFiles {
		many[fmt.Sprintf("p=1/%0240d", i)] = content
	}
	require.NoError(sh.T, testenv.WriteTree(sh.Dir+"/"+dir, many))
}

// startStalled runs a command with one of its streams (1 or 2) on a pipe that nobody reads yet.
func startStalled(sh *clitest.Shell, stream int, command string) (*clitest.Process, *os.File) {
	require.NoError(sh.T, syscall.Mkfifo(sh.Dir+"/pipe", 0o600))
	p := sh.StartProgram("sh", "-c", fmt.Sprintf("exec s3mover %s %d>pipe", command, stream))
	pipe, err := os.Open(sh.Dir + "/pipe")
	require.NoError(sh.T, err)
	sh.T.Cleanup(func() { _ = pipe.Close() })
	return p, pipe
}

func awaitGone(sh *clitest.Shell, names ...string) {
	for _, name := range names {
		sh.Eventually(name+" is gone", func() bool {
			_, err := os.Stat(sh.Dir + "/" + name)
			return os.IsNotExist(err)
		})
	}
}

func TestAStalledReaderOfResultsHoldsNoLease(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	writeManyFiles(sh, "wh/t", "old")
	writeManyFiles(sh, "stage", "newer")
	load, pipe := startStalled(sh, 1, "load --overwrite --json stage wh/t")
	awaitGone(sh, "stage", "wh/t/_s3mover")

	output, err := io.ReadAll(pipe)
	require.NoError(t, err)
	assert.Zero(t, load.Wait().Code)
	records, _ := clitest.Result{Out: string(output)}.Records(t)
	assert.Equal(t, 2*manyFiles, len(records))
}

func TestAStalledReaderOfMessagesHoldsNoJob(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	writeManyFiles(sh, "dst", "old")
	writeManyFiles(sh, "src", "newer")
	require.NoError(t, testenv.WriteTree(sh.Dir+"/src", files{"p=2/last": "moves"}))
	move, pipe := startStalled(sh, 2, "mv --if-exists=skip src dst")
	awaitGone(sh, "src/p=2")

	output, err := io.ReadAll(pipe)
	require.NoError(t, err)
	assert.Zero(t, move.Wait().Code)
	assert.Equal(t, manyFiles, strings.Count(string(output), "s3mover: skip "))
}

func TestASignalEndsTheWaitForAStalledReader(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	writeManyFiles(sh, "stage", "new")
	load, _ := startStalled(sh, 1, "load --json stage wh/t")
	awaitGone(sh, "stage", "wh/t/_s3mover")
	load.Signal(syscall.SIGTERM)
	result := load.Wait()
	assert.Equal(t, 143, result.Code)
	assert.Contains(t, result.Log, "the command is done, but its output is incomplete")
}

func TestAStalledReaderOfTheLogHoldsNoDaemon(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	daemon, _ := startStalled(sh, 2, "serve --listen unix:s --metrics-listen 127.0.0.1:0 --allow .")
	sh.Eventually("the daemon answers", func() bool { return sh.Run("jobs", "list", "--server", "unix:s").Code == 0 })
	writeManyFiles(sh, "dst", "old")
	writeManyFiles(sh, "src", "newer")
	for range 3 { // Each logs its first 100 skipped files, which together overfill a pipe.
		sh.Must("mv", "--quiet", "--if-exists=skip", "--server", "unix:s", "src", "dst")
	}
	daemon.Signal(syscall.SIGTERM)
	assert.Zero(t, daemon.Wait().Code)
}
