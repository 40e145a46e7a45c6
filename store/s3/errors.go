package s3

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/s3mover/s3mover/store"
)

var (
	errEmptyReply = errors.New("the reply was a 200 without a result")
	// expectedRegion finds the region where a store names it only in its message.
	expectedRegion = regexp.MustCompile(`region.*expecting '([a-z0-9-]+)'`)
)

// connectionError is a request that got no reply.
type connectionError struct {
	kind, cause error
	host        string
}

func (e *connectionError) Error() string { return fmt.Sprintf("%v at %s: %v", e.kind, e.host, e.cause) }
func (e *connectionError) Unwrap() error { return e.kind }

// replyError is an error that the store sent.
type replyError struct {
	status                int
	code, message, region string
}

func newReplyError(response *http.Response, code, message string) *replyError {
	reply := &replyError{status: response.StatusCode, code: code, message: message, region: response.Header.Get("X-Amz-Bucket-Region")}
	if match := expectedRegion.FindStringSubmatch(message); match != nil {
		reply.region = match[1]
	}
	return reply
}

func (e *replyError) Error() string {
	detail := strings.TrimSuffix(e.code+": "+e.message, ": ")
	if kind := e.Unwrap(); kind != nil {
		return fmt.Sprintf("%v (%s)", kind, detail)
	}
	return detail
}

func (e *replyError) namesOtherRegion(used string) bool {
	misdirected := e.status == http.StatusMovedPermanently || e.status == http.StatusTemporaryRedirect || e.status == http.StatusBadRequest
	return misdirected && e.region != "" && e.region != used
}

// Unwrap returns the store error that e amounts to, if there is one.
func (e *replyError) Unwrap() error {
	switch e.code {
	case "InvalidArgument":
		// SeaweedFS says this of a copy whose source is missing.
		if strings.HasPrefix(e.message, "Copy Source must mention") {
			return store.ErrNotFound
		}
	case "NoSuchBucket":
		return store.ErrNoBucket
	case "NoSuchKey", "NoSuchUpload":
		return store.ErrNotFound
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId", "RequestTimeTooSkewed":
		return store.ErrCredentials
	case "AccessDenied":
		return store.ErrDenied
	case "PreconditionFailed":
		return store.ErrPrecondition
	case "InvalidObjectState":
		return store.ErrArchived
	case "KeyTooLongError", "XMinioInvalidObjectName", "XMinioInvalidResourceName":
		return store.ErrBadKey
	case "SlowDown", "SlowDownWrite", "SlowDownRead", "ThrottlingException", "KMS.ThrottlingException":
		return store.ErrThrottled
	case "InternalError", "RequestTimeout", "BadDigest", "IncompleteBody", "ConditionalRequestConflict", "OperationAborted":
		return store.ErrUnavailable
	}
	return kindOfStatus(e.status)
}

func kindOfStatus(status int) error {
	switch status {
	case http.StatusNotFound:
		return store.ErrNotFound
	case http.StatusForbidden, http.StatusUnauthorized:
		return store.ErrDenied
	case http.StatusPreconditionFailed, http.StatusRequestedRangeNotSatisfiable:
		return store.ErrPrecondition
	case http.StatusNotImplemented:
		return store.ErrUnsupported
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		return store.ErrThrottled
	case http.StatusOK, http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout:
		return store.ErrUnavailable
	}
	return nil
}

// classify strips the SDK's wrapping down to the cause.
func classify(err error) error {
	if failed, ok := errors.AsType[*connectionError](err); ok {
		return failed
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return err
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return newReplyError(response.Response.Response, api.ErrorCode(), api.ErrorMessage())
	}
	return newReplyError(response.Response.Response, "unreadable reply", response.Err.Error())
}
