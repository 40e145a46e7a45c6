package s3

import (
	"context"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/s3mover/s3mover/store"
)

// Copy implements store.Store, for objects of up to 5 GiB.
//
// A listing does not show encryption, and a copy does not inherit it. Rather
// than ask about every source, Copy does so where the buckets call for it (see
// copyPolicy), and after any copy whose ETag is not the source's: KMS objects
// give themselves away like that.
func (s *Store) Copy(ctx context.Context, source store.Object, to store.Target) (string, error) {
	if err := s.checkKey(to.Location); err != nil {
		return "", err
	}
	policy, err := s.policyFor(ctx, source, to.Location)
	if err != nil {
		return "", err
	}
	if !policy.inspect.Load() && !strings.Contains(source.ETag, "-") {
		result, err := s.copyObject(ctx, source, to, store.Encryption{})
		if err != nil || result.etag == source.ETag {
			return result.etag, err
		}
		head, err := s.head(ctx, source)
		if err != nil || !isKMS(encryptionOf(head)) {
			return result.etag, err
		}
		policy.inspect.Store(true)
		return s.redoCopy(ctx, source, to.Location, encryptionOf(head), result)
	}
	head, err := s.head(ctx, source)
	if err != nil {
		return "", err
	}
	result, err := s.copyObject(ctx, source, to, encryptionOf(head))
	return result.etag, err
}

// Rename implements store.Store. S3 has none.
func (*Store) Rename(context.Context, store.Object, store.Target) error { return store.ErrUnsupported }

type copyResult struct{ etag, version string }

func (s *Store) copyObject(ctx context.Context, source store.Object, to store.Target, keep store.Encryption) (result copyResult, err error) {
	header := s.withConditions(s.customerKey.copyHeader(), to)
	header.Set("X-Amz-Copy-Source", copySource(source.Location))
	setIfAny(header, "X-Amz-Copy-Source-If-Match", aws.ToString(quote(source.ETag)))
	setIfAny(header, "X-Amz-Storage-Class", source.Class)
	if err := s.keepEncryption(ctx, header, keep, to.Location); err != nil {
		return result, err
	}
	var etag string
	request := directRequest{method: http.MethodPut, bucket: to.Bucket, path: httpbinding.EscapePath(to.Key, false), header: header}
	reply, err := s.direct(ctx, request, func(_, name, text []byte) error {
		if string(name) == "ETag" {
			etag = string(text)
		}
		return nil
	})
	if err != nil {
		return result, err
	}
	result.version = reply.Get("X-Amz-Version-Id")
	result.etag, err = confirmed(&etag)
	return result, err
}

// copySource escapes all but unreserved characters: AWS reads a bare "+" as a
// space, and "?" as the start of a version.
func copySource(at store.Location) string {
	return at.Bucket + "/" + httpbinding.EscapePath(at.Key, false)
}
