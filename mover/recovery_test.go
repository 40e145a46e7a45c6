package mover_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

const leaseLength = 15 * time.Second

// dieHalfway kills a job once it has loaded p=1, and before it has touched p=3.
func (w *world) dieHalfway(job mover.Job) {
	w.t.Helper()
	job.Settings = map[string]string{"hive.load.dynamic.partitions.thread": "0"}
	k := killOn("copy", "wh/t/p=2/000001_0", before)
	w.runWith(w.t.Context(), job, k.hook)
	require.True(w.t, k.killed)
}

func TestARerunWaitsTwoLeasesAndReportsTheWholeJob(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		w.dieHalfway(overwriteJob())
		impatient := w.run(with(overwriteJob(), func(j *mover.Job) { j.Wait = "5s" }))
		require.ErrorIs(t, impatient.err, mover.ErrBusy)
		o := w.must(overwriteJob())
		assert.GreaterOrEqual(t, o.Seconds, 2*leaseLength.Seconds())
		assert.Equal(t, []int64{4, 3, 4}, []int64{o.Objects, o.Partitions, o.Trashed})
		assert.Equal(t, overwritten(), w.read("wh/t/"))
	})
}

func TestStagingRefilledBetweenACrashAndTheRerun(t *testing.T) {
	refill := files{
		"p=1/000000_0": "newer 1a",
		"p=2/000000_0": "newer 2a",
		"p=2/000001_0": "newer 2b",
		"p=3/000000_0": "newer 3a",
	}
	for name, die := range map[string]func(*world){
		"before the commit": func(w *world) { w.dieHalfway(overwriteJob()) },
		"after the commit": func(w *world) {
			w.runWith(w.t.Context(), overwriteJob(),
				killOn("delete", "stage/", before).hook)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
				die(w)
				time.Sleep(time.Minute)
				w.put(merged(under("stage/", refill), files{"stage/_SUCCESS": ""}))
				w.must(with(overwriteJob(), func(j *mover.Job) { j.RequireSuccess = true }))
				assert.Equal(t, merged(refill, files{"p=10/000000_0": "old 10"}), w.read("wh/t/"))
				kept := slices.DeleteFunc(contents(w.read("wh/")), func(content string) bool { return content == "" })
				assert.Subset(t, kept, append(contents(oldTable()), "new 1a"))
				assert.Equal(t, slices.Compact(slices.Clone(kept)), kept, "no file is there twice")
				assert.Empty(t, w.read("stage"))
			})
		})
	}
}

func TestARefillThatRepeatsSomeFilesLoadsThemAll(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		w.runWith(t.Context(), overwriteJob(), killOn("delete", "stage/", before).hook)
		time.Sleep(time.Minute)
		refill := files{"000000_0": "new 2a", "000001_0": "newer 2b"}
		w.put(under("stage/p=2/", refill))
		w.must(overwriteJob())
		assert.Equal(t, refill, w.read("wh/t/p=2/"))
	})
}

func TestAKillWithStagingHalfDeletedDoublesNothing(t *testing.T) {
	inEachCopyingWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		w.runWith(t.Context(), appendJob(), killOn("delete", "stage/p=3", during).hook)
		require.Len(t, w.read("stage/"), 4, "two data files, _SUCCESS and a checksum")
		w.must(appendJob())
		assert.ElementsMatch(t, append(contents(oldTable()), contents(newFiles())...), contents(w.read("wh/t/")))
		assert.Empty(t, w.read("stage"))
	})
}

func TestAFileThatArrivesAfterTheListingIsLeftAlone(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		late := files{"p=1/late": "late", "p=3/000000_0": "rewritten"}
		require.NoError(t, w.runWith(t.Context(), overwriteJob(), func(c call) error {
			if c.operation == "list" && c.touches("stage/") && len(w.read("wh/t/p=3/")) > 0 {
				w.put(under("stage/", late))
			}
			return c.send()
		}).err)
		assert.Equal(t, overwritten(), w.read("wh/t/"))
		assert.Subset(t, w.read("stage/"), late)
	})
}

func TestAJobThatCannotFinishRollsBack(t *testing.T) {
	for name, c := range map[string]struct {
		hook hook
		want string
	}{
		"one denied file": {
			failing("copy", "top/wh/t/p=3/", store.ErrDenied), "p=3/000000_0: copy into the table: access denied",
		},
		"a trash that denies a copy": {failing("copy", ".Trash/", store.ErrDenied), "copy to the trash: access denied"},
		"a copy that never succeeds": {failing("copy", "top/wh/t/p=3/", store.ErrUnavailable), "usable answer"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, k := range []kind{likeAWS(), likeMinIO(), likeKMS()} {
				inWorld(t, k, tableAndStaging(), func(t *testing.T, w *world) {
					o := w.runWith(t.Context(), overwriteJob(), c.hook)
					require.ErrorContains(t, o.err, c.want)
					assert.ErrorContains(t, o.err, "rolled back")
					assert.NotErrorIs(t, o.err, mover.ErrRefused)
					assert.Equal(t, tableAndStaging(), w.read(""))
					assert.Zero(t, o.Objects)
					assert.Positive(t, o.Failed)
				})
			}
		})
	}
}

func TestAStagedFileThatChangesRollsTheJobBack(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		rewrite := files{"stage/p=3/000000_0": "rewritten"}
		o := w.runWith(t.Context(), overwriteJob(), intervening("copy", "wh/t/p=3/", func() { w.put(rewrite) }))
		require.ErrorContains(t, o.err, "changed or vanished")
		assert.Equal(t, merged(tableAndStaging(), rewrite), w.state())
	})
}

func TestARollbackLeavesAnotherWritersFile(t *testing.T) {
	for _, k := range []kind{likeAWS(), onDisk()} {
		inWorld(t, k, tableAndStaging(), func(t *testing.T, w *world) {
			foreign := files{"wh/t/p=3/000000_0": "theirs"}
			o := w.runWith(t.Context(), appendJob(), intervening("copy", "wh/t/p=3/", func() { w.put(foreign) }))
			require.ErrorContains(t, o.err, "other content")
			assert.Equal(t, merged(tableAndStaging(), foreign), w.state())
		})
	}
}

func TestATrashThatDeniesWritesRefusesTheJob(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		closed := func(c call) error {
			if c.touches(".Trash") {
				return store.ErrDenied
			}
			return c.send()
		}
		o := w.runWith(t.Context(), overwriteJob(), closed)
		require.ErrorIs(t, o.err, mover.ErrRefused)
		assert.ErrorContains(t, o.err, "the trash cannot be written")
		assert.Equal(t, tableAndStaging(), w.read(""))

		require.NoError(t, w.runWith(t.Context(), purgeJob(), closed).err)
		assert.Equal(t, under("wh/t/", overwritten()), w.read(""))
	})
}

func TestADiskThatFillsAtAnyWriteLosesNothing(t *testing.T) {
	c := crashCases()[1]
	want := c.uninterrupted(t, onDisk())
	for room, full := int64(0), true; full; room++ {
		c.try(t, onDisk(), func(t *testing.T, tr trial) {
			var writes atomic.Int64
			o := tr.runWith(t.Context(), c.job, func(c call) error {
				if c.writes && c.operation != "delete" && writes.Add(1) > room {
					return syscall.ENOSPC
				}
				return c.send()
			})
			if full = o.err != nil; full {
				assert.ErrorContains(t, o.err, "no space left on device")
				tr.finishes(want, fmt.Sprint("room for ", room, " writes"))
			}
		})
	}
}

func TestAPurgeThatHasReplacedAFileOnlyGoesForward(t *testing.T) {
	inEachCopyingWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		w.dieHalfway(purgeJob())
		require.ErrorContains(t, w.run(rollbackJob()).err, "can only go forward")

		w.delete("stage/p=3/000000_0")
		require.ErrorContains(t, w.run(recoverJob()).err, "recover --abandon")
		table := w.read("wh/t/p=")
		o := w.must(with(recoverJob(), func(j *mover.Job) { j.Abandon = true }))
		assert.Contains(t, o.messages(), `["p=1/" "p=2/" "p=3/"] may hold a mix of old and new files`)
		assert.Equal(t, table, w.read("wh/t/p="))
		assert.Empty(t, w.read("wh/t/_s3mover"))
		w.must(overwriteJob())
	})
}

func TestStagingThatCannotBeCleanedBlocksOnlyItself(t *testing.T) {
	inEachWorld(t, merged(tableAndStaging(), files{"other/p=1/more": "more"}), func(t *testing.T, w *world) {
		readOnly := failing("delete", "stage/", store.ErrDenied)
		for range 2 {
			require.ErrorContains(t, w.runWith(t.Context(), appendJob(), readOnly).err, "has not cleaned up")
		}
		require.NoError(t,
			w.runWith(t.Context(), with(appendJob(), func(j *mover.Job) { j.Source = "other" }), readOnly).err)
		w.must(appendJob())
		assert.ElementsMatch(t, contents(merged(under("old/", oldTable()), newFiles(), files{"more": "more"})),
			contents(w.read("wh/t/")))
	})
}

func TestAnInterruptFinishesOnlyTheStartedPartitions(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		ctx, interrupt := context.WithCancel(t.Context())
		serial := with(overwriteJob(),
			func(j *mover.Job) { j.Settings = map[string]string{"hive.load.dynamic.partitions.thread": "0"} })
		o := w.runWith(ctx, serial, intervening("copy", "wh/t/p=1/", interrupt))
		require.ErrorIs(t, o.err, mover.ErrInterrupted)
		assert.Equal(t, files{"1/000000_0": "new 1a", "2/000000_0": "old 2a", "10/000000_0": "old 10"},
			w.read("wh/t/p="))

		o = w.must(overwriteJob())
		assert.Less(t, o.Seconds, 1.0, "a job that stopped cleanly leaves no claim to wait for")
		assert.Equal(t, overwritten(), w.read("wh/t/"))
	})
}

func TestARetryWithTheSameIDReturnsTheRecordedResult(t *testing.T) {
	inWorld(t, likeAWS(), tableAndStaging(), func(t *testing.T, w *world) {
		job := with(appendJob(), func(j *mover.Job) { j.ID = "scheduled__2027-01-01T00:00:00+00:00" })
		first := w.must(job)
		table := w.read("wh/t/")
		for _, staged := range []files{nil, newFiles()} {
			w.put(under("stage/", staged))
			again := w.must(job)
			assert.Equal(t, []any{job.ID, first.Objects, first.Bytes}, []any{again.Job, again.Objects, again.Bytes})
			assert.Equal(t, table, w.read("wh/t/"))
		}
		w.put(files{"stage/p=4/f": "really new"})
		w.must(job)
		assert.Equal(t, files{"f": "really new"}, w.read("wh/t/p=4/"))
		w.refuses(with(job, func(j *mover.Job) { j.Destination = "wh/another" }), "nothing to load")
	})
}

func TestOverlappingLoadsTakeTurnsAndDisjointOnesDoNot(t *testing.T) {
	const writers = 8
	for name, dirOf := range map[string]func(int) string{
		"overlapping": func(int) string { return "" },
		"disjoint":    func(i int) string { return fmt.Sprint(i) },
	} {
		inWorld(t, likeMinIO(), nil, func(t *testing.T, w *world) {
			outcomes := make([]outcome, writers)
			var running sync.WaitGroup
			for i := range writers {
				source := fmt.Sprint("stage", i)
				w.put(under(source, files{"/p=a" + dirOf(i) + "/f": source, "/p=b" + dirOf(i) + "/" + source: source}))
				running.Go(func() {
					outcomes[i] = w.runWith(t.Context(), with(overwriteJob(), func(j *mover.Job) { j.Source = source }),
						delaying(10*time.Millisecond))
				})
			}
			running.Wait()
			waits := 0
			for _, o := range outcomes {
				require.NoError(t, o.err)
				waits += strings.Count(o.messages(), "waiting for job")
			}
			table := contents(w.read("wh/t/"))
			if name == "disjoint" {
				assert.Zero(t, waits)
				assert.Len(t, table, 2*writers)
			} else {
				assert.Positive(t, waits)
				assert.Equal(t, []string{table[0], table[0]}, table, "one writer's files, whole")
			}
		})
	}
}

func TestALiveHolderIsNeverTakenForDead(t *testing.T) {
	initial := merged(tableAndStaging(), files{"src/f": "f", "other/P=1/f": "f"})
	inWorld(t, likeMinIO(), initial, func(t *testing.T, w *world) {
		w.set["s3mover.request.timeout"] = "1h"
		var holder sync.WaitGroup
		holder.Go(func() {
			assert.NoError(
				t,
				w.runWith(t.Context(), overwriteJob(),
					intervening("copy", ".Trash", func() { time.Sleep(30 * time.Minute) })).err,
			)
		})
		time.Sleep(time.Second)
		for _, job := range []mover.Job{
			with(appendJob(), func(j *mover.Job) { j.Source = "other" }),
			with(appendJob(), func(j *mover.Job) { j.Source, j.Destination = "src", "wh/t/p=1" }),
			with(moveJob(), func(j *mover.Job) { j.Destination = "wh/t/p=1" }),
			with(moveJob(), func(j *mover.Job) { j.Source = "wh/t/p=2/000000_0" }),
			with(moveJob(), func(j *mover.Job) { j.Source = "wh" }),
			removeJob("wh/t/p=2"), removeJob("wh/t"), removeJob("wh"), restoreJob("wh/t/p=1"), undoJob(),
		} {
			job.Wait = "2m"
			assert.ErrorIs(t, w.run(job).err, mover.ErrBusy, "%+v", job)
		}
		assert.Contains(t, w.must(recoverJob()).messages(), "is alive")
		w.must(removeJob("wh/t/p=10"))
		holder.Wait()
		assert.Equal(t, newFiles(), w.read("wh/t/"))
	})
}

func TestAHolderPausedPastItsLeaseWritesNoMore(t *testing.T) {
	initial := merged(tableAndStaging(), files{"other/p=1/000001_0": "successor"})
	inWorld(t, likeMinIO(), initial, func(t *testing.T, w *world) {
		var paused atomic.Bool
		var lateWrites atomic.Int64
		resume := make(chan struct{})
		var holder sync.WaitGroup
		holder.Go(func() {
			serial := with(overwriteJob(),
				func(j *mover.Job) { j.Settings = map[string]string{"hive.mv.files.threads": "0"} })
			o := w.runWith(t.Context(), serial, func(c call) error {
				select {
				case <-resume:
					if c.writes {
						lateWrites.Add(1)
					}
				default:
					if paused.Load() {
						<-resume
						return store.ErrUnavailable
					}
				}
				err := c.send()
				if c.operation == "copy" && c.touches("top/wh/t/p=1/") && !c.touches(".Trash") {
					paused.Store(true)
					<-resume
				}
				return err
			})
			assert.ErrorContains(t, o.err, "lease could not be renewed")
		})
		time.Sleep(time.Second)
		w.must(with(overwriteJob(), func(j *mover.Job) { j.Source = "other" }))
		want := w.read("")
		close(resume)
		holder.Wait()
		assert.Zero(t, lateWrites.Load())
		assert.Equal(t, want, w.read(""))
		assert.Equal(t, files{"000001_0": "successor"}, w.read("wh/t/p=1/"))
	})
}
