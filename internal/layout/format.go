// Package layout reads what a table's keys say of it: which format it has, and which partitions.
package layout

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/s3mover/s3mover/store"
)

var (
	acidPattern    = regexp.MustCompile(`(^|/)(base_\d+|(delete_)?delta_\d+_\d+(_\d+)?)(_v\d+)?/`)
	icebergPattern = regexp.MustCompile(`(^|/)metadata/[^/]+\.metadata\.json(\.gz)?$`)
)

// FormatOf names the table format that a key gives away, or returns "" for a key of a plain Hive table.
func FormatOf(key string) string {
	within := func(dir string) bool { return strings.HasPrefix(key, dir) || strings.Contains(key, "/"+dir) }
	switch {
	case !strings.Contains(key, "/"):
		return ""
	case within("_delta_log/"):
		return "a Delta table"
	case within(".hoodie/"):
		return "a Hudi table"
	case within("_spark_metadata/"):
		return "a Spark streaming sink"
	case within("metadata/") && icebergPattern.MatchString(key):
		return "an Iceberg table"
	case (within("base_") || within("delta_") || within("delete_delta_")) && acidPattern.MatchString(key):
		return "a Hive ACID table"
	}
	return ""
}

// FormatPrefixes lists where the table formats keep their logs. Iceberg's metadata
// files start with a zero or a v, and manifests may crowd out either.
func FormatPrefixes() []string {
	return []string{"_delta_log/", ".hoodie/", "_spark_metadata/", "metadata/", "metadata/v"}
}

// CheckPlain refuses a directory of which a key below it shows that it is not a plain Hive table.
func CheckPlain(dir store.Location, key string) error {
	if format := FormatOf(key); format != "" {
		return fmt.Errorf("%s is %s (it has %s), which only its own writer may change", dir, format, key)
	}
	return nil
}
