package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/s3mover/s3mover/store"
)

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, to store.Target, data []byte) (string, error) {
	header, err := s.creationHeader(ctx, to)
	if err != nil {
		return "", err
	}
	return s.put(ctx, to.Location, "", s.withConditions(header, to), data)
}

// put uploads an object or, given the query for that, a part.
func (s *Store) put(ctx context.Context, at store.Location, query string, header http.Header, data []byte) (string, error) {
	header.Set("Content-Md5", encodeMD5(s.config.MD5(data)))
	header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/octet-stream"))
	request := directRequest{method: http.MethodPut, bucket: at.Bucket, path: httpbinding.EscapePath(at.Key, false) + query, header: header, body: data}
	reply, err := s.direct(ctx, request, nil)
	if err != nil {
		return "", err
	}
	return confirmed(new(reply.Get("ETag")))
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
	query := url.Values{"partNumber": {strconv.Itoa(part.Number)}, "uploadId": {*u.id}}
	etag, err := u.store.put(ctx, u.to.Location, "?"+query.Encode(), u.store.customerKey.header(), data)
	if err != nil {
		return err
	}
	return u.record(part, quote(etag))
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
	if err := s.checkKey(to.Location); err != nil {
		return nil, err
	}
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

func encodeMD5(sum [md5.Size]byte) string { return base64.StdEncoding.EncodeToString(sum[:]) }
