package pool_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/pool"
)

// alarms collects deadlocks, with the time of the first.
type alarms struct {
	mu    sync.Mutex
	all   []pool.Deadlock
	first time.Time
}

func (a *alarms) config(workers, queue int) pool.Config {
	return pool.Config{Max: workers, Queue: queue, OnDeadlock: func(deadlock pool.Deadlock) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.all = append(a.all, deadlock)
		if a.first.IsZero() {
			a.first = time.Now()
		}
	}}
}

// waysToWait run three parts on a group and wait for them.
func waysToWait() map[string]func(context.Context, *pool.Group, pool.Task) error {
	return map[string]func(context.Context, *pool.Group, pool.Task) error{
		"Do": func(ctx context.Context, g *pool.Group, part pool.Task) error {
			return errors.Join(g.Do(ctx, part), g.Do(ctx, part), g.Do(ctx, part))
		},
		"Go and Wait": func(ctx context.Context, g *pool.Group, part pool.Task) error {
			return errors.Join(g.Go(ctx, part), g.Go(ctx, part), g.Go(ctx, part), g.Wait(ctx))
		},
	}
}

// HADOOP-13826: ten copies, whose parts queue behind them, on 2 workers and a queue of 1.
func TestTasksThatWaitForTheirSubtasksAreReportedAndFinish(t *testing.T) {
	for name, wait := range waysToWait() {
		for _, sameGroup := range []bool{true, false} {
			var seen alarms
			withPool(t, seen.config(2, 1), func(t *testing.T, p *pool.Pool) {
				copies, start := p.Group("copy", 0), time.Now()
				parts := map[bool]*pool.Group{true: copies, false: p.Group("part", 0)}[sameGroup]
				var done, working atomic.Int64
				submit(t, copies, 10, func(ctx context.Context) error {
					time.Sleep(time.Millisecond)
					return wait(ctx, parts, func(context.Context) error {
						assert.LessOrEqual(t, working.Add(1), int64(2))
						time.Sleep(time.Minute)
						working.Add(-1)
						done.Add(1)
						return nil
					})
				})
				require.NoError(t, copies.Wait(t.Context()))
				p.Close()
				assert.EqualValues(t, 30, done.Load())
				require.NotEmpty(t, seen.all, name)
				assert.Less(t, seen.first.Sub(start), time.Second)
				const wait = `copy#[12] waits for (copy|part)#\d`
				assert.Regexp(t, "^"+wait+"; "+wait+"$", seen.all[0].String())
			})
		}
	}
}

func TestADeadlockWithinOneGroupIsFoundWhileOthersRun(t *testing.T) {
	var seen alarms
	withPool(t, seen.config(10, 10), func(t *testing.T, p *pool.Pool) {
		submit(t, p.Group("other", 0), 1, sleeping(time.Hour))
		serial, start, failure := p.Group("serial", 1), time.Now(), errors.New("part failed")
		err := serial.Do(t.Context(), func(ctx context.Context) error {
			return serial.Do(ctx, func(ctx context.Context) error {
				return errors.Join(serial.Go(ctx, func(context.Context) error { return failure }), serial.Wait(ctx))
			})
		})
		require.ErrorIs(t, err, failure)
		assert.Zero(t, time.Since(start))
		p.Close()
		assert.Len(t, seen.all, 2)
	})
}

func TestASlowButLivePoolRaisesNoAlarm(t *testing.T) {
	for _, wait := range waysToWait() {
		var seen alarms
		withPool(t, seen.config(2, 100), func(t *testing.T, p *pool.Pool) {
			g := p.Group("job", 0)
			submit(t, g, 1, func(ctx context.Context) error { return wait(ctx, g, sleeping(time.Hour)) })
			submit(t, g, 20, func(context.Context) error {
				time.Sleep(time.Hour)
				assert.LessOrEqual(t, p.Stats().Running, 2)
				return nil
			})
			require.NoError(t, g.Wait(t.Context()))
			p.Close()
			assert.Empty(t, seen.all)
		})
	}
}

func TestTasksThatWaitByOtherMeansFinishToo(t *testing.T) {
	withPool(t, pool.Config{Max: 2, Queue: 100}, func(t *testing.T, p *pool.Pool) {
		g := p.Group("copy", 0)
		var done atomic.Int64
		submit(t, g, 10, func(ctx context.Context) error {
			var parts sync.WaitGroup
			defer parts.Wait()
			for range 3 {
				parts.Add(1)
				assert.NoError(t, g.Go(ctx, func(context.Context) error { done.Add(1); parts.Done(); return nil }))
			}
			return nil
		})
		require.NoError(t, g.Wait(t.Context()))
		assert.EqualValues(t, 30, done.Load())
	})
}
