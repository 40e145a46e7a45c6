package mover_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/mover"
)

// jitter delays each request by up to 40 ms, before and after the store sees it.
func jitter(seed uint64) hook {
	random := rand.New(rand.NewPCG(seed, 0))
	var mu sync.Mutex
	pause := func() {
		mu.Lock()
		delay := time.Duration(1+random.IntN(20_000)) * time.Microsecond
		mu.Unlock()
		time.Sleep(delay)
	}
	return func(c call) error {
		pause()
		defer pause()
		return c.send()
	}
}

// race runs two jobs as two processes, the second after a head start.
func (w *world) race(first, second mover.Job, headStart time.Duration, seed uint64) (outcomes [2]outcome) {
	var running sync.WaitGroup
	running.Go(func() { outcomes[0] = w.runWith(w.t.Context(), first, jitter(seed)) })
	time.Sleep(headStart)
	outcomes[1] = w.runWith(w.t.Context(), second, jitter(seed+1000))
	running.Wait()
	return outcomes
}

func TestOppositeMovesLoseNothing(t *testing.T) {
	initial := merged(numbered("a/x%d", 40), numbered("b/y%d", 40))
	for seed := range uint64(12) {
		for _, k := range []kind{likeAWS(), likeMinIO()} {
			inWorld(t, k, initial, func(t *testing.T, w *world) {
				headStart := time.Duration(seed) * 10 * time.Millisecond
				for _, o := range w.race(move("a", "b"), move("b", "a"), headStart, seed) {
					require.NoError(t, o.err)
				}
				require.Equal(t, contents(initial), contents(w.read("")))
			})
		}
	}
}

// overlappingJobs all touch wh/t, from beside, above or below it.
func overlappingJobs() map[string]mover.Job {
	from := func(job mover.Job, source string) mover.Job {
		return with(job, func(j *mover.Job) { j.Source = source })
	}
	return map[string]mover.Job{
		"append":       from(appendJob(), "in/a"),
		"overwrite":    from(overwriteJob(), "in/b"),
		"undo":         undoJob(),
		"restore":      restoreJob("wh/t/p=9"),
		"expunge":      expungeAllJob(),
		"recover":      recoverJob(),
		"rm partition": removeJob("wh/t/p=1"),
		"rm above":     removeJob("wh"),
		"mv in":        with(move("in/c", "wh/t"), func(j *mover.Job) { j.IfExists = mover.Rename }),
		"mv over":      with(move("in/d", "wh/t"), func(j *mover.Job) { j.IfExists = mover.Replace }),
		"mv out":       move("wh/t", "in/c"),
		"mv from above": with(move("wh", "out"), func(j *mover.Job) {
			j.Exclude = []string{".Trash"}
		}),
		"mv in from above": with(move("in/e", "wh"), func(j *mover.Job) { j.IfExists = mover.Rename }),
	}
}

// Every content is unique, so after any two jobs each must be in exactly one place.
func TestEveryPairOfJobsOnOverlappingPlaces(t *testing.T) {
	initial := files{}
	for _, dir := range []string{"wh/t/", "stage/", "in/a/", "in/b/", "in/c/", "in/d/", "in/e/t/"} {
		for _, name := range []string{"P=1/f", "P=1/g", "P=2/f"} {
			initial[dir+strings.ToLower(name)] = dir + name
		}
	}
	initial["wh/t/p=9/f"] = "removed"
	jobs := overlappingJobs()
	for _, first := range slices.Sorted(maps.Keys(jobs)) {
		t.Run(first, func(t *testing.T) {
			t.Parallel()
			for i, second := range slices.Sorted(maps.Keys(jobs)) {
				for step := i % stride(1); step < 8; step += stride(1) {
					k := []kind{likeMinIO(), likeMinIO(), likeAWS(), likeHDFS()}[(step+i)%4]
					inWorld(t, k, initial, func(t *testing.T, w *world) {
						w.must(removeJob("wh/t/p=9"))
						w.must(overwriteJob())
						mayExpire := contents(w.trashed())
						outcomes := w.race(jobs[first], jobs[second], time.Duration(step)*45*time.Millisecond,
							uint64(step))
						story := fmt.Sprintf("%s at step %d on %s: %v; %v", second, step, k.name, outcomes[0].err,
							outcomes[1].err)
						checkEachInOnePlace(t, w, initial, story, func(content string) bool {
							expunged := first == "expunge" || second == "expunge"
							// An expunge that comes second takes the other job's trash too.
							return expunged && (slices.Contains(mayExpire, content) || first != second)
						})
					})
				}
			}
		})
	}
}

func checkEachInOnePlace(t *testing.T, w *world, initial files, story string, mayBeGone func(string) bool) {
	t.Helper()
	places := map[string][]string{}
	for path, content := range w.read("") {
		places[content] = append(places[content], path)
		if !strings.Contains(path, ".Trash/") {
			require.NotContains(t, path, "_s3mover", story)
		}
	}
	for _, content := range initial {
		if len(places[content]) > 0 || !mayBeGone(content) {
			require.Len(t, places[content], 1, "%s: %s", content, story)
		}
	}
}

func TestARemovalAboveATableHoldsUpItsLoad(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		var removing sync.WaitGroup
		removing.Go(func() {
			slow := intervening("copy", "p=1/000000_0", func() { time.Sleep(10 * time.Second) })
			assert.NoError(t, w.runWith(t.Context(), removeJob("wh"), slow).err)
		})
		time.Sleep(time.Second)
		assert.Contains(t, w.must(overwriteJob()).messages(), "waiting for job")
		removing.Wait()
		assert.Equal(t, newFiles(), w.read("wh/t/"))
	})
}

func TestADeadJobAboveATableHoldsUpItsLoad(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		w.runWith(t.Context(), removeJob("wh"), killOn("copy", "p=2/", before).hook)
		o := w.run(overwriteJob())
		require.ErrorIs(t, o.err, mover.ErrBusy)
		require.ErrorContains(t, o.err, "s3mover recover "+w.at("wh/"))
		w.must(with(recoverJob(), func(j *mover.Job) { j.Destination = "wh" }))
		w.must(overwriteJob())
		assert.Equal(t, newFiles(), w.read("wh/t/"))
	})
}

// Digits sort before _s3mover, so a listing reaches the table's trash and files pages before its plan.
func TestAMoveFinishesTheDeadJobOfATableBelowEitherEnd(t *testing.T) {
	old, staged := numbered("%04d", 1100), files{"0000": "new", "1099": "newest"}
	initial := merged(under("wh/t/", old), under("stage/", staged), files{"in/t/0001": "moved in"})
	for _, c := range []struct {
		job  mover.Job
		dir  string
		want files
	}{
		{move("wh", "out"), "out/t/", staged},
		{move("in", "wh"), "wh/t/", merged(staged, files{"0001": "moved in"})},
	} {
		inWorld(t, likeMinIO(), initial, func(t *testing.T, w *world) {
			w.runWith(t.Context(), overwriteJob(), killOn("delete", "wh/t/", before).hook)
			assert.EqualValues(t, 1, w.must(c.job).Recovered)
			assert.Equal(t, c.want, w.read(c.dir))
		})
	}
}

func TestAnOldListingIsNoProofWhereConditionsAreIgnored(t *testing.T) {
	serial := func(job mover.Job) mover.Job {
		return with(job, func(j *mover.Job) { j.Settings = map[string]string{"hive.mv.files.threads": "0"} })
	}
	for name, c := range map[string]struct {
		job  mover.Job
		path string
	}{
		"a name that an append takes":      {serial(appendJob()), "wh/t/p=3/000000_0"},
		"a file that an overwrite deletes": {overwriteJob(), "wh/t/p=1/000001_0"},
		"a file that it replaces":          {serial(overwriteJob()), "wh/t/p=2/000000_0"},
	} {
		inWorld(t, likeMinIO(), tableAndStaging(), func(t *testing.T, w *world) {
			slow := intervening("copy", "p=1/000000_0", func() {
				time.Sleep(5 * time.Second)
				w.put(files{c.path: "another writer's"})
			})
			require.Error(t, w.runWith(t.Context(), c.job, slow).err, name)
			assert.Equal(t, files{"": "another writer's"}, w.read(c.path), name)
		})
	}
	// A move's copies start in any order, so the other writer takes the name of whichever comes second.
	inWorld(t, likeMinIO(), files{"src/a": "a", "src/b": "b"}, func(t *testing.T, w *world) {
		var taken string
		o := w.runWith(t.Context(), serial(moveJob()), func(c call) error {
			if c.operation == "copy" && taken == "" {
				taken = map[bool]string{true: "dst/b", false: "dst/a"}[c.touches("dst/a")]
				time.Sleep(5 * time.Second)
				w.put(files{taken: "another writer's"})
			}
			return c.send()
		})
		require.ErrorContains(t, o.err, "other content")
		assert.Equal(t, files{"": "another writer's"}, w.read(taken))
	})
}

func TestASourceThatIsRewrittenDuringASlowCopyStays(t *testing.T) {
	for _, job := range []mover.Job{move("wh/t", "dst"), removeJob("wh/t")} {
		inWorld(t, likeMinIO(), files{"wh/t/f": "first"}, func(t *testing.T, w *world) {
			o := w.runWith(t.Context(), job, func(c call) error {
				err := c.send()
				if c.operation == "copy" {
					time.Sleep(5 * time.Second)
					w.put(files{"wh/t/f": "second"})
				}
				return err
			})
			require.ErrorContains(t, o.err, "changed or vanished")
			assert.Equal(t, files{"f": "second"}, w.read("wh/t/"))
		})
	}
}
