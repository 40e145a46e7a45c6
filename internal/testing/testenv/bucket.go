package testenv

import (
	"context"
	"crypto/rand"
	"io"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

const parallelism = 16

// Files maps keys to contents.
type Files map[string]string

// Bucket is a bucket of an Endpoint.
type Bucket struct {
	*Endpoint
	Name string
}

// NewBucket makes an empty bucket with a name of its own.
func (e *Endpoint) NewBucket(ctx context.Context) (Bucket, error) {
	bucket := Bucket{Endpoint: e, Name: "b-" + strings.ToLower(rand.Text()[:12])}
	return bucket, e.Client.MakeBucket(ctx, bucket.Name, minio.MakeBucketOptions{})
}

// At returns a key's s3:// address.
func (b Bucket) At(key string) string { return "s3://" + b.Name + "/" + key }

// Put writes files.
func (b Bucket) Put(ctx context.Context, files Files) error {
	var puts errgroup.Group
	puts.SetLimit(parallelism)
	for key, content := range files {
		puts.Go(func() error { return b.PutWith(ctx, key, content, minio.PutObjectOptions{}) })
	}
	return puts.Wait()
}

// PutWith writes one file with options.
func (b Bucket) PutWith(ctx context.Context, key, content string, options minio.PutObjectOptions) error {
	options.DisableContentSha256 = true
	_, err := b.Client.PutObject(ctx, b.Name, key, strings.NewReader(content), int64(len(content)), options)
	return err
}

// List returns the objects whose keys start with prefix.
func (b Bucket) List(ctx context.Context, prefix string) ([]minio.ObjectInfo, error) {
	var objects []minio.ObjectInfo
	options := minio.ListObjectsOptions{Prefix: prefix, Recursive: true}
	for object := range b.Client.ListObjectsIter(ctx, b.Name, options) {
		if object.Err != nil {
			return nil, object.Err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// Read returns the files below prefix, by the rest of their keys.
func (b Bucket) Read(ctx context.Context, prefix string) (Files, error) {
	objects, err := b.List(ctx, prefix)
	if err != nil {
		return nil, err
	}
	files := Files{}
	var mu sync.Mutex
	var gets errgroup.Group
	gets.SetLimit(parallelism)
	for _, object := range objects {
		gets.Go(func() error {
			body, _, _, err := minio.Core{Client: b.Client}.GetObject(ctx, b.Name, object.Key, minio.GetObjectOptions{})
			if err != nil {
				return err
			}
			defer func() { _ = body.Close() }()
			content, err := io.ReadAll(body)
			mu.Lock()
			defer mu.Unlock()
			files[strings.TrimPrefix(object.Key, prefix)] = string(content)
			return err
		})
	}
	return files, gets.Wait()
}
