package lease_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/internal/testing/memstore"
	"github.com/s3mover/s3mover/pool"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/trash"
)

const ttl = 15 * time.Second

func at(key string) store.Location { return store.Location{Bucket: "b", Key: key} }

// claimOn is the claim of a job on a directory.
func claimOn(job, dir string) lease.Claim {
	claim := lease.On(at(dir))
	claim.Run, claim.Source = trash.NewName(time.Unix(0, 0), job, claim.Table), at("stage/"+job+"/")
	return claim
}

// link is one process's way to a store, which is slow and can be cut.
type link struct {
	store.Store
	delay time.Duration
	cut   atomic.Bool
}

func (l *link) Write(ctx context.Context, to store.Target, data []byte) (string, error) {
	time.Sleep(l.delay)
	if l.cut.Load() {
		return "", store.ErrUnavailable
	}
	return l.Store.Write(ctx, to, data)
}

func (l *link) List(ctx context.Context, query store.Query) (store.Page, error) {
	defer time.Sleep(l.delay)
	return l.Store.List(ctx, query)
}

func newBucket() *memstore.Store { return memstore.New(memstore.Quirks{IgnoreConditions: true}, "b") }

// watch returns the Watch of a new process that wants a claim.
func watch(t *testing.T, through store.Store, claim lease.Claim, patience time.Duration) *lease.Watch {
	workers := pool.New(pool.Config{Max: 16, Queue: 64, KeepAlive: time.Minute})
	t.Cleanup(workers.Close)
	files := transfer.NewShared(transfer.Options{
		Open: func(context.Context, store.Location) (store.Store, error) { return through, nil },
		Pool: workers, Timeout: time.Minute, DeletePageSize: 250, MultipartThreshold: 1 << 30, PartSize: 1 << 30,
	}).NewClient(workers.Group("test", 0), 1, func(string, store.Location, time.Duration) {})
	return lease.NewWatch(files, lease.Options{TTL: ttl, Patience: patience}, claim.Table)
}

func acquire(t *testing.T, through store.Store, claim lease.Claim, patience time.Duration) (*lease.Lease, error) {
	return watch(t, through, claim, patience).Acquire(t.Context(), claim)
}

func TestWhichClaimsConflict(t *testing.T) {
	change := func(claim lease.Claim, how func(*lease.Claim)) lease.Claim {
		how(&claim)
		return claim
	}
	mine, theirs := claimOn("a", "wh/t/p=1/"), claimOn("b", "wh/t/p=2/")
	batch := func(number int) lease.Claim { return change(mine, func(c *lease.Claim) { c.Batch = number }) }
	reservation := change(mine, func(c *lease.Claim) { c.Reservation = true })
	lock := func(c *lease.Claim) { c.CatalogLock = true }
	neighbour := change(claimOn("b", "wh/"), func(c *lease.Claim) { c.Scope = partition.NewScope("u/") })
	for name, c := range map[string]struct {
		a, b lease.Claim
		want bool
	}{
		"one partition":                 {mine, claimOn("b", "wh/t/p=1/"), true},
		"another letter case":           {mine, claimOn("b", "wh/t/P=1/"), true},
		"two partitions":                {mine, theirs, false},
		"a longer value":                {mine, claimOn("b", "wh/t/p=10/"), false},
		"one source":                    {mine, change(theirs, func(c *lease.Claim) { c.Source = mine.Source }), true},
		"the table":                     {mine, claimOn("b", "wh/t/"), true},
		"the warehouse":                 {mine, claimOn("b", "wh/"), true},
		"a neighbour, from above":       {mine, neighbour, false},
		"two batches":                   {batch(1), batch(2), false},
		"two attempts at a batch":       {batch(1), batch(1), true},
		"a batch and its job's end":     {batch(1), mine, true},
		"a batch and its reservation":   {batch(1), reservation, false},
		"a reservation and another job": {reservation, claimOn("b", "wh/t/p=1/"), true},
		"two catalog locks":             {change(mine, lock), change(theirs, lock), true},
		"a catalog lock and files":      {change(mine, lock), claimOn("b", "wh/t/"), false},
	} {
		assert.Equal(t, []bool{c.want, c.want}, []bool{c.a.Conflicts(c.b), c.b.Conflicts(c.a)}, name)
	}
}

func TestContendersNeverHoldAtOnceAndAllGetALease(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			bucket, random := newBucket(), rand.New(rand.NewPCG(seed, 0))
			var holders atomic.Int32
			var contenders sync.WaitGroup
			for i := range 8 {
				claim := claimOn(fmt.Sprint("job", i), "wh/t/p=1/")
				through := &link{Store: bucket, delay: time.Duration(random.IntN(200)) * time.Millisecond}
				contenders.Go(func() {
					err := watch(t, through, claim,
						time.Hour).Hold(t.Context(), []lease.Claim{claim}, func(*lease.Lease) error {
						assert.EqualValues(t, 1, holders.Add(1), "seed %d", seed)
						time.Sleep(3 * ttl)
						holders.Add(-1)
						return nil
					})
					assert.NoError(t, err)
				})
			}
			contenders.Wait()
		})
	}
}

func TestAHolderThatIsCutOffStopsALeaseBeforeItsSuccessorStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := newBucket()
		through := &link{Store: bucket}
		first, err := acquire(t, through, claimOn("first", "wh/t/"), 0)
		require.NoError(t, err)
		_, err = acquire(t, bucket, claimOn("second", "wh/t/"), 10*ttl)
		require.ErrorIs(t, err, lease.ErrBusy)

		through.cut.Store(true)
		lost := make(chan time.Time, 1)
		context.AfterFunc(first.Context(), func() { lost <- time.Now() })
		second, err := acquire(t, bucket, claimOn("second", "wh/t/"), 10*ttl)
		require.NoError(t, err)
		assert.True(t, second.Waited)
		assert.GreaterOrEqual(t, time.Since(<-lost), ttl)

		through.cut.Store(false)
		require.ErrorIs(t, first.Files().Put(t.Context(), at("wh/t/f"), nil), lease.ErrLost)
		_ = first.Release()
		require.NoError(t, second.Release())
	})
}

func TestAClaimThatCannotBeTrusted(t *testing.T) {
	const overflow = "9223372036854775807"
	for content, want := range map[string]string{
		`{"format":"s3mover-claim","vers`: "",
		`{"format":"s3mover-claim","version":1,"source":"/s/","scope":[""],"lease_ms":` + overflow + `}`: "",

		`{"format":"s3mover-claim","version":2}`: "newer s3mover",
	} {
		synctest.Test(t, func(t *testing.T) {
			bucket, start := newBucket(), time.Now()
			name := at("wh/t/" + lease.DirName + claimOn("dead", "wh/t/").Run + ".X.claim")
			_, err := bucket.Write(t.Context(), store.Target{Location: name}, []byte(content))
			require.NoError(t, err)
			held, err := acquire(t, bucket, claimOn("next", "wh/t/p=1/"), time.Hour)
			if want != "" {
				require.ErrorContains(t, err, want)
				return
			}
			require.NoError(t, err)
			assert.GreaterOrEqual(t, time.Since(start), 2*ttl, "a damaged claim is outwaited like any other")
			require.NoError(t, held.Release())
		})
	}
}
