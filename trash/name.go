package trash

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"
	"time"

	"github.com/s3mover/s3mover/store"
)

// A tag has tagWidth letters for each of the first tagLevels directories of a table's path.
const tagWidth, tagLevels = 3, 8

var (
	namePattern = regexp.MustCompile(`^\d{12}-[\w.:+@-]+$`)
	tagPattern  = regexp.MustCompile(`@((?:[a-z2-7]{3})+)$`)
)

// NewName returns the name for the entry of a job on a table. Names sort by time, in UTC.
func NewName(opened time.Time, job string, table store.Location) string {
	return opened.UTC().Format("060102150405") + "-" + job + "@" + tagOf(table)
}

// IsName reports whether name could be an entry's.
func IsName(name string) bool { return namePattern.MatchString(name) }

// Around matches the names of entries that may be of a table at, above or below dir. It spares
// a job the reading of its neighbours' entries. Names from before there were tags all match.
func Around(dir store.Location) func(name string) bool {
	wanted := tagOf(dir)
	return func(name string) bool {
		tag := tagIn(name)
		return strings.HasPrefix(tag, wanted) || strings.HasPrefix(wanted, tag)
	}
}

// Of is Around, for the entries of that very table.
func Of(table store.Location) func(name string) bool {
	wanted := tagOf(table)
	return func(name string) bool {
		tag := tagIn(name)
		return tag == wanted || tag == ""
	}
}

// IsTagged reports whether a name says which table its entry is of.
func IsTagged(name string) bool { return tagIn(name) != "" }

func tagIn(name string) string {
	if match := tagPattern.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

// tagOf hashes a path level by level, so that a directory's tag starts those of the tables below it.
func tagOf(dir store.Location) string {
	levels := append([]string{dir.Bucket}, strings.Split(dir.Dir().Key, "/")...)
	levels = levels[:min(len(levels)-1, tagLevels)]
	var tag strings.Builder
	for _, level := range levels {
		sum := sha256.Sum256([]byte(level))
		tag.WriteString(base32.StdEncoding.EncodeToString(sum[:tagWidth])[:tagWidth])
	}
	return strings.ToLower(tag.String())
}
