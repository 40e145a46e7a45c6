package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/s3mover/s3mover/store"
)

// List implements store.Store.
func (s *Store) List(ctx context.Context, query store.Query) (store.Page, error) {
	input := &s3.ListObjectsV2Input{
		Bucket:       &query.Prefix.Bucket,
		Prefix:       &query.Prefix.Key,
		EncodingType: types.EncodingTypeUrl,
		// With max-keys=1, MinIO hides whatever follows an object named like the prefix.
		MaxKeys:                  aws.Int32(int32(max(cmp.Or(query.Limit, store.PageSize), 2))),
		OptionalObjectAttributes: []types.OptionalObjectAttributes{types.OptionalObjectAttributesRestoreStatus},
	}
	token, resumed := query.Cursor.(string)
	if resumed {
		input.ContinuationToken = &token
	} else if query.After != "" {
		input.StartAfter = &query.After
	}
	if query.Shallow {
		input.Delimiter = aws.String("/")
	}
	output, err := call(ctx, s, query.Prefix.Bucket, s.client.ListObjectsV2, input, nil)
	if err != nil {
		return store.Page{}, err
	}
	if output.IsTruncated == nil {
		return store.Page{}, fmt.Errorf("%w: %w", store.ErrUnavailable, errEmptyReply)
	}
	var page store.Page
	if *output.IsTruncated {
		next := aws.ToString(output.NextContinuationToken)
		if next == "" || next == token {
			return store.Page{}, errors.New("the store says that the listing goes on, but not where")
		}
		page.Next = next
	}
	page.Objects, err = objectsOf(output, query.Prefix)
	return page, err
}

func objectsOf(output *s3.ListObjectsV2Output, prefix store.Location) ([]store.Object, error) {
	objects := make([]store.Object, 0, len(output.Contents)+len(output.CommonPrefixes))
	for _, entry := range output.Contents {
		object := store.Object{
			Location: prefix.WithKey(aws.ToString(entry.Key)),
			Size:     aws.ToInt64(entry.Size),
			ETag:     unquote(entry.ETag),
			Modified: aws.ToTime(entry.LastModified),
		}
		restored := entry.RestoreStatus != nil && entry.RestoreStatus.RestoreExpiryDate != nil
		setClass(&object, string(entry.StorageClass), restored)
		objects = append(objects, object)
	}
	for _, dir := range output.CommonPrefixes {
		objects = append(objects, store.Object{Location: prefix.WithKey(aws.ToString(dir.Prefix))})
	}
	for i := range objects {
		var err error
		if output.EncodingType == types.EncodingTypeUrl {
			objects[i].Key, err = url.QueryUnescape(objects[i].Key)
		}
		if err != nil || !strings.HasPrefix(objects[i].Key, prefix.Key) {
			return nil, fmt.Errorf("the store listed %q, which was not asked for", objects[i].Key)
		}
	}
	// Directories come apart from objects, and some stores sort "a-b" after "a/b".
	slices.SortFunc(objects, func(a, b store.Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, nil
}

func setClass(object *store.Object, class string, restored bool) {
	if class != string(types.StorageClassStandard) {
		object.Class = class
	}
	if !restored && (class == string(types.StorageClassGlacier) || class == string(types.StorageClassDeepArchive)) {
		object.Unreadable = store.ErrArchived
	}
}
