// Package memstore is an in-memory S3 for tests and benchmarks. It is as strict
// as AWS unless told to be like another store.
package memstore

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/s3mover/s3mover/store"
)

// MaxCopySize is the most that one request can copy.
const MaxCopySize = 5 << 30

// ErrInvalid is a request that S3 would refuse as malformed.
var ErrInvalid = errors.New("invalid request")

// Quirks are the ways in which real stores differ.
type Quirks struct {
	// IgnoreConditions makes writes and deletes unconditional. A copy is still pinned to its source.
	IgnoreConditions bool
	// IgnorePins makes copies take whatever the source is now.
	IgnorePins bool
	// OpaqueETags gives every write a new ETag, as KMS does.
	OpaqueETags bool
	// DefaultEncryption is applied to writes that ask for none. Without it and
	// without CanEncrypt, writes that ask for some are refused.
	DefaultEncryption string
	CanEncrypt        bool
	// HidesKeys is MinIO's way: an object "a" keeps everything under "a/" out of the listings
	// that start at "a/" or above it. The hidden keys can still be read, written and deleted.
	HidesKeys bool
	// Versioned only sets the trait of that name: no older version is kept.
	Versioned bool
}

// Store implements store.Store.
type Store struct {
	quirks Quirks

	mu      sync.RWMutex
	buckets map[string]*btree.Map[string, *object]
	uploads map[*upload]struct{}
	writes  int
}

// object never changes once stored.
type object struct {
	content
	etag       string
	modified   time.Time
	attributes store.Attributes
}

// content is data followed by zeros up to size, so that a test can afford objects of any size.
type content struct {
	data []byte
	size int64
	// digest is the MD5, if known.
	digest string
}

// New returns a store with these empty buckets.
func New(quirks Quirks, buckets ...string) *Store {
	s := &Store{quirks: quirks, buckets: map[string]*btree.Map[string, *object]{}, uploads: map[*upload]struct{}{}}
	for _, bucket := range buckets {
		s.MakeBucket(bucket)
	}
	return s
}

// MakeBucket adds an empty bucket, in place of any of that name.
func (s *Store) MakeBucket(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buckets[name] = new(btree.Map[string, *object])
}

// Alias gives a bucket a second name, as an access point does.
func (s *Store) Alias(name, bucket string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buckets[name] = s.buckets[bucket]
}

// WriteZeros stores an object of size zero bytes without holding them.
func (s *Store) WriteZeros(to store.Target, size int64) (string, error) {
	return s.publish(to, content{size: size, digest: content{size: size}.sum()}, "")
}

// Traits implements store.Store. A bucket that is named like an HDFS cluster behaves like one.
func (s *Store) Traits(at store.Location) store.Traits {
	_, inHDFS := at.NameNode()
	return store.Traits{
		Directories: inHDFS, Renames: inHDFS,
		Conditions: !s.quirks.IgnoreConditions, HidesKeys: s.quirks.HidesKeys, Versioned: s.quirks.Versioned,
	}
}

// Stat implements store.Store.
func (s *Store) Stat(_ context.Context, at store.Location) (store.Object, error) {
	found, err := s.get(store.Object{Location: at})
	if err != nil {
		return store.Object{}, err
	}
	return found.at(at), nil
}

// Describe implements store.Store.
func (s *Store) Describe(_ context.Context, source store.Object) (store.Attributes, error) {
	found, err := s.get(source)
	if err != nil {
		return store.Attributes{}, err
	}
	attributes := found.attributes
	attributes.Class = cmp.Or(source.Class, attributes.Class)
	return attributes, nil
}

// Read implements store.Store.
func (s *Store) Read(_ context.Context, source store.Object, offset int64, into []byte) error {
	found, err := s.get(source)
	if err != nil {
		return err
	}
	part, err := found.slice(offset, int64(len(into)))
	clear(into[copy(into, part.data):])
	return err
}

// Write implements store.Store.
func (s *Store) Write(_ context.Context, to store.Target, data []byte) (string, error) {
	return s.publish(to, contentOf(data), "")
}

// Copy implements store.Store.
func (s *Store) Copy(ctx context.Context, source store.Object, to store.Target) (string, error) {
	if s.Traits(to.Location).Renames {
		return "", store.ErrUnsupported
	}
	return s.CopyWith(ctx, source, to, func(kept store.Attributes) store.Attributes {
		kept.Class = source.Class
		return kept
	})
}

// Rename implements store.Store.
func (s *Store) Rename(_ context.Context, source store.Object, to store.Target) error {
	if !s.Traits(to.Location).Renames {
		return store.ErrUnsupported
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	bucket := s.buckets[to.Bucket]
	moving, exists := bucket.Get(source.Key)
	found, taken := bucket.Get(to.Key)
	switch {
	case taken && found.etag == source.ETag:
		return nil
	case !exists:
		return store.ErrNotFound
	case moving.etag != source.ETag || taken && (to.IfAbsent || to.IfMatch != "" && found.etag != to.IfMatch):
		return store.ErrPrecondition
	}
	bucket.Delete(source.Key)
	bucket.Set(strings.Clone(to.Key), moving)
	return nil
}

// CopyWith is a Copy whose attributes are what change makes of the source's.
func (s *Store) CopyWith(
	_ context.Context, source store.Object, to store.Target, change func(store.Attributes) store.Attributes,
) (string, error) {
	found, err := s.copySource(source)
	if err != nil {
		return "", err
	}
	if found.size > MaxCopySize {
		return "", fmt.Errorf("%w: the copy source is larger than 5 GiB", ErrInvalid)
	}
	to.Attributes = change(found.attributes)
	return s.publish(to, found.content, "")
}

// Delete implements store.Store.
func (s *Store) Delete(_ context.Context, objects []store.Object) (map[int]error, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(objects) == 0 || len(objects) > store.PageSize {
		return nil, fmt.Errorf("%w: %d keys", ErrInvalid, len(objects))
	}
	bucket, failures := s.buckets[objects[0].Bucket], map[int]error{}
	if bucket == nil {
		return nil, store.ErrNoBucket
	}
	for i, doomed := range objects {
		found, exists := bucket.Get(doomed.Key)
		if exists && doomed.ETag != "" && doomed.ETag != found.etag && !s.quirks.IgnoreConditions {
			failures[i] = store.ErrPrecondition
		} else {
			bucket.Delete(doomed.Key)
		}
	}
	return failures, nil
}

func (s *Store) get(source store.Object) (*object, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	bucket := s.buckets[source.Bucket]
	if bucket == nil {
		return nil, store.ErrNoBucket
	}
	found, ok := bucket.Get(source.Key)
	if !ok {
		return nil, store.ErrNotFound
	}
	if source.ETag != "" && source.ETag != found.etag {
		return nil, store.ErrPrecondition
	}
	return found, nil
}

func (s *Store) copySource(source store.Object) (*object, error) {
	if s.quirks.IgnorePins {
		source.ETag = ""
	}
	found, err := s.get(source)
	if err != nil {
		return nil, err
	}
	return found, found.at(source.Location).Unreadable
}

// Encryption returns how the store would encrypt a write that asks for wanted.
func (s *Store) Encryption(wanted store.Encryption) (store.Encryption, error) {
	if wanted.Algorithm == "" {
		return store.Encryption{Algorithm: s.quirks.DefaultEncryption}, nil
	}
	if !s.quirks.CanEncrypt && s.quirks.DefaultEncryption == "" {
		return wanted, store.ErrUnsupported
	}
	return wanted, nil
}

// publish stores content under etag, or by default under its digest.
func (s *Store) publish(to store.Target, data content, etag string) (_ string, err error) {
	if to.Attributes.Encryption, err = s.Encryption(to.Attributes.Encryption); err != nil {
		return "", err
	}
	to.Attributes.Class, to.Attributes.Foreign = to.ClassFor(to.Attributes.Class), false
	if err := to.Check(); err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	bucket := s.buckets[to.Bucket]
	if bucket == nil {
		return "", store.ErrNoBucket
	}
	found, exists := bucket.Get(to.Key)
	unmet := to.IfAbsent && exists || to.IfMatch != "" && (!exists || found.etag != to.IfMatch)
	if unmet && !s.quirks.IgnoreConditions {
		return "", store.ErrPrecondition
	}
	etag = cmp.Or(etag, data.digest)
	s.writes++
	if s.quirks.OpaqueETags || to.Attributes.Encryption.Protection() > 1 {
		etag = digestOf([]byte(etag + strconv.Itoa(s.writes)))
	}
	now := time.Now().Truncate(time.Millisecond)
	bucket.Set(strings.Clone(to.Key), &object{content: data, etag: etag, modified: now, attributes: to.Attributes})
	return etag, nil
}

func (o *object) at(location store.Location) store.Object {
	found := store.Object{
		Location: location, Size: o.size, ETag: o.etag, Modified: o.modified,
		Class: o.attributes.Class, Protection: o.attributes.Encryption.Protection(),
	}
	if found.Class == "GLACIER" || found.Class == "DEEP_ARCHIVE" {
		found.Unreadable = store.ErrArchived
	}
	return found
}

func contentOf(data []byte) content {
	return content{data: append([]byte(nil), data...), size: int64(len(data)), digest: digestOf(data)}
}

func (c content) slice(offset, size int64) (content, error) {
	if offset < 0 || size < 0 || offset+size > c.size {
		return content{}, fmt.Errorf("%w: the range lies outside the object", ErrInvalid)
	}
	held := int64(len(c.data))
	return content{data: c.data[min(offset, held):min(offset+size, held)], size: size}, nil
}

// sum is the MD5 or, where zeros are not held, a stand-in that tells different numbers of them apart.
func (c content) sum() string {
	if int64(len(c.data)) == c.size {
		return digestOf(c.data)
	}
	return digestOf(strconv.AppendInt(slices.Clone(c.data), c.size, 10))
}

func digestOf(data []byte) string {
	sum := md5.Sum(data)
	return hex.EncodeToString(sum[:])
}
