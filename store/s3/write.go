package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/s3mover/s3mover/store"
)

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, to store.Target, data []byte) (string, error) {
	header, err := s.creationHeader(ctx, to)
	if err != nil {
		return "", err
	}
	input := &s3.PutObjectInput{Bucket: &to.Bucket, Key: &to.Key, Body: bytes.NewReader(data), ContentMD5: contentMD5(data)}
	output, err := call(ctx, s, to.Bucket, unsigned(s.client.PutObject), input, s.withConditions(header, to))
	if err != nil {
		return "", err
	}
	return confirmed(output.ETag)
}

// Begin implements store.Store.
func (s *Store) Begin(ctx context.Context, to store.Target) (store.Upload, error) {
	header, err := s.creationHeader(ctx, to)
	if err != nil {
		return nil, err
	}
	u, _, err := s.begin(ctx, to, header)
	return u, err
}

// begin also reports whether the store will encrypt the object.
func (s *Store) begin(ctx context.Context, to store.Target, header http.Header) (*upload, bool, error) {
	output, err := call(ctx, s, to.Bucket, s.client.CreateMultipartUpload, &s3.CreateMultipartUploadInput{Bucket: &to.Bucket, Key: &to.Key}, header)
	if err != nil {
		return nil, false, err
	}
	if aws.ToString(output.UploadId) == "" {
		return nil, false, fmt.Errorf("%w: %w", store.ErrUnavailable, errEmptyReply)
	}
	return &upload{store: s, to: to, id: output.UploadId}, output.ServerSideEncryption != "", nil
}

type upload struct {
	store *Store
	to    store.Target
	id    *string

	mu    sync.Mutex
	parts []types.CompletedPart
}

func (u *upload) WritePart(ctx context.Context, part store.Part, data []byte) error {
	output, err := call(ctx, u.store, u.to.Bucket, unsigned(u.store.client.UploadPart), &s3.UploadPartInput{
		Bucket: &u.to.Bucket, Key: &u.to.Key, UploadId: u.id, PartNumber: aws.Int32(int32(part.Number)),
		Body: bytes.NewReader(data), ContentMD5: contentMD5(data),
	}, u.store.customerKey.header())
	if err != nil {
		return err
	}
	return u.record(part, output.ETag)
}

func (u *upload) CopyPart(ctx context.Context, part store.Part, source store.Object) error {
	output, err := call(ctx, u.store, u.to.Bucket, u.store.client.UploadPartCopy, &s3.UploadPartCopyInput{
		Bucket: &u.to.Bucket, Key: &u.to.Key, UploadId: u.id, PartNumber: aws.Int32(int32(part.Number)),
		CopySource: aws.String(copySource(source.Location)), CopySourceIfMatch: quote(source.ETag),
		CopySourceRange: byteRange(part.Offset, part.Size),
	}, u.store.customerKey.copyHeader())
	if err != nil {
		return err
	}
	return u.record(part, cmp.Or(output.CopyPartResult, &types.CopyPartResult{}).ETag)
}

func (u *upload) record(part store.Part, etag *string) error {
	if _, err := confirmed(etag); err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.parts = append(u.parts, types.CompletedPart{PartNumber: aws.Int32(int32(part.Number)), ETag: etag})
	return nil
}

func (u *upload) Complete(ctx context.Context) (string, error) {
	slices.SortFunc(u.parts, func(a, b types.CompletedPart) int { return cmp.Compare(*a.PartNumber, *b.PartNumber) })
	output, err := call(ctx, u.store, u.to.Bucket, u.store.client.CompleteMultipartUpload, &s3.CompleteMultipartUploadInput{
		Bucket: &u.to.Bucket, Key: &u.to.Key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.parts},
	}, u.store.withConditions(u.store.customerKey.header(), u.to))
	if err != nil {
		return "", err
	}
	return confirmed(output.ETag)
}

// Abort fails as transient while parts remain: those in flight can outlive an abort.
func (u *upload) Abort(ctx context.Context) error {
	if err := u.abort(ctx); err != nil {
		return err
	}
	left, err := call(ctx, u.store, u.to.Bucket, u.store.client.ListParts, &s3.ListPartsInput{Bucket: &u.to.Bucket, Key: &u.to.Key, UploadId: u.id}, nil)
	if err == nil && len(left.Parts) > 0 {
		return fmt.Errorf("%w: %d parts outlived the abort", store.ErrUnavailable, len(left.Parts))
	}
	if store.Transient(err) {
		return err
	}
	return nil
}

func (u *upload) abort(ctx context.Context) error {
	input := &s3.AbortMultipartUploadInput{Bucket: &u.to.Bucket, Key: &u.to.Key, UploadId: u.id}
	if _, err := call(ctx, u.store, u.to.Bucket, u.store.client.AbortMultipartUpload, input, nil); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}

// creationHeader spells out the target's attributes: an upload inherits none.
func (s *Store) creationHeader(ctx context.Context, to store.Target) (http.Header, error) {
	header := s.customerKey.header()
	for name, value := range to.Attributes.Headers {
		header.Set(name, value)
	}
	for name, value := range to.Attributes.Metadata {
		header.Set("X-Amz-Meta-"+name, value)
	}
	tags := url.Values{}
	for name, value := range to.Attributes.Tags {
		tags.Set(name, value)
	}
	setIfAny(header, "X-Amz-Tagging", strings.ReplaceAll(tags.Encode(), "+", "%20"))
	setIfAny(header, "X-Amz-Storage-Class", to.Attributes.Class)
	return header, s.keepEncryption(ctx, header, to.Attributes.Encryption, to.Location)
}

func (s *Store) withConditions(header http.Header, to store.Target) http.Header {
	if s.config.NoConditions {
		return header
	}
	if to.IfAbsent {
		header.Set("If-None-Match", "*")
	}
	setIfAny(header, "If-Match", aws.ToString(quote(to.IfMatch)))
	return header
}

func setIfAny(header http.Header, name, value string) {
	if value != "" {
		header.Set(name, value)
	}
}

func contentMD5(data []byte) *string {
	sum := md5.Sum(data)
	return aws.String(base64.StdEncoding.EncodeToString(sum[:]))
}

// unsigned skips the SHA-256 of a body that a signed Content-MD5 already covers.
func unsigned[In, Out any](operation sdkOperation[In, Out]) sdkOperation[In, Out] {
	return func(ctx context.Context, input *In, options ...func(*s3.Options)) (*Out, error) {
		return operation(ctx, input, append(options, s3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware))...)
	}
}
