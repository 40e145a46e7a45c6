// Package unfinished knows the traces that writers leave in their output until they have committed it.
package unfinished

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/internal/partition"
)

// Sign is a key that shows a writer to have failed, or to be still running.
type Sign struct {
	Key string
	// Writer names what leaves such keys.
	Writer string
}

// maxSigns is how many signs of each weight are kept.
const maxSigns = 3

// Watch gathers the signs among the keys of one directory tree, given in any order. The zero value is ready.
type Watch struct {
	succeeded bool
	// firm signs hold whatever else is there. A _SUCCESS file outweighs the weak ones: their
	// writers put it there last, and a task that lost a race can leave its attempt behind.
	firm, weak []Sign
	// Databricks marks each directory that a transaction writes to, once at its start and once at its commit.
	started, committed map[string]bool
}

// Add takes a key below the top of the tree. That of an empty directory ends in "/".
func (w *Watch) Add(key string) {
	dir, name := path.Split(key)
	for level := range strings.SplitSeq(dir, "/") {
		writer, commitsWithSuccess := workDirectoryOf(level)
		switch {
		case writer == "":
			continue
		case commitsWithSuccess:
			w.weak = keep(w.weak, Sign{key, writer + ", and there is no " + partition.SuccessFile})
		case name != "":
			// These writers often leave their work directory behind, but empty.
			w.firm = keep(w.firm, Sign{key, writer})
		}
		return
	}
	if partition.HiddenPart(dir) != "" {
		return
	}
	if writer := workFileOf(name); writer != "" {
		w.firm = keep(w.firm, Sign{key, writer})
	}
	w.succeeded = w.succeeded || key == partition.SuccessFile
	if strings.HasPrefix(name, "_started_") {
		w.started = with(w.started, key)
	} else if transaction, found := strings.CutPrefix(name, "_committed_"); found {
		w.committed = with(w.committed, dir+"_started_"+transaction)
	}
}

// Succeeded reports whether the tree has a _SUCCESS file at its top.
func (w *Watch) Succeeded() bool { return w.succeeded }

// Signs returns the first few signs, or none if the output looks finished.
func (w *Watch) Signs() []Sign {
	signs := slices.Clone(w.firm)
	for _, key := range slices.Sorted(maps.Keys(w.started)) {
		if !w.committed[key] {
			signs = keep(signs, Sign{key, "a Databricks transaction that has no _committed_ file"})
		}
	}
	if !w.succeeded {
		signs = append(signs, w.weak...)
	}
	return signs[:min(len(signs), maxSigns)]
}

func keep(signs []Sign, sign Sign) []Sign {
	if len(signs) == maxSigns {
		return signs
	}
	return append(signs, sign)
}

func with(set map[string]bool, key string) map[string]bool {
	if set == nil {
		set = map[string]bool{}
	}
	set[key] = true
	return set
}

// workDirectoryOf names the writer that keeps uncommitted files in a directory of this name, if any does.
func workDirectoryOf(name string) (writer string, commitsWithSuccess bool) {
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	switch {
	case name == "_temporary":
		return "Hadoop's or Spark's file committer", true
	case name == "__magic" || starts("__magic_job-"):
		return "the S3A magic committer", true
	case starts(".emrfs_staging"):
		return "EMR's committer", true
	case starts("_SCRATCH") || starts("_DYN"):
		return "HCatalog", true
	case starts(".spark-staging-"):
		return "Spark's dynamic partition overwrite", false
	case starts(".hive-staging") || starts("_tmp.") || starts("_task_tmp."):
		return "Hive", false
	case name == "_impala_insert_staging":
		return "Impala", false
	case starts(".staging_"):
		return "Flink", false
	case starts(".temp-beam") || starts("beam-temp-"):
		return "Beam", false
	case name == "+tmp":
		return "Kafka Connect", false
	}
	return "", false
}

// workFileOf names the writer that gives a file such a name until it is whole, if any does.
func workFileOf(name string) string {
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	ends := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	switch {
	case ends(".crc") || ends(partition.FolderSuffix):
		return "" // These can outlive what they belong to.
	case strings.Contains(name, ".inprogress") || ends(".in-progress") || starts("_part-") && ends(".pending"),
		starts("_part-") && strings.Contains(name, "_tmp_"):
		return "Flink"
	case starts("_tmp."):
		return "Hive"
	case starts(".tmp-sort.") || starts(".tmp.presto."):
		return "Trino or Presto"
	case starts(".distcp.tmp."):
		return "DistCp"
	case ends("._COPYING_"):
		return "a copy by hadoop fs"
	case ends(".partial"):
		return "a copy by rclone"
	case ends(".tmp") && partition.HiddenPart(name) == "":
		return "Flume, or another writer that renames a file once it is whole"
	}
	return ""
}
