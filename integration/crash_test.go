package integration_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/s3mover/s3mover/internal/testing/clitest"
)

// The Go runtime treats SIGQUIT as it does a fatal error. cmd/s3mover tests the other ways to crash.
func TestACrashDoesNotReadAsARefusal(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	seedOverwrite(sh, 2)
	endpoint, reached, _ := gate(sh, sh.Name+"/wh/t/p=1")
	load := sh.Start("load", "--overwrite", "--endpoint-url", endpoint, "S3:stage", "S3:wh/t")
	<-reached
	load.Signal(syscall.SIGQUIT)
	assert.Contains(t, load.Wait().Log, "goroutine")
	assert.Equal(t, syscall.SIGABRT, load.ProcessState.Sys().(syscall.WaitStatus).Signal())
}

func TestExitCodesAsTheFirstProcessOfAContainer(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	needNamespaces(sh)
	seedOverwrite(sh, 2)
	inContainer := func(args ...string) *clitest.Process {
		return sh.StartProgram("unshare", append([]string{"-rp", "--kill-child", "s3mover"}, args...)...)
	}
	assert.Equal(t, 2, inContainer("load", "S3:nowhere", "S3:wh/t").Wait().Code)

	for signal, want := range map[syscall.Signal]int{syscall.SIGQUIT: 134, syscall.SIGTERM: 0} {
		unshare := inContainer("serve", "--listen", "unix:s", "--metrics-listen", "127.0.0.1:0")
		unshare.AwaitText("msg=ready")
		assert.NoError(t, syscall.Kill(unshare.Child(), signal))
		assert.Equal(t, want, unshare.Wait().Code, signal)
	}
}
