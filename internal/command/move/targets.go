package move

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/store"
)

const (
	// A page is read again after this long. Where conditions are ignored that is
	// soon enough for most copies to be sent before it is stale.
	pageLifetime, unconditionalLifetime = 5 * time.Second, transfer.StaleAfter / 3
	// fileSystemPage is enough to tell a new directory of a file system from one that is in use.
	fileSystemPage = 16
)

// targets tells which names a destination has, for keys asked in order. It
// lists a page at the key that it is asked about: an empty destination costs one
// request, and a large one never more than the job has files.
type targets struct {
	files      *transfer.Client
	dir        store.Location
	fileSystem bool

	// ctx and first are what the first page is loaded with, in the background.
	ctx     context.Context
	first   string
	cancel  context.CancelFunc
	loading sync.WaitGroup
	err     error
	// all is the first page, if complete says that it held the whole destination.
	all      []store.Object
	complete bool

	page []store.Object
	// more is true if the destination has keys beyond the page.
	more   bool
	loaded time.Time
}

func startTargets(ctx context.Context, files *transfer.Client, dir store.Location, after string) *targets {
	t := &targets{files: files, dir: dir, fileSystem: files.Traits(dir).Directories, ctx: ctx, first: after}
	t.start()
	return t
}

func (t *targets) start() {
	ctx, cancel := context.WithCancel(t.ctx)
	t.cancel = cancel
	t.loading.Go(func() {
		t.err = t.load(ctx, t.first)
		t.all, t.complete = t.page, t.first == "" && !t.more
	})
}

func (t *targets) stop() {
	t.cancel()
	t.loading.Wait()
}

func (t *targets) restart() {
	t.stop()
	t.start()
}

// wait must come before any question.
func (t *targets) wait() error {
	t.loading.Wait()
	return t.err
}

func (t *targets) load(ctx context.Context, after string) error {
	query := store.Query{Prefix: t.dir, After: after}
	if t.fileSystem {
		query.Limit = fileSystemPage
	}
	t.loaded = time.Now()
	page, err := t.files.Page(ctx, query)
	t.page, t.more = page.Objects, page.Next != nil
	return err
}

func (t *targets) find(ctx context.Context, at store.Location) (store.Object, bool, error) {
	justBefore := transfer.Listable(at.Key[:max(len(at.Key)-1, 0)])
	lifetime := pageLifetime
	if !t.files.Traits(at).Conditions {
		lifetime = unconditionalLifetime
	}
	if time.Since(t.loaded) > lifetime {
		if err := t.load(ctx, justBefore); err != nil {
			return store.Object{}, false, err
		}
	}
	for t.more && t.page[len(t.page)-1].Key < at.Key {
		if err := t.load(ctx, max(justBefore, t.page[len(t.page)-1].Key)); err != nil {
			return store.Object{}, false, err
		}
	}
	i, found := search(t.page, at.Key)
	if !found {
		return store.Object{}, false, nil
	}
	return t.page[i], true, nil
}

// mayHave is false if no key of the destination had that start when the pass began.
func (t *targets) mayHave(start store.Location) bool {
	return !t.complete || anyStartsWith(t.all, start.Key)
}

// shows reports whether the current page has a key with that start.
func (t *targets) shows(start store.Location) bool { return anyStartsWith(t.page, start.Key) }

func anyStartsWith(page []store.Object, start string) bool {
	i, _ := search(page, start)
	return i < len(page) && strings.HasPrefix(page[i].Key, start)
}

func search(page []store.Object, key string) (int, bool) {
	return slices.BinarySearchFunc(page, key, func(object store.Object, key string) int {
		return strings.Compare(object.Key, key)
	})
}
