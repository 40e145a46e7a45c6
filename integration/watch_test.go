package integration_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/s3test"
)

func TestAWatchRetriesWhatIsNotTheDirectorysFault(t *testing.T) {
	for code, status := range map[string]int{
		"ExpiredToken": http.StatusBadRequest, "QuotaExceeded": http.StatusForbidden,
	} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			sh := clitest.NewFake(t, s3test.Profile{})
			sh.Seed("in/run1/", files{"p=1/f": "first", "p=2/f": "first", "_SUCCESS": ""})
			sh.Seed("in/run2/", files{"p=1/f": "second", "_SUCCESS": ""})
			var mended atomic.Bool
			sh.Fake.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
				if !mended.Load() && strings.HasPrefix(r.At.Key, "wh/") {
					s3test.Fail(w, status, code)
					return
				}
				serve(w)
			})
			watch := []string{"--watch", "S3:in,S3:wh/t,overwrite", "--watch-interval", "50ms"}
			d := sh.Serve(watch...)
			d.AwaitText("state=failed")
			d.Kill()

			mended.Store(true)
			sh.Env = append(sh.Env, shortLease)
			sh.Serve(watch...)
			sh.Eventually("both runs are loaded", func() bool {
				return len(keys(sh, "in/"))+len(keys(sh, "wh/t/_s3mover/")) == 0
			})
			assert.Equal(t, files{"p=1/f": "second", "p=2/f": "first"}, sh.Files("wh/t/"))
		})
	}
}

func TestAWatchSkipsABadDirectoryOnce(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Seed("wh/t/", files{"p=0/f": "old"})
	sh.Seed("in/empty/", files{"_SUCCESS": ""})
	sh.Seed("in/two-layouts/", files{"p=1/f": "rows", "q=1/f": "rows", "_SUCCESS": ""})
	watch := []string{"--watch", "S3:in,S3:wh/t", "--watch-interval", "20ms"}
	for _, name := range []string{"before-restart", "after-restart"} {
		sh.Seed("in/z-"+name+"/", files{"p=1/" + name: "rows"})
		sh.Seed("in/z-"+name+"/", files{"_SUCCESS": ""})
		d := sh.Serve(watch...)
		sh.Eventually("the good directory is loaded", func() bool { return len(keys(sh, "in/z-")) == 0 })
		assert.Len(t, d.Call(http.MethodGet, "/v1/jobs?state=failed", "").JSON["jobs"], 2)
		d.Signal(syscall.SIGTERM)
		d.Wait()
	}
	assert.ElementsMatch(t, []string{"before-restart", "after-restart"}, keys(sh, "wh/t/p=1/"))
}
