package daemon

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/mover"
)

const (
	tablesAtOnce = 8
	// forgetMargin is how long after its last entry has expired a table is still looked after.
	forgetMargin = 24 * time.Hour
)

func (d *Daemon) startChores(ctx context.Context) {
	for _, watch := range d.config.Watches {
		d.every(ctx, d.config.WatchInterval, "watch "+watch.Root, func() error { return d.poll(ctx, watch) })
	}
	d.every(ctx, d.config.RecoverInterval, "recovery", func() error { return d.recoverTables(ctx) })
	d.every(ctx, d.config.ExpungeInterval, "expiry", func() error { return errors.Join(d.expungeTables(ctx), d.dropOldSpools()) })
}

// every runs a chore now and then after each interval, until ctx ends.
func (d *Daemon) every(ctx context.Context, interval time.Duration, name string, chore func() error) {
	d.workers.Go(func() {
		for ctx.Err() == nil {
			if err := chore(); err != nil && ctx.Err() == nil {
				d.log.Warn("chore failed", "chore", name, "error", err)
			}
			select {
			case <-time.After(interval):
			case <-ctx.Done():
			}
		}
	})
}

func (d *Daemon) recoverTables(ctx context.Context) error {
	failed, err := d.eachTable(func(table string, _ served) error {
		return d.runChore(ctx, mover.Job{Kind: mover.Recover, Destination: table})
	})
	d.unrecovered.Store(failed)
	return err
}

func (d *Daemon) expungeTables(ctx context.Context) error {
	_, err := d.eachTable(func(table string, seen served) error {
		keep := max(seen.KeepMinutes, d.mover.TrashInterval(mover.Job{}).Minutes())
		if keep == 0 {
			return nil // With the trash off, its entries are other users'.
		}
		job := mover.Job{Kind: mover.Expunge, Destination: table, Settings: map[string]string{settings.KeyTrashInterval: strconv.FormatFloat(keep, 'f', -1, 64)}}
		if err := d.runChore(ctx, job); err != nil || (time.Since(seen.Last)-forgetMargin).Minutes() < keep {
			return err
		}
		return d.state.forget(table, seen)
	})
	return err
}

// eachTable goes on past failures. It returns their number, and the first.
func (d *Daemon) eachTable(chore func(table string, seen served) error) (int64, error) {
	tables, err := d.state.tables()
	var failed atomic.Int64
	var running errgroup.Group
	running.SetLimit(tablesAtOnce)
	for table, seen := range tables {
		running.Go(func() error {
			if err := chore(table, seen); err != nil {
				failed.Add(1)
				return fmt.Errorf("%s: %w", table, err)
			}
			return nil
		})
	}
	err = errors.Join(err, running.Wait())
	return failed.Load(), err
}

// runChore runs a job that stays out of the history, and is logged only if it found work.
func (d *Daemon) runChore(ctx context.Context, job mover.Job) error {
	var notices []string
	summary, err := d.mover.Run(ctx, job, mover.Observer{Event: func(event mover.Event) {
		if event.Type == mover.Notice {
			notices = append(notices, event.Message)
		}
	}})
	if summary.Objects+summary.Recovered > 0 {
		d.log.Info("chore done", "job", summary.Job, "kind", job.Kind, "table", job.Destination, "objects", summary.Objects, "notices", notices)
	}
	return err
}
