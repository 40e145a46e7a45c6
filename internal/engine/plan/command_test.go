package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/store"
)

// Released plans and trash entries carry these digests. A rerun finds its job by them.
func TestCommandsKeepTheirReleasedDigests(t *testing.T) {
	parse := func(address string) store.Location {
		at, err := store.Parse(address)
		require.NoError(t, err)
		return at
	}
	staging, table := parse("s3://b/stage \"é\"\x01/"), parse("s3://b/wh/t/")
	remove := job.Request{Kind: job.Remove}
	undo := job.Request{Kind: job.Undo, Target: "run42"}
	overwrite := job.Request{Kind: job.Load, Overwrite: true}
	register := job.Request{Kind: job.Load, Table: "db.t"}
	for digest, command := range map[string]plan.Command{
		"cdf2504f3ac9fb6e2d8b3991": plan.LoadCommand(overwrite, staging, table, "p=1/"),
		"66b1574a2c80ef37388d7438": plan.LoadCommand(register, staging, table, ""),
		"8f66de36ea94ee4d96a9ffdd": plan.CommandOf(&job.Env{Request: remove, Source: staging}),
		"d91b4a92558a58d626e35b3c": plan.CommandOf(&job.Env{Request: undo, Destination: table}),
	} {
		assert.Equal(t, digest, command.Digest())
	}

	// The first release kept the default port in an address.
	onHDFS := plan.CommandOf(&job.Env{Request: remove, Source: parse("hdfs://nn:8020/wh/t/")})
	assert.True(t, onHDFS.Is("92f07caafdf5cf9c33b6ed67"))
	assert.False(t, onHDFS.Is("8f66de36ea94ee4d96a9ffdd"))
}
