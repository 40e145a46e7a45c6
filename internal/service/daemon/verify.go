package daemon

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/s3mover/s3mover/internal/format"
)

// openVerified opens or makes a state file. It reads all of an existing one, and changes nothing in it.
//
// bbolt maps the file and trusts its pages, so damage shows as a panic or a memory
// fault. Here both become errors, so that no later use of the file can meet them.
func openVerified(path string) (db *bolt.DB, err error) {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return nil, format.Damaged(errors.New("it is empty"))
	}
	usual := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(usual)
	defer func() {
		if cause := recover(); cause != nil {
			err = format.Damaged(fmt.Errorf("a page cannot be read: %.200v", cause))
		}
		if err != nil && db != nil {
			_ = db.Close()
		}
	}()
	db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout})
	_, fromSystem := errors.AsType[syscall.Errno](err)
	if fromSystem || errors.Is(err, bolterrors.ErrTimeout) {
		return nil, err
	}
	if err != nil {
		return nil, format.Damaged(err)
	}
	return db, db.View(verify)
}

func verify(tx *bolt.Tx) error {
	for _, step := range []func(*bolt.Tx) error{verifySize, verifyPages, verifyContent, verifyTree} {
		if err := step(tx); err != nil {
			return err
		}
	}
	return nil
}

func verifySize(tx *bolt.Tx) error {
	info, err := os.Stat(tx.DB().Path())
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return format.Damaged(fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), tx.Size()))
	}
	return nil
}

// verifyPages finds the damage that reading every value would not: lengths
// that bbolt follows until memory runs out, or only in a later write.
func verifyPages(tx *bolt.Tx) error {
	const metaPages = 2
	content, err := os.ReadFile(tx.DB().Path())
	if err != nil {
		return err
	}
	pageSize := tx.DB().Info().PageSize
	pages := int(tx.Size()) / pageSize
	for id := metaPages; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			continue
		}
		last := id + page.OverflowCount
		if last >= pages {
			return format.Damaged(fmt.Errorf("page %d runs past the end", id))
		}
		data := content[id*pageSize : (last+1)*pageSize]
		if page.Type != "freelist" && !soundElements(data, page.Type, id, page.Count) {
			return format.Damaged(fmt.Errorf("page %d has a broken element", id))
		}
		id = last
	}
	return nil
}

// soundElements reports whether each element of a page has its data within the page.
//
// Elements follow the page's header, and are four 32-bit words. In a leaf they are flags, the data's offset from
// the element, and the lengths of key and value. In a branch they are the offset, the key's length, and a child.
func soundElements(page []byte, pageType string, id, count int) bool {
	const headerSize, elementSize = 16, 16
	if headerSize+count*elementSize > len(page) {
		return false
	}
	for i := range count {
		element := page[headerSize+i*elementSize:]
		word := func(n int) int { return int(binary.NativeEndian.Uint32(element[4*n:])) }
		offset, keyLength, valueLength := word(1), word(2), word(3)
		if pageType == "branch" {
			offset, keyLength, valueLength = word(0), word(1), 0
			if child := binary.NativeEndian.Uint64(element[8:]); child == uint64(id) {
				return false
			}
		}
		if keyLength == 0 || offset+keyLength+valueLength > len(element) {
			return false
		}
	}
	return true
}

func verifyContent(tx *bolt.Tx) error {
	if name, _ := tx.Cursor().First(); name == nil {
		return nil // A daemon died between making the file and preparing it.
	}
	if tx.Bucket([]byte(metaBucket)) == nil {
		return format.Damaged(errors.New("it does not say what format it has"))
	}
	tag := tx.Bucket([]byte(metaBucket)).Get([]byte(formatKey))
	if err := stateFormat().Decode(tag, new(format.Tag)); err != nil {
		return err
	}
	anyKey := func(string, string) bool { return true }
	if err := verifyBucket(tx, keysBucket, anyKey); err != nil {
		return err
	}
	anyTable := func(string, served) bool { return true }
	if err := verifyBucket(tx, tablesBucket, anyTable); err != nil {
		return err
	}
	return verifyBucket(tx, jobsBucket, func(id string, record Record) bool {
		return record.ID == id && slices.Contains([]State{Queued, Running, Succeeded, Failed, Canceled}, record.State)
	})
}

// verifyBucket looks up each value by its key, which also reads the pages that lead to it.
func verifyBucket[T any](tx *bolt.Tx, name string, sound func(key string, value T) bool) error {
	bucket := tx.Bucket([]byte(name))
	if bucket == nil {
		return format.Damaged(fmt.Errorf("it has no bucket %q", name))
	}
	return bucket.ForEach(func(key, _ []byte) error {
		if len(key) == 0 || len(key) > bolt.MaxKeySize {
			return format.Damaged(fmt.Errorf("a key in %q has an impossible length", name))
		}
		value, err := get[T](tx, name, string(key))
		if err != nil || !sound(string(key), value) {
			return format.Damaged(fmt.Errorf("%.64q in %q cannot be read", key, name))
		}
		return nil
	})
}

// verifyTree runs bbolt's own check. That has a goroutine of its own, where a
// fault would be fatal, so verifyContent must have read the pages first.
func verifyTree(tx *bolt.Tx) error {
	var first error
	for err := range tx.Check() {
		if first == nil {
			first = err
		}
	}
	return format.Damaged(first)
}
