package transfer

import "sync"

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
