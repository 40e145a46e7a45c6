// Package dirwalk lists a tree of directories as S3 would: in pages, in the byte order of the keys.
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

// Entry is a file or, if its name ends in "/", a directory. That makes the order of names that of the keys below them.
type Entry struct {
	Name string
	// Object describes a file, which is at that location.
	Object func(at store.Location) (store.Object, error)
}

// ReadDir returns a directory's entries in any order, or store.ErrNotFound. It may
// leave out those whose names do not begin with start.
type ReadDir func(dir store.Location, start string) ([]Entry, error)

// ObjectOf describes a file or directory of a file system, given how to make a file's ETag.
func ObjectOf(at store.Location, info fs.FileInfo, etagOf func(fs.FileInfo) string) store.Object {
	if info.IsDir() {
		return store.Object{Location: at.Dir()}
	}
	object := store.Object{Location: at, Size: info.Size(), ETag: etagOf(info), Modified: info.ModTime()}
	if !info.Mode().IsRegular() {
		object.Unreadable = store.ErrNotRegular
	}
	return object
}

// EntryOf adapts an entry of a file system, given also how to classify its errors.
func EntryOf(file fs.DirEntry, etagOf func(fs.FileInfo) string, classify func(error) error) Entry {
	if file.IsDir() {
		return Entry{Name: file.Name() + "/"}
	}
	return Entry{file.Name(), func(at store.Location) (store.Object, error) {
		info, err := file.Info()
		if err != nil {
			return store.Object{}, classify(err)
		}
		if info.IsDir() {
			changed := fmt.Errorf("%w: %s became a directory while it was listed", store.ErrUnavailable, at)
			return store.Object{}, store.Settled(changed)
		}
		return ObjectOf(at, info, etagOf), nil
	}}
}

// level is a directory's entries that a walk has yet to visit.
type level struct {
	dir     store.Location
	entries []Entry
}

// List is store.Store's. Its cursor is the walk's stack, so no directory is read twice.
func (read ReadDir) List(query store.Query) (store.Page, error) {
	page := store.Page{Walked: true}
	stack, resumed := query.Cursor.([]level)
	stack = slices.Clone(stack)
	if !resumed {
		first, err := read.firstLevel(query)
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
		at := top.dir.Join(next.Name)
		top.entries = top.entries[1:]
		object, below, err := read.visit(at, next, query)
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

func (read ReadDir) firstLevel(query store.Query) (level, error) {
	dir := query.Prefix
	if !dir.IsDir() {
		dir = dir.Parent()
	}
	start := query.Prefix.Rel(dir)
	entries, err := read.sorted(dir, start)
	if err == nil && len(entries) == 0 && start == "" {
		return level{dir, []Entry{{}}}, nil // An empty directory lists as its own marker.
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return level{}, err
	}
	return level{dir, slices.DeleteFunc(entries, func(e Entry) bool { return !strings.HasPrefix(e.Name, start) })}, nil
}

// visit returns the entries below at, if the walk should enter it, or else at itself.
func (read ReadDir) visit(at store.Location, file Entry, query store.Query) (store.Object, []Entry, error) {
	passed := at.Key <= query.After && (!at.IsDir() || !strings.HasPrefix(query.After, at.Key))
	if passed || at.IsDir() && query.Shallow {
		return store.Object{Location: at}, nil, nil
	}
	if at.IsDir() {
		entries, err := read.sorted(at, "")
		return store.Object{Location: at}, entries, err
	}
	object, err := file.Object(at)
	return object, nil, err
}

func (read ReadDir) sorted(dir store.Location, start string) ([]Entry, error) {
	entries, err := read(dir, start)
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}
