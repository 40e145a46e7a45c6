package transfer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/store"
)

const (
	// deletesAtOnce bounds the batches of one Deleter that are under way.
	deletesAtOnce = 192
	// linger is the longest that a key waits for its batch to fill. On stores that
	// ignore a delete's ETag, it is also the time in which a rewrite goes unseen.
	linger = 200 * time.Millisecond
	// lastBatchSize splits what remains at the end: the job waits for these, and
	// a bulk delete's time grows with its keys.
	lastBatchSize = 40
)

// Deleter deletes a stream of objects of one bucket in parallel batches.
type Deleter struct {
	objects chan store.Object
	done    chan struct{}
}

// NewDeleter starts a Deleter, which calls report for every object, from any
// goroutine, with nil or the reason why it stays. Call Close when all are added.
func (c *Client) NewDeleter(ctx context.Context, report func(store.Object, error)) *Deleter {
	d := &Deleter{objects: make(chan store.Object, c.shared.DeletePageSize), done: make(chan struct{})}
	go func() {
		defer close(d.done)
		c.batchDeletes(ctx, d.objects, report)
	}()
	return d
}

// Add queues an object, and blocks while deletes lag behind.
func (d *Deleter) Add(object store.Object) { d.objects <- object }

// Close returns once every object has been reported.
func (d *Deleter) Close() {
	close(d.objects)
	<-d.done
}

func (c *Client) batchDeletes(ctx context.Context, objects <-chan store.Object, report func(store.Object, error)) {
	var batches errgroup.Group
	batches.SetLimit(max(deletesAtOnce, partsAtOnce/c.shared.DeletePageSize))
	defer func() { _ = batches.Wait() }()
	var batch []store.Object
	var due <-chan time.Time
	flush := func(size int) {
		for chunk := range slices.Chunk(batch, size) {
			batches.Go(func() error {
				c.deleteBatch(ctx, chunk, report)
				return nil
			})
		}
		batch, due = nil, nil
	}
	for {
		select {
		case object, more := <-objects:
			if !more {
				flush(min(lastBatchSize, c.shared.DeletePageSize))
				return
			}
			if batch = append(batch, object); len(batch) == c.shared.DeletePageSize {
				flush(len(batch))
			} else if due == nil {
				due = time.After(linger)
			}
		case <-due:
			flush(len(batch))
		}
	}
}

// deleteBatch retries only the keys that failed for a passing reason.
func (c *Client) deleteBatch(ctx context.Context, pending []store.Object, report func(store.Object, error)) {
	outcomes := make(map[store.Object]error, len(pending))
	err := c.do(ctx, request{operation: "delete", at: pending[0].Location, writes: len(pending)}, func(ctx context.Context, s store.Store) error {
		failures, err := s.Delete(ctx, pending)
		if err != nil {
			return err
		}
		var again []store.Object
		for i, object := range pending {
			if store.Transient(failures[i]) {
				again, err = append(again, object), failures[i]
			} else {
				outcomes[object] = failures[i]
			}
		}
		pending = again
		return err
	})
	for _, object := range pending {
		report(object, err)
	}
	for object, err := range outcomes {
		report(object, err)
	}
}

// DeleteEach deletes objects of one bucket, and calls report as a Deleter does.
func (c *Client) DeleteEach(ctx context.Context, objects []store.Object, report func(store.Object, error)) {
	if len(objects) > min(lastBatchSize, c.shared.DeletePageSize) {
		deleter := c.NewDeleter(ctx, report)
		for _, object := range objects {
			deleter.Add(object)
		}
		deleter.Close()
	} else if len(objects) > 0 {
		c.deleteBatch(ctx, objects, report)
	}
}

// Delete deletes objects of one bucket, and returns the first failure.
func (c *Client) Delete(ctx context.Context, objects ...store.Object) error {
	var failure firstFailure
	c.DeleteEach(ctx, objects, failure.report)
	return failure.err
}

// Clear deletes everything below dir that keep does not accept, and the local
// directories that this empties.
func (c *Client) Clear(ctx context.Context, dir store.Location, keep func(store.Object) bool) error {
	var failure firstFailure
	var listErr error
	deleter, emptied := c.NewDeleter(ctx, failure.report), Dirs{}
	emptied.Add(dir, dir)
	for page, err := range c.Walk(ctx, store.Query{Prefix: dir}) {
		listErr = err
		for _, object := range slices.DeleteFunc(page, keep) {
			deleter.Add(object)
			emptied.Add(object.Location, dir)
		}
	}
	deleter.Close()
	return cmp.Or(listErr, failure.err, c.Prune(ctx, emptied))
}

type firstFailure struct {
	once sync.Once
	err  error
}

func (f *firstFailure) report(object store.Object, err error) {
	if err != nil {
		f.once.Do(func() { f.err = fmt.Errorf("delete %s: %w", object.Location, err) })
	}
}

// Dirs collects the local directories that deletes may have emptied.
type Dirs map[store.Location]struct{}

// Add notes at, if it is a directory, and the directories above it up to and including top.
func (d Dirs) Add(at, top store.Location) {
	if at.IsS3() {
		return
	}
	if !at.IsDir() {
		at = at.Parent()
	}
	for ; top.Contains(at); at = at.Parent() {
		if _, seen := d[at]; seen {
			return
		}
		d[at] = struct{}{}
	}
}

// Prune removes those of dirs that are empty, deepest first. Object stores have none.
func (c *Client) Prune(ctx context.Context, dirs Dirs) error {
	objects := make([]store.Object, 0, len(dirs))
	for dir := range dirs {
		objects = append(objects, store.Object{Location: dir})
	}
	slices.SortFunc(objects, func(a, b store.Object) int { return len(b.Key) - len(a.Key) })
	var failure firstFailure
	for batch := range slices.Chunk(objects, store.PageSize) {
		c.deleteBatch(ctx, batch, failure.report)
	}
	return failure.err
}
