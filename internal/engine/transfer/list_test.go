package transfer_test

import (
	"context"
	"crypto/md5"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/store"
)

const roundTrip = 100 * time.Millisecond

// sortedKeys lists a fixed set of keys, a page for each round trip.
type sortedKeys struct {
	store.Store
	keys     []string
	pageSize int
	requests atomic.Int64
	// alter may change a page before it is returned.
	alter func(request int64, page *store.Page) error
}

func newSortedKeys(keys []string, pageSize int) *sortedKeys {
	slices.Sort(keys)
	return &sortedKeys{
		keys:     slices.Compact(keys),
		pageSize: pageSize,
		alter:    func(int64, *store.Page) error { return nil },
	}
}

func (s *sortedKeys) Traits(store.Location) store.Traits { return store.Traits{} }

func (s *sortedKeys) List(_ context.Context, query store.Query) (store.Page, error) {
	request := s.requests.Add(1)
	time.Sleep(roundTrip)
	after, resumed := query.Cursor.(string)
	if !resumed {
		after = query.After
	}
	start := sort.Search(len(s.keys), func(i int) bool { return s.keys[i] > after })
	var page store.Page
	for _, key := range s.keys[start:min(start+s.pageSize, len(s.keys))] {
		page.Objects = append(page.Objects, store.Object{Location: query.Prefix.WithKey(key)})
	}
	if start+s.pageSize < len(s.keys) {
		page.Next = s.keys[start+s.pageSize-1]
	}
	err := s.alter(request, &page)
	return page, err
}

func listKeys(ctx context.Context, client *transfer.Client, prefix store.Location) ([]string, error) {
	objects, err := client.List(ctx, store.Query{Prefix: prefix})
	keys := []string{}
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	return keys, err
}

func TestWalkReturnsEachKeyOnceWhateverItsBytes(t *testing.T) {
	pieces := []string{
		"a",
		"b",
		"z",
		"0",
		"1",
		"9",
		"/",
		"-",
		".",
		"=",
		" ",
		"%",
		"+",
		"é",
		"日",
		"本",
		"\x00",
		"\x7f",
		"\xff",
		"\U0010FFFF",
		"p=",
		"../",
	}
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 7),
			func(parts []string) string { return "t/" + strings.Join(parts, "") })
		listing := newSortedKeys(rapid.SliceOfN(key, rapid.IntRange(0, 150).Draw(t, "least"), 300).Draw(t, "keys"),
			rapid.IntRange(1, 12).Draw(t, "page"))
		ranges := rapid.IntRange(0, 5).Draw(t, "ranges")
		rapid.SyncTest(t, func(t *rapid.T) {
			keys, err := listKeys(t.Context(), newClient(t, only(listing), ranges), at("b", "t/"))
			require.NoError(t, err)
			require.Equal(t, append([]string{}, listing.keys...), keys)
			serial := int64(max((len(keys)+listing.pageSize-1)/listing.pageSize, 1))
			require.LessOrEqual(t, listing.requests.Load(), 2*serial+8)
		})
	})
}

// Round trips are counted on a fake clock, so this is no timed test.
func TestWalkOverlapsRoundTripsOnCommonLayouts(t *testing.T) {
	const count = 200_000
	day := func(n int) string { return time.Date(2019, 3, 7+n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }
	for name, key := range map[string]func(i int) string{
		"days":       func(i int) string { return fmt.Sprintf("day=%s/part-%05d.parquet", day(i/100), i%100) },
		"small days": func(i int) string { return fmt.Sprintf("dt=%s/%06d_0", day(i/7), i%7) },
		"hours":      func(i int) string { return fmt.Sprintf("dt=%s/hr=%02d/f%d", day(i/480), i/20%24, i%20) },
		"hashes":     func(i int) string { return fmt.Sprintf("%x", md5.Sum(fmt.Append(nil, i))) },
		"counter":    func(i int) string { return fmt.Sprintf("part-%08d", i) },
		"a stray first": func(i int) string {
			if i < 2 {
				return fmt.Sprint("_s3mover/", i)
			}
			return fmt.Sprintf("day=%s/part-%05d.parquet", day(i/100), i%100)
		},
		"numbers": func(i int) string { return fmt.Sprintf("p=%d/f%d", i/50, i%50) },
		"skew": func(i int) string {
			if i%10 != 0 {
				return fmt.Sprintf("c=417/%06d_0", i)
			}
			return fmt.Sprintf("c=%d/%06d_0", i/50, i)
		},
		"deep": func(i int) string {
			return fmt.Sprintf("r=%s/y=%d/m=%d/d=%d/h=%d/%d.orc", []string{"apac", "emea", "latam", "na"}[i%4],
				2020+i/4%3, 1+i/12%12, 1+i/144%28, i/4032%24, i)
		},
		"words": func(i int) string {
			sum := md5.Sum(fmt.Append(nil, i/40))
			return fmt.Sprintf("city=%c%c%c%c/part-%d", 'A'+sum[0]%26, 'a'+sum[1]%26, 'a'+sum[2]%26, 'a'+sum[3]%26, i)
		},
	} {
		t.Run(name, func(t *testing.T) {
			keys := make([]string, count)
			for i := range keys {
				keys[i] = "t/" + key(i)
			}
			listing := newSortedKeys(keys, store.PageSize)
			synctest.Test(t, func(t *testing.T) {
				start, listed := time.Now(), 0
				client := newClient(t, only(listing), 0)
				for page, err := range client.Walk(t.Context(), store.Query{Prefix: at("b", "t/")}) {
					require.NoError(t, err)
					listed += len(page)
				}
				assert.Equal(t, count, listed)
				assert.LessOrEqual(t, listing.requests.Load(), int64(2*count/store.PageSize))
				assert.LessOrEqual(t, int(time.Since(start)/roundTrip), 35, "serial paging takes 200")
			})
		})
	}
}

func counterKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("t/%05d", i)
	}
	return keys
}

func TestWalkOfOnePageIsOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listing := newSortedKeys(counterKeys(1000), store.PageSize)
		keys, err := listKeys(t.Context(), newClient(t, only(listing), 0), at("b", "t/"))
		require.NoError(t, err)
		assert.Len(t, keys, 1000)
		assert.EqualValues(t, 1, listing.requests.Load())
	})
}

func TestWalkGoesOnPastAnEmptyTruncatedPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listing := newSortedKeys(counterKeys(30), 10)
		listing.alter = func(request int64, page *store.Page) error {
			if request == 1 {
				*page = store.Page{Next: "t/"}
			}
			return nil
		}
		keys, err := listKeys(t.Context(), newClient(t, only(listing), 0), at("b", "t/"))
		require.NoError(t, err)
		assert.Equal(t, listing.keys, keys)
	})
}

func TestWalkFailsRatherThanMisleads(t *testing.T) {
	for want, failure := range map[string]error{"access denied": store.ErrDenied, "byte order": nil} {
		synctest.Test(t, func(t *testing.T) {
			listing := newSortedKeys(counterKeys(30), 10)
			listing.alter = func(request int64, page *store.Page) error {
				if request == 2 {
					page.Objects[0].Key = "t/00001"
					return failure
				}
				return nil
			}
			_, err := listKeys(t.Context(), newClient(t, only(listing), 1), at("b", "t/"))
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestWalkReadsOnlySoFarAheadOfASlowConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listing := newSortedKeys(counterKeys(50_000), 10)
		for range newClient(t, only(listing), 0).Walk(t.Context(), store.Query{Prefix: at("b", "t/")}) {
			time.Sleep(time.Hour)
			break
		}
		assert.Less(t, listing.requests.Load(), int64(200))
	})
}
