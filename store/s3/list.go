package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/s3mover/s3mover/store"
)

// List implements store.Store.
func (s *Store) List(ctx context.Context, query store.Query) (store.Page, error) {
	// With max-keys=1, MinIO hides whatever follows an object named like the prefix.
	limit := max(cmp.Or(query.Limit, store.PageSize), 2)
	parameters := url.Values{"list-type": {"2"}, "encoding-type": {"url"}, "prefix": {query.Prefix.Key}, "max-keys": {strconv.Itoa(limit)}}
	token, resumed := query.Cursor.(string)
	if resumed {
		parameters.Set("continuation-token", token)
	} else if query.After != "" {
		parameters.Set("start-after", query.After)
	}
	if query.Shallow {
		parameters.Set("delimiter", "/")
	}
	var reply listing
	request := directRequest{
		method: http.MethodGet, bucket: query.Prefix.Bucket, path: "?" + parameters.Encode(),
		header: http.Header{"X-Amz-Optional-Object-Attributes": {"RestoreStatus"}},
	}
	if _, err := s.direct(ctx, request, reply.visit); err != nil {
		return store.Page{}, err
	}
	var page store.Page
	switch reply.truncated {
	case "true":
		if reply.next == "" || reply.next == token {
			return page, errors.New("the store says that the listing goes on, but not where")
		}
		page.Next = reply.next
	case "false":
	default:
		return page, errors.New("the reply is not an S3 listing; check the endpoint")
	}
	page.Objects = reply.objects
	return page, reply.finish(query.Prefix)
}

// listing collects a ListObjectsV2 reply.
type listing struct {
	objects                   []store.Object
	truncated, next, encoding string

	// The entry being read.
	object   store.Object
	class    string
	restored bool
}

func (l *listing) visit(parent, name, text []byte) (err error) {
	switch string(name) {
	case "Key":
		l.object.Key = string(text)
	case "ETag":
		l.object.ETag = string(bytes.Trim(text, `"`))
	case "Size":
		l.object.Size, err = strconv.ParseInt(string(text), 10, 64)
	case "LastModified":
		err = l.object.Modified.UnmarshalText(text)
	case "StorageClass":
		if string(text) != standardClass {
			l.class = string(text)
		}
	case "RestoreExpiryDate":
		l.restored = true
	case "Contents":
		if l.object.Size < 0 || l.object.ETag == "" && !l.object.IsDir() {
			return fmt.Errorf("the listing has no size or ETag for %q", l.object.Key)
		}
		setClass(&l.object, l.class, l.restored)
		l.objects = append(l.objects, l.object)
		l.object, l.class, l.restored = store.Object{}, "", false
	case "Prefix":
		if string(parent) == "CommonPrefixes" {
			l.objects = append(l.objects, store.Object{Location: store.Location{Key: string(text)}})
		}
	case "KeyCount":
		count, _ := strconv.Atoi(string(text))
		l.objects = slices.Grow(l.objects, max(min(count, store.PageSize)-len(l.objects), 0))
	case "IsTruncated":
		l.truncated = string(text)
	case "NextContinuationToken":
		l.next = string(text)
	case "EncodingType":
		l.encoding = string(text)
	}
	return err
}

// finish decodes the keys, if the store says that it encoded them, and sorts them.
func (l *listing) finish(prefix store.Location) error {
	for i := range l.objects {
		object := &l.objects[i]
		var err error
		if object.Bucket = prefix.Bucket; l.encoding == "url" {
			object.Key, err = url.QueryUnescape(object.Key)
		}
		if err != nil || !strings.HasPrefix(object.Key, prefix.Key) {
			return fmt.Errorf("the store listed %q, which was not asked for", object.Key)
		}
	}
	// Directories come apart from objects, and some stores sort "a-b" after "a/b".
	slices.SortFunc(l.objects, func(a, b store.Object) int { return strings.Compare(a.Key, b.Key) })
	return nil
}

const standardClass = "STANDARD"

func setClass(object *store.Object, class string, restored bool) {
	if class != standardClass {
		object.Class = class
	}
	if !restored && (class == "GLACIER" || class == "DEEP_ARCHIVE") {
		object.Unreadable = store.ErrArchived
	}
}
