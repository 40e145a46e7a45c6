package layout

import (
	"strings"

	"github.com/s3mover/s3mover/internal/partition"
)

// DirCursor follows keys in order, and tells which directories each is the first key of.
// Its zero value is at the start.
type DirCursor struct{ last string }

// Enter returns the directories above key, each ending in "/", that no earlier key was in.
func (c *DirCursor) Enter(key string) (entered []string) {
	parent := key[:strings.LastIndexByte(key, '/')+1]
	for dir := parent; !strings.HasPrefix(c.last, dir); {
		entered = append(entered, dir)
		dir = dir[:strings.LastIndexByte(dir[:len(dir)-1], '/')+1]
	}
	c.last = parent
	return entered
}

// MayBeTable reports whether a directory that Enter gave could have claims and plans of its own, as no partition has.
func MayBeTable(dir string) bool {
	name := dir[strings.LastIndexByte(dir[:len(dir)-1], '/')+1:]
	return !partition.HasLevel(name)
}
