package publish

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/store"
)

// removeFiles sends each old file to the trash by itself: one that cannot go stays,
// is reported and leaves the plan, and the others still go.
func (p *inPlace) removeFiles(stop context.Context, trip *pass, part *plan.Partition) error {
	now, err := p.assume(part)
	if err != nil {
		return err
	}
	var stayed sync.Map
	outcome := func(object store.Object, err error) {
		switch {
		case err == nil && p.task.Own:
			p.plan.ReportOld(p.env.Report, object)
		case err == nil:
		case store.Transient(err) || p.ctx.Err() != nil:
			trip.failure.Set(fmt.Errorf("%s: %w", object.Location, err))
		default:
			stayed.Store(format.Bytes(object.Rel(now.dir)), true)
			p.env.Report.Fail(object, err)
		}
	}
	deleter := p.files.NewDeleter(p.ctx, outcome)
	var interrupt transfer.FirstFailure
	_ = trip.eachFile(len(part.Old), func(i int) error {
		file := part.Old[i]
		if stop.Err() != nil {
			interrupt.Set(context.Cause(stop))
		} else if _, exists := now.find(file.Name); exists {
			if seen, err := p.saveAlone(now, file); err != nil {
				outcome(file.In(now.dir), err)
			} else {
				deleter.Add(file.In(now.dir), seen)
			}
		}
		return nil
	})
	deleter.Close()
	trip.failure.Set(interrupt.Err())
	if err := trip.failure.Err(); err != nil {
		return err
	}
	if err := p.prune(now.dir, part.Old); err != nil {
		return err
	}
	part.Old = slices.DeleteFunc(part.Old, func(file plan.File) bool {
		_, failed := stayed.Load(file.Name)
		return failed
	})
	return p.checkUncovered(now, part.Old)
}

// saveAlone makes an old file safe to delete, and returns when it was last seen to be the planned one.
func (p *inPlace) saveAlone(now *snapshot, file plan.File) (seen time.Time, _ error) {
	if !now.isOld(file.Name) {
		return seen, transfer.ErrChanged
	}
	seen = now.taken
	if _, saved := now.saved[file.Name]; !saved && p.plan.Saves(file) {
		seen = time.Now()
	}
	return seen, p.save(now, file)
}
