package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/s3mover/s3mover/store"
)

const redirectHeader = "X-Amz-Website-Redirect-Location"

// Stat implements store.Store.
func (s *Store) Stat(ctx context.Context, at store.Location) (store.Object, error) {
	head, err := s.head(ctx, store.Object{Location: at})
	if err != nil {
		return store.Object{}, err
	}
	return objectOf(at, head), nil
}

func objectOf(at store.Location, head *s3.HeadObjectOutput) store.Object {
	object := store.Object{
		Location: at, Size: aws.ToInt64(head.ContentLength), ETag: unquote(head.ETag),
		Modified: aws.ToTime(head.LastModified), Protection: encryptionOf(head).Protection(),
	}
	if object.ETag == "" {
		object.ETag = substituteETag(object)
	}
	restored := strings.Contains(aws.ToString(head.Restore), `ongoing-request="false"`)
	setClass(&object, string(head.StorageClass), restored)
	return object
}

// head fails if source has an ETag and the object another. Its errors are settled,
// so that a write which was waiting for the answer does not count as under way.
func (s *Store) head(ctx context.Context, source store.Object) (*s3.HeadObjectOutput, error) {
	if source.Key == "" {
		return nil, store.ErrNotFound
	}
	if err := s.checkKey(source.Location); err != nil {
		return nil, err
	}
	input := &s3.HeadObjectInput{Bucket: &source.Bucket, Key: &source.Key}
	head, err := call(ctx, s, source.Bucket, s.client.HeadObject, input, s.customerKey.header())
	if err != nil {
		err = s.askWhy(ctx, source.Location, err)
		return nil, store.Settled(s.checkDenial(ctx, source.Location, err))
	}
	if source.ETag != "" && objectOf(source.Location, head).ETag != source.ETag {
		return nil, store.ErrPrecondition
	}
	return head, nil
}

// askWhy repeats a failed HEAD as a GET, whose reply has a body, if the status alone is not enough: a 400
// may be about the region or the keys, and a 404 without a request ID may be a gateway's.
func (s *Store) askWhy(ctx context.Context, at store.Location, failure error) error {
	unproven := hasStatus(failure, http.StatusNotFound) && !errors.Is(failure, store.ErrNotFound)
	if !unproven && !hasStatus(failure, http.StatusBadRequest) {
		return failure
	}
	input := &s3.GetObjectInput{Bucket: &at.Bucket, Key: &at.Key, Range: byteRange(0, 1)}
	output, err := call(ctx, s, at.Bucket, s.client.GetObject, input, s.customerKey.header())
	if err == nil {
		_ = output.Body.Close()
	}
	// An empty object has no first byte.
	if err == nil || errors.Is(err, store.ErrPrecondition) {
		return faultf("it refused a HEAD of an object that is there")
	}
	return err
}

// checkDenial tells a missing key from a forbidden one. S3 answers 403 for both
// unless the caller may list the whole bucket, and policies often allow only a prefix.
func (s *Store) checkDenial(ctx context.Context, at store.Location, failure error) error {
	if !errors.Is(failure, store.ErrDenied) {
		return failure
	}
	page, err := s.listPage(ctx, store.Query{Prefix: at, Limit: 1})
	switch {
	case store.Transient(err):
		return store.Settled(err)
	case err != nil:
		return failure
	case len(page.Objects) == 0 && page.Next == nil, len(page.Objects) > 0 && page.Objects[0].Key != at.Key:
		return store.ErrNotFound
	}
	return failure
}

// Describe implements store.Store.
func (s *Store) Describe(ctx context.Context, source store.Object) (store.Attributes, error) {
	head, err := s.head(ctx, source)
	if err != nil {
		return store.Attributes{}, err
	}
	headers := map[string]string{
		"Cache-Control":       aws.ToString(head.CacheControl),
		"Content-Disposition": aws.ToString(head.ContentDisposition),
		"Content-Encoding":    aws.ToString(head.ContentEncoding),
		"Content-Language":    aws.ToString(head.ContentLanguage),
		"Content-Type":        aws.ToString(head.ContentType),
		"Expires":             aws.ToString(head.ExpiresString),
		redirectHeader:        aws.ToString(head.WebsiteRedirectLocation),
	}
	maps.DeleteFunc(headers, func(_, value string) bool { return value == "" })
	tags, err := s.tags(ctx, source.Location)
	if err != nil {
		return store.Attributes{}, err
	}
	return store.Attributes{
		Headers: headers, Metadata: head.Metadata, Tags: tags, Class: source.Class, Encryption: encryptionOf(head),
	}, nil
}

func (s *Store) tags(ctx context.Context, at store.Location) (map[string]string, error) {
	input := &s3.GetObjectTaggingInput{Bucket: &at.Bucket, Key: &at.Key}
	output, err := call(ctx, s, at.Bucket, s.client.GetObjectTagging, input, nil)
	if errors.Is(err, store.ErrUnsupported) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read its tags: %w", err)
	}
	tags := map[string]string{}
	for _, tag := range output.TagSet {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags, nil
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, source store.Object, offset int64, into []byte) error {
	if err := s.checkKey(source.Location); err != nil {
		return err
	}
	header := s.customerKey.header()
	// Stores that decompress on the way would send other bytes than the object's.
	header.Set("Accept-Encoding", "identity")
	setIfAny(header, "If-Match", aws.ToString(quote(source.ETag)))
	if size := int64(len(into)); size != source.Size {
		header.Set("Range", *byteRange(offset, size))
	}
	request := directRequest{method: http.MethodGet, bucket: source.Bucket, path: escapeKey(source.Key), header: header}
	err := s.exchange(ctx, request, hashOf(nil), func(response *http.Response) error {
		return s.readObject(ctx, source, response, into)
	})
	if err != nil {
		return s.checkDenial(ctx, source.Location, err)
	}
	return nil
}

// readObject fills into from a reply, which must be of source's version and of just that size.
func (s *Store) readObject(ctx context.Context, source store.Object, response *http.Response, into []byte) error {
	if isSubstitute(source.ETag) {
		// The reply has begun, so a version that is current now is the one being read.
		if _, err := s.head(ctx, source); err != nil {
			return err
		}
	} else if unquote(new(response.Header.Get("ETag"))) != source.ETag {
		return store.ErrPrecondition
	}
	if response.ContentLength >= 0 && response.ContentLength != int64(len(into)) {
		return faultf("asked for %d bytes and got %d", len(into), response.ContentLength)
	}
	if _, err := io.ReadFull(response.Body, into); err != nil {
		return faultf("%v", err)
	}
	return nil
}

func byteRange(offset, size int64) *string {
	return aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+size-1))
}
