package s3test

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/s3mover/s3mover/internal/flatxml"
	"github.com/s3mover/s3mover/store"
)

// listObjects answers both versions of the call.
func (s *Server) listObjects(w http.ResponseWriter, r *Request) error {
	time.Sleep(s.profile.List)
	token, err := base64.RawURLEncoding.DecodeString(r.query.Get("continuation-token"))
	if err != nil {
		return err
	}
	limit, _ := strconv.Atoi(r.query.Get("max-keys"))
	page, err := s.List(r.Context(), store.Query{
		Prefix: r.At.WithKey(r.query.Get("prefix")), Shallow: r.query.Get("delimiter") == "/", Limit: limit,
		After: cmp.Or(string(token), r.query.Get("start-after"), r.query.Get("marker")),
	})
	if err != nil {
		return err
	}
	w.Header()["X-Amz-Bucket-Region"] = []string{"us-east-1"}
	encode, body := escapeXML, make([]byte, 0, 200*len(page.Objects)+500)
	if r.query.Get("encoding-type") == "url" {
		encode = func(key string) string { return strings.ReplaceAll(url.QueryEscape(key), "%2F", "/") }
		body = append(body, "<EncodingType>url</EncodingType>"...)
	}
	body = fmt.Appendf(body, "<Name>%s</Name><Prefix>%s</Prefix><KeyCount>%d</KeyCount><IsTruncated>%t</IsTruncated>",
		r.At.Bucket, encode(r.query.Get("prefix")), len(page.Objects), page.Next != nil)
	if next, more := page.Next.(string); more {
		body = fmt.Appendf(body, "<NextMarker>%s</NextMarker><NextContinuationToken>%s</NextContinuationToken>",
			encode(next), base64.RawURLEncoding.EncodeToString([]byte(next)))
	}
	for _, object := range page.Objects {
		if object.ETag == "" {
			body = fmt.Appendf(body, "<CommonPrefixes><Prefix>%s</Prefix></CommonPrefixes>", encode(object.Key))
			continue
		}
		body = appendContents(body, object, encode(object.Key))
	}
	return reply(w, `<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">%s</ListBucketResult>`, body)
}

// appendContents avoids fmt, so that benchmarks of listings measure the client.
func appendContents(body []byte, object store.Object, encodedKey string) []byte {
	body = append(body, "<Contents><Key>"...)
	body = append(body, encodedKey...)
	body = append(body, "</Key><LastModified>"...)
	body = object.Modified.UTC().AppendFormat(body, timeFormat)
	body = append(body, "</LastModified><ETag>&quot;"...)
	body = append(body, object.ETag...)
	body = append(body, "&quot;</ETag><Size>"...)
	body = strconv.AppendInt(body, object.Size, 10)
	body = append(body, "</Size><StorageClass>"...)
	body = append(body, cmp.Or(object.Class, "STANDARD")...)
	return append(body, "</StorageClass></Contents>"...)
}

func (s *Server) deleteObject(w http.ResponseWriter, r *Request) error {
	if err := s.admit(1, s.profile.Delete); err != nil {
		return err
	}
	if err := s.deleteKey(r, r.At.Key, r.Header.Get("If-Match")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) deleteObjects(w http.ResponseWriter, r *Request) error {
	objects, quiet, err := readDeletes(r)
	if err != nil {
		return err
	}
	keys := len(objects)
	if keys == 0 || keys > store.PageSize || r.Header.Get("Content-Md5")+r.Header.Get("X-Amz-Checksum-Crc32") == "" {
		return errors.New("a bulk delete needs 1 to 1,000 keys and a checksum")
	}
	if err := s.admit(keys, s.profile.Delete+time.Duration(keys)*s.profile.PerDeletedKey); err != nil {
		return err
	}
	var body strings.Builder
	for _, object := range objects {
		switch err := s.deleteKey(r, object.Key, object.ETag); {
		case errors.Is(err, store.ErrNoBucket):
			return err
		case err != nil:
			_, code := codeOf(err)
			fmt.Fprintf(&body, "<Error><Key>%s</Key><Code>%s</Code><Message>%s</Message></Error>",
				escapeXML(object.Key), code, err)
		case !quiet:
			fmt.Fprintf(&body, "<Deleted><Key>%s</Key></Deleted>", escapeXML(object.Key))
		}
	}
	return reply(w, "<DeleteResult>%s</DeleteResult>", body.String())
}

func readDeletes(r *Request) (objects []store.Object, quiet bool, err error) {
	data, err := readBody(r)
	if err != nil {
		return nil, false, err
	}
	var object store.Object
	err = flatxml.Scan(data, func(_, name, text []byte) error {
		switch string(name) {
		case "Key":
			object.Key = string(text)
		case "ETag":
			object.ETag = string(text)
		case "Object":
			objects, object = append(objects, object), store.Object{}
		case "Quiet":
			quiet = string(text) == "true"
		}
		return nil
	})
	return objects, quiet, err
}

func (s *Server) deleteKey(r *Request, key, etag string) error {
	at := r.At.WithKey(key)
	if denied := s.denied.Load(); denied != nil && *denied != nil && (*denied)(at) {
		return store.ErrDenied
	}
	failures, err := s.Delete(r.Context(), []store.Object{{Location: at, ETag: unquote(etag)}})
	if err != nil {
		return err
	}
	return failures[0]
}
