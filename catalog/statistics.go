package catalog

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	filesKey, bytesKey = "numFiles", "totalSize"
	// erasureCodedKey keeps Hive 4 from listing the files itself.
	erasureCodedKey = "numFilesErasureCoded"
	sparkPrefix     = "spark.sql.statistics."
	rowsKey         = "numRows"
	// accurateKey vouches for the row count. Hive removes it, and not the count, when files change.
	accurateKey, accurateRows = "COLUMN_STATS_ACCURATE", `{"BASIC_STATS":"true"}`
)

// Parameters are the properties of a table or partition. Its methods return changed copies.
type Parameters map[string]string

// Statistics count the files that readers see.
type Statistics struct{ Files, Bytes int64 }

// Plus adds two counts.
func (s Statistics) Plus(other Statistics) Statistics {
	return Statistics{s.Files + other.Files, s.Bytes + other.Bytes}
}

// Statistics returns the stored count, if there is one.
func (p Parameters) Statistics() (Statistics, bool) {
	files, filesErr := strconv.ParseInt(p[filesKey], 10, 64)
	bytes, bytesErr := strconv.ParseInt(p[bytesKey], 10, 64)
	return Statistics{files, bytes}, filesErr == nil && bytesErr == nil && files >= 0 && bytes >= 0
}

// Cleared drops all that was derived from the files, for when they have changed.
// With the flag left on, Hive would answer count(*) from the old row count.
func (p Parameters) Cleared() Parameters {
	stale := []string{
		filesKey, bytesKey, erasureCodedKey, rowsKey, accurateKey,
		"rawDataSize", "transient_lastDdlTime", "recordCount",
	}
	cleared := maps.Clone(p)
	maps.DeleteFunc(cleared, func(key, _ string) bool {
		return slices.Contains(stale, key) || strings.HasPrefix(key, sparkPrefix)
	})
	return cleared
}

// With stores a count. If another was stored, the files have changed, and the rest is cleared too.
func (p Parameters) With(s Statistics) Parameters {
	files, bytes := strconv.FormatInt(s.Files, 10), strconv.FormatInt(s.Bytes, 10)
	kept := p
	for key, now := range map[string]string{filesKey: files, bytesKey: bytes, sparkPrefix + bytesKey: bytes} {
		if stored, has := p[key]; has && stored != now {
			kept = p.Cleared()
		}
	}
	with := Parameters{erasureCodedKey: "0"}
	maps.Copy(with, kept)
	with[filesKey], with[bytesKey] = files, bytes
	return with
}

// Rows returns the stored row count, if it is marked as accurate.
func (p Parameters) Rows() (int64, bool) {
	rows, err := strconv.ParseInt(p[rowsKey], 10, 64)
	accurate := p[accurateKey] == "true" || strings.Contains(p[accurateKey], `"BASIC_STATS":"true"`)
	return rows, err == nil && rows >= 0 && accurate
}

// WithRows stores a row count and marks it as accurate, so it must come from every one of the files.
func (p Parameters) WithRows(rows int64) Parameters {
	if stored, has := p.Rows(); has && stored == rows {
		return p
	}
	with := Parameters{}
	maps.Copy(with, p)
	with[rowsKey], with[accurateKey] = strconv.FormatInt(rows, 10), accurateRows
	return with
}
