//go:build interop

// Package interop_test runs the built binary beside real Hive, Spark, HDFS and Temporal, on MinIO. See make interop.
package interop_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/hivetest"
	"github.com/s3mover/s3mover/internal/testing/testenv"
)

func TestMain(m *testing.M) { os.Exit(clitest.Main(m)) }

type files = testenv.Files

func running(t *testing.T) func(*hivetest.JVM, error) *hivetest.JVM {
	return func(jvm *hivetest.JVM, err error) *hivetest.JVM {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(jvm.Close)
		return jvm
	}
}

// warehouse is a metastore, and Hive's own client on it.
type warehouse struct{ metastore, hive *hivetest.JVM }

func startWarehouse(t *testing.T, version string) warehouse {
	t.Helper()
	endpoint := clitest.New(t).URL
	metastore := running(t)(hivetest.StartMetastore(version, endpoint))
	return warehouse{metastore, running(t)(hivetest.StartHive(metastore.Address, endpoint))}
}

// session is one test's bucket in a warehouse.
type session struct {
	*clitest.Shell
	warehouse
}

func (w warehouse) run(t *testing.T, name string, test func(*testing.T, session)) {
	t.Run(name, func(t *testing.T) {
		sh := clitest.New(t)
		sh.Env = []string{"S3MOVER_HIVE_METASTORE_URIS=" + w.metastore.Address}
		test(t, session{sh, w})
	})
}

// sql runs a command of Hive's, in which "S3A:" starts a key of the bucket.
func (s session) sql(command string) []string {
	s.T.Helper()
	rows, err := s.hive.Run(strings.ReplaceAll(command, "S3A:", "s3a://"+s.Name+"/"))
	require.NoError(s.T, err, "Hive: %s\nThe metastore: %s", s.hive.Log(), s.metastore.Log())
	return rows
}

// visible returns the files that readers see.
func visible(sh *clitest.Shell, prefix string) files {
	found := files{}
	for name, content := range sh.Files(prefix) {
		key := "/" + name
		if !strings.HasSuffix(key, "/") && !strings.Contains(key, "/_SUCCESS") && !strings.Contains(key, "/.") {
			found[name] = content
		}
	}
	return found
}
