package s3

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/s3mover/s3mover/internal/flatxml"
	"github.com/s3mover/s3mover/store"
)

// maxReply is above a full page of the longest keys, each byte escaped.
const maxReply = 16 << 20

// directRequest is a request in a bucket. Its path is escaped, and may have a query.
type directRequest struct {
	method, bucket, path string
	header               http.Header
	body                 []byte
}

// direct sends a request, and passes the elements of its reply to visit, which is nil for an
// upload. Those, copies, listings and bulk deletes, whose cost grows with a job, go this way: it uses the
// SDK's endpoint rules, credentials and signer, but not its client, which builds
// some thirty middlewares for each call and handles XML slowly.
func (s *Store) direct(ctx context.Context, r directRequest, visit flatxml.Visit) (reply http.Header, err error) {
	// A signed Content-MD5 covers an upload already.
	payloadHash := "UNSIGNED-PAYLOAD"
	if visit != nil {
		sum := sha256.Sum256(r.body)
		payloadHash = hex.EncodeToString(sum[:])
	}
	r.header["X-Amz-Content-Sha256"] = []string{payloadHash}
	err = s.attempt(ctx, r.bucket, func(via *route, keys aws.Credentials) error {
		request, err := http.NewRequestWithContext(ctx, r.method, via.base+r.path, bytes.NewReader(r.body))
		if err != nil {
			return err
		}
		request.Header = r.header
		if err := s.signer.SignHTTP(ctx, keys, request, payloadHash, "s3", via.region, time.Now()); err != nil {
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
	if err == nil {
		s.learn(r.bucket, reply)
	}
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
	// The errors of a bulk delete's keys have a root around them.
	failed := bytes.HasSuffix(bytes.TrimSpace(body.Bytes()), []byte("</Error>"))
	if err == nil {
		err = flatxml.Scan(body.Bytes(), func(parent, name, text []byte) error {
			switch {
			case !failed && visit != nil:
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
	case failed:
		return newReplyError(response, code, message)
	case response.StatusCode != http.StatusOK:
		return newReplyError(response, response.Status, "")
	case visit == nil:
		return nil
	case len(bytes.TrimSpace(body.Bytes())) == 0:
		return fmt.Errorf("%w: %w", store.ErrUnavailable, errEmptyReply)
	case err != nil:
		return fmt.Errorf("%w: %s", store.ErrUnavailable, err.Error())
	}
	return nil
}
