package s3

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/s3mover/s3mover/store"
)

// Delete implements store.Store. Keys that XML cannot carry take a request each.
func (s *Store) Delete(ctx context.Context, objects []store.Object) (map[int]error, error) {
	failures := map[int]error{}
	var batch []types.ObjectIdentifier
	indexes := make(map[string]int, len(objects))
	for i := range objects {
		object := &objects[i]
		identifier := types.ObjectIdentifier{Key: &object.Key}
		if !s.config.NoConditions {
			identifier.ETag = quote(object.ETag)
		}
		if len(objects) > 1 && fitsXML(object.Key) {
			batch, indexes[object.Key] = append(batch, identifier), i
			continue
		}
		input := &s3.DeleteObjectInput{Bucket: &object.Bucket, Key: identifier.Key, IfMatch: identifier.ETag}
		if _, err := call(ctx, s, object.Bucket, s.client.DeleteObject, input, nil); err != nil && !errors.Is(err, store.ErrNotFound) {
			failures[i] = err
		}
	}
	if len(batch) == 0 {
		return failures, nil
	}
	input := &s3.DeleteObjectsInput{Bucket: &objects[0].Bucket, Delete: &types.Delete{Objects: batch, Quiet: aws.Bool(true)}}
	// Older stores insist on Content-MD5, which the SDK no longer sends.
	deleteObjects := withAPIOption(s.client.DeleteObjects, smithyhttp.AddContentChecksumMiddleware)
	output, err := call(ctx, s, objects[0].Bucket, deleteObjects, input, nil)
	if err != nil {
		return nil, err
	}
	for _, failure := range output.Errors {
		err := &replyError{code: aws.ToString(failure.Code), message: aws.ToString(failure.Message)}
		i, asked := indexes[aws.ToString(failure.Key)]
		if !asked {
			return nil, err
		}
		if !errors.Is(err, store.ErrNotFound) {
			failures[i] = err
		}
	}
	return failures, nil
}

// fitsXML is false for keys that the SDK would alter, and so delete another object for.
func fitsXML(key string) bool {
	return utf8.ValidString(key) && !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r == 0xFFFE || r == 0xFFFF })
}
