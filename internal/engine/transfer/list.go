package transfer

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/s3mover/s3mover/store"
)

const (
	defaultRanges = 64
	// A listing reads this many pages ahead of a consumer that is busy, or that waits for it.
	aheadOfBusy, aheadOfWaiting = 24, 160
	// startingCredit is the splits that a listing may make before it has earned any.
	startingCredit   = 4
	strayShareOfPage = 50
)

// Page returns one page of a listing that has entries, or the last page.
func (c *Client) Page(ctx context.Context, query store.Query) (page store.Page, err error) {
	for {
		r := request{operation: "list", at: query.Prefix}
		err = c.do(ctx, r, func(ctx context.Context, s store.Store) (err error) {
			page, err = s.List(ctx, query)
			return err
		})
		if err != nil {
			return page, fmt.Errorf("list %s: %w", query.Prefix, err)
		}
		if len(page.Objects) > 0 || page.Next == nil {
			return page, nil
		}
		query.Cursor = page.Next
	}
}

// List returns every entry that matches query, in key order.
func (c *Client) List(ctx context.Context, query store.Query) ([]store.Object, error) {
	var all []store.Object
	for objects, err := range c.Walk(ctx, query) {
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

// Walk yields every entry that matches query exactly once, in key order, a page
// at a time; an error is the last thing it yields. A listing longer than a page
// is cut into key ranges that are read in parallel.
func (c *Client) Walk(ctx context.Context, query store.Query) iter.Seq2[[]store.Object, error] {
	return c.WalkRanges(ctx, query, []string{""})
}

// WalkRanges is a Walk that starts out cut after each of some keys, which are in
// order. It goes no further than the last, unless that is "".
func (c *Client) WalkRanges(ctx context.Context, query store.Query, ends []string) iter.Seq2[[]store.Object, error] {
	return func(yield func([]store.Object, error) bool) {
		listing := c.StartListing(ctx, query, ends)
		defer listing.Stop()
		listing.Pages(yield)
	}
}

// Listing is a WalkRanges that has begun to read ahead.
type Listing struct {
	walk   *walk
	cancel context.CancelFunc
	err    error
}

// StartListing sends the first requests at once. The caller must Stop the listing.
func (c *Client) StartListing(ctx context.Context, query store.Query, ends []string) *Listing {
	ctx, cancel := context.WithCancel(ctx)
	w := &walk{
		client: c, query: query, credit: startingCredit, splitter: splitter{prefix: query.Prefix.Key},
		replies: make(chan reply), out: make(chan []store.Object),
	}
	after := query.After
	for _, until := range ends {
		w.spans = append(w.spans, &span{after: after, until: until})
		after = until
	}
	listing := &Listing{walk: w, cancel: cancel}
	w.running.Go(func() {
		defer close(w.out)
		listing.err = w.run(ctx)
	})
	return listing
}

// Pages is the iterator over the listing.
func (l *Listing) Pages(yield func([]store.Object, error) bool) {
	for objects := range l.walk.out {
		if !yield(objects, nil) {
			return
		}
	}
	if l.err != nil {
		yield(nil, l.err)
	}
}

// Stop returns once the listing has no request under way.
func (l *Listing) Stop() {
	l.cancel()
	l.walk.running.Wait()
}

// span is the keys above after, up to and including until ("" for no end).
// A walk's spans never overlap and leave no gap, whatever the split points are.
type span struct {
	after, until string
	// first is the first key found in it.
	first      string
	cursor     any
	pages      [][]store.Object
	busy, done bool
}

type reply struct {
	span *span
	page store.Page
	err  error
}

type walk struct {
	client  *Client
	query   store.Query
	running sync.WaitGroup
	replies chan reply
	out     chan []store.Object

	splitter splitter
	spans    []*span
	inFlight int
	// credit is the splits that may still be made. A split wastes at most one
	// request and a full page earns one, so a walk costs at most twice a serial one.
	credit int
}

func (w *walk) run(ctx context.Context) error {
	for len(w.spans) > 0 {
		head := w.spans[0]
		if head.done && len(head.pages) == 0 {
			w.spans = w.spans[1:]
			continue
		}
		w.launch(ctx)
		var out chan []store.Object
		var next []store.Object
		if len(head.pages) > 0 {
			out, next = w.out, head.pages[0]
		}
		select {
		case out <- next:
			head.pages[0], head.pages = nil, head.pages[1:]
		case r := <-w.replies:
			if err := w.absorb(r); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// launch starts requests for the earliest spans first, since those are needed soonest.
func (w *walk) launch(ctx context.Context) {
	room := aheadOfWaiting
	if len(w.spans[0].pages) > 0 {
		room = aheadOfBusy
	}
	for _, s := range w.spans {
		room -= max(len(s.pages), 1)
		if room < 0 {
			return
		}
		if s.busy || s.done {
			continue
		}
		if w.inFlight >= w.client.ranges {
			w.client.job.rangesHeld.Store(true)
			return
		}
		s.busy = true
		w.inFlight++
		query := w.query
		query.After, query.Cursor = s.after, s.cursor
		w.running.Go(func() {
			page, err := w.client.Page(ctx, query)
			select {
			case w.replies <- reply{s, page, err}:
			case <-ctx.Done():
			}
		})
	}
}

func (w *walk) absorb(r reply) error {
	s, objects := r.span, r.page.Objects
	s.busy = false
	w.inFlight--
	if r.err != nil {
		return r.err
	}
	if len(objects) > 0 && objects[0].Key <= s.after && s.after != "" && !w.query.Shallow {
		return fmt.Errorf("list %s: the store gave %q after %q; s3mover needs keys in byte order",
			w.query.Prefix, objects[0].Key, s.after)
	}
	within := sort.Search(len(objects), func(i int) bool { return s.until != "" && objects[i].Key > s.until })
	s.cursor, s.done = r.page.Next, r.page.Next == nil || within < len(objects)
	if within == 0 {
		return nil
	}
	if within < len(objects) {
		objects = slices.Clone(objects[:within])
	}
	// A listing often starts with a few keys unlike the rest, such as _SUCCESS, which would mislead the splitter.
	typical := objects
	if s.first == "" {
		if w.splitter.first == "" {
			typical = objects[len(objects)/strayShareOfPage:]
		}
		s.first = typical[0].Key
	}
	s.pages, s.after = append(s.pages, objects), objects[within-1].Key
	if !s.done && !w.query.Shallow && !r.page.Walked {
		w.credit++
		w.split(s, typical)
	}
	return nil
}

func (w *walk) split(s *span, page []store.Object) {
	if w.client.ranges == 1 {
		w.client.job.rangesHeld.Store(true)
		return
	}
	var added []*span
	for _, point := range slices.Backward(w.splitter.points(s, page, w.credit)) {
		added, s.until = append(added, &span{after: point, until: s.until}), point
	}
	slices.Reverse(added)
	w.credit -= len(added)
	w.spans = slices.Insert(w.spans, slices.Index(w.spans, s)+1, added...)
}

// CanCutAt reports whether a listing may be cut at key. MinIO reads "[minio_cache:" in a marker as a tag of its own.
func CanCutAt(key string) bool { return !strings.Contains(key, "[minio") }

// Listable shortens the start of a key until any store takes it as a prefix or a
// marker: it must end in a whole character, and MinIO rejects a dot segment.
func Listable(start string) string {
	for start != "" {
		last, size := utf8.DecodeLastRuneInString(start)
		if last != utf8.RuneError && !strings.ContainsRune(`. \`, last) {
			break
		}
		start = start[:len(start)-size]
	}
	return start
}

// CommonPrefix finds a prefix that covers some names, so that a job on a few
// files of a large directory lists only those. Its zero value has no name.
type CommonPrefix struct {
	start string
	any   bool
}

// Add takes in a name.
func (c *CommonPrefix) Add(name string) {
	if !c.any {
		c.start, c.any = name, true
	}
	for !strings.HasPrefix(name, c.start) {
		c.start = c.start[:len(c.start)-1]
	}
}

// String returns the prefix, in a form that any store takes.
func (c *CommonPrefix) String() string { return Listable(c.start) }
