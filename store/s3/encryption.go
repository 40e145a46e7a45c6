package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/s3mover/s3mover/store"
)

const (
	encryptionHeader = "X-Amz-Server-Side-Encryption"
	// managedKeys is SSE-S3, the weakest kind.
	managedKeys = "AES256"
	// factLifetime is how long something learnt about a bucket is trusted.
	factLifetime = time.Minute
)

func encryptionOf(head *s3.HeadObjectOutput) store.Encryption {
	return store.Encryption{Algorithm: string(head.ServerSideEncryption), KeyID: aws.ToString(head.SSEKMSKeyId)}
}

func isKMS(encryption store.Encryption) bool {
	return encryption.Algorithm != "" && encryption.Algorithm != managedKeys
}

// keepEncryption asks for the configured encryption or the source's, whichever
// is stronger. It does not ask for SSE-S3 over a bucket's default, which may be KMS.
func (s *Store) keepEncryption(ctx context.Context, header http.Header, source store.Encryption, to store.Location) error {
	wanted := s.config.Encryption
	if s.customerKey == (customerKey{}) && source.Protection() > wanted.Protection() {
		wanted = source
		if !isKMS(source) {
			if covered, err := s.encryptsByDefault(ctx, to); err != nil || covered {
				return err
			}
		}
	}
	setIfAny(header, encryptionHeader, wanted.Algorithm)
	setIfAny(header, encryptionHeader+"-Aws-Kms-Key-Id", wanted.KeyID)
	return nil
}

// copyPolicy says whether copies between two buckets must look at each source
// first: when sources use KMS, or when SSE-S3 ones could become plain.
type copyPolicy struct {
	sampled fact
	inspect atomic.Bool
}

func (s *Store) policyFor(ctx context.Context, source store.Object, to store.Location) (*copyPolicy, error) {
	policy := entry[copyPolicy](&s.policies, [2]string{source.Bucket, to.Bucket})
	_, err := policy.sampled.get(func() (bool, error) {
		inspect, err := s.needsInspection(ctx, source, to)
		if err == nil {
			policy.inspect.Store(inspect)
		}
		return true, err
	})
	return policy, err
}

func (s *Store) needsInspection(ctx context.Context, sample store.Object, to store.Location) (bool, error) {
	// Most answers need this too, and remember it; asking now saves a small job a round trip.
	var asking sync.WaitGroup
	defer asking.Wait()
	if s.config.Encryption.Algorithm == "" && s.config.CustomerKey == "" {
		asking.Go(func() { _, _ = s.encryptsByDefault(ctx, to) })
	}
	head, err := s.head(ctx, sample)
	if err != nil {
		return false, err
	}
	encryption := encryptionOf(head)
	if isKMS(encryption) || s.config.Encryption.Algorithm != "" || s.config.CustomerKey != "" {
		return isKMS(encryption), nil
	}
	if encryption.Algorithm == "" {
		able, err := s.canEncrypt(ctx, to)
		if errors.Is(err, store.ErrDenied) {
			return true, nil
		} else if err != nil || !able {
			return false, err
		}
	}
	covered, err := s.encryptsByDefault(ctx, to)
	return !covered, err
}

func (s *Store) encryptsByDefault(ctx context.Context, to store.Location) (bool, error) {
	return entry[fact](&s.defaults, to.Bucket).get(func() (bool, error) {
		_, encrypts, err := s.tryUpload(ctx, to, "")
		if errors.Is(err, store.ErrDenied) {
			return false, nil
		}
		return encrypts, err
	})
}

// canEncrypt tells a store that takes SSE-S3 without saying so, as MinIO does,
// from one that ignores the header: only the first refuses a made-up algorithm.
func (s *Store) canEncrypt(ctx context.Context, at store.Location) (bool, error) {
	accepted, encrypts, err := s.tryUpload(ctx, at, managedKeys)
	if err != nil || !accepted || encrypts {
		return encrypts, err
	}
	ignored, _, err := s.tryUpload(ctx, at, "unknown")
	return !ignored, err
}

// tryUpload begins an upload and drops it, which shows how the store would
// encrypt without making an object.
func (s *Store) tryUpload(ctx context.Context, at store.Location, algorithm string) (accepted, encrypts bool, err error) {
	header := http.Header{}
	setIfAny(header, encryptionHeader, algorithm)
	probe, encrypts, err := s.begin(ctx, store.Target{Location: at.Bare()}, header)
	if store.Transient(err) || errors.Is(err, store.ErrDenied) || errors.Is(err, store.ErrBadKey) {
		return false, false, err
	}
	if err == nil {
		_ = probe.abort(ctx) // An upload without parts holds no data and costs nothing.
	}
	return err == nil, encrypts, nil
}

// redoCopy replaces a copy made without its source's KMS key, leaving no version of it.
func (s *Store) redoCopy(ctx context.Context, source store.Object, to store.Location, keep store.Encryption, weak copyResult) (string, error) {
	result, err := s.copyObject(ctx, source, store.Target{Location: to, IfMatch: weak.etag}, keep)
	if err == nil && (weak.version == "" || weak.version == result.version) {
		return result.etag, nil
	}
	input := &s3.DeleteObjectInput{Bucket: &to.Bucket, Key: &to.Key}
	if weak.version != "" {
		input.VersionId = &weak.version
	} else {
		input.IfMatch = quote(weak.etag)
	}
	_, deleteErr := call(ctx, s, to.Bucket, s.client.DeleteObject, input, nil)
	return result.etag, errors.Join(err, deleteErr)
}

// fact is an answer that many requests need and one fetches.
type fact struct {
	mu      sync.Mutex
	value   bool
	expires time.Time
}

func (f *fact) get(fetch func() (bool, error)) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Now().After(f.expires) {
		value, err := fetch()
		if err != nil {
			return false, err
		}
		f.value, f.expires = value, time.Now().Add(factLifetime)
	}
	return f.value, nil
}

func entry[T any](in *sync.Map, key any) *T {
	found, ok := in.Load(key)
	if !ok {
		found, _ = in.LoadOrStore(key, new(T))
	}
	return found.(*T)
}

// customerKey is an SSE-C key and its digest, in base64; or the zero value.
type customerKey struct{ key, digest string }

func parseCustomerKey(encoded string) (customerKey, error) {
	if encoded == "" {
		return customerKey{}, nil
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) != 32 {
		return customerKey{}, errors.New("an SSE-C key must be 32 bytes in base64")
	}
	return customerKey{key: encoded, digest: encodeMD5(md5.Sum(key))}, nil
}

func (k customerKey) header() http.Header { return k.addTo(http.Header{}, encryptionHeader) }

func (k customerKey) copyHeader() http.Header {
	return k.addTo(k.header(), "X-Amz-Copy-Source-Server-Side-Encryption")
}

func (k customerKey) addTo(header http.Header, prefix string) http.Header {
	if k.key != "" {
		header.Set(prefix+"-Customer-Algorithm", managedKeys)
		header.Set(prefix+"-Customer-Key", k.key)
		header.Set(prefix+"-Customer-Key-Md5", k.digest)
	}
	return header
}
