// Package transfer turns a Store's single attempts into dependable operations:
// listings of any length, and copies of any size between any two stores. It is
// the one layer that retries, and it sends every request through the shared pool.
//
// A pool task here is one request and never waits for another. Whatever has to
// wait, for parts, memory or a retry, does so on the caller's goroutine.
package transfer

import (
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/s3mover/s3mover/pool"
	"github.com/s3mover/s3mover/store"
)

const (
	// sizePerTimeout is how many bytes earn a request one more timeout.
	sizePerTimeout = 32 << 20
	// maxTimedSize is the largest write whose time says more of load than of size.
	maxTimedSize = 1 << 20
)

// Options are the settings of a process.
type Options struct {
	// Open returns the store of a location. Locations that can be copied
	// between without streaming must get the same value.
	Open                         func(ctx context.Context, at store.Location) (store.Store, error)
	Pool                         *pool.Pool
	Timeout                      time.Duration
	MultipartThreshold, PartSize int64
	DeletePageSize               int
	MD5                          func([]byte) [md5.Size]byte
	// OnAttempt, if set, hears of every attempt as it ends.
	OnAttempt func(Attempt)
}

// Attempt is one try of one request.
type Attempt struct {
	// Operation is one of Operations.
	Operation string
	// Queued is the time spent waiting for a worker, and Took the time with it.
	Queued, Took time.Duration
	Retry        bool
	Err          error
}

// Operations lists what an Attempt can be.
func Operations() []string {
	return []string{"list", "stat", "describe", "read", "write", "copy", "delete", "begin", "write_part", "copy_part", "complete", "abort"}
}

// Shared is what all the jobs of a process have in common.
type Shared struct {
	Options
	memory *semaphore.Weighted
	// buffers holds *[]byte of PartSize.
	buffers sync.Pool
	pacers  Memo[string, *pacer]
}

// NewShared returns what makes a Client for each job.
func NewShared(options Options) *Shared {
	return &Shared{Options: options, memory: semaphore.NewWeighted(memoryBudget)}
}

// Client does one job's requests. It is safe for concurrent use.
type Client struct {
	shared *Shared
	group  *pool.Group
	// ranges caps the key ranges that one listing reads at once.
	ranges  int
	parts   *semaphore.Weighted
	job     *jobState
	onStall func(operation string, at store.Location, after time.Duration)
	// guard is asked just before each write is sent.
	guard func() error
	// urgent requests skip the pool.
	urgent bool
}

// jobState is shared by a Client and those derived from it.
type jobState struct {
	// places remembers SamePlace's answer for each pair of directories.
	places     Memo[[2]store.Location, bool]
	requests   atomic.Int64
	rangesHeld atomic.Bool
}

// NewClient returns a client whose requests run in group. Zero ranges means the default.
// onStall is the watchdog: it hears of a request that has used a third of its time.
func (s *Shared) NewClient(group *pool.Group, ranges int, onStall func(operation string, at store.Location, after time.Duration)) *Client {
	if ranges == 0 {
		ranges = defaultRanges
	}
	return &Client{
		shared: s, group: group, ranges: ranges, onStall: onStall, job: &jobState{},
		parts: semaphore.NewWeighted(partsAtOnce), guard: func() error { return nil },
	}
}

// Guarded returns a client that sends no write while guard, or one of its own, returns an error.
func (c *Client) Guarded(guard func() error) *Client {
	guarded := *c
	guarded.guard = func() error { return cmp.Or(c.guard(), guard()) }
	return &guarded
}

// MayWrite returns why the client would send no write now, or nil.
func (c *Client) MayWrite() error { return c.guard() }

// Urgent returns a client whose requests skip the pool's queue. It is for lease
// renewals, which must not wait behind the work that they protect.
func (c *Client) Urgent() *Client {
	urgent := *c
	urgent.urgent = true
	return &urgent
}

// Counting returns a context under which each HTTP request counts toward Requests.
func (c *Client) Counting(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { c.job.requests.Add(1) }})
}

// Requests returns the HTTP requests and local operations so far, retries included.
func (c *Client) Requests() int64 { return c.job.requests.Load() }

// RangesHeld reports whether a listing would have read more ranges at once than it may.
func (c *Client) RangesHeld() bool { return c.job.rangesHeld.Load() }

// request describes one call to a store.
type request struct {
	operation string
	at        store.Location
	// writes is how many objects the request changes.
	writes int
	// size is the bytes that the request moves.
	size int64
	// timed requests are alike enough for the adaptive limit to compare.
	timed bool
	pacer *pacer
	// submitted is when this attempt went to the pool.
	submitted time.Time
	retry     bool
}

// do repeats send until it succeeds or its error is final. It holds no worker between attempts.
func (c *Client) do(ctx context.Context, r request, send func(context.Context, store.Store) error) error {
	target, err := c.shared.Open(ctx, r.at)
	if err != nil {
		return err
	}
	r.pacer, _ = c.shared.pacers.Get(r.at.Bucket, func() (*pacer, error) { return newPacer(), nil })
	task := func(ctx context.Context) error { return c.attempt(ctx, r, target, send) }
	return Retry(ctx, func() (err error) {
		if c.urgent {
			r.submitted = time.Now()
			err = task(ctx)
		} else if err = r.pacer.wait(ctx, r.writes); err == nil {
			r.submitted = time.Now()
			err = c.group.Do(ctx, task)
		}
		r.retry = r.retry || !errors.Is(err, pool.ErrQueueFull)
		return err
	})
}

func (c *Client) attempt(ctx context.Context, r request, target store.Store, send func(context.Context, store.Store) error) error {
	if r.writes > 0 {
		if err := c.guard(); err != nil {
			return err
		}
	}
	if !r.at.IsS3() {
		c.job.requests.Add(1)
	}
	timeout := time.Duration(float64(c.shared.Timeout) * (1 + float64(r.size)/sizePerTimeout))
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	start := time.Now()
	r.pacer.begin(start, r.writes)
	watchdog := time.AfterFunc(timeout/3, func() { c.onStall(r.operation, r.at, timeout/3) })
	err := send(limited, target)
	if watchdog.Stop(); err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	if c.shared.OnAttempt != nil {
		c.shared.OnAttempt(Attempt{r.operation, start.Sub(r.submitted), time.Since(start), r.retry, err})
	}
	if r.pacer.end(start, max(r.writes, 1), errors.Is(err, store.ErrThrottled)) {
		c.shared.Pool.Throttled(start)
	}
	switch {
	case err == nil:
		if r.timed && r.size <= maxTimedSize && r.at.IsS3() && !c.urgent {
			c.shared.Pool.Observe(start)
		}
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case limited.Err() != nil && store.Transient(err):
		return fmt.Errorf("%s took over %s: %w", r.operation, timeout.Round(time.Millisecond), err)
	}
	return err
}
