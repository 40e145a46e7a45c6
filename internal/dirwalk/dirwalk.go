// Package dirwalk lists a file system as S3 would: in pages, in the byte order of the keys.
package dirwalk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/s3mover/s3mover/store"
)

// Tree is a file system.
type Tree struct {
	ReadDir func(dir store.Location) ([]fs.DirEntry, error)
	// Classify turns an error of ReadDir or of an entry into a store's.
	Classify func(error) error
	// ObjectOf describes a file.
	ObjectOf func(at store.Location, info fs.FileInfo) store.Object
}

// level is a directory's entries that a walk has yet to visit.
type level struct {
	dir     store.Location
	entries []entry
}

// entry has a name that ends in "/" for a directory, which makes its order that of the keys below it.
type entry struct {
	name string
	file fs.DirEntry
}

// List is store.Store's. Its cursor is the walk's stack, so no directory is read twice.
func (t Tree) List(query store.Query) (store.Page, error) {
	var page store.Page
	stack, resumed := query.Cursor.([]level)
	stack = slices.Clone(stack)
	if !resumed {
		first, err := t.firstLevel(query)
		if err != nil {
			return page, err
		}
		stack = []level{first}
	}
	for len(stack) > 0 {
		top := &stack[len(stack)-1]
		if len(top.entries) == 0 {
			stack = stack[:len(stack)-1]
			continue
		}
		if len(page.Objects) == cmp.Or(query.Limit, store.PageSize) {
			page.Next = stack
			break
		}
		next := top.entries[0]
		at := top.dir.Join(next.name)
		top.entries = top.entries[1:]
		object, below, err := t.visit(at, next.file, query)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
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

func (t Tree) firstLevel(query store.Query) (level, error) {
	dir := query.Prefix
	if !dir.IsDir() {
		dir = dir.Parent()
	}
	entries, err := t.read(dir)
	start := query.Prefix.Rel(dir)
	if err == nil && len(entries) == 0 && start == "" {
		return level{dir, []entry{{}}}, nil // An empty directory lists as its own marker.
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return level{}, err
	}
	return level{dir, slices.DeleteFunc(entries, func(e entry) bool { return !strings.HasPrefix(e.name, start) })}, nil
}

// visit returns the entries below at, if the walk should enter it, or else at itself.
func (t Tree) visit(at store.Location, file fs.DirEntry, query store.Query) (store.Object, []entry, error) {
	passed := at.Key <= query.After && (!at.IsDir() || !strings.HasPrefix(query.After, at.Key))
	if passed || at.IsDir() && query.Shallow {
		return store.Object{Location: at}, nil, nil
	}
	if at.IsDir() {
		entries, err := t.read(at)
		return store.Object{Location: at}, entries, err
	}
	info, err := file.Info()
	if err != nil {
		return store.Object{}, nil, t.Classify(err)
	}
	if info.IsDir() {
		return store.Object{}, nil, fmt.Errorf("%w: %s became a directory while it was listed", store.ErrUnavailable, at)
	}
	return t.ObjectOf(at, info), nil, nil
}

func (t Tree) read(dir store.Location) ([]entry, error) {
	files, err := t.ReadDir(dir)
	entries := make([]entry, len(files))
	for i, file := range files {
		if entries[i] = (entry{file.Name(), file}); file.IsDir() {
			entries[i].name += "/"
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return entries, t.Classify(err)
}
