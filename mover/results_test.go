package mover_test

import (
	"encoding/json"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/memstore"
	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

func dryRun(job mover.Job) mover.Job { return with(job, func(j *mover.Job) { j.DryRun = true }) }

func at(job mover.Job, destination string) mover.Job {
	return with(job, func(j *mover.Job) { j.Destination = destination })
}

func TestARefusalAfterARecoveryIsAFailure(t *testing.T) {
	inEachWorld(t, merged(tableAndStaging(), files{"other/p=1/q=1/f": "f"}), func(t *testing.T, w *world) {
		w.dieHalfway(overwriteJob())
		o := w.run(with(overwriteJob(), func(j *mover.Job) { j.Overwrite = false }))
		assert.Equal(t, []any{mover.Failure, overwritten()}, []any{mover.OutcomeOf(o.err), w.read("wh/t/")})
	})
}

func TestRecoverSaysWhatItFinds(t *testing.T) {
	inEachWorld(t, under("lake/", tableAndStaging()), func(t *testing.T, w *world) {
		w.refuses(at(recoverJob(), "lake/wh/mistyped"), "does not exist")
		w.must(with(at(recoverJob(), "lake/wh/gone"), func(j *mover.Job) { j.Routine = true }))
		load := with(at(overwriteJob(), "lake/wh/t"), func(j *mover.Job) { j.Source = "lake/stage" })

		w.dieHalfway(load)
		stat := w.must(mover.Job{Kind: mover.Stat, Destination: "lake/wh/t"})
		assert.Regexp(t, `is unfinished.*p=2/`, stat.messages())
		w.refuses(at(rollbackJob(), "lake"), "name the table")
		assert.EqualValues(t, 4, w.must(dryRun(at(rollbackJob(), "lake/wh/t"))).Objects)
		assert.EqualValues(t, 4, w.must(at(rollbackJob(), "lake/wh/t")).Objects)

		w.dieHalfway(load)
		assert.EqualValues(t, 4, w.must(dryRun(at(recoverJob(), "lake"))).Objects)
		assert.EqualValues(t, 4, w.must(at(recoverJob(), "lake")).Objects)
		assert.Equal(t, overwritten(), w.read("lake/wh/t/"))
		assert.Contains(t, w.must(at(recoverJob(), "lake")).messages(), "has no dead job")
	})
}

func TestAJobThatOnlyCleansUpShowsItsProgress(t *testing.T) {
	inWorld(t, likeAWS(), tableAndStaging(), func(t *testing.T, w *world) {
		w.runWith(t.Context(), overwriteJob(), killOn("delete", "stage/", before).hook)
		var progress mover.Progress
		w.inProcess(nil, func(m *mover.Mover) {
			_, err := m.Run(t.Context(), w.locate(overwriteJob()), mover.Observer{Progress: &progress})
			require.NoError(t, err)
		})
		assert.Equal(t, []int64{8, 8}, []int64{progress.Done.Load(), progress.Total.Load()})
	})
}

func TestMovingATableSaysWhatBecomesOfUndo(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		w.must(overwriteJob())
		assert.Contains(t, w.must(move("wh/t", "wh/t2")).messages(), "move it back")
		w.refuses(undoJob(), "move it back")
		assert.NotContains(t, w.must(move("wh/t2", "wh/t")).messages(), "move it back")
		if w.kind != likeKMS() {
			w.must(undoJob())
			assert.Equal(t, oldTable(), w.read("wh/t/"))
		}
	})
}

func TestRestoreNamesTheFilesThatARollbackWithdrew(t *testing.T) {
	inWorld(t, likeAWS(), tableAndStaging(), func(_ *testing.T, w *world) {
		w.dieHalfway(overwriteJob())
		w.delete("stage/p=1/000000_0")
		w.must(rollbackJob())
		w.refuses(restoreJob("wh/t"), "_s3mover/withdrawn/")
	})
}

func hidingKeys() kind {
	return kind{name: "hides keys", quirks: memstore.Quirks{IgnoreConditions: true, HidesKeys: true}}
}

func TestKeysThatAnotherHides(t *testing.T) {
	initial := files{"src/foo/bar/baz": "3", "src/foo/bar": "2", "src/foo": "1"}
	inWorld(t, hidingKeys(), initial, func(t *testing.T, w *world) {
		require.ErrorContains(t, w.run(moveJob()).err, "src/foo/bar")
		assert.Equal(t, []files{{"foo/bar": "2"}, {"foo": "1"}}, []files{w.read("src/"), w.read("dst/")})
		require.ErrorContains(t, w.run(moveJob()).err, "would hide")
	})
	for _, job := range []mover.Job{overwriteJob(), purgeJob(), removeJob("wh/t")} {
		initial := files{"wh/t/p=1/foo/bar": "hidden", "wh/t/p=1/foo": "old", "stage/p=1/f": "new"}
		inWorld(t, hidingKeys(), initial, func(t *testing.T, w *world) {
			o := w.run(job)
			require.ErrorContains(t, o.err, "wh/t/p=1/foo/bar")
			assert.Equal(t, mover.Failure, mover.OutcomeOf(o.err))
			assert.Empty(t, w.read("wh/t/_s3mover/"))
		})
	}
	initial = files{"stage/p=1/foo/bar": "hidden", "stage/p=1/foo": "new"}
	inWorld(t, hidingKeys(), initial, func(t *testing.T, w *world) {
		require.ErrorContains(t, w.run(appendJob()).err, "stage/p=1/foo/bar")
	})
	inWorld(t, hidingKeys(), merged(tableAndStaging(), files{"wh/t/p=1": "a file"}), func(_ *testing.T, w *world) {
		w.refuses(overwriteJob(), "is a file, not a directory")
		w.put(files{"wh/u/_s3mover": "a file"})
		w.refuses(move("stage", "wh/u"), "does not list")
	})
}

func TestAVersionedBucketFreesNothing(t *testing.T) {
	purge := with(removeJob("wh/t/p=1"), func(j *mover.Job) { j.Purge = true })
	for _, versioned := range []bool{true, false} {
		initial := tableAndStaging()
		inWorld(t, kind{quirks: memstore.Quirks{Versioned: versioned}}, initial, func(t *testing.T, w *world) {
			assert.NotContains(t, w.must(overwriteJob()).messages(), "frees no space")
			for _, job := range []mover.Job{purge, expungeAllJob()} {
				assert.Equal(t, versioned, strings.Contains(w.must(job).messages(), "frees no space"))
			}
		})
	}
}

func TestAKeyTooLongForTheTrashIsNeverTaken(t *testing.T) {
	replace := with(move("in", "wh/t"), func(j *mover.Job) { j.IfExists = mover.Replace })
	for k, length := range map[kind]int{likeAWS(): 1024, onDisk(): 4030} {
		inWorld(t, k, nil, func(t *testing.T, w *world) {
			name := strings.Repeat(strings.Repeat("d", 99)+"/", 41)[:length-len(w.root.Key)-len("wh/t/f")] + "f"
			w.put(files{"wh/t/" + name: "old", "in/" + name: "new", "wh/t/a": "old", "in/a": "new"})
			w.refuses(removeJob("wh/t"), "cannot go to the trash")
			for _, job := range []mover.Job{dryRun(replace), replace} {
				o := w.run(job)
				require.ErrorContains(t, o.err, "cannot go to the trash")
				assert.Equal(t, []int64{1, 1}, []int64{o.Objects, o.Failed})
			}
			assert.Equal(t, []files{{name: "old", "a": "new"}, {name: "new"}}, []files{w.read("wh/t/"), w.read("in/")})
		})
	}
}

// One stray 404 must not hide a dead job's plan.
func TestAPlanThatIsListedIsNeverTakenForGone(t *testing.T) {
	c := crashCases()[0]
	want := c.uninterrupted(t, likeMinIO())
	for n, reached := int64(1), true; reached; n++ {
		c.try(t, likeMinIO(), func(t *testing.T, tr trial) {
			tr.dieHalfway(c.job)
			var reads atomic.Int64
			o := tr.runWith(t.Context(), c.job, func(c call) error {
				if (c.operation == "read" || c.operation == "stat") && c.touches("_s3mover/") && reads.Add(1) == n {
					return store.ErrNotFound
				}
				return c.send()
			})
			reached = reads.Load() >= n
			require.NoError(t, o.err)
			require.Equal(t, want, tr.state())
		})
	}
}

func TestAStagedFileThatIsChangedInPlaceIsNotPublished(t *testing.T) {
	inWorld(t, onDisk(), files{"stage/p=1/a": "rows", "stage/p=2/b": "rows"}, func(t *testing.T, w *world) {
		serial := with(appendJob(), func(j *mover.Job) {
			j.Settings = map[string]string{"hive.load.dynamic.partitions.thread": "0"}
		})
		rewrite := func() { require.NoError(t, os.WriteFile(w.at("stage/p=1/a"), []byte("ha"), 0o600)) }
		require.ErrorContains(t, w.runWith(t.Context(), serial, intervening("copy", "p=2/", rewrite)).err,
			"rolled back")
		assert.NotContains(t, w.read("wh/t/"), "p=1/a")

		w.runWith(t.Context(), serial, killOn("delete", "stage/", before).hook)
		time.Sleep(time.Second)
		require.NoError(t, os.WriteFile(w.at("stage/p=1/a"), []byte("again"), 0o600))
		w.must(serial)
		assert.Equal(t, files{"p=1/a": "again", "p=2/b": "rows"}, w.read("wh/t/"))
	})
}

func TestEveryEventHasEveryField(t *testing.T) {
	inWorld(t, likeAWS(), tableAndStaging(), func(t *testing.T, w *world) {
		for _, job := range []mover.Job{{Kind: mover.List, Source: "wh/t"}, {Kind: mover.Stat, Destination: "wh/t"}} {
			for _, event := range w.must(job).events {
				assert.Empty(t, event.Job)
				assert.Equal(t, event.Type == mover.Statistics, event.Format != "")
				encoded, err := json.Marshal(event)
				require.NoError(t, err)
				assert.Equal(t, event.Type == mover.Statistics, strings.Contains(string(encoded), `"skew":`))
				var decoded mover.Event
				require.NoError(t, json.Unmarshal(encoded, &decoded))
				assert.Equal(t, event, decoded)
			}
		}
	})
}

func TestAJobWithOneLocationTakesItInEitherField(t *testing.T) {
	inWorld(t, likeAWS(), tableAndStaging(), func(t *testing.T, w *world) {
		assert.EqualValues(t, 3, w.must(mover.Job{Kind: mover.List, Destination: "wh/t/p=1"}).Objects)
		assert.EqualValues(t, 4, w.must(mover.Job{Kind: mover.Stat, Source: "wh/t"}).Objects)
		w.refuses(mover.Job{Kind: mover.Remove, Source: "stage", Destination: "wh/t"}, "one location")
	})
}
