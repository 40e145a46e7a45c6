package mover_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/mover"
)

// Old and new files share names, as Hive's do.
func oldTable() files {
	return files{
		"p=1/000000_0":      "old 1a",
		"p=1/000001_0":      "old 1b",
		"p=1/.000001_0.crc": "old crc",
		"p=2/000000_0":      "old 2a",
		"p=10/000000_0":     "old 10",
	}
}

func newFiles() files {
	return files{"p=1/000000_0": "new 1a", "p=2/000000_0": "new 2a", "p=2/000001_0": "new 2b", "p=3/000000_0": "new 3a"}
}

func overwritten() files { return merged(newFiles(), files{"p=10/000000_0": "old 10"}) }

func tableAndStaging() files {
	return merged(under("wh/t/", oldTable()), under("stage/", newFiles()),
		files{"stage/_SUCCESS": "", "stage/p=1/.000000_0.crc": "new crc"})
}

type crashCase struct {
	name    string
	initial files
	// setup runs undisturbed before job.
	setup []mover.Job
	job   mover.Job
	// mayLose holds the contents that the job is meant to destroy.
	mayLose []string
}

func crashCases() []crashCase {
	standard, old := tableAndStaging(), contents(oldTable())
	moving := files{"src/a": "a", "src/d/b": "b", "src/same": "same", "dst/same": "same"}
	clashing := merged(moving, files{"src/c": "new c", "dst/c": "old c"})
	ifExists := func(choice mover.IfExists) mover.Job {
		return with(moveJob(), func(j *mover.Job) { j.IfExists = choice })
	}
	reshaping := files{
		"wh/t/p=1/a":    "old file",
		"wh/t/p=1/b/c":  "old nested",
		"stage/p=1/a/x": "new nested",
		"stage/p=1/b":   "new file",
	}
	return []crashCase{
		{name: "append", initial: standard, job: appendJob()},
		{name: "overwrite", initial: standard, job: overwriteJob()},
		{name: "overwrite files with directories", initial: reshaping, job: overwriteJob()},
		{name: "purge", initial: standard, job: purgeJob(), mayLose: old},
		{name: "undo", initial: standard, setup: []mover.Job{overwriteJob()}, job: undoJob()},
		{name: "rm", initial: standard, job: removeJob("wh/t")},
		{name: "rm a file", initial: standard, job: removeJob("wh/t/p=1/000000_0")},
		{
			name:    "rm --purge",
			initial: standard,
			job:     with(removeJob("wh/t/p=1"), func(j *mover.Job) { j.Purge = true }),
			mayLose: old,
		},
		{name: "restore", initial: standard, setup: []mover.Job{removeJob("wh/t")}, job: restoreJob("wh/t")},
		{name: "expunge", initial: standard, setup: []mover.Job{overwriteJob()}, job: expungeAllJob(), mayLose: old},
		{name: "mv", initial: moving, job: moveJob()},
		{name: "mv rename", initial: clashing, job: ifExists(mover.Rename)},
		{name: "mv replace", initial: clashing, job: ifExists(mover.Replace)},
	}
}

// trial is a crashCase in one world.
type trial struct {
	crashCase
	*world
}

func (c crashCase) try(t *testing.T, k kind, test func(*testing.T, trial)) {
	t.Helper()
	inWorld(t, k, c.initial, func(t *testing.T, w *world) {
		w.set["s3mover.lease.ttl"] = "100ms" // Fewer looks at a dead claim.
		for _, job := range c.setup {
			w.must(job)
		}
		test(t, trial{c, w})
	})
}

// runUntil runs a job under a killer. After every write, each old byte must be
// in the table or the trash, and each new one somewhere.
func (tr trial) runUntil(job mover.Job, k *killer) outcome {
	k.watch = func() {
		all := tr.readFiles()
		maps.DeleteFunc(all, func(path, _ string) bool { return strings.Contains(path, ".s3mover-tmp-") })
		found := contents(all)
		for path, content := range tr.initial {
			if content != "" && content != "new crc" && !slices.Contains(tr.mayLose, content) {
				assert.Contains(tr.t, found, content, "%s is nowhere", path)
			}
		}
	}
	return tr.runWith(tr.t.Context(), job, k.hook)
}

// finishes reruns the job, and requires exactly the uninterrupted result.
func (tr trial) finishes(want files, story string) {
	tr.t.Helper()
	tidy := func(state files) files {
		if tr.job.Kind == mover.Move {
			// A move has no plan by which to find its probe, or the directories that it emptied.
			maps.DeleteFunc(state, func(path, _ string) bool {
				return strings.Contains(path, ".s3mover-tmp-") || strings.HasSuffix(path, "/")
			})
		}
		return state
	}
	left := tidy(tr.state())
	delete(left, "wh/t/_s3mover/")
	if tr.job.Kind == mover.Move {
		maps.DeleteFunc(left, func(path, _ string) bool { return strings.HasSuffix(path, ".claim") })
	}
	wasDone := maps.Equal(left, want)
	o := tr.runUntil(tr.job, killAt(0, before))
	// Only when the killed process had nothing left to do may the rerun find no work.
	if !wasDone || o.err != nil && !strings.Contains(o.err.Error(), "nothing to") {
		require.NoError(tr.t, o.err, story)
	}
	require.Equal(tr.t, want, tidy(tr.state()), story)
}

func (c crashCase) uninterrupted(t *testing.T, k kind) (want files) {
	t.Helper()
	c.try(t, k, func(_ *testing.T, tr trial) {
		tr.must(c.job)
		want = tr.state()
	})
	return want
}

// stride thins the crash points out under -short, which the slow race detector runs with.
func stride(full int) int {
	if testing.Short() {
		return full + 6
	}
	return full
}

// eachCrash calls test with a killer for every request and moment, until one is never reached.
func eachCrash(test func(k *killer, story string)) {
	for n := 1; ; n += stride(1) {
		for _, when := range []moment{before, after, during} {
			k := killAt(n, when)
			test(k, fmt.Sprintf("killed %s request %d", when, n))
			if !k.killed {
				return
			}
			// A read has no effect to be before or after, and only a bulk delete has halves.
			if !k.last.writes || when == after && len(k.last.keys) == 1 {
				break
			}
		}
	}
}

func eachCaseAndKind(t *testing.T, cases []crashCase, test func(*testing.T, crashCase, kind)) {
	t.Helper()
	for _, c := range cases {
		for _, k := range kinds() {
			t.Run(c.name+"/"+k.name, func(t *testing.T) {
				t.Parallel()
				test(t, c, k)
			})
		}
	}
}

func TestKillAtEveryRequestThenRerun(t *testing.T) {
	eachCaseAndKind(t, crashCases(), func(t *testing.T, c crashCase, k kind) {
		want, crashes := c.uninterrupted(t, k), 0
		eachCrash(func(killer *killer, story string) {
			c.try(t, k, func(_ *testing.T, tr trial) {
				if o := tr.runUntil(c.job, killer); killer.killed {
					crashes++
					tr.finishes(want,
						fmt.Sprintf("%s (%s %s): %v", story, killer.last.operation, killer.last.keys, o.err))
				}
			})
		})
		assert.Positive(t, crashes)
	})
}

// killAtWrite counts only writes, which is all that changes what the next process finds.
func killAtWrite(n int, when moment) *killer {
	writes := 0
	return &killer{moment: when, fatal: func(_ int, c call) bool {
		if c.writes {
			writes++
		}
		return c.writes && writes == n
	}}
}

// eachDoubleCrash kills job after every third write, and then second after each of its own.
func eachDoubleCrash(t *testing.T, c crashCase, k kind, second mover.Job, then func(tr trial, story string)) {
	t.Helper()
	for first, more := 3, true; more; first += stride(3) {
		for n, again := 1, true; again && more; n += stride(1) {
			c.try(t, k, func(_ *testing.T, tr trial) {
				killers := []*killer{killAtWrite(first, after), killAtWrite(n, after)}
				tr.runUntil(c.job, killers[0])
				tr.runUntil(second, killers[1])
				if more, again = killers[0].killed, killers[1].killed; more && again {
					then(tr, fmt.Sprintf("killed after write %d, then after write %d", first, n))
				}
			})
		}
	}
}

func TestKillDuringRecoveryThenRerun(t *testing.T) {
	cases := slices.DeleteFunc(crashCases(),
		func(c crashCase) bool { return strings.Contains(c.name, " ") || c.name == "mv" })
	eachCaseAndKind(t, cases, func(t *testing.T, c crashCase, k kind) {
		want := c.uninterrupted(t, k)
		eachDoubleCrash(t, c, k, c.job, func(tr trial, story string) { tr.finishes(want, story) })
	})
}

func TestKillDuringRollbackThenRecover(t *testing.T) {
	eachCaseAndKind(t, crashCases()[:3], func(t *testing.T, c crashCase, k kind) {
		want, reverted := c.uninterrupted(t, k), 0
		eachDoubleCrash(t, c, k, rollbackJob(), func(tr trial, story string) {
			if o := tr.runUntil(rollbackJob(), killAt(0, before)); o.err != nil {
				require.ErrorContains(t, o.err, "has committed", story)
			} else if !maps.Equal(want, tr.state()) {
				reverted++
				require.Equal(t, c.initial, tr.state(), story)
			}
			tr.finishes(want, story)
		})
		assert.Positive(t, reverted)
	})
}
