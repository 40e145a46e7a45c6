package hdfs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/s3mover/s3mover/store"
)

const (
	dirMode = 0o755
	// replicationPoll is how often a writer asks whether its last block has been stored.
	replicationPoll = 5 * time.Millisecond
)

// Write implements store.Store. Writing a directory key makes the directory.
func (s *Store) Write(ctx context.Context, to store.Target, data []byte) (string, error) {
	if !to.IsDir() {
		return s.publish(ctx, to, bytes.NewReader(data))
	}
	if err := to.Check(); err != nil {
		return "", err
	}
	if len(data) > 0 {
		return "", fail(store.ErrBadKey, "a directory cannot have content of its own")
	}
	return "", s.call(ctx, func(client *hdfs.Client) error {
		return client.MkdirAll(pathOf(to.Location), cmp.Or(to.Attributes.Mode, dirMode))
	})
}

// Copy implements store.Store. HDFS has no copy, so the caller must stream the bytes.
func (*Store) Copy(context.Context, store.Object, store.Target) (string, error) {
	return "", store.ErrUnsupported
}

// Rename implements store.Store.
func (s *Store) Rename(ctx context.Context, source store.Object, to store.Target) error {
	return s.call(ctx, func(client *hdfs.Client) error {
		if _, err := statVersion(client, source); err != nil {
			if _, notThere := statVersion(client, store.Object{Location: to.Location, ETag: source.ETag}); notThere == nil && source.ETag != "" {
				return nil
			}
			return err
		}
		return rename(client, source.Location, to)
	})
}

// rename takes a missing target for the one that IfMatch expects, since that has been renamed to the trash.
func rename(client *hdfs.Client, from store.Location, to store.Target) error {
	if err := to.Check(); err != nil {
		return classified{err}
	}
	switch found, err := stat(client, to.Location); {
	case err == nil && (to.IfAbsent || to.IfMatch != "" && etagOf(found) != to.IfMatch):
		return classified{store.ErrPrecondition}
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return inDirectory(client, to.Parent(), func() error { return client.Rename(pathOf(from), pathOf(to.Location)) })
}

// inDirectory runs makeEntry, making dir if it is missing. Another job may remove
// that directory while it is still empty, hence the loop.
func inDirectory(client *hdfs.Client, dir store.Location, makeEntry func() error) error {
	err := makeEntry()
	for try := 0; try < 5 && errors.Is(err, fs.ErrNotExist); try++ {
		if err = client.MkdirAll(pathOf(dir), dirMode); err == nil {
			err = makeEntry()
		}
	}
	return err
}

// publish writes a hidden file beside the target, and renames it once it is whole.
func (s *Store) publish(ctx context.Context, to store.Target, content io.Reader) (etag string, err error) {
	if err := to.Check(); err != nil {
		return "", err
	}
	temporary := to.Parent().Join(store.TemporaryName())
	err = s.call(ctx, func(client *hdfs.Client) error {
		info, err := writeFile(ctx, client, temporary, content, to.Attributes.Mode)
		if err == nil {
			if etag, err = etagOf(info), rename(client, temporary, to); errors.Is(err, fs.ErrNotExist) {
				err = fail(store.ErrUnavailable, "another job took the unfinished file for a dead one's")
			}
		}
		if err != nil {
			_ = client.Remove(pathOf(temporary)) // It is hidden, and the next load of the directory clears it.
		}
		return err
	})
	return etag, err
}

func writeFile(ctx context.Context, client *hdfs.Client, at store.Location, content io.Reader, mode fs.FileMode) (fs.FileInfo, error) {
	var file *hdfs.FileWriter
	err := inDirectory(client, at.Parent(), func() (err error) {
		file, err = client.Create(pathOf(at))
		return err
	})
	if err == nil && mode != 0 {
		err = client.Chmod(pathOf(at), mode)
	}
	if err == nil {
		_, err = io.Copy(file, content)
	}
	if err != nil {
		return nil, err
	}
	for err = file.Close(); hdfs.IsErrReplicating(err) && ctx.Err() == nil; err = file.Close() {
		time.Sleep(replicationPoll)
	}
	if err != nil {
		return nil, err
	}
	return client.Stat(pathOf(at))
}

// Begin implements store.Store. HDFS can only append, so the parts gather in a
// nameless local file, which Complete sends.
func (s *Store) Begin(_ context.Context, to store.Target) (store.Upload, error) {
	parts, err := os.CreateTemp("", "s3mover-")
	if err != nil {
		return nil, err
	}
	return &upload{s, to, parts}, os.Remove(parts.Name())
}

type upload struct {
	store *Store
	to    store.Target
	parts *os.File
}

func (u *upload) WritePart(_ context.Context, part store.Part, data []byte) error {
	_, err := u.parts.WriteAt(data, part.Offset)
	return err
}

func (u *upload) CopyPart(context.Context, store.Part, store.Object) error {
	return store.ErrUnsupported
}

func (u *upload) Complete(ctx context.Context) (string, error) {
	etag, err := u.store.publish(ctx, u.to, io.NewSectionReader(u.parts, 0, math.MaxInt64))
	if err != nil {
		return "", err
	}
	return etag, u.parts.Close()
}

func (u *upload) Abort(context.Context) error { return u.parts.Close() }
