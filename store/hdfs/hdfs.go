// Package hdfs is the Store for one HDFS cluster, with simple authentication.
//
// HDFS has no copy, so files are renamed. An ETag is made of file id, size and
// modification time, which a rename keeps: it shows where a file has gone.
// HDFS takes no conditions, so each is checked just before its call.
package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"sync/atomic"
	"syscall"

	"github.com/colinmarc/hdfs/v2"
	"golang.org/x/sync/errgroup"

	"github.com/s3mover/s3mover/internal/dirwalk"
	"github.com/s3mover/s3mover/store"
)

// Store implements store.Store.
type Store struct {
	options hdfs.ClientOptions
	slots   chan struct{}
	idle    chan *connection
	// answered turns true at the cluster's first reply.
	answered atomic.Bool
}

// New returns the store of a NameNode's host[:port], or of a name service in the
// files of HADOOP_CONF_DIR, without contacting it.
func New(authority string) (*Store, error) {
	options, err := clientOptions(authority)
	return &Store{options: options, slots: make(chan struct{}, maxConnections), idle: make(chan *connection, maxConnections)}, err
}

// Traits implements store.Store.
func (*Store) Traits(store.Location) store.Traits {
	return store.Traits{Directories: true, Renames: true, Conditions: true}
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, query store.Query) (store.Page, error) {
	return dirwalk.ReadDir(func(dir store.Location, _ string) (entries []dirwalk.Entry, err error) {
		err = s.call(ctx, func(client *hdfs.Client) error {
			if _, err := stat(client, dir); err != nil {
				return err
			}
			infos, err := client.ReadDir(pathOf(dir))
			for _, info := range infos {
				entries = append(entries, dirwalk.EntryOf(fs.FileInfoToDirEntry(info), etagOf, s.classify))
			}
			return err
		})
		return entries, err
	}).List(query)
}

// Stat implements store.Store.
func (s *Store) Stat(ctx context.Context, at store.Location) (object store.Object, err error) {
	err = s.call(ctx, func(client *hdfs.Client) error {
		info, err := stat(client, at)
		if err == nil {
			object = dirwalk.ObjectOf(at, info, etagOf)
		}
		return err
	})
	return object, err
}

// Describe implements store.Store.
func (s *Store) Describe(ctx context.Context, source store.Object) (attributes store.Attributes, err error) {
	err = s.call(ctx, func(client *hdfs.Client) error {
		info, err := statVersion(client, source)
		if err == nil {
			attributes.Mode = info.Mode().Perm()
		}
		return err
	})
	return attributes, err
}

// Read implements store.Store. The client checks the blocks' checksums.
func (s *Store) Read(ctx context.Context, source store.Object, offset int64, into []byte) error {
	return s.call(ctx, func(client *hdfs.Client) error {
		if _, err := statVersion(client, source); err != nil {
			return err
		}
		file, err := client.Open(pathOf(source.Location))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if _, err = file.ReadAt(into, offset); isOpenForWriting(file) {
			return fail(store.ErrPrecondition, "it is still being written")
		}
		// The version is checked again, so that a write during the read shows.
		if _, changed := statVersion(client, source); changed != nil {
			return changed
		}
		if errors.Is(err, io.EOF) && len(into) == 0 {
			return nil
		}
		return err
	})
}

// isOpenForWriting reads what the client has learnt from the NameNode but does not
// export. Such a file's size and time say nothing of what its writer will add.
func isOpenForWriting(file *hdfs.FileReader) bool {
	_, _ = file.Read(nil) // This fetches the blocks, if no read has.
	return reflect.ValueOf(file).Elem().FieldByName("underConstruction").Bool()
}

// Delete implements store.Store. Files go in parallel, and then directories in the
// order given. A directory that is not empty stays, without an error.
func (s *Store) Delete(ctx context.Context, objects []store.Object) (map[int]error, error) {
	outcomes := make([]error, len(objects))
	remove := func(i int) {
		outcomes[i] = s.call(ctx, func(client *hdfs.Client) error {
			_, err := statVersion(client, objects[i])
			if err == nil {
				err = client.Remove(pathOf(objects[i].Location))
			}
			if objects[i].IsDir() && (errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, fs.ErrPermission)) {
				return nil
			}
			return err
		})
	}
	var removes errgroup.Group
	removes.SetLimit(maxConnections)
	for i, object := range objects {
		if !object.IsDir() {
			removes.Go(func() error { remove(i); return nil })
		}
	}
	_ = removes.Wait()
	failures := map[int]error{}
	for i, object := range objects {
		if object.IsDir() {
			remove(i)
		}
		if outcomes[i] != nil && !errors.Is(outcomes[i], store.ErrNotFound) {
			failures[i] = outcomes[i]
		}
	}
	return failures, nil
}

func pathOf(at store.Location) string { return "/" + at.Bare().Key }

// stat finds a file or a directory, whichever at is spelled as.
func stat(client *hdfs.Client, at store.Location) (fs.FileInfo, error) {
	if err := at.Check(); err != nil {
		return nil, classified{err}
	}
	info, err := client.Stat(pathOf(at))
	if errors.Is(err, fs.ErrPermission) && at.Key != "" {
		// A path that leads through a file is "denied" too.
		if above, aboveErr := stat(client, at.Parent()); above == nil && errors.Is(aboveErr, fs.ErrNotExist) {
			err = aboveErr
		}
	}
	if err == nil && info.IsDir() != at.IsDir() {
		return nil, fs.ErrNotExist
	}
	return info, err
}

// statVersion accepts any version for an object without an ETag.
func statVersion(client *hdfs.Client, object store.Object) (fs.FileInfo, error) {
	info, err := stat(client, object.Location)
	if err == nil && object.ETag != "" && etagOf(info) != object.ETag {
		return nil, classified{store.ErrPrecondition}
	}
	return info, err
}

func etagOf(info fs.FileInfo) string {
	return fmt.Sprintf("%x.%x.%x", info.Sys().(*hdfs.FileStatus).GetFileId(), info.Size(), info.ModTime().UnixMilli())
}
