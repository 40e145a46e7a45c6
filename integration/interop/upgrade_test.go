//go:build interop

package interop_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
)

// firstRelease is the commit whose plans, trash entries and daemon state every later build must take over.
const firstRelease = "0d659a3972d75ac2892e846760c5827c3a12e49c"

func buildFirstRelease(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	const script = `git -C ../.. archive "$1" | tar -x -C "$2" && go build -C "$2" -trimpath ./cmd/s3mover`
	output, err := exec.Command("bash", "-o", "pipefail", "-c", script, "-", firstRelease, dir).CombinedOutput()
	require.NoError(t, err, "this needs a clone with its history (git fetch --unshallow): %s", output)
	return filepath.Join(dir, "s3mover")
}

// killPoint says which of a job's writes is its last: the nth whose method and path contain these.
type killPoint struct {
	name, method, path string
	nth                int
	// committed is true if the job can only go forward from there.
	committed bool
}

// freezeAt returns an endpoint that passes requests on to the store, up to and including the
// kill point's, whose reply it withholds. The channel is closed once that has been applied.
func freezeAt(sh *clitest.Shell, point killPoint) (string, <-chan struct{}) {
	target, err := url.Parse(sh.URL)
	require.NoError(sh.T, err)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
	}
	reached := make(chan struct{})
	var oneAtATime sync.Mutex
	var matched int
	forward := func(w http.ResponseWriter, r *http.Request) (answered bool) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		if matched == point.nth {
			return false
		}
		if r.Method == point.method && strings.Contains(r.URL.Path, point.path) {
			matched++
		}
		if matched < point.nth {
			proxy.ServeHTTP(w, r)
			return true
		}
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		close(reached)
		return false
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if forward(w, r) {
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that the client has died.
		<-r.Context().Done()
	}))
	sh.T.Cleanup(server.Close)
	return server.URL, reached
}

// upgrade is a table with a staging directory, and the first release's binary.
type upgrade struct {
	*clitest.Shell
	release string
}

func newUpgrade(t *testing.T, release string) upgrade {
	sh := clitest.New(t)
	sh.Env = []string{"S3MOVER_LEASE_TTL=1500ms"}
	sh.Seed("wh/t/", partitions("old", 2, 3))
	sh.Seed("stage/", partitions("new", 2, 2))
	return upgrade{sh, release}
}

func (u upgrade) runRelease(command string) {
	u.T.Helper()
	result := u.StartProgram(u.release, strings.Fields(command)...).Wait()
	require.Zero(u.T, result.Code, result.Log)
}

func (u upgrade) killRelease(command string, point killPoint) {
	u.T.Helper()
	endpoint, reached := freezeAt(u.Shell, point)
	p := u.StartProgram(u.release, append(strings.Fields(command), "--endpoint-url", endpoint)...)
	u.await(reached)
	p.Kill()
}

func (u upgrade) await(reached <-chan struct{}) {
	u.T.Helper()
	u.Eventually("the job reaches its kill point", func() bool {
		select {
		case <-reached:
			return true
		default:
			return false
		}
	})
}

// oldJob is a command of the first release, with the table before and after it.
type oldJob struct {
	name, setup, command string
	// reverse takes the finished job back.
	reverse       string
	before, after files
	points        []killPoint
}

func oldJobs() []oldJob {
	old, staged := partitions("old", 2, 3), partitions("new", 2, 2)
	appended := maps.Clone(old)
	for name, content := range staged {
		appended[name+"_copy_1"] = content
	}
	planned := killPoint{name: "planned", method: http.MethodPut, path: ".plan", nth: 1}
	saving := killPoint{name: "saving", method: http.MethodPut, path: "/wh/t/p=", nth: 2}
	// Of an overwrite's ten copies, a partition's three to the trash come before its two into the table.
	mixed := killPoint{name: "mixed", method: http.MethodPut, path: "/wh/t/p=", nth: 8}
	adding := killPoint{name: "adding", method: http.MethodPut, path: "_copy_1", nth: 2}
	deleting := killPoint{name: "deleting", method: http.MethodPost, nth: 1}
	committed := killPoint{name: "committed", method: http.MethodPut, path: ".plan", nth: 2, committed: true}

	const overwrite, add, undo = "load --overwrite S3:stage S3:wh/t", "load S3:stage S3:wh/t", "undo S3:wh/t"
	const remove, restore = "rm S3:wh/t/", "trash restore S3:wh/t"
	return []oldJob{
		{"overwrite", "", overwrite, undo, old, staged, []killPoint{planned, mixed, committed}},
		{"named overwrite", "", overwrite + " --id run42", undo + " run42", old, staged, []killPoint{mixed, committed}},
		{"append", "", add, undo, old, appended, []killPoint{adding, committed}},
		{"named append", "", add + " --id run42", undo + " run42", old, appended, []killPoint{adding, committed}},
		{"rm", "", remove, restore, old, files{}, []killPoint{saving, deleting, committed}},
		{"named rm", "", remove + " --id run42", restore + " run42", old, files{}, []killPoint{deleting}},
		{"undo", overwrite, undo, "", staged, old, []killPoint{mixed, committed}},
	}
}

// takeOver kills a job of the first release, and hands what it left to a command of the current build.
func takeOver(u upgrade, job oldJob, point killPoint, how string) {
	t := u.T
	if job.setup != "" {
		u.runRelease(job.setup)
	}
	staged := u.Files("stage/")
	u.killRelease(job.command, point)

	if how == "rollback" {
		assert.Regexp(t, `^rolled back \d+ file`, u.Must("recover", "--rollback", "S3:wh/t").Out)
		assert.Equal(t, job.before, u.Files("wh/t/"))
		assert.Equal(t, staged, u.Files("stage/"))
	}
	if how == "recover" {
		u.Must("recover", "S3:wh/t")
	} else {
		u.Must(strings.Fields(job.command)...)
	}
	if strings.Contains(job.command, "--id") {
		u.Must(strings.Fields(job.command)...) // A repeat returns the recorded result.
	}
	assert.Equal(t, job.after, u.Files("wh/t/"))
	if strings.HasPrefix(job.command, "load") {
		assert.Empty(t, u.Files("stage/"))
	}
	if job.reverse != "" {
		u.Must(strings.Fields(job.reverse)...)
		assert.Equal(t, job.before, u.Files("wh/t/"))
	}
}

func takeOverDaemon(u upgrade) {
	t := u.T
	u.Env = append(u.Env, "S3MOVER_TOKEN="+clitest.Token)
	u.Seed("src/", files{"f": "content"})
	request := func(kind, source, destination, more string) string {
		return fmt.Sprintf(`{"kind":%q,"source":%q,"destination":%q%s}`, kind, u.At(source), u.At(destination), more)
	}
	endpoint, reached := freezeAt(u.Shell, killPoint{method: http.MethodPut, path: "/wh/t/p=", nth: 8})
	old := u.StartProgram(u.release, "serve", "--state-dir", "state", "--max-jobs", "1", "--endpoint-url", endpoint,
		"--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0").AwaitReady()
	ended := old.Submit(request("mv", "src", "moved", ""))
	old.Ends(ended, "succeeded")
	overwrite := request("load", "stage", "wh/t", `,"overwrite":true`)
	running := old.Submit(overwrite, "Idempotency-Key", "run42")
	queued := old.Submit(request("mv", "moved", "dst", ""))
	u.await(reached)
	old.Kill()

	current := u.Serve()
	assert.Equal(t, running, current.Submit(overwrite, "Idempotency-Key", "run42"))
	for _, id := range []string{ended, running, queued} {
		current.Ends(id, "succeeded")
	}
	assert.Equal(t, partitions("new", 2, 2), u.Files("wh/t/"))
	assert.Equal(t, files{"f": "content"}, u.Files("dst/"))
	u.Must("undo", "--server", current.API, "S3:wh/t")
	assert.Equal(t, partitions("old", 2, 3), u.Files("wh/t/"))
}

func TestUpgradeFromTheFirstRelease(t *testing.T) {
	release := buildFirstRelease(t)
	// The cases mostly wait for leases to die, so more of them run at once than t.Parallel would allow.
	var cases sync.WaitGroup
	defer cases.Wait()
	places := make(chan struct{}, 8)
	start := func(name string, test func(upgrade)) {
		places <- struct{}{}
		cases.Go(func() {
			defer func() { <-places }()
			t.Run(name, func(t *testing.T) { test(newUpgrade(t, release)) })
		})
	}

	start("daemon", takeOverDaemon)
	for _, job := range oldJobs() {
		for _, point := range job.points {
			for _, how := range []string{"rerun", "recover", "rollback"} {
				if how != "rollback" || !point.committed {
					start(job.name+"/"+point.name+"/"+how, func(u upgrade) { takeOver(u, job, point, how) })
				}
			}
		}
		if job.reverse != "" {
			start(job.name+"/finished", func(u upgrade) {
				u.runRelease(job.command)
				u.Must(strings.Fields(job.reverse)...)
				assert.Equal(u.T, job.before, u.Files("wh/t/"))
			})
		}
	}
}
