package integration_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
)

// serveTable gives the daemon a job on wh/t, so that its recovery chore looks after that table.
func serveTable(sh *clitest.Shell, d *clitest.Daemon) {
	sh.Seed("first/", files{"p=9/f": "first"})
	d.Ends(d.Submit(job(sh, "load", "S3:first", "S3:wh/t")), "succeeded")
}

func TestACancelOutlivesTheDaemon(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Env = []string{shortLease}
	_, staged := seedOverwrite(sh, 4)
	endpoint, reached, _ := gate(sh, sh.Name+"/wh/t/p=2")
	d := sh.Serve("--max-jobs", "1", "--endpoint-url", endpoint)
	serveTable(sh, d)
	want := sh.Files("wh/t/")
	load := d.Submit(serialOverwrite(sh))
	<-reached
	// This job needs a partition of the canceled load, and would finish a dead plan that it met there.
	sh.Seed("next/", files{"p=0/next": "next"})
	want["p=0/next"] = "next"
	next := d.Submit(job(sh, "load", "S3:next", "S3:wh/t"))
	d.Cancel(load)
	d.Kill()

	d = sh.Serve("--recover-interval", "50ms")
	d.Ends(load, "canceled")
	d.Ends(next, "succeeded")
	assert.Equal(t, want, sh.Files("wh/t/"))
	assert.Equal(t, staged, sh.Files("stage/"))
}

func TestCancelingAResumedJobThatIsStillQueued(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Env = []string{shortLease}
	seedOverwrite(sh, 4)
	sh.Seed("src/", files{"f": "content"})
	endpoint, reached, _ := gate(sh, sh.Name+"/wh/t/p=2")
	d := sh.Serve("--endpoint-url", endpoint)
	serveTable(sh, d)
	want := sh.Files("wh/t/")
	// The gate holds this move in both daemons. In the second, it takes the only place.
	d.Submit(job(sh, "mv", "S3:src", "S3:elsewhere/"+sh.Name+"/wh/t/p=2"))
	<-reached
	load := d.Submit(serialOverwrite(sh))
	sh.Eventually("the load has begun", func() bool { return len(keys(sh, "wh/t/p=0/")) == 2 })
	d.Kill()

	d = sh.Serve("--max-jobs", "1", "--recover-interval", "50ms", "--endpoint-url", endpoint)
	d.Cancel(load)
	d.Ends(load, "canceled")
	assert.Equal(t, want, sh.Files("wh/t/"))
}

func TestACancelOutlastsAStoreThatIsDown(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Env = []string{shortLease}
	old, _ := seedOverwrite(sh, 4)
	endpoint, reached, _ := gate(sh, sh.Name+"/wh/t/p=2")
	d := sh.Serve("--endpoint-url", endpoint)
	load := d.Submit(serialOverwrite(sh))
	<-reached
	d.Cancel(load)
	d.Kill()

	var up atomic.Bool
	d = sh.Serve("--endpoint-url", intercept(sh, func(_ *http.Request, forward func()) {
		if !up.Load() {
			panic(http.ErrAbortHandler)
		}
		forward()
	}))
	d.AwaitText("rollback failed, and will be tried again")
	up.Store(true)
	d.Ends(load, "canceled")
	assert.Equal(t, old, sh.Files("wh/t/"))
}

func TestResumedJobsReportTheTruth(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Env = []string{shortLease}
	seedOverwrite(sh, 4)
	endpoint, reached, _ := gate(sh, sh.Name+"/wh/t/p=2")
	d := sh.Serve("--max-jobs", "1", "--endpoint-url", endpoint)
	load := d.Submit(serialOverwrite(sh))
	mistyped := d.Submit(job(sh, "mv", "S3:mistyped", "S3:dst"))
	<-reached
	d.Kill()

	d = sh.Serve()
	d.Ends(load, "succeeded")
	assert.Regexp(t, `succeeded +[1-9]\d*/[1-9]\d* files`, sh.Must("jobs", "show", load, "--server", d.API).Out)
	assert.Contains(t, d.Ends(mistyped, "failed")["error"], "is missing or has no files")
}

func TestAClientObeysASignalWhileTheDaemonIsDown(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Seed("src/", files{"f": "content"})
	endpoint, reached, _ := gate(sh, "dst")
	d := sh.Serve("--endpoint-url", endpoint)
	client := sh.Start("mv", "--server", d.API, "S3:src", "S3:dst")
	<-reached
	id := strings.Fields(sh.Must("jobs", "list", "--server", d.API).Out)[0]
	d.Kill()
	client.Signal(syscall.SIGTERM)
	result := client.Wait()
	require.Equal(t, 143, result.Code, result.Log)
	assert.Contains(t, result.Log, "s3mover jobs cancel "+id)
}
