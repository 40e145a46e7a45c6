package mover_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/mover"
)

func trashListJob() mover.Job { return mover.Job{Kind: mover.TrashList, Destination: "wh/t"} }

func TestAnEntryKeepsTheExpiryOfItsJob(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		w.set["fs.trash.interval"] = "30d"
		w.dieHalfway(overwriteJob())
		w.set["fs.trash.interval"] = "1"
		w.must(recoverJob())
		assert.WithinDuration(t, time.Now().Add(30*24*time.Hour), w.must(trashListJob()).events[0].Expires, time.Minute)
		time.Sleep(2 * week)
		assert.Zero(t, w.must(expungeJob()).Objects)

		explicit := with(expungeJob(), func(j *mover.Job) { j.Settings = map[string]string{"fs.trash.interval": "1"} })
		assert.EqualValues(t, 4, w.must(explicit).Objects)
	})
}

func TestAnEntryWithoutAnExpiryIsKeptAtLeastAWeek(t *testing.T) {
	inStoredWorld(t, func(t *testing.T, w *world) {
		w.set["fs.trash.interval"] = "1"
		assert.Zero(t, w.must(expungeJob()).Objects)
		time.Sleep(week)
		assert.Zero(t, w.must(with(expungeJob(), func(j *mover.Job) { j.Retention = 2 * week })).Objects)
		assert.EqualValues(t, 1, w.must(expungeJob()).Objects)
	})
}

func TestTheNeighboursTrashCostsNothing(t *testing.T) {
	requests := func(neighbours int, root string) (counts []int64) {
		inWorld(t, likeAWS(), tableAndStaging(), func(t *testing.T, w *world) {
			if root != "" {
				w.set["s3mover.trash.root"] = w.at(root)
			}
			w.must(overwriteJob())
			for i := range neighbours {
				w.put(files{fmt.Sprint("wh/other", i, "/f"): "f"})
				entry := strings.TrimPrefix(w.must(removeJob(fmt.Sprint("wh/other", i))).Trash, w.at(""))
				w.put(files{entry + "_s3mover/entry.json": "damaged"})
			}
			for _, job := range []mover.Job{trashListJob(), undoJob(), expungeAllJob()} {
				var calls atomic.Int64
				require.NoError(t,
					w.runWith(t.Context(), job, func(c call) error { calls.Add(1); return c.send() }).err)
				counts = append(counts, calls.Load())
			}
		})
		return counts
	}
	for _, root := range []string{"", "bin"} {
		assert.Equal(t, requests(0, root), requests(30, root))
	}
}

func TestADamagedOldEntryOfAnotherTableBlocksNoUndo(t *testing.T) {
	other := files{"_s3mover/entry.json": "damaged", "top/wh/other/f": "f"}
	initial := merged(tableAndStaging(), under("wh/.Trash/991231000000-old/", other))
	inWorld(t, likeAWS(), initial, func(_ *testing.T, w *world) {
		w.must(overwriteJob())
		w.must(undoJob())
		w.put(files{"wh/.Trash/991231000000-old/top/wh/t/p=1/f": "f"})
		w.refuses(undoJob(), "name the job")
	})
}

func TestAFullDiskCanBeExpunged(t *testing.T) {
	full := func(c call) error {
		if c.writes && c.operation != "delete" {
			return syscall.ENOSPC
		}
		return c.send()
	}
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		load := w.must(overwriteJob())
		k := killOn("delete", "p=1/", during)
		w.runWith(t.Context(), expungeAllJob(), func(c call) error {
			if c.operation == "delete" {
				return k.hook(c)
			}
			return full(c)
		})
		require.True(t, k.killed)
		assert.Error(t, w.run(undoJob()).err)
		w.must(removeJob("wh/t/p=1"))
		first := with(restoreJob("wh/t/p=1"), func(j *mover.Job) { j.Target = load.Job })
		assert.Error(t, w.run(first).err, "a part of an entry is not restored")

		require.NoError(t, w.runWith(t.Context(), expungeAllJob(), full).err)
		assert.Empty(t, w.trashed())
	})
}
