package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/xml"
	"errors"
	"maps"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/s3mover/s3mover/store"
)

// Delete implements store.Store. Keys that XML cannot carry take a request each.
func (s *Store) Delete(ctx context.Context, objects []store.Object) (map[int]error, error) {
	failures := map[int]error{}
	indexes := make(map[string]int, len(objects))
	body := bytes.NewBufferString(`<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><Quiet>true</Quiet>`)
	for i, object := range objects {
		if s.config.NoConditions {
			object.ETag = ""
		}
		if len(objects) > 1 && fitsXML(object.Key) {
			indexes[object.Key] = i
			writeIdentifier(body, object)
			continue
		}
		input := &s3.DeleteObjectInput{Bucket: new(object.Bucket), Key: new(object.Key), IfMatch: quote(object.ETag)}
		if _, err := call(ctx, s, object.Bucket, s.client.DeleteObject, input, nil); err != nil {
			failures[i] = err
		}
	}
	var err error
	if body.WriteString("</Delete>"); len(indexes) > 0 {
		err = s.deleteBatch(ctx, objects[0].Bucket, body.Bytes(), func(key string, failure error) error {
			i, asked := indexes[key]
			if !asked {
				return failure
			}
			failures[i] = failure
			return nil
		})
	}
	maps.DeleteFunc(failures, func(_ int, failure error) bool { return errors.Is(failure, store.ErrNotFound) })
	return failures, err
}

func writeIdentifier(body *bytes.Buffer, object store.Object) {
	body.WriteString("<Object><Key>")
	xml.Escape(body, []byte(object.Key))
	if body.WriteString("</Key>"); object.ETag != "" {
		body.WriteString(`<ETag>"`)
		xml.Escape(body, []byte(object.ETag))
		body.WriteString(`"</ETag>`)
	}
	body.WriteString("</Object>")
}

// deleteBatch sends Content-MD5, which older stores insist on and all accept.
func (s *Store) deleteBatch(ctx context.Context, bucket string, body []byte, failed func(key string, err error) error) error {
	request := directRequest{
		method: http.MethodPost, bucket: bucket, path: "?delete", body: body,
		header: http.Header{"Content-Md5": {encodeMD5(md5.Sum(body))}, "Content-Type": {"application/xml"}},
	}
	key, failure := "", &replyError{}
	_, err := s.direct(ctx, request, func(parent, name, text []byte) (err error) {
		switch string(name) {
		case "Key":
			key = string(text)
		case "Code":
			failure.code = string(text)
		case "Message":
			failure.message = string(text)
		case "Error":
			err, failure = failed(key, failure), &replyError{}
		}
		if len(parent) == 0 && !bytes.HasPrefix(name, []byte("Delete")) {
			return errEmptyReply
		}
		return err
	})
	return err
}

// fitsXML is false for keys that XML would turn into other keys.
func fitsXML(key string) bool {
	return utf8.ValidString(key) && !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r == 0xFFFE || r == 0xFFFF })
}
