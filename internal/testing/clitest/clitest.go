// Package clitest runs the built binary against an S3 endpoint, as a user would.
package clitest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/memstore"
	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/internal/testing/testenv"
)

const binaryVariable, endpointVariable = "CLITEST_BINARY", "CLITEST_ENDPOINT"

// Main builds the binary, with the race detector if the tests have it, starts the store and runs the tests.
func Main(m *testing.M) int {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

func run(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "s3mover-test")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	const command = "github.com/s3mover/s3mover/cmd/s3mover"
	build := exec.Command("go", "build", fmt.Sprint("-race=", race), "-o", dir, command)
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%w\n%s", err, output)
	}
	endpoint, err := testenv.Start()
	if err != nil {
		return 0, err
	}
	defer endpoint.Close()
	if err := os.Setenv(binaryVariable, filepath.Join(dir, "s3mover")); err != nil {
		return 0, err
	}
	if err := os.Setenv(endpointVariable, endpoint.URL); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// Binary returns the path of the built s3mover.
func Binary() string { return os.Getenv(binaryVariable) }

// Shell is a fresh bucket and working directory. In its commands, "S3:" starts a key of the bucket.
type Shell struct {
	testenv.Bucket
	T   *testing.T
	Dir string
	// Env is added to the commands' environment.
	Env []string
}

// New returns a shell on the shared store: MinIO, where it is installed.
func New(t *testing.T) *Shell {
	t.Helper()
	endpoint, err := testenv.Connect(os.Getenv(endpointVariable))
	require.NoError(t, err)
	return On(t, endpoint)
}

// NewFake returns a shell on an in-process server of its own.
func NewFake(t *testing.T, profile s3test.Profile) *Shell {
	t.Helper()
	endpoint, err := testenv.StartFake(memstore.Quirks{}, profile)
	require.NoError(t, err)
	return On(t, endpoint)
}

// On returns a shell on an endpoint, which it closes when the test ends.
func On(t *testing.T, endpoint *testenv.Endpoint) *Shell {
	t.Helper()
	t.Cleanup(endpoint.Close)
	bucket, err := endpoint.NewBucket(t.Context())
	require.NoError(t, err)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return &Shell{Bucket: bucket, T: t, Dir: dir}
}

// Seed writes files below a prefix of the bucket.
func (s *Shell) Seed(prefix string, files testenv.Files) {
	s.T.Helper()
	prefixed := testenv.Files{}
	for name, content := range files {
		prefixed[prefix+name] = content
	}
	require.NoError(s.T, s.Put(s.T.Context(), prefixed))
}

// Files returns what the bucket has below a prefix.
func (s *Shell) Files(prefix string) testenv.Files {
	s.T.Helper()
	files, err := s.Read(s.T.Context(), prefix)
	require.NoError(s.T, err)
	return files
}

// Process is a running command.
type Process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr Buffer
}

// Buffer collects output, and can be read while it is written.
type Buffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *Buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Result is how a command ended. Code is -1 if a signal killed it.
type Result struct {
	Code     int
	Out, Log string
}

// Start starts s3mover.
func (s *Shell) Start(args ...string) *Process {
	s.T.Helper()
	return s.StartProgram(Binary(), args...)
}

// StartProgram starts any program, with s3mover on its PATH. It is killed when the test ends.
func (s *Shell) StartProgram(program string, args ...string) *Process {
	s.T.Helper()
	args = slices.Clone(args)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "S3:", s.At(""))
	}
	p := &Process{Cmd: exec.Command(program, args...), t: s.T}
	p.Dir, p.Stdout, p.Stderr = s.Dir, &p.stdout, &p.stderr
	path := filepath.Dir(Binary()) + string(os.PathListSeparator) + os.Getenv("PATH")
	p.Env = slices.Concat(s.Environ(), []string{"HOME=" + s.Dir, "PATH=" + path, "GORACE=atexit_sleep_ms=0"}, s.Env)
	require.NoError(s.T, p.Start())
	s.T.Cleanup(func() {
		_ = p.Process.Kill()
		_ = p.Cmd.Wait()
	})
	return p
}

// Signal signals the process.
func (p *Process) Signal(signal syscall.Signal) { _ = p.Process.Signal(signal) }

// Kill ends the process as kill -9 does, and waits until it is gone.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Child returns the id of the one process that this one has started. It needs Linux.
func (p *Process) Child() int {
	p.t.Helper()
	children, err := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", p.Process.Pid))
	require.NoError(p.t, err)
	child, err := strconv.Atoi(strings.TrimSpace(string(children)))
	require.NoError(p.t, err)
	return child
}

// Log returns what the process has written to stderr so far.
func (p *Process) Log() string { return p.stderr.String() }

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.t.Helper()
	_ = p.Cmd.Wait()
	require.NotContains(p.t, p.Log(), "DATA RACE")
	return Result{p.ProcessState.ExitCode(), p.stdout.String(), p.Log()}
}

// Run runs s3mover to its end.
func (s *Shell) Run(args ...string) Result {
	s.T.Helper()
	return s.Start(args...).Wait()
}

// Must runs s3mover, which must succeed.
func (s *Shell) Must(args ...string) Result {
	s.T.Helper()
	return s.Exits(0, "", args...)
}

// Exits runs s3mover, which must end with this code and a message that contains want.
func (s *Shell) Exits(code int, want string, args ...string) Result {
	s.T.Helper()
	result := s.Run(args...)
	require.Equal(s.T, code, result.Code, "%v: %s%s", args, result.Out, result.Log)
	require.Contains(s.T, result.Log, want, args)
	return result
}

// Records parses the output of --json, whose last record must be the summary.
func (r Result) Records(t *testing.T) (records []map[string]any, summary map[string]any) {
	t.Helper()
	for line := range strings.Lines(r.Out) {
		var record map[string]any
		require.NoError(t, json.Unmarshal([]byte(line), &record), line)
		require.NotEmpty(t, record["type"], line)
		records = append(records, record)
	}
	require.NotEmpty(t, records, r.Log)
	last := len(records) - 1
	require.Equal(t, "summary", records[last]["type"])
	return records[:last], records[last]
}
