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
		} else if err := s.deleteOne(ctx, object); err != nil {
			failures[i] = err
		}
	}
	body.WriteString("</Delete>")
	if len(indexes) > 0 {
		byKey, err := s.deleteBatch(ctx, objects[0].Bucket, body.Bytes())
		if err != nil {
			return nil, err
		}
		for key, failure := range byKey {
			i, asked := indexes[key]
			if !asked {
				return nil, faultf("it failed to delete %q, which was not asked for: %v", key, failure)
			}
			failures[i] = failure
		}
	}
	maps.DeleteFunc(failures, func(_ int, failure error) bool { return errors.Is(failure, store.ErrNotFound) })
	return failures, nil
}

func (s *Store) deleteOne(ctx context.Context, object store.Object) error {
	if err := object.Check(); err != nil {
		return err
	}
	input := &s3.DeleteObjectInput{Bucket: &object.Bucket, Key: &object.Key, IfMatch: quote(object.ETag)}
	_, err := call(ctx, s, object.Bucket, s.client.DeleteObject, input, nil)
	return err
}

func writeIdentifier(body *bytes.Buffer, object store.Object) {
	body.WriteString("<Object><Key>")
	xml.Escape(body, []byte(object.Key))
	body.WriteString("</Key>")
	if quote(object.ETag) != nil {
		body.WriteString(`<ETag>"`)
		xml.Escape(body, []byte(object.ETag))
		body.WriteString(`"</ETag>`)
	}
	body.WriteString("</Object>")
}

// deleteBatch returns the failures by key. It sends Content-MD5, which older stores insist on and all accept.
func (s *Store) deleteBatch(ctx context.Context, bucket string, body []byte) (map[string]error, error) {
	request := directRequest{
		method: http.MethodPost, bucket: bucket, path: "?delete", body: body,
		header: http.Header{"Content-Md5": {encodeMD5(md5.Sum(body))}, "Content-Type": {"application/xml"}},
	}
	failures := map[string]error{}
	var key, code, message string
	_, err := s.direct(ctx, request, func(parent, name, text []byte) error {
		switch string(name) {
		case "Key":
			key = string(text)
		case "Code":
			code = string(text)
		case "Message":
			message = string(text)
		case "Error":
			failures[key] = &replyError{code: code, message: message}
			key, code, message = "", "", ""
		}
		if len(parent) == 0 && !bytes.HasPrefix(name, []byte("Delete")) {
			return errors.New("the reply is not the result of a delete")
		}
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil, faultf("it answered a whole bulk delete with: %v", err)
	}
	return failures, err
}

// fitsXML is false for keys that XML would turn into other keys.
func fitsXML(key string) bool {
	unfit := func(r rune) bool { return r < ' ' || r == 0xFFFE || r == 0xFFFF }
	return utf8.ValidString(key) && !strings.ContainsFunc(key, unfit)
}
