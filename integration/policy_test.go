package integration_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/clitest"
	"github.com/s3mover/s3mover/internal/testing/s3test"
)

func TestTheExamplePolicyIsEnough(t *testing.T) {
	t.Parallel()
	need(t, "minio", "mc")
	sh := clitest.New(t)
	policy, err := os.ReadFile("../deploy/policy.json")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(sh.Dir+"/policy.json", []byte(strings.ReplaceAll(string(policy), ":::lake", ":::"+sh.Name)), 0o600))
	sh.Env = []string{"MC_HOST_store=" + strings.Replace(sh.URL, "://", "://"+s3test.AccessKey+":"+s3test.SecretKey+"@", 1)}
	user := "user-" + sh.Name
	result := sh.StartProgram("sh", "-ec", "mc admin user add store $0 confined-secret; mc admin policy create store $0 policy.json; mc admin policy attach store $0 --user $0", user).Wait()
	require.Zero(t, result.Code, result.Log)
	sh.Env = []string{"AWS_ACCESS_KEY_ID=" + user, "AWS_SECRET_ACCESS_KEY=confined-secret", "S3MOVER_FS_S3A_MULTIPART_THRESHOLD=5M"}

	old, staged := version("old", 2, 2), version("new", 2, 1)
	staged["p=0/large"] = strings.Repeat("x", 6<<20)
	sh.Seed("warehouse/t/", old)
	sh.Seed("warehouse/staging/run/", staged)
	sh.Seed("private/", files{"f": "private"})
	for _, command := range []string{
		"load --overwrite --id run S3:warehouse/staging/run S3:warehouse/t", "undo S3:warehouse/t", "recover S3:warehouse/t",
		"rm S3:warehouse/t/p=1", "trash list S3:warehouse/t", "trash restore S3:warehouse/t/p=1",
		"trash expunge --set fs.trash.interval=0 S3:warehouse", "mv S3:warehouse/t S3:warehouse/u", "ls -r S3:warehouse",
	} {
		sh.Must(strings.Fields(command)...)
	}
	assert.Equal(t, old, sh.Files("warehouse/u/"))
	assert.Len(t, sh.Files("warehouse/"), len(old))
	sh.Exits(2, "access denied", "mv", "S3:private", "S3:warehouse/stolen")
	sh.Exits(2, "the trash cannot be written", "rm", "S3:warehouse")
}
