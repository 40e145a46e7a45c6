package publish

import (
	"errors"
	"fmt"
	"strings"

	"github.com/s3mover/s3mover/internal/engine/plan"
	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/store"
)

var errUncovered = errors.New("a file that was named like its directory hid it from every listing")

// checkUncovered looks for old files that no listing showed until these were deleted. A job that
// can roll back fails, which hides them again. Any other goes on, and names them as left behind.
func (p *inPlace) checkUncovered(now *snapshot, deleted []plan.File) error {
	if len(deleted) == 0 || !p.files.Traits(now.dir).HidesKeys {
		return nil
	}
	var names transfer.CommonPrefix
	for _, file := range deleted {
		names.Add(string(file.Name))
	}
	objects, err := p.files.List(p.ctx, store.Query{Prefix: now.dir.Join(names.String())})
	if err != nil {
		return err
	}
	for _, object := range objects {
		name := object.Rel(now.dir)
		cover, covered := CoverOf(name, func(name format.Bytes) bool {
			_, found := plan.Find(deleted, name)
			return found
		})
		_, isNew := plan.Find(now.part.New, format.Bytes(name))
		switch {
		case !covered || isNew:
		case p.plan.Purge || p.plan.Policy().FileByFile:
			p.env.Report.Fail(object, fmt.Errorf("%w, so it is still there; s3mover rm removes it", errUncovered))
		default:
			return fmt.Errorf("%s: %w; s3mover rm %s, and run the command again",
				object.Location, errUncovered, now.dir.Join(cover))
		}
	}
	return nil
}

// CoverOf returns the directory of name, if there is one, that was also the name of a file.
func CoverOf(name string, wasFile func(format.Bytes) bool) (cover string, covered bool) {
	for {
		end := strings.LastIndexByte(name, '/')
		if end < 0 {
			return "", false
		}
		name = name[:end]
		if wasFile(format.Bytes(name)) {
			return name, true
		}
	}
}
