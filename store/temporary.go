package store

import (
	"crypto/rand"
	"strings"
)

const (
	temporaryPrefix     = ".s3mover-tmp-"
	randomLength        = 26
	temporaryNameLength = len(temporaryPrefix) + randomLength
)

// TemporaryName returns a fresh hidden name for an unfinished file or a probe.
func TemporaryName() string { return temporaryPrefix + rand.Text()[:randomLength] }

// IsTemporary reports whether l has a name made by TemporaryName. Only a killed
// process leaves one behind, and it is never the only copy of anything.
func (l Location) IsTemporary() bool { return strings.HasPrefix(l.Name(), temporaryPrefix) }
