package s3

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/s3mover/s3mover/store"
)

const (
	// emptyPayloadHash is the SHA-256 of no bytes.
	emptyPayloadHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	// maxCopyReply leaves room for the spaces that keep a slow copy's connection alive.
	maxCopyReply = 1 << 20
)

// Copy implements store.Store, for objects of up to 5 GiB.
//
// A listing does not show encryption, and a copy does not inherit it. Rather
// than ask about every source, Copy does so where the buckets call for it (see
// copyPolicy), and after any copy whose ETag is not the source's: KMS objects
// give themselves away like that.
func (s *Store) Copy(ctx context.Context, source store.Object, to store.Target) (string, error) {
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

type copyResult struct{ etag, version string }

// copyObject is the one request that a job sends for every object. It uses the
// SDK's endpoint rules, credentials and signer, but not its client, which
// rebuilds a stack of some thirty middlewares for each call and would take
// most of a move's CPU time.
func (s *Store) copyObject(ctx context.Context, source store.Object, to store.Target, keep store.Encryption) (result copyResult, err error) {
	header := s.withConditions(s.customerKey.copyHeader(), to)
	header.Set("X-Amz-Content-Sha256", emptyPayloadHash)
	header.Set("X-Amz-Copy-Source", copySource(source.Location))
	setIfAny(header, "X-Amz-Copy-Source-If-Match", aws.ToString(quote(source.ETag)))
	setIfAny(header, "X-Amz-Storage-Class", source.Class)
	if err := s.keepEncryption(ctx, header, keep, to.Location); err != nil {
		return result, err
	}
	err = s.attempt(ctx, to.Bucket, func(via *route, keys aws.Credentials) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPut, via.base+httpbinding.EscapePath(to.Key, false), nil)
		if err != nil {
			return err
		}
		request.Header = header
		if err := s.signer.SignHTTP(ctx, keys, request, emptyPayloadHash, "s3", via.region, time.Now()); err != nil {
			return err
		}
		response, err := s.send(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		result.version = response.Header.Get("X-Amz-Version-Id")
		result.etag, err = readCopyReply(response)
		return err
	})
	return result, err
}

// readCopyReply insists on an ETag: a 200 can also carry an error, or nothing.
func readCopyReply(response *http.Response) (string, error) {
	var reply struct{ ETag, Code, Message string }
	body, err := io.ReadAll(io.LimitReader(response.Body, maxCopyReply))
	if err == nil && len(body) > 0 {
		err = xml.Unmarshal(body, &reply)
	}
	switch {
	case reply.Code != "":
		return "", newReplyError(response, reply.Code, reply.Message)
	case response.StatusCode != http.StatusOK:
		return "", newReplyError(response, response.Status, "")
	case err != nil:
		return "", fmt.Errorf("%w: %s", store.ErrUnavailable, err.Error())
	}
	return confirmed(&reply.ETag)
}

// copySource escapes all but unreserved characters: AWS reads a bare "+" as a
// space, and "?" as the start of a version.
func copySource(at store.Location) string {
	return at.Bucket + "/" + httpbinding.EscapePath(at.Key, false)
}
