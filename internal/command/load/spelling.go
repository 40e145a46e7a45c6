package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/partition"
	"github.com/s3mover/s3mover/store"
)

// speller finds how the table already spells a partition, level by level. It
// asks the store only about levels that have more than one likely spelling.
type speller struct {
	files *transfer.Client
	table store.Location
	// tableLevels are those of one of the table's partitions; none if it is empty.
	tableLevels []string
	answers     transfer.Memo[string, string]
}

func (s *speller) resolve(ctx context.Context, path partition.Path) (partition.Path, error) {
	if len(s.tableLevels) == 0 {
		return path, nil
	}
	resolved := ""
	for i, segment := range path.Segments() {
		column, _, _ := strings.Cut(s.tableLevels[i], "=")
		if spellings := partition.Spellings(segment, column); len(spellings) > 1 {
			parent := s.table.Join(resolved)
			var err error
			segment, err = s.answers.Get(resolved+segment, func() (string, error) {
				return s.existing(ctx, parent, spellings)
			})
			if err != nil {
				return "", err
			}
		}
		resolved += segment + "/"
	}
	return partition.Path(resolved), nil
}

// existing returns the spelling that parent has a directory for, or else the first.
func (s *speller) existing(ctx context.Context, parent store.Location, spellings []string) (string, error) {
	firsts := make([]*store.Object, len(spellings))
	err := transfer.Each(len(spellings), func(i int) error {
		page, err := s.files.Page(ctx, store.Query{Prefix: parent.Join(spellings[i] + "/"), Limit: 1})
		if len(page.Objects) > 0 {
			firsts[i] = &page.Objects[0]
		}
		if i > 0 && errors.Is(err, store.ErrBadKey) {
			return nil
		}
		return err
	})
	if err != nil {
		return "", err
	}
	chosen := max(slices.IndexFunc(firsts, func(first *store.Object) bool { return first != nil }), 0)
	for i, first := range firsts {
		if first == nil || i == chosen {
			continue
		}
		// A local file system that folds case shows one directory under both names.
		if !s.files.Traits(parent).Local || first.ETag != firsts[chosen].ETag {
			return "", fmt.Errorf("%s has two directories for one partition, %s and %s; merge them with s3mover mv",
				parent, spellings[chosen], spellings[i])
		}
	}
	return spellings[chosen], nil
}
