package pool

import (
	"container/list"
	"context"
	"errors"
)

// Group is one job's share of a Pool. It needs no closing.
type Group struct {
	pool  *Pool
	name  string
	limit int

	// The rest is guarded by pool.mu.
	waiting    list.List
	turn       *list.Element
	running    int
	unfinished int
	failures   []error
	drained    chan struct{}
	held       Held
}

// Held tells which fixed bounds have made a group's tasks wait.
type Held struct {
	ByGroupLimit, ByPoolMax bool
}

// Group returns a group that runs at most limit tasks at once. A limit below 1
// leaves it bounded by the pool alone.
func (p *Pool) Group(name string, limit int) *Group {
	return &Group{pool: p, name: name, limit: limit}
}

// Do runs a task on a worker and returns its error. If ctx ends before the
// task starts, it never runs; once it has started, Do waits for it.
func (g *Group) Do(ctx context.Context, run Task) error {
	t := &task{ctx: ctx, run: run, group: g, result: make(chan error, 1)}
	if err := g.pool.submit(t); err != nil {
		return err
	}
	select {
	case err := <-t.result:
		return err
	case <-ctx.Done():
		if g.pool.withdraw(t) {
			return context.Cause(ctx)
		}
		return <-t.result
	}
}

// Go returns once the pool has accepted the task; Wait collects its error.
// While the queue is full it blocks or, in a rejecting pool, fails.
func (g *Group) Go(ctx context.Context, run Task) error {
	t := &task{ctx: ctx, run: run, group: g}
	if err := g.pool.submit(t); err != nil || t.accepted == nil {
		return err
	}
	select {
	case <-t.accepted:
	case <-ctx.Done():
		if g.pool.withdraw(t) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// Wait blocks until the group has no unfinished task, then returns every error
// of the tasks given to Go since the last Wait. If ctx ends first, the tasks go on.
func (g *Group) Wait(ctx context.Context) error {
	select {
	case <-g.whenDrained():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	g.pool.mu.Lock()
	defer g.pool.mu.Unlock()
	err := errors.Join(g.failures...)
	g.failures = nil
	return err
}

// Held reports which bounds have held the group back so far.
func (g *Group) Held() Held {
	g.pool.mu.Lock()
	defer g.pool.mu.Unlock()
	return g.held
}

func (g *Group) whenDrained() <-chan struct{} {
	g.pool.mu.Lock()
	defer g.pool.mu.Unlock()
	if g.unfinished == 0 {
		done := make(chan struct{})
		close(done)
		return done
	}
	if g.drained == nil {
		g.drained = make(chan struct{})
	}
	return g.drained
}

func (g *Group) hasRoom() bool { return g.limit < 1 || g.running < g.limit }

func (g *Group) enqueue(t *task) {
	t.inLine = g.waiting.PushBack(t)
	g.held.ByGroupLimit = g.held.ByGroupLimit || !g.hasRoom()
	g.held.ByPoolMax = g.held.ByPoolMax || g.pool.running >= g.pool.config.Max
	g.reschedule()
}

func (g *Group) settle(t *task, err error) {
	if t.result != nil {
		t.result <- err
	} else if err != nil {
		g.failures = append(g.failures, err)
	}
	if g.unfinished--; g.unfinished == 0 && g.drained != nil {
		close(g.drained)
		g.drained = nil
	}
	g.reschedule()
}

// reschedule keeps the group in the pool's turns exactly while it could start a task.
func (g *Group) reschedule() {
	switch ready := g.waiting.Len() > 0 && g.hasRoom(); {
	case ready && g.turn == nil:
		g.turn = g.pool.turns.PushBack(g)
	case !ready && g.turn != nil:
		g.pool.turns.Remove(g.turn)
		g.turn = nil
	}
}
