// Package tuning works out which Hive and Spark settings a table's sizes call for.
package tuning

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

const (
	// MagicSize is how much of a file's start tells its format.
	MagicSize = 64

	// The engines' defaults.
	tezLimit, sparkLimit, maxReducers = 10_000_000, 10 << 20, 1009
	// largestBroadcast is the most that is advised: every task holds the table in memory, at several times this size.
	largestBroadcast = 512_000_000
	partitionsShown  = 10
)

// Partition is the size of one partition, or of a table without any.
type Partition = struct {
	Name  string `json:"partition"`
	Files int64  `json:"files"`
	Bytes int64  `json:"size"`
}

// Limits are the settings to measure against.
type Limits struct{ MapJoin, PerReducer int64 }

// Report describes a table. Its types have no names of their own, so that package mover can spell them out.
type Report = struct {
	Format     string `json:"format"`
	SmallFiles int64  `json:"small_files"`
	// Skew is the largest partition's size over the median's.
	Skew        float64     `json:"skew"`
	MedianBytes int64       `json:"median_partition_size"`
	Largest     []Partition `json:"largest"`
	// MapJoin and Broadcast tell whether Hive and Spark would hold the table in memory as they are set.
	MapJoin   bool `json:"map_join"`
	Broadcast bool `json:"broadcast"`
	// Threshold is a limit that it would fit, with a tenth to grow; 0 if it is too large for any.
	Threshold int64    `json:"threshold"`
	Reducers  int64    `json:"reducers"`
	Advice    []Advice `json:"advice"`
}

// Advice is a finding, and the statements that act on it, if any are needed.
type Advice = struct {
	Why string   `json:"why"`
	Set []string `json:"set,omitempty"`
}

// Advise takes the partitions, which it sorts, the number of small files, and the start of one file.
func Advise(partitions []Partition, smallFiles int64, start []byte, limits Limits) Report {
	var files, size int64
	for _, p := range partitions {
		files, size = files+p.Files, size+p.Bytes
	}
	slices.SortStableFunc(partitions, func(a, b Partition) int { return cmp.Compare(b.Bytes, a.Bytes) })
	largest := append([]Partition{}, partitions[:min(len(partitions), partitionsShown)]...)
	r := Report{
		Format: formatOf(start), SmallFiles: smallFiles, Largest: largest,
		MapJoin: size <= limits.MapJoin, Broadcast: size <= sparkLimit,
		Reducers: max((size-1)/max(limits.PerReducer, 1)+1, 1),
	}
	if len(partitions) > 0 {
		r.MedianBytes = partitions[len(partitions)/2].Bytes
		r.Skew = float64(partitions[0].Bytes) / float64(max(r.MedianBytes, 1))
	}
	adviseJoin(&r, size, limits.MapJoin)
	adviseReducers(&r, limits.PerReducer)
	if r.Format == "text" && r.Reducers > 1 {
		advise(&r, "It is a large text table, so what passes between stages is worth compressing.",
			set("hive.exec.compress.intermediate", true), set("mapreduce.map.output.compress", true))
	}
	if smallFiles > files/2 && files > 2*int64(len(partitions)) {
		advise(&r, "Most of its files are small; have its writer merge them.",
			set("hive.merge.mapredfiles", true), set("hive.merge.tezfiles", true))
	}
	return r
}

func adviseJoin(r *Report, size, hiveLimit int64) {
	shown := humanize.Bytes(uint64(size))
	if size > max(largestBroadcast, hiveLimit) {
		advise(r, fmt.Sprintf("At %s it is too large for a map join or a broadcast.", shown))
		return
	}
	r.Threshold = (size + size/10 + 999_999) / 1_000_000 * 1_000_000
	for _, engine := range []struct {
		join, key string
		limit     int64
	}{
		{"Hive's map join", "hive.mapjoin.smalltable.filesize", hiveLimit},
		{"a map join on Tez", "hive.auto.convert.join.noconditionaltask.size", tezLimit},
		{"Spark's broadcast join", "spark.sql.autoBroadcastJoinThreshold", sparkLimit},
	} {
		finding := fmt.Sprintf("the limit of %s for %s.", humanize.Bytes(uint64(engine.limit)), engine.join)
		if size <= engine.limit {
			advise(r, "It fits "+finding)
		} else {
			advise(r, fmt.Sprintf("At %s it misses %s", shown, finding), set(engine.key, r.Threshold))
		}
	}
}

func adviseReducers(r *Report, perReducer int64) {
	statements := []string{set("mapreduce.job.reduces", r.Reducers)}
	switch {
	case r.Reducers == 1:
		statements = nil
	case r.Reducers > maxReducers:
		statements = append(statements, set("hive.exec.reducers.max", r.Reducers))
	}
	why := fmt.Sprintf("Reducers for a full scan, at %s each: %d.", humanize.Bytes(uint64(perReducer)), r.Reducers)
	advise(r, why, statements...)
}

func advise(r *Report, why string, statements ...string) {
	r.Advice = append(r.Advice, Advice{why, statements})
}

func set(key string, value any) string { return fmt.Sprintf("SET %s=%v;", key, value) }

// formatOf goes by content, since Hive's files have no extension.
func formatOf(start []byte) string {
	formats := map[string]string{
		"PAR1": "parquet", "ORC": "orc", "Obj\x01": "avro", "SEQ": "sequence", "\x1f\x8b": "text", "BZh": "text",
	}
	for magic, format := range formats {
		if bytes.HasPrefix(start, []byte(magic)) {
			return format
		}
	}
	// The last character may have been cut.
	if len(start) > 0 && !bytes.ContainsRune(start, 0) && utf8.Valid(start[:max(len(start)-utf8.UTFMax, 0)]) {
		return "text"
	}
	return "unknown"
}
