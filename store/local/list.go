package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/store"
)

// level is a directory's entries that a walk has yet to visit. Directories end
// in "/", which makes their order that of the keys below them.
type level struct {
	dir   store.Location
	names []string
}

// List implements store.Store. Its cursor is the walk's stack, so no directory is read twice.
func (s *Store) List(_ context.Context, query store.Query) (store.Page, error) {
	var page store.Page
	stack, resumed := query.Cursor.([]level)
	stack = slices.Clone(stack)
	if !resumed {
		first, err := firstLevel(query)
		if err != nil {
			return page, err
		}
		stack = []level{first}
	}
	for len(stack) > 0 {
		top := &stack[len(stack)-1]
		if len(top.names) == 0 {
			stack = stack[:len(stack)-1]
			continue
		}
		if len(page.Objects) == cmp.Or(query.Limit, store.PageSize) {
			page.Next = stack
			break
		}
		at := top.dir.Join(top.names[0])
		top.names = top.names[1:]
		object, below, err := visit(at, query)
		if err = classify(err); err != nil && !errors.Is(err, store.ErrNotFound) {
			return store.Page{}, err
		}
		if len(below) > 0 {
			stack = append(stack, level{at, below})
		} else if err == nil && object.Key > query.After {
			page.Objects = append(page.Objects, object)
		}
	}
	return page, nil
}

func firstLevel(query store.Query) (level, error) {
	dir := query.Prefix
	if !dir.IsDir() {
		dir = dir.Parent()
	}
	if _, err := pathOf(dir.Join("entry")); err != nil {
		return level{}, err
	}
	names, err := readNames(dir)
	start := query.Prefix.Rel(dir)
	if err == nil && len(names) == 0 && start == "" {
		return level{dir, []string{""}}, nil // An empty directory lists as its own marker.
	}
	if err = classify(err); err != nil && !errors.Is(err, store.ErrNotFound) {
		return level{}, err
	}
	return level{dir, slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, start) })}, nil
}

// visit returns the names below at, if the walk should enter it, or else at itself.
func visit(at store.Location, query store.Query) (store.Object, []string, error) {
	passed := at.Key <= query.After && (!at.IsDir() || !strings.HasPrefix(query.After, at.Key))
	if passed || at.IsDir() && query.Shallow {
		return store.Object{Location: at}, nil, nil
	}
	if at.IsDir() {
		names, err := readNames(at)
		return store.Object{Location: at}, names, err
	}
	info, err := os.Lstat(at.String())
	if err != nil {
		return store.Object{}, nil, err
	}
	if info.IsDir() {
		return store.Object{}, nil, fmt.Errorf("%w: %s became a directory while it was listed", store.ErrUnavailable, at)
	}
	return objectOf(at, info), nil, nil
}

func readNames(dir store.Location) ([]string, error) {
	entries, err := os.ReadDir(dir.String())
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
		if entry.Type() == fs.ModeDir {
			names[i] += "/"
		}
	}
	slices.Sort(names)
	return names, err
}
