package memstore

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/s3mover/s3mover/store"
)

const (
	minPartSize = 5 << 20
	maxParts    = 10_000
)

type upload struct {
	store *Store
	to    store.Target
	// parts is guarded by store.mu.
	parts map[int]content
}

// Upload adds what only a server needs to store.Upload.
type Upload interface {
	store.Upload
	// CompleteIf is Complete with conditions that were not known at the start.
	CompleteIf(absent bool, match string) (string, error)
}

// Begin implements store.Store. Its result is an Upload.
func (s *Store) Begin(_ context.Context, to store.Target) (store.Upload, error) {
	if _, err := s.Encryption(to.Attributes.Encryption); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buckets[to.Bucket] == nil {
		return nil, store.ErrNoBucket
	}
	u := &upload{store: s, to: to, parts: map[int]content{}}
	s.uploads[u] = struct{}{}
	return u, nil
}

// Unfinished counts the uploads that were neither completed nor aborted.
func (s *Store) Unfinished() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.uploads)
}

func (u *upload) WritePart(_ context.Context, part store.Part, data []byte) error {
	return u.add(part.Number, contentOf(data))
}

func (u *upload) CopyPart(_ context.Context, part store.Part, source store.Object) error {
	found, err := u.store.copySource(source)
	if err != nil {
		return err
	}
	data, err := found.slice(part.Offset, part.Size)
	if err != nil {
		return err
	}
	data.digest = data.sum()
	return u.add(part.Number, data)
}

func (u *upload) add(number int, data content) error {
	if number < 1 || number > maxParts || data.size > MaxCopySize {
		return fmt.Errorf("%w: part %d of %d bytes", ErrInvalid, number, data.size)
	}
	u.store.mu.Lock()
	defer u.store.mu.Unlock()
	if _, open := u.store.uploads[u]; !open {
		return store.ErrNotFound
	}
	u.parts[number] = data
	return nil
}

func (u *upload) Complete(context.Context) (string, error) {
	return u.CompleteIf(u.to.IfAbsent, u.to.IfMatch)
}

func (u *upload) CompleteIf(absent bool, match string) (string, error) {
	u.store.mu.RLock()
	_, open := u.store.uploads[u]
	parts := maps.Clone(u.parts)
	u.store.mu.RUnlock()
	if !open {
		return "", store.ErrNotFound
	}
	var whole content
	var digests []byte
	for i, number := range slices.Sorted(maps.Keys(parts)) {
		part := parts[number]
		if part.size < minPartSize && i < len(parts)-1 {
			return "", fmt.Errorf("%w: part %d is too small", ErrInvalid, number)
		}
		if len(part.data) > 0 {
			whole.data = append(append(whole.data, make([]byte, whole.size-int64(len(whole.data)))...), part.data...)
		}
		whole.size += part.size
		digests, _ = hex.AppendDecode(digests, []byte(part.digest))
	}
	whole.digest = whole.sum()
	to := u.to
	to.IfAbsent, to.IfMatch = absent, match
	etag, err := u.store.publish(to, whole, fmt.Sprintf("%s-%d", digestOf(digests), len(parts)))
	if err != nil {
		return "", err
	}
	return etag, u.Abort(context.Background())
}

func (u *upload) Abort(context.Context) error {
	u.store.mu.Lock()
	defer u.store.mu.Unlock()
	delete(u.store.uploads, u)
	return nil
}
