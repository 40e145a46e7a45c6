package mover_test

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

func TestOverwriteReplacesOnlyTheStagedPartitions(t *testing.T) {
	initial := merged(tableAndStaging(), files{"wh/t/p=1/_keep": "hidden", "wh/t2/p=1/f": "sibling"})
	inEachWorld(t, initial, func(t *testing.T, w *world) {
		o := w.must(overwriteJob())
		assert.Equal(t, merged(overwritten(), files{"p=1/_keep": "hidden"}), w.read("wh/t/"))
		old := oldTable()
		delete(old, "p=10/000000_0")
		assert.Equal(t, under("wh/t/", old), w.trashed())
		assert.Empty(t, w.read("stage"))
		assert.Equal(t, files{"p=1/f": "sibling"}, w.read("wh/t2/"))
		assert.Equal(t, []int64{4, 24, 3, 4}, []int64{o.Objects, o.Bytes, o.Partitions, o.Trashed})
		assert.Regexp(t, `wh/\.Trash/\d{12}-`+o.Job+`@\w+/$`, o.Trash)
	})
}

func TestAppendRenamesAsHiveDoes(t *testing.T) {
	table := files{
		"000000_0":         "1",
		"000000_0_copy_1":  "2",
		"a.snappy.parquet": "3",
		"z.":               "4",
		"x_copy_1":         "5",
		"SUB_1/000000_0":   "6",
	}
	staged := files{
		"000000_0":         "a",
		"a.snappy.parquet": "b",
		"z.":               "c",
		"x_copy_1":         "d",
		"SUB_1/000000_0":   "e",
		"SUB_1/other":      "f",
		"free":             "g",
	}
	inEachWorld(t, merged(under("wh/t/p=1/", table), under("stage/p=1/", staged)), func(t *testing.T, w *world) {
		w.must(appendJob())
		assert.Equal(t, merged(table, files{
			"000000_0_copy_2": "a", "a.snappy_copy_1.parquet": "b", "z_copy_1": "c", "x_copy_1_copy_1": "d",
			"SUB_1_copy_1/000000_0": "e", "SUB_1_copy_1/other": "f", "free": "g",
		}), w.read("wh/t/p=1/"))
	})
}

func TestLoadLayouts(t *testing.T) {
	static := func(spec string) mover.Job { return with(overwriteJob(), func(j *mover.Job) { j.Partition = spec }) }
	for name, c := range map[string]struct {
		initial, want files
		job           mover.Job
	}{
		"unpartitioned": {files{"wh/t/old": "o", "stage/new": "n"}, files{"new": "n"}, overwriteJob()},
		"a new table":   {files{"stage/a=1/b=2/f": "n"}, files{"a=1/b=2/f": "n"}, appendJob()},
		"static, dynamic": {
			files{"wh/t/a=1/b=1/f": "o", "stage/b=2/f": "n"}, files{"a=1/b=1/f": "o", "a=1/b=2/f": "n"}, static("a=1"),
		},
		"static, escaped": {
			files{"stage/f": "n"}, files{"ts=12%3A30 am/u=a%2Fb/f": "n"}, static("/ts=12:30 am/u=a%2Fb/"),
		},
		"static in the table's path": {
			files{"wh/t/a=1/b=2/f": "o", "stage/g": "n"}, files{"a=1/b=2/g": "n"},
			with(static("b=2"), func(j *mover.Job) { j.Destination = "wh/t/a=1/" }),
		},
		"the table's case wins": {
			files{"wh/t/Reg=a/d=1/f": "o", "stage/reg=a/d=2/f": "n"}, files{"Reg=a/d=1/f": "o", "Reg=a/d=2/f": "n"},
			overwriteJob(),
		},
		"the table's escaping wins": {
			files{"wh/t/p=a%20b/f": "o", "wh/t/p=1%3a2/f": "o", "stage/p=a b/g": "n", "stage/p=1%3A2/g": "m"},
			files{"p=a%20b/g": "n", "p=1%3a2/g": "m"}, overwriteJob(),
		},
		"a new partition keeps its spelling": {
			files{"wh/t/reg=a/f": "o", "stage/Reg=b/f": "n"}, files{"reg=a/f": "o", "Reg=b/f": "n"}, overwriteJob(),
		},
		"values keep their case": {
			files{"wh/t/p=a/f": "o", "stage/p=A/f": "n"}, files{"p=a/f": "o", "p=A/f": "n"}, overwriteJob(),
		},
		"an empty staged directory": {
			files{"wh/t/p=1/f": "o", "stage/p=1/": "", "stage/p=2/f": "n"}, files{"p=1/f": "o", "p=2/f": "n"},
			overwriteJob(),
		},
		"markers and hidden files": {
			files{"stage/p=1_$folder$": "", "stage/p=1/f": "n", "stage/p=1/_log": "h", "stage/_temporary/0/x": "t",
				"stage/_SUCCESS": ""},
			files{"p=1/f": "n"}, appendJob(),
		},
		"a stale checksum": {
			files{"wh/t/p=1/.f.crc": "stale", "stage/p=1/f": "n"}, files{"p=1/f": "n"}, overwriteJob(),
		},
		"a stray table file": {
			files{"wh/t/README": "r", "wh/t/p=1/f": "o", "stage/p=1/f": "n"}, files{"README": "r", "p=1/f": "n"},
			overwriteJob(),
		},
		"identical files": {
			files{"wh/t/p=1/f": "same", "stage/p=1/f": "same"}, files{"p=1/f": "same", "p=1/f_copy_1": "same"},
			appendJob(),
		},
		"staging in the table": {
			files{"wh/t/old": "o", "wh/t/.hive-staging_1/new": "n"}, files{"new": "n"},
			with(overwriteJob(), func(j *mover.Job) { j.Source = "wh/t/.hive-staging_1" }),
		},
		"emptying a named partition": {
			files{"wh/t/p=1/f": "o", "wh/t/p=1/_keep": "k", "wh/t/p=2/f": "o", "stage/_SUCCESS": ""},
			files{"p=1/_keep": "k", "p=2/f": "o"},
			with(static("p=1"), func(j *mover.Job) { j.AllowEmpty = true }),
		},
		"nothing to load, by permission": {
			files{"wh/t/a=1/b=1/f": "o"}, files{"a=1/b=1/f": "o"},
			with(static("a=1"), func(j *mover.Job) { j.AllowEmpty = true }),
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEachWorld(t, c.initial, func(t *testing.T, w *world) {
				w.must(c.job)
				assert.Equal(t, c.want, w.read("wh/t/"))
			})
		})
	}
}

func TestLoadRefusals(t *testing.T) {
	staged, partitioned := files{"stage/p=1/f": "n"}, files{"wh/t/p=1/f": "o"}
	change := func(change func(*mover.Job)) mover.Job { return with(overwriteJob(), change) }
	hiddenCrowd := files{}
	for i := range 1200 {
		hiddenCrowd[fmt.Sprintf("wh/t/_tmp/%d", i)] = "h"
	}
	for _, c := range []struct {
		reason  string
		initial files
		job     mover.Job
	}{
		{"nothing to load", partitioned, overwriteJob()},
		{"nothing to load", files{"stage/_SUCCESS": "", "stage/p=1/": ""}, overwriteJob()},
		{"wildcards are not expanded", staged, change(func(j *mover.Job) { j.Source = "stage/*" })},
		{"mixed layouts", files{"stage/p=1/f": "n", "stage/p=2/q=1/f": "n"}, overwriteJob()},
		{"mixed layouts", files{"stage/p=1/f": "n", "stage/q=1/f": "n"}, overwriteJob()},
		{"mixed layouts", files{"stage/a=1/b=1/f": "n", "stage/b=1/a=1/f": "n"}, overwriteJob()},
		{"mixed layouts", files{"stage/p=1/f": "n", "stage/stray": "n"}, overwriteJob()},
		{"lies above its partition", files{"stage/run/p=1/f": "n"}, overwriteJob()},
		{"not a partition level", files{"stage/p=x=y/f": "n"}, overwriteJob()},
		{"starts with _", files{"stage/p=1/_k=v/f": "n"}, overwriteJob()},
		{"two spellings", files{"stage/p=a b/f": "n", "stage/p=a%20b/f": "n"}, overwriteJob()},
		{
			"two directories for one partition",
			merged(staged, files{"wh/t/P=1/f": "a", "wh/t/p=1/f": "b"}), overwriteJob(),
		},
		{
			"the load has no partition columns, but the table", merged(partitioned, files{"stage/f": "n"}),
			overwriteJob(),
		},
		{
			"the load has no partition columns, but the table",
			merged(partitioned, hiddenCrowd, files{"stage/f": "n"}), overwriteJob(),
		},
		{"has the partition columns (q)", merged(staged, files{"wh/t/q=1/f": "o"}), appendJob()},
		{"has the partition columns (p, q)", merged(staged, files{"wh/t/p=1/q=1/f": "o"}), overwriteJob()},
		{
			"has the partition columns (p, q)", merged(staged, files{"wh/t/p=0/f": "o", "wh/t/p=1/q=1/f": "o"}),
			overwriteJob(),
		},
		{"has no partition columns", merged(staged, files{"wh/t/f": "o"}), overwriteJob()},
		{
			"holds another table", merged(partitioned, files{"stage/f": "n"}),
			change(func(j *mover.Job) { j.Destination = "wh" }),
		},
		{"appears twice", staged, change(func(j *mover.Job) { j.Partition = "p=1" })},
		{"not a partition level", staged, change(func(j *mover.Job) { j.Partition = "a=1,b=2" })},
		{"without quotes", staged, change(func(j *mover.Job) { j.Partition = "a='1'" })},
		{"inside a partition", staged, change(func(j *mover.Job) { j.Destination = "wh/t/a=1/sub" })},
		{"a Delta table", merged(staged, files{"wh/t/_delta_log/0.json": "x"}), appendJob()},
		{"a Delta table", merged(staged, files{"stage/_delta_log/0.json": "x"}), appendJob()},
		{"a Hudi table", merged(staged, files{"wh/t/.hoodie/hoodie.properties": "x"}), appendJob()},
		{"a Spark streaming sink", merged(staged, files{"wh/t/_spark_metadata/0": "x"}), appendJob()},
		{"an Iceberg table", merged(staged, files{"wh/metadata/v1.metadata.json": "x"}), appendJob()},
		{"an Iceberg table", merged(staged, files{"wh/t/metadata/00001-a.metadata.json.gz": "x"}), appendJob()},
		{"a Hive ACID table", merged(staged, files{"wh/t/p=9/delta_0000001_0000001_0000/bucket_0": "x"}), appendJob()},
		{
			"a Hive ACID table", merged(staged,
				files{"wh/t/p=0/f": "o", "wh/t/p=1/z": "o", "wh/t/p=1/base_1/bucket_0": "x"}), overwriteJob(),
		},
		{
			"bucket number", files{"stage/p=1/part-0-x_00001.c000.orc": "n", "wh/t/p=1/part-0-x_00001.c000.orc": "o"},
			appendJob(),
		},
		{"no _SUCCESS", merged(staged, files{"stage/_temporary/0/p=2/f": "t"}), overwriteJob()},
		{
			"no _SUCCESS", merged(partitioned, files{"stage/_temporary/0/f": "t"}),
			change(func(j *mover.Job) { j.AllowEmpty, j.Partition = true, "p=1" }),
		},
		{"--require-success", staged, change(func(j *mover.Job) { j.RequireSuccess = true })},
		{"still writing", files{"stage/p=1/f._COPYING_": "n"}, overwriteJob()},
		{"where readers see it", files{"wh/t/in/p=1/f": "n"}, change(func(j *mover.Job) { j.Source = "wh/t/in" })},
		{"overlap", partitioned, change(func(j *mover.Job) { j.Source = "wh/t/" })},
		{"overlap", partitioned, change(func(j *mover.Job) { j.Source = "wh" })},
		{"is a file, not a directory", merged(staged, files{"wh/t": "file"}), overwriteJob()},
		{"is a file, not a directory", files{"stage": "file"}, overwriteJob()},
		{"own directories", staged, change(func(j *mover.Job) { j.Destination = "wh/t/_s3mover/x" })},
		{"load does not take force", staged, change(func(j *mover.Job) { j.Force = true })},
		{
			"did you mean hive.mv.files.threads", staged,
			change(func(j *mover.Job) { j.Settings = map[string]string{"hive.mv.file.threads": "1"} }),
		},
		{
			"a job cannot set it", staged,
			change(func(j *mover.Job) { j.Settings = map[string]string{"s3mover.trash.root": "/"} }),
		},
	} {
		t.Run(c.reason, func(t *testing.T) {
			for _, k := range []kind{likeAWS(), onDisk()} {
				inWorld(t, k, c.initial, func(_ *testing.T, w *world) { w.refuses(c.job, c.reason) })
			}
		})
	}
}

func TestLoadRefusesKeysThatWouldBeTooLong(t *testing.T) {
	name := "p=1/" + strings.Repeat("x", 1000)
	inWorld(t, likeAWS(), files{"stage/" + name: "n", "wh/t/" + name: "o"}, func(_ *testing.T, w *world) {
		w.refuses(with(appendJob(), func(j *mover.Job) { j.Destination = "warehouse/with/a/long/name" }),
			"S3 allows 1024")
		w.refuses(overwriteJob(), "cannot go to the trash")
		w.must(purgeJob())
	})
}

func TestLoadRefusesArchivedObjects(t *testing.T) {
	for _, path := range []string{"stage/p=1/cold", "wh/t/p=1/cold"} {
		inWorld(t, likeAWS(), tableAndStaging(), func(t *testing.T, w *world) {
			_, err := w.store.Write(t.Context(),
				store.Target{Location: w.root.Join(path), Attributes: store.Attributes{Class: "GLACIER"}}, nil)
			require.NoError(t, err)
			w.refuses(overwriteJob(), "archived")
		})
	}
}

func TestLoadRefusesWhenAListingFails(t *testing.T) {
	for _, prefix := range []string{"stage/", "wh/t/p=2/"} {
		inWorld(t, likeAWS(), tableAndStaging(), func(t *testing.T, w *world) {
			o := w.runWith(t.Context(), overwriteJob(), failing("list", prefix, store.ErrDenied))
			require.ErrorIs(t, o.err, mover.ErrRefused)
			assert.ErrorContains(t, o.err, prefix+": access denied")
			assert.Equal(t, tableAndStaging(), w.read(""))
		})
	}
}

func TestLoadRefusesATableUnderAnotherName(t *testing.T) {
	inWorld(t, likeMinIO(), under("wh/t/", oldTable()), func(_ *testing.T, w *world) {
		w.memory.Alias("access-point", "b")
		w.refuses(with(purgeJob(), func(j *mover.Job) { j.Source = "s3://access-point/top/wh/t" }), "overlap")
	})
	inWorld(t, onDisk(), tableAndStaging(), func(t *testing.T, w *world) {
		require.NoError(t, os.Symlink(w.at("wh/t"), w.at("link")))
		w.refuses(with(purgeJob(), func(j *mover.Job) { j.Source = "link" }), "overlap")
		require.NoError(t, os.Symlink(w.at("stage/p=3"), w.at("wh/t/p=3")))
		w.refuses(purgeJob(), "symbolic links")
	})
}

func TestADryRunReportsThePlanThatARunExecutes(t *testing.T) {
	for _, c := range crashCases() {
		t.Run(c.name, func(t *testing.T) {
			c.try(t, onDisk(), func(t *testing.T, tr trial) {
				before := tr.read("")
				dry := tr.must(with(c.job, func(j *mover.Job) { j.DryRun = true }))
				require.Equal(t, before, tr.read(""))
				wet := tr.must(c.job)
				describe := func(o outcome) []string {
					lines := []string{fmt.Sprint(o.Objects, o.Bytes, o.Partitions, o.Trashed)}
					for _, e := range o.events {
						lines = append(
							lines,
							strings.ReplaceAll(fmt.Sprint(e.Type, e.Source, e.Destination, e.Location, e.Size), o.Job,
								"JOB"),
						)
					}
					return lines
				}
				assert.ElementsMatch(t, describe(wet), describe(dry))
				assert.NotEmpty(t, dry.events)
			})
		})
	}
}

func TestLoadCostFollowsTheJob(t *testing.T) {
	requests := func(otherPartitions, filesEach int) (count int64) {
		initial := files{}
		for i := range otherPartitions {
			initial[fmt.Sprintf("wh/t/p=other%d/f", i)] = "o"
		}
		for i := range filesEach {
			initial[fmt.Sprint("wh/t/p=1/f", i)], initial[fmt.Sprint("stage/p=1/f", i)] = "o", "n"
		}
		inWorld(t, likeAWS(), initial, func(t *testing.T, w *world) {
			var calls atomic.Int64
			require.NoError(t,
				w.runWith(t.Context(), overwriteJob(), func(c call) error { calls.Add(1); return c.send() }).err)
			count = calls.Load()
		})
		return count
	}
	small := requests(0, 10)
	assert.Equal(t, small, requests(5000, 10), "a large table costs no more")
	assert.Equal(t, small+2*20, requests(0, 30), "a file costs its two copies, and no more")
}

func TestTheTrashCanBeTurnedOffOrMoved(t *testing.T) {
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		w.set["fs.trash.interval"] = "0"
		w.must(overwriteJob())
		assert.Empty(t, w.trashed())
		w.refuses(undoJob(), "trash off")
	})
	inEachWorld(t, tableAndStaging(), func(t *testing.T, w *world) {
		w.set["s3mover.trash.root"] = w.at("bin")
		w.must(overwriteJob())
		assert.Empty(t, w.read("wh/.Trash"))
		assert.Subset(t, contents(w.read("bin/")), []string{"old 1a", "old 1b", "old 2a"})
		w.must(undoJob())
		assert.Equal(t, oldTable(), w.read("wh/t/"))
	})
}

func TestUserCapsAreHardAndNamed(t *testing.T) {
	for key, limit := range map[string]int64{
		"hive.mv.files.threads":               1,
		"fs.s3a.threads.max":                  1,
		"hive.load.dynamic.partitions.thread": 2,
	} {
		inWorld(t, likeAWS(), tableAndStaging(), func(t *testing.T, w *world) {
			w.set[key] = "0"
			var copying, most atomic.Int64
			o := w.runWith(t.Context(), appendJob(), func(c call) error {
				if c.operation == "copy" {
					most.Store(max(most.Load(), copying.Add(1)))
					defer copying.Add(-1)
					time.Sleep(time.Millisecond)
				}
				return c.send()
			})
			require.NoError(t, o.err)
			assert.LessOrEqual(t, most.Load(), limit)
			assert.Equal(t, []string{key}, o.HeldBy)
		})
	}
}

func TestAJobGoesOnWhenAFullQueueRejects(t *testing.T) {
	inWorld(t, likeAWS(), tableAndStaging(), func(t *testing.T, w *world) {
		w.set = map[string]string{
			"fs.s3a.threads.max":               "1",
			"fs.s3a.max.total.tasks":           "0",
			"fs.s3a.blocking.executor.enabled": "false",
		}
		require.NoError(t, w.runWith(t.Context(), overwriteJob(), delaying(time.Millisecond)).err)
		assert.Equal(t, overwritten(), w.read("wh/t/"))
	})
}
