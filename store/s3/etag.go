package s3

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/s3mover/s3mover/store"
)

const (
	// emptyETag is the MD5 of no bytes.
	emptyETag = "d41d8cd98f00b204e9800998ecf8427e"
	// substitutePrefix marks an ETag that we have made up, and that the store therefore cannot check.
	substitutePrefix = "none-"
)

// unquote returns "" for a missing ETag, which older releases of Ozone spell "null".
func unquote(etag *string) string {
	if bare := strings.Trim(aws.ToString(etag), `"`); bare != "null" {
		return bare
	}
	return ""
}

// quote returns an ETag as a condition carries it, or nil if there is none that the store knows.
func quote(etag string) *string {
	if etag == "" || isSubstitute(etag) {
		return nil
	}
	return aws.String(`"` + etag + `"`)
}

// substituteETag stands in for the ETag of an object without one, as Ozone has them. It covers the
// key too, because equal ETags of two objects are taken as proof that they have the same bytes.
func substituteETag(object store.Object) string {
	version := fmt.Appendf(nil, "%s %d %d", object.Location, object.Size, object.Modified.Unix())
	return fmt.Sprintf("%s%.16x", substitutePrefix, sha256.Sum256(version))
}

func isSubstitute(etag string) bool { return strings.HasPrefix(etag, substitutePrefix) }

// confirmed returns the ETag with which the store has confirmed a write. A reply without one is a
// fault, and so is the ETag of an empty object for a write that had content: a gateway that drops
// a request's body, or its copy source, makes the store save nothing and say that all went well.
func confirmed(quoted *string, hadContent bool) (string, error) {
	switch etag := unquote(quoted); {
	case etag == "":
		return "", errEmptyReply
	case etag == emptyETag && hadContent:
		return "", faultf("it has stored an empty object in place of the content")
	default:
		return etag, nil
	}
}
