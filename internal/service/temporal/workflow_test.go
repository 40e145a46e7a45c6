package temporal

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	sdktemporal "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"

	"github.com/s3mover/s3mover/internal/command"
	"github.com/s3mover/s3mover/internal/engine/job"
	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/engine/txn"
	"github.com/s3mover/s3mover/mover"
)

// runWorkflow runs a job of three batches, one at a time, and returns the tally that its end is given.
func runWorkflow(t *testing.T, batch func(plan.Section) (txn.Tally, error)) (given txn.Tally) {
	m, err := mover.New(mover.Config{})
	require.NoError(t, err)
	defer m.Close()
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment()
	register := func(name string, step func(context.Context, task) (result, error)) {
		env.RegisterActivityWithOptions(step, activity.RegisterOptions{Name: name})
	}
	register(beginName, func(context.Context, task) (result, error) {
		split := txn.Split{Serial: true}
		for i := range 3 {
			split.Batches = append(split.Batches, txn.Batch{Section: plan.Section{First: i, End: i + 1}, Files: 1})
		}
		return result{Split: split}, nil
	})
	register(batchName, func(_ context.Context, in task) (result, error) {
		tally, err := batch(in.Batch.Section)
		return result{Tally: tally}, err
	})
	register(endName, func(_ context.Context, in task) (result, error) {
		given = in.Tally
		return resultOf(in.Tally.Summary, nil), nil
	})
	env.ExecuteWorkflow((&worker{runner: (*command.Runner)(m)}).runJob, mover.Job{Kind: mover.Load})
	require.NoError(t, env.GetWorkflowError())
	return given
}

func applied(section plan.Section) txn.Tally {
	return txn.Tally{
		Summary:  job.Summary{Objects: 1},
		Receipts: []txn.Receipt{{First: section.First, End: section.End}},
	}
}

func TestTheEndGetsExactlyTheReceiptsThatBatchesGave(t *testing.T) {
	tally := runWorkflow(t, func(section plan.Section) (txn.Tally, error) {
		if section.First == 1 {
			return txn.Tally{}, nil
		}
		return applied(section), nil
	})
	assert.Equal(t, []txn.Receipt{{First: 0, End: 1}, {First: 2, End: 3}}, tally.Receipts)
	assert.EqualValues(t, 2, tally.Summary.Objects)
}

func TestAFailedBatchStopsTheRestAndTheJobStillEnds(t *testing.T) {
	for want, failed := range map[string]struct {
		tally txn.Tally
		err   error
	}{
		"denied":  {tally: txn.Tally{Failure: "denied"}},
		"gave up": {err: sdktemporal.NewNonRetryableApplicationError("gave up", "", nil)},
	} {
		tally := runWorkflow(t, func(section plan.Section) (txn.Tally, error) {
			if section.First == 1 {
				return failed.tally, failed.err
			}
			return applied(section), nil
		})
		assert.Contains(t, tally.Failure, want)
		assert.Len(t, tally.Receipts, 1)
	}
}
