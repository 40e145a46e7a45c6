package process

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFollowLastsWhileTheServiceAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		var down atomic.Bool
		ctx, interrupt := context.WithCancel(t.Context())
		following, stop := Follow(ctx, func(context.Context) error {
			calls.Add(1)
			if down.Load() {
				return errors.New("down")
			}
			return nil
		})
		defer stop()
		time.Sleep(time.Hour)
		assert.Zero(t, calls.Load())

		interrupt()
		time.Sleep(time.Hour)
		assert.Positive(t, calls.Load())
		assert.NoError(t, following.Err())

		down.Store(true)
		time.Sleep(cancelPatience + cancelInterval)
		assert.ErrorIs(t, context.Cause(following), ErrNoAnswer)
	})
}
