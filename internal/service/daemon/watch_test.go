package daemon

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/s3mover/s3mover/mover"
)

func TestWhichLoadsAWatchTriesAgain(t *testing.T) {
	ended := func(err error) Record {
		record := Record{Job: mover.Job{Kind: mover.Load}}
		record.conclude(err)
		return record
	}
	assert.True(t, needsRetry(ended(errors.New("the store is down"))))
	assert.True(t, needsRetry(ended(mover.Refused.Err("the session has expired"))))
	assert.False(t, needsRetry(ended(fmt.Errorf("%w: %w", mover.ErrRefused, mover.ErrBadStaging))))
	assert.False(t, needsRetry(ended(mover.ErrInterrupted)))
	assert.False(t, needsRetry(ended(nil)))

	// As the first release stored them.
	assert.True(t, needsRetry(Record{State: Failed, Outcome: mover.Failure}))
	assert.False(t, needsRetry(Record{State: Failed, Outcome: mover.Refused}))
}
