package mover_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

func TestACopyThatLandsLateDoesNotOutliveTheRollback(t *testing.T) {
	for _, job := range []mover.Job{overwriteJob(), appendJob()} {
		inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
			var late lateness
			var tries atomic.Int64
			o := w.runWith(t.Context(), job, func(c call) error {
				if c.operation == "copy" && strings.HasPrefix(c.keys[0], w.root.Key+"wh/t/p=2/000000_0") {
					switch tries.Add(1) {
					case 1:
						return late.land(c, leaseLength/2)
					case 2:
						return store.ErrDenied
					}
				}
				return c.send()
			})
			late.landing.Wait()
			require.ErrorContains(t, o.err, "rolled back")
			assert.Equal(t, tableAndStaging(), w.state())
		})
	}
}

// Each write of each job is made to land late, once. By the time the job has
// returned nothing may be under way, and the result must be the usual one.
func TestAnyWriteMayLandLate(t *testing.T) {
	eachCaseAndKind(t, crashCases(), func(t *testing.T, c crashCase, k kind) {
		want := c.uninterrupted(t, k)
		for n, reached := int64(1), true; reached; n += int64(stride(1)) {
			c.try(t, k, func(t *testing.T, tr trial) {
				delete(tr.set, "s3mover.lease.ttl")
				var late lateness
				var writes atomic.Int64
				var story string
				o := tr.runWith(t.Context(), c.job, func(c call) error {
					if c.writes && !c.touches(".claim") && writes.Add(1) == n {
						story = fmt.Sprint(c.operation, c.keys)
						return late.land(c, leaseLength*9/10)
					}
					return c.send()
				})
				reached = writes.Load() >= n
				require.NoError(t, o.err, story)
				atTheEnd := tr.read("")
				late.landing.Wait()
				require.Equal(t, atTheEnd, tr.read(""), story)
				require.Equal(t, want, tr.state(), story)
			})
		}
	})
}

func TestADeleteThatLandsLateSparesTheNextWritersFile(t *testing.T) {
	inWorld(t, likeMinIO(), tableAndStaging(), func(t *testing.T, w *world) {
		var late lateness
		require.NoError(t, w.runWith(t.Context(), overwriteJob(), late.once("delete", "stage/p=3", call.send)).err)
		w.put(under("stage/", newFiles()))
		late.landing.Wait()
		assert.Equal(t, newFiles(), w.read("stage/"))
	})
}

// storingEmpty is a proxy that drops the source of some copies, so that the store takes each for an empty upload.
func (w *world) storingEmpty(key string, times int64) hook {
	var tries atomic.Int64
	return func(c call) error {
		path := strings.TrimPrefix(c.keys[0], w.root.Key)
		if c.operation != "copy" || !strings.HasPrefix(path, key) || tries.Add(1) > times {
			return c.send()
		}
		w.put(files{path: ""})
		return store.ErrUnavailable
	}
}

func TestACopyThatWasStoredEmptyIsRedoneOrTakenBack(t *testing.T) {
	for _, key := range []string{"wh/t/p=3/", "wh/t/p=1/000000_0", "wh/.Trash/"} {
		inEachBucket(t, tableAndStaging(), func(t *testing.T, w *world) {
			require.NoError(t, w.runWith(t.Context(), overwriteJob(), w.storingEmpty(key, 1)).err, key)
			assert.Equal(t, overwritten(), w.read("wh/t/"), key)
			assert.NotContains(t, contents(w.trashed()), "", key)
		})
	}
	for _, key := range []string{"wh/t/p=3/", "wh/.Trash/"} {
		inEachBucket(t, tableAndStaging(), func(t *testing.T, w *world) {
			require.ErrorContains(t, w.runWith(t.Context(), overwriteJob(), w.storingEmpty(key, 1000)).err,
				"rolled back", key)
			assert.Equal(t, tableAndStaging(), w.state(), key)
		})
	}
}

func TestAnEmptyTrashCopyIsNoProofToARerun(t *testing.T) {
	inEachBucket(t, tableAndStaging(), func(t *testing.T, w *world) {
		k := killOn("copy", ".Trash/", before)
		w.runWith(t.Context(), overwriteJob(), k.hook)
		w.put(files{strings.TrimPrefix(k.last.keys[0], w.root.Key): ""})
		w.must(overwriteJob())
		w.must(undoJob())
		assert.Equal(t, oldTable(), w.read("wh/t/"))
	})
}
