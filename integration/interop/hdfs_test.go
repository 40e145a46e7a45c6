//go:build interop

package interop_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	gohdfs "github.com/colinmarc/hdfs/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/hivetest"
	"github.com/s3mover/s3mover/internal/testing/storetest"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/store/hdfs"
)

func TestHDFS(t *testing.T) {
	cluster := running(t)(hivetest.StartHDFS()).Address
	root, err := store.Parse(cluster + "/contract/")
	require.NoError(t, err)
	authority, _ := root.NameNode()
	subject, err := hdfs.New(authority)
	require.NoError(t, err)
	storetest.Run(t, storetest.Subject{Store: subject, Root: root, Conditional: true, FileSystem: true})

	client, err := gohdfs.New(authority)
	require.NoError(t, err)
	// read returns the files below dir, and their ids, which only a rename keeps.
	read := func(dir string) (found files, ids map[string]uint64) {
		found, ids = files{}, map[string]uint64{}
		_ = client.Walk(dir, func(path string, info os.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				content, err := client.ReadFile(path)
				require.NoError(t, err)
				name := path[len(dir)+1:]
				found[name], ids[name] = string(content), info.Sys().(*gohdfs.FileStatus).GetFileId()
			}
			return nil
		})
		return found, ids
	}
	sh := clitest.New(t)
	stage := func(dir string, some files) {
		sh.Seed("up/", some)
		sh.Must("mv", "S3:up", dir)
	}
	old, staged := files{"p=9/empty": ""}, files{"p=0/large": strings.Repeat("0123456789", 4<<20)}
	for i := range 24 {
		name := fmt.Sprintf("p=%d/00000%d_0", i/3, i%3)
		old[name], staged[name] = "old "+name, "new "+name
	}

	t.Run("scratch loads into S3", func(t *testing.T) {
		dir := strings.TrimSpace(sh.Must("scratch", "--set", "fs.defaultFS="+cluster, "S3:wh/t").Out)
		require.Contains(t, dir, cluster+"/tmp/hive/")
		stage(dir, staged)
		sh.Must("load", "--overwrite", dir, "S3:wh/t")
		left, _ := read("/tmp/hive")
		assert.True(t, assert.ObjectsAreEqual([]files{staged, {}}, []files{sh.Files("wh/t/"), left}))
	})
	t.Run("a table is overwritten by renames", func(t *testing.T) {
		stage(cluster+"/wh/t", old)
		stage(cluster+"/stage", staged)
		_, oldIDs := read("/wh/t")
		_, wantIDs := read("/stage")
		wantIDs["p=9/empty"] = oldIDs["p=9/empty"]
		sh.Must("load", "--overwrite", cluster+"/stage", cluster+"/wh/t")
		_, ids := read("/wh/t")
		assert.Equal(t, wantIDs, ids)
		sh.Must("undo", cluster+"/wh/t")
		table, ids := read("/wh/t")
		assert.Equal(t, []any{old, oldIDs}, []any{table, ids})
		sh.Must("trash", "expunge", "--set", "fs.trash.interval=0", cluster+"/wh")
		left, _ := read("/wh/.Trash")
		assert.Empty(t, left)
	})
	t.Run("what must not be lost", func(t *testing.T) {
		sh.Exits(1, "still being written", "mv", cluster+"/open", "S3:open")
		sh.Exits(2, "overlap", "mv", cluster+"/wh/t", strings.Replace(cluster, "127.0.0.1", "localhost", 1)+"/wh/t")
		sh.Exits(1, "cannot reach", "ls", "hdfs://127.0.0.1:1/wh")
		sh.Env = []string{"HADOOP_USER_NAME=nobody"}
		sh.Exits(2, "access denied", "rm", cluster+"/wh/t")
		table, _ := read("/wh/t")
		assert.Equal(t, old, table)
	})
}
