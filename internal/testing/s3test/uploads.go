package s3test

import (
	"crypto/md5"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/s3mover/s3mover/internal/testing/memstore"
	"github.com/s3mover/s3mover/store"
)

var errNoUpload = errors.New("no such upload")

func (s *Server) createUpload(w http.ResponseWriter, r *Request) error {
	time.Sleep(s.profile.Read)
	to := targetOf(r)
	upload, err := s.Begin(r.Context(), to)
	if err != nil {
		return err
	}
	id := strconv.FormatInt(s.nextID.Add(1), 10)
	s.uploads.Store(id, upload)
	encryption, _ := s.Encryption(to.Attributes.Encryption)
	setEncryption(w.Header(), encryption)
	return reply(w, "<InitiateMultipartUploadResult><UploadId>%s</UploadId></InitiateMultipartUploadResult>", id)
}

func (s *Server) uploadOf(r *Request) (memstore.Upload, store.Part, error) {
	upload, open := s.uploads.Load(r.query.Get("uploadId"))
	if !open {
		return nil, store.Part{}, errNoUpload
	}
	number, _ := strconv.Atoi(r.query.Get("partNumber"))
	return upload.(memstore.Upload), store.Part{Number: number}, nil
}

func (s *Server) putPart(w http.ResponseWriter, r *Request) error {
	data, err := readBody(r)
	if err != nil {
		return err
	}
	upload, part, err := s.uploadOf(r)
	if err != nil {
		return err
	}
	if err := s.admitWrite(int64(len(data))); err != nil {
		return err
	}
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5.Sum(data)))
	return upload.WritePart(r.Context(), part, data)
}

func (s *Server) copyPart(w http.ResponseWriter, r *Request) error {
	upload, part, err := s.uploadOf(r)
	if err != nil {
		return err
	}
	source, err := copySourceOf(r)
	if err != nil {
		return err
	}
	var last int64
	_, err = fmt.Sscanf(r.Header.Get("X-Amz-Copy-Source-Range"), "bytes=%d-%d", &part.Offset, &last)
	if err != nil {
		return err
	}
	part.Size = last - part.Offset + 1
	if err := s.admitWrite(part.Size); err != nil {
		return err
	}
	if err := upload.CopyPart(r.Context(), part, source); err != nil {
		return err
	}
	return replyCopied(w, "CopyPartResult", fmt.Sprintf("%032x", part.Number))
}

func (s *Server) completeUpload(w http.ResponseWriter, r *Request) error {
	upload, _, err := s.uploadOf(r)
	if err != nil {
		return err
	}
	if err := s.admitWrite(0); err != nil {
		return err
	}
	to := targetOf(r)
	etag, err := upload.CompleteIf(to.IfAbsent, to.IfMatch)
	if err != nil {
		return err
	}
	s.uploads.Delete(r.query.Get("uploadId"))
	return reply(w, "<%s><Bucket>%s</Bucket><ETag>&quot;%s&quot;</ETag></%[1]s>",
		"CompleteMultipartUploadResult", r.At.Bucket, etag)
}

func (s *Server) abortUpload(w http.ResponseWriter, r *Request) error {
	time.Sleep(s.profile.Delete)
	upload, _, err := s.uploadOf(r)
	if err != nil {
		return err
	}
	s.uploads.Delete(r.query.Get("uploadId"))
	w.WriteHeader(http.StatusNoContent)
	return upload.Abort(r.Context())
}

// listParts only tells whether the upload is open.
func (s *Server) listParts(w http.ResponseWriter, r *Request) error {
	time.Sleep(s.profile.Read)
	if _, _, err := s.uploadOf(r); err != nil {
		return err
	}
	return reply(w, "<ListPartsResult></ListPartsResult>")
}
