// Package integration_test runs the built binary against MinIO, and against the
// in-process server for what MinIO will not show.
package integration_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/testenv"
)

func TestMain(m *testing.M) { os.Exit(clitest.Main(m)) }

type files = testenv.Files

// version returns the same names for any label, each with content of its own.
func version(label string, partitions, each int) files {
	some := files{}
	for i := range partitions * each {
		name := fmt.Sprintf("p=%d/%06d_0", i/each, i%each)
		some[name] = label + " " + name
	}
	return some
}

func contents(some files) []string { return slices.Sorted(maps.Values(some)) }

// trashed returns the files that wh/.Trash holds of the table wh/t.
func trashed(sh *clitest.Shell) files {
	found := files{}
	for key, content := range sh.Files("wh/.Trash/") {
		if _, name, ok := strings.Cut(key, "/wh/t/"); ok {
			found[name] = content
		}
	}
	return found
}

// intercept returns an endpoint that passes requests to the shell's store through step.
func intercept(sh *clitest.Shell, step func(r *http.Request, forward func())) string {
	target, err := url.Parse(sh.URL)
	require.NoError(sh.T, err)
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		step(r, func() { proxy.ServeHTTP(reply, r) })
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	sh.T.Cleanup(server.Close)
	return server.URL
}

// need skips a test without its program, except in CI, which installs them all.
func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("REQUIRE_MINIO") == "" {
			t.Skipf("%s is not on PATH", program)
		}
	}
}

// needNamespaces skips a test that needs a small file system, or a container's process ids, of its own.
func needNamespaces(sh *clitest.Shell) {
	sh.T.Helper()
	if sh.StartProgram("sh", "-c", "unshare -rmpf mount -t tmpfs none .").Wait().Code != 0 {
		sh.T.Skip("this machine does not let tests make namespaces")
	}
}
