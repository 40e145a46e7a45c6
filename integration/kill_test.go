package integration_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/testenv"
)

const shortLease = "S3MOVER_LEASE_TTL=1500ms"

// startAndSignal signals s3mover once the store has applied its nth write, before it hears the reply.
func startAndSignal(
	sh *clitest.Shell, n int64, signal syscall.Signal, args ...string,
) (p *clitest.Process, signalled <-chan struct{}) {
	var writes atomic.Int64
	started, done := make(chan struct{}), make(chan struct{})
	endpoint := intercept(sh, func(r *http.Request, forward func()) {
		forward()
		isWrite := r.Method != http.MethodGet && r.Method != http.MethodHead && !strings.HasSuffix(r.URL.Path, ".claim")
		if isWrite && writes.Add(1) == n {
			<-started
			p.Signal(signal)
			close(done)
		}
	})
	p = sh.Start(append(args, "--endpoint-url", endpoint)...)
	close(started)
	return p, done
}

func seedOverwrite(sh *clitest.Shell, partitions int) (old, staged files) {
	old, staged = version("old", partitions, 3), version("new", partitions, 2)
	sh.Seed("wh/t/", old)
	sh.Seed("stage/", staged)
	return old, staged
}

func TestKillNineThenRerun(t *testing.T) {
	overwrite := []string{"load", "--overwrite", "S3:stage", "S3:wh/t"}
	expunge := []string{"trash", "expunge", "--set", "fs.trash.interval=0", "S3:wh"}
	old, staged := version("old", 3, 3), version("new", 3, 2)
	appended := version("old", 3, 3)
	for name, content := range staged {
		appended[name+"_copy_1"] = content
	}
	for name, c := range map[string]struct {
		setup, command []string
		table, trash   files
		kills          []int64
	}{
		"overwrite": {nil, overwrite, staged, old, []int64{1, 8, 16, 23, 25}},
		"append":    {nil, []string{"load", "S3:stage", "S3:wh/t"}, appended, files{}, []int64{6, 11}},
		"purge":     {nil, append(slices.Clone(overwrite), "--purge"), staged, files{}, []int64{7}},
		"undo":      {overwrite, []string{"undo", "S3:wh/t"}, old, staged, []int64{5, 15}},
		"restore":   {[]string{"rm", "S3:wh/t"}, []string{"trash", "restore", "S3:wh/t"}, old, files{}, []int64{8}},
		"expunge":   {overwrite, expunge, staged, files{}, []int64{1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shells, reruns := make([]*clitest.Shell, len(c.kills)), make([]*clitest.Process, len(c.kills))
			for i, n := range c.kills {
				shells[i] = clitest.New(t)
				sh := shells[i]
				sh.Env = []string{shortLease}
				seedOverwrite(sh, 3)
				if c.setup != nil {
					sh.Must(c.setup...)
				}
				killed, _ := startAndSignal(sh, n, syscall.SIGKILL, c.command...)
				require.Equal(t, -1, killed.Wait().Code, "write %d was never made", n)
				if name != "purge" && name != "expunge" {
					assert.Subset(t, contents(sh.Files("wh/")), contents(old))
				}
				reruns[i] = sh.Start(c.command...)
			}
			for i, sh := range shells {
				result := reruns[i].Wait()
				require.Zero(t, result.Code, result.Log)
				assert.Equal(t, c.table, sh.Files("wh/t/"))
				assert.Equal(t, c.trash, trashed(sh))
			}
		})
	}
}

func TestEightProcessesOverwriteTheSamePartitions(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	var writers []*clitest.Process
	var everything []string
	for i := range 8 {
		staged := version(fmt.Sprint("writer", i), 3, 1+i%3)
		sh.Seed(fmt.Sprint("stage", i, "/"), staged)
		everything = append(everything, contents(staged)...)
	}
	for i := range 8 {
		writers = append(writers, sh.Start("load", "--overwrite", fmt.Sprint("S3:stage", i), "S3:wh/t"))
	}
	for _, writer := range writers {
		result := writer.Wait()
		require.Zero(t, result.Code, result.Log)
	}
	table := sh.Files("wh/t/")
	winner := int(table["p=0/000000_0"][len("writer")] - '0')
	assert.Equal(t, version(fmt.Sprint("writer", winner), 3, 1+winner%3), table)
	assert.Subset(t, contents(sh.Files("wh/")), everything)
}

func TestAProcessStoppedPastItsLease(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	sh.Env = []string{shortLease}
	seedOverwrite(sh, 3)
	sh.Seed("next/", version("next", 3, 3))
	sh.Seed("apart/", files{"p=9/f": "apart"})
	serialLoad := []string{"load", "--overwrite", "--threads", "0", "S3:stage", "S3:wh/t"}
	stopped, signalled := startAndSignal(sh, 7, syscall.SIGSTOP, serialLoad...)
	<-signalled

	assert.NotContains(t, sh.Must("load", "--wait", "0s", "S3:apart", "S3:wh/t").Log, "waiting")
	sh.Exits(3, "another job holds the partitions", "load", "--wait", "0s", "S3:next", "S3:wh/t")
	sh.Exits(0, "finished job", "load", "--overwrite", "S3:next", "S3:wh/t")
	want := sh.Files("")
	stopped.Signal(syscall.SIGCONT)
	result := stopped.Wait()
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Log, "the lease could not be renewed")
	assert.Equal(t, want, sh.Files(""))
}

func TestSignalsDrain(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	old, staged := seedOverwrite(sh, 30)
	load := []string{"load", "--overwrite", "--set", "hive.load.dynamic.partitions.thread=2", "S3:stage", "S3:wh/t"}
	p, _ := startAndSignal(sh, 8, syscall.SIGTERM, load...)
	result := p.Wait()
	require.Equal(t, 143, result.Code, result.Log)
	assert.Contains(t, result.Log, "run the same command again")
	table := sh.Files("wh/t/")
	for i := range 30 {
		last := fmt.Sprintf("p=%d/000002_0", i)
		want := map[bool]files{true: old, false: staged}[table[last] != ""]
		for _, name := range []string{fmt.Sprintf("p=%d/000000_0", i), fmt.Sprintf("p=%d/000001_0", i)} {
			assert.Equal(t, want[name], table[name], "no partition is left mixed")
		}
	}
	sh.Must(append(load, "--wait", "0s")...)
	assert.Equal(t, staged, sh.Files("wh/t/"))

	p, _ = startAndSignal(sh, 5, syscall.SIGINT, "mv", "--threads", "2", "S3:wh/t", "S3:moved")
	require.Equal(t, 130, p.Wait().Code)
	sh.Must("mv", "S3:wh/t", "S3:moved")
	assert.Equal(t, staged, sh.Files("moved/"))
}

func TestAFullLocalDisk(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	needNamespaces(sh)
	staged := files{"p=1/a": strings.Repeat("a", 150_000), "p=1/b": strings.Repeat("b", 150_000)}
	sh.Seed("stage/", staged)
	result := sh.StartProgram("unshare", "-rm", "sh", "-ec", `
		mkdir disk && mount -t tmpfs -o size=256k none disk
		mkdir -p disk/t/p=1 && printf old > disk/t/p=1/a
		s3mover load --overwrite S3:stage disk/t || cp -r disk/t when-full
		mount -o remount,size=2m disk
		s3mover load --overwrite S3:stage disk/t && cp -r disk/t with-room`).Wait()
	require.Zero(t, result.Code, result.Log)
	assert.Contains(t, result.Log, "no space left on device; free some space")
	for dir, want := range map[string]files{"when-full": {"p=1/a": "old"}, "with-room": staged} {
		got, err := testenv.ReadTree(sh.Dir + "/" + dir)
		require.NoError(t, err)
		assert.True(t, assert.ObjectsAreEqual(want, got), dir)
	}
}
