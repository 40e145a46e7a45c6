package lease

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"sync"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/store"
)

// standingLeases is how many leases long a standing claim is, so that it outlasts a worker's death and replacement.
const standingLeases = 4

// Stand writes the standing claim of a job that several machines work on. That
// keeps other jobs out between one machine's lease and the next, and gives no right to write.
func (l *Lease) Stand() error {
	claim := l.claim
	claim.Standing, claim.Batch, claim.Holder = true, 0, "several workers"
	claim.Millis, claim.Beat = standingLeases*claim.Millis, rand.Int()
	data, err := json.Marshal(claim)
	if err != nil {
		return err
	}
	return l.files.Guarded(l.Check).Put(l.ctx, l.standing(), data)
}

// KeepStanding renews the standing claim until stop is called.
func (l *Lease) KeepStanding() (stop func()) {
	ctx, cancel := context.WithCancel(l.ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		// Losing it costs only speed: another job would finish this one.
		for _ = l.Stand(); transfer.Sleep(ctx, l.claim.ttl()) == nil; {
			_ = l.Stand()
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

// StandDown deletes the standing claim.
func (l *Lease) StandDown() error {
	return l.files.Guarded(l.Check).Delete(l.ctx, store.Object{Location: l.standing()})
}

func (l *Lease) standing() store.Location {
	return l.at.Parent().Join(l.claim.Entry + ".standing" + claimSuffix)
}
