package integration_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/store"
)

func TestAcceptedJobsOutliveTheDaemon(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			sh := clitest.New(t)
			sh.Env = []string{shortLease}
			old, staged := seedOverwrite(sh, 4)
			sh.Seed("src/", files{"f": "content"})
			endpoint, reached, open := gate(sh, sh.Name+"/wh/t/p=1")
			d := sh.Serve("--max-jobs", "1", "--drain-timeout", "0s", "--endpoint-url", endpoint)
			request := serialOverwrite(sh)
			load, move := d.Submit(request, "Idempotency-Key", "k"), d.Submit(job(sh, "mv", "S3:src", "S3:dst"))
			<-reached
			d.Signal(signal)
			if signal == syscall.SIGTERM {
				d.AwaitLog(regexp.MustCompile("draining"))
				assert.Equal(t, http.StatusOK, d.Probe("/healthz").Status)
				assert.Equal(t, http.StatusServiceUnavailable, d.Probe("/readyz").Status)
				assert.Equal(t, http.StatusServiceUnavailable, d.Call(http.MethodPost, "/v1/jobs", request).Status)
			}
			open()
			assert.Equal(t, signal == syscall.SIGTERM, d.Wait().Code == 0)
			assert.Len(t, sh.Files("src/"), 1)

			d = sh.Serve()
			assert.Equal(t, load, d.Submit(request, "Idempotency-Key", "k"))
			assert.EqualValues(t, len(staged), d.Ends(load, "succeeded")["summary"].(map[string]any)["objects"])
			d.Ends(move, "succeeded")
			assert.Equal(t, staged, sh.Files("wh/t/"))
			assert.Equal(t, old, trashed(sh))
			assert.Equal(t, files{"f": "content"}, sh.Files("dst/"))
			assert.Contains(t, d.Log(), `msg="job ended" job=`+load)
		})
	}
}

func TestAWatchLoadsEachDirectoryOnceAcrossRestarts(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Env = []string{shortLease}
	want := files{}
	for run := range 3 {
		sh.Seed(fmt.Sprint("in/run", run, "/"), files{fmt.Sprint("p=1/f", run): "rows", "_SUCCESS": ""})
		want[fmt.Sprint("p=1/f", run)] = "rows"
	}
	sh.Seed("in/writing/", files{"p=1/late": "rows"})
	watch := []string{"--watch", "S3:in,S3:wh/t", "--watch-interval", "100ms"}
	serve := []string{"serve", "--state-dir", "state", "--listen", "unix:s", "--metrics-listen", "127.0.0.1:0"}
	// The kills fall after a copy, after a commit, and in a cleanup.
	for _, writes := range []int64{3, 3, 5} {
		p, _ := startAndSignal(sh, writes, syscall.SIGKILL, append(serve, watch...)...)
		require.Equal(t, -1, p.Wait().Code)
	}
	sh.Serve(watch...)
	sh.Eventually("the finished runs are loaded", func() bool {
		return len(keys(sh, "in/")) == 1 && len(keys(sh, "wh/t/_s3mover/")) == 0
	})
	assert.Equal(t, want, sh.Files("wh/t/"))
	sh.Seed("in/writing/", files{"_SUCCESS": ""})
	sh.Eventually("the last run is loaded", func() bool { return len(keys(sh, "in/")) == 0 })
	assert.ElementsMatch(t, []string{"f0", "f1", "f2", "late"}, keys(sh, "wh/t/p=1/"))
}

// keys only lists, so it can be used while a job is at work.
func keys(sh *clitest.Shell, prefix string) (names []string) {
	objects, err := sh.List(sh.T.Context(), prefix)
	require.NoError(sh.T, err)
	for _, object := range objects {
		names = append(names, strings.TrimPrefix(object.Key, prefix))
	}
	return names
}

func TestTheDaemonLooksAfterItsTables(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Env = []string{shortLease}
	seedOverwrite(sh, 2)
	d := sh.Serve("--recover-interval", "200ms", "--expunge-interval", "200ms", "--set", "fs.trash.interval=2s")
	d.Ends(d.Submit(job(sh, "load", "S3:stage", "S3:wh/t", `"overwrite":true`)), "succeeded")

	next := version("next", 2, 2)
	sh.Seed("stage/", next)
	direct := []string{"load", "--overwrite", "--set", "fs.trash.interval=2s", "S3:stage", "S3:wh/t"}
	killed, _ := startAndSignal(sh, 7, syscall.SIGKILL, direct...)
	require.Equal(t, -1, killed.Wait().Code)
	sh.Eventually("the dead job is finished and the trash expires", func() bool {
		return len(keys(sh, "")) == len(next)
	})
	assert.EqualValues(t, 1, d.Metric("s3mover_dead_jobs_total"))
	d.Signal(syscall.SIGTERM)
	assert.Zero(t, d.Wait().Code)
	assert.Equal(t, next, sh.Files("wh/t/"))
}

// HADOOP-13826: each move waits for its parts, on a pool smaller than the number of moves.
func TestTenMultipartMovesOnTwoWorkers(t *testing.T) {
	t.Parallel()
	sh := clitest.NewFake(t, s3test.Profile{})
	d := sh.Serve(
		"--set", "fs.s3a.threads.max=2", "--set", "fs.s3a.max.total.tasks=1",
		"--set", "fs.s3a.multipart.threshold=5M", "--set", "fs.s3a.multipart.size=5M",
	)
	var ids []string
	for i := range 10 {
		at := store.Location{Bucket: sh.Name, Key: fmt.Sprint("src", i, "/f")}
		_, err := sh.Fake.WriteZeros(store.Target{Location: at}, 20<<20)
		require.NoError(t, err)
	}
	for i := range 10 {
		ids = append(ids, d.Submit(job(sh, "mv", fmt.Sprint("S3:src", i), fmt.Sprint("S3:dst", i))))
	}
	for _, id := range ids {
		d.Ends(id, "succeeded")
	}
	stats := sh.Fake.TakeStats()
	assert.Equal(t, []int{40, 10}, []int{stats.ByOperation["UploadPartCopy"], len(keys(sh, "dst"))})
	assert.Zero(t, d.Metric("s3mover_pool_deadlocks_total"))
}

func TestTheWatchdogNamesAStalledRequest(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Seed("src/", files{"stuck": "content"})
	endpoint, _, open := gate(sh, "stuck")
	d := sh.Serve("--endpoint-url", endpoint, "--set", "s3mover.request.timeout=3s")
	id := d.Submit(job(sh, "mv", "S3:src", "S3:dst"))
	d.AwaitLog(regexp.MustCompile("job=" + id + ".*stalled: the copy of " + sh.At("dst/stuck")))
	open()
	d.Ends(id, "succeeded")
	assert.Positive(t, d.Metric("s3mover_stalled_requests_total"))
	assert.Zero(t, d.Metric("s3mover_pool_deadlocks_total"))
}

func TestAOneShotRunWritesATextfile(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	seedOverwrite(sh, 2)
	load := []string{"load", "--overwrite", "--metrics-file", "run.prom", "S3:stage", "S3:wh/t"}
	lastSuccess := regexp.MustCompile(`last_success_timestamp_seconds{kind="load"} [1-9].*`)
	var times []string
	samples := []string{`trashed_objects_total{kind="load"} 6`, `jobs_total{kind="load",outcome="refused"} 1`}
	for run, want := range samples {
		sh.Exits(2*run, "", load...)
		text, err := os.ReadFile(sh.Dir + "/run.prom")
		require.NoError(t, err)
		assert.Contains(t, string(text), "\ns3mover_"+want+"\n")
		times = append(times, lastSuccess.FindString(string(text)))
	}
	require.NotEmpty(t, times[0])
	assert.Equal(t, times[0], times[1], "a run that fails keeps the last success")
}
