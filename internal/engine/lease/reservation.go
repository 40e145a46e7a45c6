package lease

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"sync"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/store"
)

// reservationLeases is how many leases long a reservation is, so that it outlasts a worker's death and replacement.
const reservationLeases = 4

// Reserve writes the reservation of a job that several machines work on. That keeps
// other jobs out between one machine's lease and the next, and gives no right to write.
func (l *Lease) Reserve() error {
	claim := l.claims[0].Claim
	claim.Reservation, claim.Batch, claim.Holder = true, 0, "several workers"
	claim.Millis, claim.Beat = reservationLeases*claim.Millis, rand.Int()
	data, err := json.Marshal(claim)
	if err != nil {
		return err
	}
	return l.Files().Urgent().Put(l.ctx, l.reservation(), data)
}

// KeepReserved renews the reservation until stop is called.
func (l *Lease) KeepReserved() (stop func()) {
	ctx, cancel := context.WithCancel(l.ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			_ = l.Reserve() // Losing it costs only speed: another job would finish this one.
			if transfer.Sleep(ctx, l.ttl) != nil {
				return
			}
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

// EndReservation deletes the reservation.
func (l *Lease) EndReservation() error {
	return l.Files().Urgent().Delete(l.ctx, store.Object{Location: l.reservation()})
}

func (l *Lease) reservation() store.Location {
	return l.claims[0].Table.Join(DirName + l.claims[0].Run + ".standing" + claimSuffix)
}
