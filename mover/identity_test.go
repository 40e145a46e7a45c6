package mover_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

// find returns the one path with that ending.
func (w *world) find(suffix string) string {
	w.t.Helper()
	var found []string
	for path := range w.read("") {
		if strings.HasSuffix(path, suffix) {
			found = append(found, path)
		}
	}
	require.Len(w.t, found, 1, suffix)
	return found[0]
}

// diedElsewhere kills an append from a local disk after its commit, and gives its plan another host's name.
func (w *world) diedElsewhere(t *testing.T) (job mover.Job, bucket *world) {
	bucket = &world{t: t, root: store.Location{Bucket: "b", Key: "top/"}, store: w.memory}
	job = with(appendJob(), func(j *mover.Job) { j.Destination = bucket.at("wh/t") })
	w.runWith(t.Context(), job, killOn("delete", "stage/", before).hook)
	host, err := os.Hostname()
	require.NoError(t, err)
	plan := bucket.planPath()
	bucket.put(files{plan: respell(t, bucket.read(plan)[""], func(text string) string {
		return strings.Replace(text, `"host":"`+host, `"host":"another-`+host, 1)
	})})
	return job, bucket
}

func TestTwoHostsAppendFromOneLocalPath(t *testing.T) {
	inWorld(t, onDisk(), files{"stage/p=1/first": "first"}, func(t *testing.T, w *world) {
		job, bucket := w.diedElsewhere(t)
		require.NoError(t, os.Rename(w.at("stage"), w.at("the first host's disk")))
		w.put(files{"stage/p=1/second": "second"})
		assert.EqualValues(t, len("second"), w.must(job).Bytes)
		require.ErrorContains(t, w.run(with(recoverJob(), func(j *mover.Job) { j.Destination = job.Destination })).err,
			"recover it there")

		// The first host is known by its disk, even under a new name.
		require.NoError(t, os.Rename(w.at("the first host's disk"), w.at("stage")))
		assert.EqualValues(t, len("first"), w.must(job).Bytes)
		assert.Equal(t, files{"p=1/first": "first", "p=1/second": "second"}, bucket.read("wh/t/"))
	})
}

func TestANamedLoadThatWasUndoneLoadsAgain(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		nightly := with(overwriteJob(), func(j *mover.Job) { j.ID = "nightly" })
		w.must(nightly)
		w.must(undoJob())
		w.refuses(nightly, "nothing to load")
		w.put(under("stage/", newFiles()))
		w.must(nightly)
		assert.Equal(t, overwritten(), w.read("wh/t/"))
	})
}

func TestADamagedClaimDiesLikeAnyOther(t *testing.T) {
	c := crashCases()[0]
	for _, damage := range []string{
		"",
		`{"format":"s3mover-cl`,
		`{"format":"s3mover-claim","version":1,"lease_ms":9223372036854775807}`,
	} {
		want := c.uninterrupted(t, likeMinIO())
		inWorld(t, likeMinIO(), c.initial, func(t *testing.T, w *world) {
			w.dieHalfway(c.job)
			w.put(files{w.find(".claim"): damage})
			assert.GreaterOrEqual(t, w.must(c.job).Seconds, 2*leaseLength.Seconds())
			assert.Equal(t, want, w.state())
		})
	}
}

func TestALoadTakesItsOwnSuccessFileAndNoOther(t *testing.T) {
	strict := with(overwriteJob(), func(j *mover.Job) { j.RequireSuccess = true })
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		begun := intervening("copy", "wh/t/p=3/", func() { w.put(files{"stage/p=4/half": "of an output"}) })
		require.NoError(t, w.runWith(t.Context(), strict, begun).err)
		w.refuses(strict, "it has no _SUCCESS")

		w.put(files{"stage/_SUCCESS": ""})
		finished := intervening("copy", "wh/t/p=4/", func() {
			time.Sleep(time.Second)
			w.put(files{"stage/p=5/whole": "output", "stage/_SUCCESS": ""})
		})
		require.NoError(t, w.runWith(t.Context(), strict, finished).err)
		assert.EqualValues(t, 1, w.must(strict).Objects)
	})
}

func TestOneClusterUnderTwoSpellings(t *testing.T) {
	inWorld(t, likeHDFS(), tableAndStaging(), func(t *testing.T, w *world) {
		w.refuses(move("stage", "hdfs://nn:8020/top/stage"), "overlap")
		w.must(with(overwriteJob(), func(j *mover.Job) { j.Destination = "hdfs://nn:8020/top/wh/t" }))
		w.must(undoJob())
		assert.Equal(t, oldTable(), w.read("wh/t/"))
	})
}

func TestAnEmptyStagingEmptiesAPartitionOnlyOnProof(t *testing.T) {
	job := with(purgeJob(), func(j *mover.Job) { j.AllowEmpty, j.Partition = true, "p=1" })
	named := func(id string) mover.Job { return with(job, func(j *mover.Job) { j.ID = id }) }
	initial := files{"wh/t/p=1/f": "old", "wh/t/p=2/f": "old", "stage/f": "new", "stage/_SUCCESS": ""}
	inEachWorld(t, initial, func(t *testing.T, w *world) {
		w.runWith(t.Context(), named("first"), killOn("copy", "wh/t/", after).hook)
		w.must(recoverJob())
		w.refuses(job, "no _SUCCESS")
		w.must(named("first"))
		w.refuses(with(named("first"), func(j *mover.Job) { j.Source = "elsewhere" }), "no _SUCCESS")
		assert.Equal(t, files{"f": "new"}, w.read("wh/t/p=1/"))

		w.must(named("second"))
		assert.NotContains(t, w.read("wh/t/"), "p=1/f")
		w.put(files{"wh/t/p=1/f": "old", "stage/_SUCCESS": ""})
		w.must(job)
		assert.NotContains(t, w.read("wh/t/"), "p=1/f")
		w.must(job)
	})
}

func TestPartOfATableIsNoStagingDirectory(t *testing.T) {
	load := func(from, to string) mover.Job {
		return with(overwriteJob(), func(j *mover.Job) { j.Source, j.Destination = from, to })
	}
	initial := merged(tableAndStaging(), files{"wh/single/p=1/f": "x", "in/p=7/f": "x", "in/run=1/p=8/f": "x"})
	inEachWorld(t, initial, func(t *testing.T, w *world) {
		w.refuses(load("wh/t/p=1", "dev/t/p=1"), "part of a table")
		w.refuses(load("wh/single/p=1", "wh/t/p=1"), "part of a table")
		w.must(load("in/run=1", "wh/t"))
		w.must(load("in/p=7", "wh/t/p=7"))
		w.refuses(load("wh/t", "dev/t"), "part of a table")

		w.put(files{"stage/p=3/_SUCCESS": ""})
		w.must(load("stage/p=3", "wh/t/p=3"))
		assert.Equal(t, files{"000000_0": "new 3a"}, w.read("wh/t/p=3/"))
	})
}

func resumed(job mover.Job) mover.Job {
	return with(job, func(j *mover.Job) { j.Ticket, j.Resumed = "ticket", true })
}

func TestAResumedJobWithNoSourceIsNoSuccess(t *testing.T) {
	inEachWorld(t, files{"src/f": "f", "dst/other": "other"}, func(t *testing.T, w *world) {
		w.refuses(resumed(move("mistyped", "dst")), "nothing to move")
		w.refuses(resumed(with(removeJob("mistyped"), func(j *mover.Job) { j.Purge = true })), "nothing to remove")

		w.runWith(t.Context(), resumed(moveJob()), killOn("delete", "src/f", after).hook)
		w.must(resumed(moveJob()))
		assert.Equal(t, files{"f": "f", "other": "other"}, w.read("dst/"))
	})
}

func TestACanceledJobThatIsResumedRollsBack(t *testing.T) {
	for _, id := range []string{"", "nightly"} {
		job := resumed(with(overwriteJob(), func(j *mover.Job) { j.ID = id }))
		inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
			canceled, cancel := context.WithCancelCause(t.Context())
			cancel(mover.ErrCanceled)
			w.dieHalfway(job)
			require.ErrorIs(t, w.runWith(canceled, job, nil).err, mover.ErrInterrupted)
			require.Equal(t, tableAndStaging(), w.state())

			w.runWith(t.Context(), job, killOn("delete", "stage/", before).hook)
			o := w.runWith(canceled, job, nil)
			require.NoError(t, o.err, "it was too late to cancel")
			assert.Equal(t, []any{int64(4), overwritten()}, []any{o.Objects, w.read("wh/t/")})
		})
	}
}

// planPath returns the path of the one plan in wh/t.
func (w *world) planPath() string {
	for name := range w.read("wh/t/_s3mover/") {
		if strings.HasSuffix(name, ".plan") {
			return "wh/t/_s3mover/" + name
		}
	}
	require.FailNow(w.t, "wh/t has no plan")
	return ""
}

func TestARepeatedRemovalReturnsItsResultHoweverItIsSpelt(t *testing.T) {
	for _, path := range []string{"wh/t", "wh/t/", "wh/t/p=1", "wh/t/p=1/000000_0"} {
		inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
			job := with(removeJob(path), func(j *mover.Job) { j.ID = "cleanup" })
			first := w.must(job)
			assert.Equal(t, first.Trash, w.must(job).Trash, path)
		})
	}
}
