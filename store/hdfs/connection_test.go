package hdfs

import (
	"testing"

	"github.com/colinmarc/hdfs/v2/hadoopconf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/store"
)

func TestEverySpellingFindsItsNameNode(t *testing.T) {
	conf := hadoopconf.HadoopConf{
		"dfs.nameservices":              "Prod, prod",
		"dfs.namenode.rpc-address.Prod": "upper:1",
		"dfs.namenode.rpc-address.prod": "lower:1",
	}
	dotted := hadoopconf.HadoopConf{"dfs.nameservices": "Prod.EU", "dfs.namenode.rpc-address.Prod.EU": "eu:1"}
	for _, c := range []struct {
		conf          hadoopconf.HadoopConf
		address, want string
	}{
		{conf, "hdfs://Prod/", "upper:1"},
		{conf, "hdfs://prod/", "lower:1"},
		{dotted, "hdfs://Prod.EU/", "eu:1"},
		{conf, "hdfs://NN:8020/", "nn:8020"},
		{conf, "hdfs://[::1]:8020/", "[::1]:8020"},
	} {
		at, err := store.Parse(c.address)
		require.NoError(t, err)
		authority, _ := at.NameNode()
		assert.Equal(t, []string{c.want}, nameNodesOf(c.conf, authority), c.address)
	}
}
