package transfer

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/s3mover/s3mover/store"
)

// Together runs steps at once, and returns the error of the earliest-listed one that failed.
func Together(steps ...func() error) error {
	return Each(len(steps), func(i int) error { return steps[i]() })
}

// Each is Together for n steps of one sort.
func Each(n int, step func(i int) error) error {
	failures := make([]error, n)
	var running sync.WaitGroup
	for i := 1; i < n; i++ {
		running.Go(func() { failures[i] = step(i) })
	}
	if n > 0 {
		failures[0] = step(0)
	}
	running.Wait()
	return cmp.Or(failures...)
}

// FirstFailure keeps the first error of many goroutines. Its zero value is ready to use.
type FirstFailure struct{ first atomic.Pointer[error] }

// Set takes in an outcome, which may be nil.
func (f *FirstFailure) Set(err error) {
	if err != nil {
		f.first.CompareAndSwap(nil, new(err))
	}
}

// Report takes in the outcome of a delete.
func (f *FirstFailure) Report(object store.Object, err error) {
	if err != nil {
		f.Set(fmt.Errorf("delete %s: %w", object.Location, err))
	}
}

// Err returns the first error, or nil.
func (f *FirstFailure) Err() error {
	if err := f.first.Load(); err != nil {
		return *err
	}
	return nil
}

// Memo computes each key's result once, for all who ask. Its zero value is ready to use.
type Memo[K comparable, V any] struct{ results sync.Map }

type memoResult[V any] struct {
	done  chan struct{}
	value V
	err   error
}

// Get returns the result of the first compute given for key.
func (m *Memo[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	found, known := m.results.Load(key)
	if !known {
		found, known = m.results.LoadOrStore(key, &memoResult[V]{done: make(chan struct{})})
	}
	result := found.(*memoResult[V])
	if !known {
		result.value, result.err = compute()
		close(result.done)
	}
	<-result.done
	return result.value, result.err
}
