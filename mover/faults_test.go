package mover_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/s3mover/s3mover/store"
)

var errKilled = errors.New("the process was killed")

// call is one request to a store.
type call struct {
	ctx       context.Context
	operation string
	// keys are what it reads or lists, or else what it writes or deletes.
	keys   []string
	writes bool
	// apply sends the request. Of a bulk delete it sends the first n keys.
	apply func(n int) error
}

func (c call) send() error { return c.apply(len(c.keys)) }

func (c call) touches(part string) bool {
	return strings.Contains(strings.Join(c.keys, "\n"), part)
}

// hook decides a request's fate.
type hook func(call) error

// through passes a request that has a reply to a hook. After an error it leaves
// the reply alone, since the request may still be on its way.
func through[Reply any](hook hook, c call, send func(n int) (Reply, error)) (none Reply, _ error) {
	var reply Reply
	c.apply = func(n int) (err error) {
		reply, err = send(n)
		return err
	}
	if err := hook(c); err != nil {
		return none, err
	}
	return reply, nil
}

type hooked struct {
	store.Store
	hook hook
}

func (h *hooked) List(ctx context.Context, query store.Query) (store.Page, error) {
	return through(h.hook, call{ctx, "list", []string{query.Prefix.Key}, false, nil}, func(int) (store.Page, error) {
		return h.Store.List(ctx, query)
	})
}

func (h *hooked) Stat(ctx context.Context, at store.Location) (store.Object, error) {
	return through(h.hook, call{ctx, "stat", []string{at.Key}, false, nil}, func(int) (store.Object, error) {
		return h.Store.Stat(ctx, at)
	})
}

func (h *hooked) Read(ctx context.Context, source store.Object, offset int64, into []byte) error {
	send := func(int) error { return h.Store.Read(ctx, source, offset, into) }
	return h.hook(call{ctx, "read", []string{source.Key}, false, send})
}

func (h *hooked) Write(ctx context.Context, to store.Target, data []byte) (string, error) {
	return through(h.hook, call{ctx, "write", []string{to.Key}, true, nil}, func(int) (string, error) {
		return h.Store.Write(ctx, to, data)
	})
}

func (h *hooked) Copy(ctx context.Context, source store.Object, to store.Target) (string, error) {
	return through(h.hook, call{ctx, "copy", []string{to.Key}, true, nil}, func(int) (string, error) {
		return h.Store.Copy(ctx, source, to)
	})
}

func (h *hooked) Rename(ctx context.Context, source store.Object, to store.Target) error {
	return h.hook(call{ctx, "copy", []string{to.Key}, true, func(int) error { return h.Store.Rename(ctx, source, to) }})
}

func (h *hooked) Delete(ctx context.Context, objects []store.Object) (map[int]error, error) {
	keys := make([]string, len(objects))
	for i, object := range objects {
		keys[i] = object.Key
	}
	return through(h.hook, call{ctx, "delete", keys, true, nil}, func(n int) (map[int]error, error) {
		return h.Store.Delete(ctx, objects[:n])
	})
}

func (h *hooked) Begin(ctx context.Context, to store.Target) (upload store.Upload, err error) {
	err = h.hook(call{ctx, "begin", []string{to.Key}, false, func(int) (err error) {
		upload, err = h.Store.Begin(ctx, to)
		return err
	}})
	return hookedUpload{upload, to.Key, h.hook}, err
}

type hookedUpload struct {
	store.Upload
	key  string
	hook hook
}

func (u hookedUpload) CopyPart(ctx context.Context, part store.Part, source store.Object) error {
	send := func(int) error { return u.Upload.CopyPart(ctx, part, source) }
	return u.hook(call{ctx, "copy_part", []string{u.key}, false, send})
}

func (u hookedUpload) Complete(ctx context.Context) (string, error) {
	return through(u.hook, call{ctx, "complete", []string{u.key}, true, nil}, func(int) (string, error) {
		return u.Upload.Complete(ctx)
	})
}

// moment is where in a request a process dies.
type moment string

const (
	before moment = "before"
	// during applies half of a bulk delete.
	during moment = "during"
	// after applies the request, but its reply never arrives.
	after moment = "after"
)

// killer lets requests through one at a time until the fatal one, and none after it.
type killer struct {
	fatal  func(n int, c call) bool
	moment moment
	// watch runs after each write, while no other request does.
	watch func()

	mu     sync.Mutex
	seen   int
	killed bool
	// last is the fatal request.
	last call
}

func killAt(n int, when moment) *killer {
	return &killer{fatal: func(seen int, _ call) bool { return seen == n }, moment: when}
}

func killOn(operation, key string, when moment) *killer {
	return &killer{fatal: func(_ int, c call) bool { return c.operation == operation && c.touches(key) }, moment: when}
}

func (k *killer) hook(c call) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.killed {
		return errKilled
	}
	if k.watch != nil && c.writes {
		defer k.watch()
	}
	if k.seen++; !k.fatal(k.seen, c) {
		return c.send()
	}
	if k.killed, k.last = true, c; k.moment != before {
		_ = c.apply(map[moment]int{during: (len(c.keys) + 1) / 2, after: len(c.keys)}[k.moment])
	}
	return errKilled
}

// failing fails the requests of one operation that touch a key.
func failing(operation, key string, err error) hook {
	return func(c call) error {
		if c.operation == operation && c.touches(key) {
			return err
		}
		return c.send()
	}
}

// intervening runs act once, just before the first such request.
func intervening(operation, key string, act func()) hook {
	var done atomic.Bool
	return func(c call) error {
		if c.operation == operation && c.touches(key) && done.CompareAndSwap(false, true) {
			act()
		}
		return c.send()
	}
}

func delaying(delay time.Duration) hook {
	return func(c call) error {
		time.Sleep(delay)
		return c.send()
	}
}

// lateness holds requests that were answered with a gateway's timeout, and reach the store after all.
type lateness struct{ landing sync.WaitGroup }

// land answers c with a timeout, and applies it after a delay.
func (l *lateness) land(c call, delay time.Duration) error {
	l.landing.Go(func() {
		time.Sleep(delay)
		_ = c.send()
	})
	return store.ErrUnavailable
}

// once makes the first such request land just within a lease. Its retries meet the inner hook.
func (l *lateness) once(operation, key string, inner hook) hook {
	var done atomic.Bool
	return func(c call) error {
		if c.operation == operation && c.touches(key) && done.CompareAndSwap(false, true) {
			return l.land(c, leaseLength-time.Second)
		}
		return inner(c)
	}
}
