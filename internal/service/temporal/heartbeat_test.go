package temporal

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
)

// heartbeats is a Temporal client that counts them, and acknowledges those that fail does not name.
type heartbeats struct {
	client.Client
	sent int
	fail func(number int) bool
}

func (h *heartbeats) RecordActivityHeartbeat(context.Context, []byte, ...any) error {
	h.sent++
	if h.fail(h.sent) {
		return errors.New("unavailable")
	}
	return nil
}

func TestHeartbeatsAreFewAndStillKeepTheFenceOpen(t *testing.T) {
	for name, c := range map[string]struct {
		fail     func(number int) bool
		mostSent int
		fence    error
	}{
		"all are acknowledged": {func(int) bool { return false }, 17, nil},
		"three in a row fail":  {func(number int) bool { return number >= 3 && number <= 5 }, 20, nil},
		"the server is gone":   {func(number int) bool { return number > 1 }, 6, errStale},
	} {
		synctest.Test(t, func(t *testing.T) {
			const timeout = 15 * time.Second
			server := &heartbeats{fail: c.fail}
			a := &attempt{worker: &worker{client: server}, info: activity.Info{HeartbeatTimeout: timeout}}
			a.interrupt = func(error) {}
			a.notice.Store(new(""))
			a.expires.Store(new(time.Now().Add(timeout / 2)))
			minute, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			require.NoError(t, a.beat(minute))
			a.keepBeating(minute)
			assert.LessOrEqual(t, server.sent, c.mostSent, name)
			assert.ErrorIs(t, a.fence(), c.fence, name)
		})
	}
}
