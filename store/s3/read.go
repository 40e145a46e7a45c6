package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/s3mover/s3mover/store"
)

// Stat implements store.Store.
func (s *Store) Stat(ctx context.Context, at store.Location) (store.Object, error) {
	head, err := s.head(ctx, store.Object{Location: at})
	if errors.Is(err, store.ErrDenied) {
		// Under a policy that allows listing only by prefix, a missing key is "denied" too.
		page, listErr := s.List(ctx, store.Query{Prefix: at, Limit: 1})
		if listErr == nil && (len(page.Objects) == 0 || page.Objects[0].Key != at.Key) {
			err = store.ErrNotFound
		}
	}
	if err != nil {
		return store.Object{}, err
	}
	object := store.Object{Location: at, Size: aws.ToInt64(head.ContentLength), ETag: unquote(head.ETag), Modified: aws.ToTime(head.LastModified)}
	object.Protection = encryptionOf(head).Protection()
	setClass(&object, string(head.StorageClass), strings.Contains(aws.ToString(head.Restore), `ongoing-request="false"`))
	return object, nil
}

// head fails if source has an ETag and the object another.
func (s *Store) head(ctx context.Context, source store.Object) (*s3.HeadObjectOutput, error) {
	if source.Key == "" {
		return nil, store.ErrNotFound
	}
	input := &s3.HeadObjectInput{Bucket: &source.Bucket, Key: &source.Key}
	head, err := call(ctx, s, source.Bucket, s.client.HeadObject, input, s.customerKey.header())
	if err == nil && source.ETag != "" && unquote(head.ETag) != source.ETag {
		return nil, store.ErrPrecondition
	}
	return head, err
}

// Describe implements store.Store.
func (s *Store) Describe(ctx context.Context, source store.Object) (store.Attributes, error) {
	head, err := s.head(ctx, source)
	if err != nil {
		return store.Attributes{}, err
	}
	attributes := store.Attributes{Class: source.Class, Metadata: head.Metadata, Encryption: encryptionOf(head), Headers: map[string]string{
		"Cache-Control":                   aws.ToString(head.CacheControl),
		"Content-Disposition":             aws.ToString(head.ContentDisposition),
		"Content-Encoding":                aws.ToString(head.ContentEncoding),
		"Content-Language":                aws.ToString(head.ContentLanguage),
		"Content-Type":                    aws.ToString(head.ContentType),
		"Expires":                         aws.ToString(head.ExpiresString),
		"X-Amz-Website-Redirect-Location": aws.ToString(head.WebsiteRedirectLocation),
	}}
	maps.DeleteFunc(attributes.Headers, func(_, value string) bool { return value == "" })
	attributes.Tags, err = s.tags(ctx, source.Location)
	return attributes, err
}

func (s *Store) tags(ctx context.Context, at store.Location) (map[string]string, error) {
	output, err := call(ctx, s, at.Bucket, s.client.GetObjectTagging, &s3.GetObjectTaggingInput{Bucket: &at.Bucket, Key: &at.Key}, nil)
	if errors.Is(err, store.ErrUnsupported) {
		return nil, nil
	} else if err != nil {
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
	input := &s3.GetObjectInput{Bucket: &source.Bucket, Key: &source.Key, IfMatch: quote(source.ETag)}
	if size := int64(len(into)); size != source.Size {
		input.Range = byteRange(offset, size)
	}
	output, err := call(ctx, s, source.Bucket, s.client.GetObject, input, s.customerKey.header())
	if err != nil {
		return err
	}
	defer func() { _ = output.Body.Close() }()
	if unquote(output.ETag) != source.ETag {
		return store.ErrPrecondition
	}
	if output.ContentLength != nil && *output.ContentLength != int64(len(into)) {
		return fmt.Errorf("%w: asked for %d bytes and got %d", store.ErrUnavailable, len(into), *output.ContentLength)
	}
	if _, err := io.ReadFull(output.Body, into); err != nil {
		return fmt.Errorf("%w: %s", store.ErrUnavailable, err.Error())
	}
	return nil
}

func byteRange(offset, size int64) *string {
	return aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+size-1))
}
