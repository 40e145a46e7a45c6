package integration_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
)

func TestOnlyTheCommandLineShortensAnExpiry(t *testing.T) {
	for _, where := range []string{"direct", "daemon"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			sh := clitest.New(t)
			old, _ := seedOverwrite(sh, 1)
			sh.Must("load", "--overwrite", "S3:stage", "S3:wh/t")
			expunge := []string{"trash", "expunge", "S3:wh"}
			if where == "daemon" {
				expunge = append(expunge, "--server", sh.Serve().API)
			}
			require.NoError(t, os.WriteFile(sh.Dir+"/short.conf", []byte("fs.trash.interval=1ms\n"), 0o600))
			sh.Must(append(expunge, "--conf", "short.conf")...)
			sh.Env = append(sh.Env, "S3MOVER_FS_TRASH_INTERVAL=1ms")
			sh.Must(expunge...)
			assert.Equal(t, old, trashed(sh))

			sh.Must(append(expunge, "--set", "fs.trash.interval=1ms")...)
			assert.Empty(t, trashed(sh))
		})
	}
}

func TestTheDaemonsChoreGoesByEachEntrysExpiry(t *testing.T) {
	t.Parallel()
	sh := clitest.New(t)
	old, _ := seedOverwrite(sh, 1)
	sh.Must("load", "--overwrite", "S3:stage", "S3:wh/t")
	sh.Seed("stage/", version("next", 1, 1))
	d := sh.Serve("--expunge-interval", "50ms", "--set", "fs.trash.interval=1ms")
	d.Ends(d.Submit(job(sh, "load", "S3:stage", "S3:wh/t", `"overwrite":true`)), "succeeded")
	d.AwaitText("kind=expunge")
	assert.Equal(t, old, trashed(sh), "the direct load's entry has seven days, and the daemon's own is gone")
}
