package s3

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/s3mover/s3mover/internal/flatxml"
	"github.com/s3mover/s3mover/store"
)

const (
	// emptyPayloadHash is the SHA-256 of no bytes.
	emptyPayloadHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	// maxReply is above a full page of the longest keys, each byte escaped.
	maxReply = 16 << 20
)

// direct sends a request without a body, and passes the elements of its reply to
// visit. Copies and listings, whose cost grows with a job, go this way: it uses the
// SDK's endpoint rules, credentials and signer, but not its client, which builds
// some thirty middlewares for each call and decodes XML slowly.
func (s *Store) direct(ctx context.Context, method, bucket, path string, header http.Header, visit flatxml.Visit) (reply http.Header, err error) {
	header["X-Amz-Content-Sha256"] = []string{emptyPayloadHash}
	err = s.attempt(ctx, bucket, func(via *route, keys aws.Credentials) error {
		request, err := http.NewRequestWithContext(ctx, method, via.base+path, nil)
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
		reply = response.Header
		return s.readReply(response, visit)
	})
	return reply, err
}

// readReply insists on a whole document: a 200 can also carry an error, or nothing.
func (s *Store) readReply(response *http.Response, visit flatxml.Visit) error {
	body, _ := s.buffers.Get().(*bytes.Buffer)
	if body == nil {
		body = new(bytes.Buffer)
	}
	defer s.buffers.Put(body)
	body.Reset()
	var code, message string
	_, err := body.ReadFrom(io.LimitReader(response.Body, maxReply))
	if err == nil {
		err = flatxml.Scan(body.Bytes(), func(parent, name, text []byte) error {
			switch {
			case string(parent) != "Error":
				return visit(parent, name, text)
			case string(name) == "Code":
				code = string(text)
			case string(name) == "Message":
				message = string(text)
			}
			return nil
		})
	}
	switch {
	case code != "":
		return newReplyError(response, code, message)
	case response.StatusCode != http.StatusOK:
		return newReplyError(response, response.Status, "")
	case len(bytes.TrimSpace(body.Bytes())) == 0 && response.ContentLength <= 0:
		return fmt.Errorf("%w: %w", store.ErrUnavailable, errEmptyReply)
	case err != nil:
		return fmt.Errorf("%w: %s", store.ErrUnavailable, strings.TrimSpace(err.Error()))
	}
	return nil
}
