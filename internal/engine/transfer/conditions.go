package transfer

import (
	"context"
	"time"

	"github.com/s3mover/s3mover/store"
)

// StaleAfter is how long a look at a key stands in for a condition that the store would ignore.
const StaleAfter = 3 * time.Second

// AsOf returns a client whose caller saw, at that time, that the conditions of its
// writes hold. Where the store ignores conditions and that is too long ago, the
// client looks at each key again just before it writes or deletes it.
func (c *Client) AsOf(seen time.Time) *Client {
	dated := *c
	dated.seen = seen
	return &dated
}

func (c *Client) isStale(seen time.Time, at store.Location) bool {
	return !seen.IsZero() && time.Since(seen) > StaleAfter && !c.Traits(at).Conditions
}

// publishing describes a request that makes the target visible, if its condition holds.
func (c *Client) publishing(operation string, to store.Target, size int64) request {
	r := request{operation: operation, at: to.Location, writes: 1, visible: true, size: size}
	if c.seen.IsZero() || !to.IfAbsent && to.IfMatch == "" {
		return r
	}
	r.checkLast = func(ctx context.Context) error {
		if !c.isStale(c.seen, to.Location) {
			return nil
		}
		return c.Urgent().checkVersion(ctx, to.Location, to.IfMatch)
	}
	return r
}

// checkVersion returns store.ErrPrecondition if the key holds anything but that ETag.
// Its errors are final, since the look has had its own retries.
func (c *Client) checkVersion(ctx context.Context, at store.Location, etag string) error {
	found, exists, err := c.Find(ctx, at)
	if err != nil {
		return finalError{err}
	}
	if exists && found.ETag != etag {
		return store.ErrPrecondition
	}
	return nil
}
