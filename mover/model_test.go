package mover_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

// model is what a table should be. Every content is unique, so it names one write.
type model struct {
	table map[string]files
	loads []*loaded
	// saved holds the contents that only an expunge may destroy.
	saved []string
}

type loaded struct {
	job           mover.Job
	staged        map[string]files
	before, after map[string]files
	// final loads cannot be undone: they purged files, or their entry is gone.
	final, undone bool
	// doubtful loads had their files copied back by a rollback, which changes opaque ETags.
	doubtful bool
}

func (m *model) apply(l *loaded) {
	l.before, l.after = map[string]files{}, map[string]files{}
	for dir, staged := range l.staged {
		old, next := m.table[dir], files{}
		switch {
		case !l.job.Overwrite:
			maps.Copy(next, old)
		case l.job.Purge:
			l.final = l.final || len(old) > 0
			m.saved = slices.DeleteFunc(m.saved, func(content string) bool { return slices.Contains(contents(old), content) })
		default:
			m.saved = append(m.saved, contents(old)...)
		}
		for _, name := range slices.Sorted(maps.Keys(staged)) {
			free := name
			for n := 1; next[free] != ""; n++ {
				free = fmt.Sprintf("%s_copy_%d", name, n)
			}
			next[free] = staged[name]
		}
		l.before[dir], l.after[dir], m.table[dir] = old, next, next
	}
	m.loads = append(m.loads, l)
}

func (m *model) canUndo(l *loaded) bool {
	for dir, after := range l.after {
		if !maps.Equal(m.table[dir], after) {
			return false
		}
	}
	return !l.final
}

func (m *model) undo(l *loaded) {
	for dir, staged := range l.staged {
		m.table[dir], m.saved = l.before[dir], append(m.saved, contents(staged)...)
	}
	l.undone = true
}

func flatten(table map[string]files) files {
	flat := files{}
	for dir, some := range table {
		maps.Copy(flat, under(dir, some))
	}
	return flat
}

// history drives a world and a model through the same random steps.
type history struct {
	*world
	t *rapid.T
	model
	serial int
}

// TestHistoriesMatchTheModel runs 100 histories; -rapid.checks sets another number.
func TestHistoriesMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			quirks := rapid.SampledFrom([]kind{likeAWS(), likeMinIO(), likeKMS(), likeHDFS()}).Draw(t, "store")
			h := &history{world: newWorld(t, quirks, nil), t: t, model: model{table: map[string]files{}}}
			steps := []func(){h.load, h.load, h.loadPastADeadJob, h.loadAndRollBack, h.loadTwoAtOnce, h.undo, h.undo, h.expunge}
			h.load()
			for range rapid.IntRange(1, 6).Draw(t, "steps") {
				steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")]()
				h.check()
			}
		})
	})
}

func (h *history) check() {
	require.Equal(h.t, flatten(h.table), h.read("wh/t/"), "the table")
	require.Empty(h.t, h.read("stage"), "staging")
	kept := contents(h.read("wh/"))
	for _, content := range h.saved {
		require.True(h.t, slices.Contains(kept, content), "%q is in neither the table nor the trash", content)
	}
}

func (h *history) stage() *loaded {
	h.serial++
	name := fmt.Sprint("stage", h.serial)
	job := rapid.SampledFrom([]mover.Job{appendJob(), overwriteJob(), overwriteJob(), purgeJob()}).Draw(h.t, "load")
	job.Source, job.ID = name, name
	l := &loaded{job: job, staged: map[string]files{}}
	pick := rapid.SampledFrom([]string{"p=1/a", "p=1/b", "p=1/a_copy_1", "p=10/a", "p=10/b", "p=2/a"})
	for _, path := range rapid.SliceOfN(pick, 1, 4).Draw(h.t, "files") {
		dir, file := partition.Split(path)
		l.staged[string(dir)] = merged(l.staged[string(dir)], files{file: name + " " + path})
	}
	h.put(under(name+"/", flatten(l.staged)))
	return l
}

// weather delays every request, and may refuse some or lose their replies.
func (h *history) weather(inner hook) hook {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(h.t, "weather"), 0))
	faults := rapid.SampledFrom([]int{0, 5, 15}).Draw(h.t, "faults in 100")
	var mu sync.Mutex
	return func(c call) error {
		mu.Lock()
		delay, roll := time.Duration(1+random.IntN(20_000))*time.Microsecond, random.IntN(200)
		mu.Unlock()
		time.Sleep(delay)
		if roll < faults {
			return store.ErrThrottled
		}
		err := inner(c)
		if roll < 2*faults && !errors.Is(err, errKilled) {
			return store.ErrUnavailable
		}
		return err
	}
}

// crash runs a job that is killed at some write, unless it ends first.
func (h *history) crash(job mover.Job) {
	k := killAtWrite(rapid.IntRange(1, 16).Draw(h.t, "fatal write"), rapid.SampledFrom([]moment{before, during, after}).Draw(h.t, "moment"))
	h.runWith(h.t.Context(), job, h.weather(k.hook))
}

// finish runs a job, after up to two runs of it that crash.
func (h *history) finish(job mover.Job) error {
	for range rapid.IntRange(0, 2).Draw(h.t, "crashes") {
		h.crash(job)
	}
	return h.runWith(h.t.Context(), job, h.weather(call.send)).err
}

func (h *history) load() {
	l := h.stage()
	require.NoError(h.t, h.finish(l.job))
	h.apply(l)
}

// applyInOrder applies loads in the order in which they closed their entries.
func (h *history) applyInOrder(loads ...*loaded) {
	entries := h.must(mover.Job{Kind: mover.TrashList, Destination: "wh/t"}).events
	order := func(l *loaded) int {
		return slices.IndexFunc(entries, func(entry mover.Event) bool { return entry.Job == l.job.ID })
	}
	slices.SortFunc(loads, func(a, b *loaded) int { return order(a) - order(b) })
	for _, l := range loads {
		require.GreaterOrEqual(h.t, order(l), 0, "%s has no entry", l.job.ID)
		h.apply(l)
	}
}

func (h *history) loadPastADeadJob() {
	dead, next := h.stage(), h.stage()
	h.crash(dead.job)
	require.NoError(h.t, h.finish(next.job))
	require.NoError(h.t, h.finish(dead.job))
	h.applyInOrder(dead, next)
}

func (h *history) loadAndRollBack() {
	l := h.stage()
	h.crash(l.job)
	if err := h.finish(rollbackJob()); err != nil {
		require.Regexp(h.t, "has committed|can only go forward", err.Error())
	} else if len(h.read(l.job.Source+"/")) > 0 {
		require.Equal(h.t, flatten(h.table), h.read("wh/t/"), "the table after a rollback")
	}
	for _, earlier := range h.loads {
		earlier.doubtful = h.kind == likeKMS()
	}
	require.NoError(h.t, h.finish(l.job))
	h.apply(l)
}

func (h *history) loadTwoAtOnce() {
	loads := []*loaded{h.stage(), h.stage()}
	failures := make([]error, len(loads))
	var running sync.WaitGroup
	for i, l := range loads {
		hook, ctx := h.weather(call.send), h.t.Context()
		running.Go(func() { failures[i] = h.runWith(ctx, l.job, hook).err })
	}
	running.Wait()
	require.NoError(h.t, cmp.Or(failures...))
	h.applyInOrder(loads...)
}

func (h *history) undo() {
	back := rapid.IntRange(1, min(len(h.loads), 3)).Draw(h.t, "loads back")
	l := h.loads[len(h.loads)-back]
	err := h.finish(with(undoJob(), func(j *mover.Job) {
		if back > 1 {
			j.Target = l.job.ID
		}
	}))
	switch {
	case l.undone && !l.final:
		require.NoError(h.t, err)
	case !h.canUndo(l) || l.undone || l.doubtful && err != nil && strings.Contains(err.Error(), "was replaced"):
		require.ErrorIs(h.t, err, mover.ErrRefused)
	default:
		require.NoError(h.t, err)
		h.model.undo(l)
	}
}

func (h *history) expunge() {
	job := expungeAllJob()
	if rapid.Bool().Draw(h.t, "only what has expired") {
		job.Settings = nil
		require.NoError(h.t, h.finish(job))
		return
	}
	require.NoError(h.t, h.finish(job))
	require.Empty(h.t, h.read("wh/.Trash/"))
	for _, l := range h.loads {
		l.final = true
	}
	h.saved = nil
}
