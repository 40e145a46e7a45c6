package store

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

const (
	// MaxKeyLength is S3's limit, in bytes.
	MaxKeyLength = 1024
	// maxSegmentLength is the limit, in bytes, of common local file systems, of MinIO and, by default, of HDFS.
	maxSegmentLength = 255
	// HDFS's limits for a whole path.
	maxHDFSPathLength, maxHDFSDepth = 8000, 1000
)

// Check returns ErrBadKey for a key that its store cannot hold, or that would land somewhere other
// than where it reads. On a file system, a temporary name must fit into the same directory too.
func (l Location) Check() error {
	if !l.IsLocal() && !utf8.ValidString(l.Key) {
		return fmt.Errorf("%w: %q is not valid UTF-8, which S3 and HDFS require", ErrBadKey, l.Key)
	}
	if err := l.CheckForm(); err != nil {
		return err
	}
	if l.IsS3() {
		return nil
	}
	if err := l.CheckSegmentLengths(); err != nil {
		return err
	}
	if l.IsLocal() {
		return l.checkPathLength(unix.PathMax - 1) // PathMax counts the closing NUL.
	}
	if depth := strings.Count(l.Bare().Key, "/") + 1; depth >= maxHDFSDepth {
		return fmt.Errorf("%w: a path of %d levels is too deep for HDFS", ErrBadKey, depth)
	}
	return l.checkPathLength(maxHDFSPathLength)
}

// CheckForm is the part of Check that stored locations must meet: a job's records
// have to open even if they name a file that the job then failed to write.
func (l Location) CheckForm() error {
	if l.IsS3() && len(l.Key) > MaxKeyLength {
		return fmt.Errorf("%w: the key has %d bytes, and S3 allows %d", ErrBadKey, len(l.Key), MaxKeyLength)
	}
	if l.IsS3() || l.Key == "" {
		return nil
	}
	forbidden := "\x00"
	if !l.IsLocal() {
		forbidden += ":"
	}
	for segment := range strings.SplitSeq(l.Bare().Key, "/") {
		if segment == "" || segment == "." || segment == ".." || strings.ContainsAny(segment, forbidden) {
			return fmt.Errorf("%w: a path on this file system cannot have the segment %q", ErrBadKey, segment)
		}
	}
	return nil
}

// CheckSegmentLengths returns ErrBadKey for a name that no file system holds. Check includes
// it, except on S3, where it applies only to stores that keep their objects as files.
func (l Location) CheckSegmentLengths() error {
	for segment := range strings.SplitSeq(l.Key, "/") {
		if len(segment) > maxSegmentLength {
			return fmt.Errorf("%w: a name in the path has %d bytes, and the store allows %d",
				ErrBadKey, len(segment), maxSegmentLength)
		}
	}
	return nil
}

func (l Location) checkPathLength(limit int) error {
	length := len("/") + max(len(l.Bare().Key), len(l.Parent().Key)+temporaryNameLength)
	if length > limit {
		return fmt.Errorf("%w: the path is too long: it needs %d bytes, and the file system allows %d",
			ErrBadKey, length, limit)
	}
	return nil
}
