package pool

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// hunchAfter is how long a pool must stand still before it suspects waits that it cannot see.
const hunchAfter = 750 * time.Millisecond

// Deadlock is a set of running tasks, each waiting for a task that cannot start
// until one of them ends. By the time it is reported, the pool has broken it.
type Deadlock []Wait

// Wait names a task, as "group#number", and a queued one that it waits for.
type Wait struct{ Task, For string }

func (d Deadlock) String() string {
	waits := make([]string, len(d))
	for i, wait := range d {
		waits[i] = wait.Task + " waits for " + wait.For
	}
	return strings.Join(waits, "; ")
}

// callerKey finds, in a context, the task of this pool that it was given to.
type callerKey struct{ pool *Pool }

func (p *Pool) callerOf(ctx context.Context) *task {
	caller, _ := ctx.Value(callerKey{p}).(*task)
	return caller
}

// block is a running task inside Do, Go or Wait.
type block struct {
	caller *task
	group  *Group
	// needs tells which unfinished tasks of the group the caller still waits for.
	needs func(*task) bool
}

// blockOn notes that caller waits, until the returned function is called. A nil caller is not a task.
func (p *Pool) blockOn(caller *task, group *Group, needs func(*task) bool) (unblock func()) {
	if caller == nil {
		return func() {}
	}
	b := &block{caller, group, needs}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blocks = append(p.blocks, b)
	p.breakDeadlock()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.blocks = slices.DeleteFunc(p.blocks, func(other *block) bool { return other == b })
	}
}

// breakDeadlock starts one awaited task for each stuck one, past every limit. The
// stuck ones do no work meanwhile, so no more tasks work than the limits allow.
func (p *Pool) breakDeadlock() {
	if len(p.blocks) == 0 {
		return
	}
	var found Deadlock
	for _, b := range p.stuckBlocks() {
		next := b.group.firstWaiting(b.needs)
		if next == nil {
			continue
		}
		if !b.caller.reported {
			b.caller.reported = true
			found = append(found, Wait{b.caller.String(), next.String()})
		}
		p.force(next)
	}
	if len(found) > 0 && p.config.OnDeadlock != nil {
		p.exited.Go(func() { p.config.OnDeadlock(found) })
	}
}

// stuckBlocks starts from all the blocks, and drops those that can end until no more can.
func (p *Pool) stuckBlocks() []*block {
	stuck := slices.DeleteFunc(slices.Clone(p.blocks), func(b *block) bool { return b.caller.inActive == nil })
	for before := -1; before != len(stuck); {
		before = len(stuck)
		held, heldOf := map[*task]bool{}, map[*Group]int{}
		for _, b := range stuck {
			if !held[b.caller] {
				held[b.caller] = true
				heldOf[b.caller.group]++
			}
		}
		stuck = slices.DeleteFunc(stuck, func(b *block) bool {
			noWorker := len(held) >= p.limit.value && len(held) == p.active.Len()
			noRoom := !b.group.hasRoom() && heldOf[b.group] == b.group.running
			return p.canEnd(b, held, noWorker || noRoom)
		})
	}
	return stuck
}

func (p *Pool) canEnd(b *block, held map[*task]bool, queueIsStuck bool) bool {
	awaitsHeld := false
	for e := p.active.Front(); e != nil; e = e.Next() {
		if t := e.Value.(*task); t.group == b.group && b.needs(t) {
			if !held[t] {
				return true
			}
			awaitsHeld = true
		}
	}
	if b.group.firstWaiting(b.needs) != nil {
		return !queueIsStuck
	}
	return !awaitsHeld
}

func (p *Pool) force(t *task) {
	p.dequeue(t)
	p.begin(t)
	p.assign(t)
}

// watchForHiddenWaits covers tasks that wait for their subtasks by other means,
// such as a channel. Those look like slow tasks, so nothing is reported: if no
// task ends for a while, and every one that holds the workers up has a queued
// subtask, each has a subtask started for it.
func (p *Pool) watchForHiddenWaits() {
	if p.hunch != nil {
		return
	}
	ended := p.ended
	p.hunch = time.AfterFunc(hunchAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.ended == ended {
			p.startSubtasks()
		}
		p.hunch = nil
		if p.queuedSubtasks > 0 {
			p.watchForHiddenWaits()
		}
	})
}

func (p *Pool) startSubtasks() {
	var subtasks []*task
	for e := p.active.Front(); e != nil; e = e.Next() {
		next := e.Value.(*task).firstQueuedChild()
		if next == nil {
			return
		}
		subtasks = append(subtasks, next)
	}
	for _, t := range subtasks {
		t.parent.lends = true
		p.force(t)
	}
}

// passWorker gives an ended subtask's place to its next sibling, once their parent has been found to wait.
func (p *Pool) passWorker(ended *task) {
	parent := ended.parent
	if parent == nil {
		return
	}
	parent.children = slices.DeleteFunc(parent.children, func(child *task) bool { return child == ended })
	if !parent.lends || parent.inActive == nil {
		return
	}
	if next := parent.firstQueuedChild(); next != nil {
		p.force(next)
	}
}

// firstQueuedChild returns nil if none of t's subtasks waits for a worker.
func (t *task) firstQueuedChild() *task {
	for _, child := range t.children {
		if child.inLine != nil {
			return child
		}
	}
	return nil
}

func (t *task) String() string { return fmt.Sprintf("%s#%d", t.group.name, t.number) }
