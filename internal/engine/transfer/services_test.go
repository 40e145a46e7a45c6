package transfer_test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/memstore"
	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/store/s3"
)

// serve starts a server with one bucket, and returns the S3 store that talks to it.
func serve(t *testing.T, quirks memstore.Quirks, bucket string) (*s3test.Server, store.Store) {
	t.Helper()
	server := s3test.Start(memstore.New(quirks, bucket), s3test.Profile{})
	t.Cleanup(server.Close)
	config := s3.Config{Endpoint: server.URL, AccessKey: s3test.AccessKey, SecretKey: s3test.SecretKey}
	client, err := s3.New(t.Context(), config, s3.Network{})
	require.NoError(t, err)
	return server, client
}

// refuse makes the server answer the requests that match with an error.
func refuse(server *s3test.Server, status int, code string, matches func(*s3test.Request) bool) {
	server.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
		if matches(r) {
			s3test.Fail(w, status, code)
		} else {
			serve(w)
		}
	})
}

func TestAnotherEndpointIsNotAskedForWhatItLacks(t *testing.T) {
	amazon, from := serve(t, memstore.Quirks{CanEncrypt: true}, "from")
	plain, to := serve(t, memstore.Quirks{}, "to")
	refuse(plain, http.StatusBadRequest, "InvalidStorageClass", func(r *s3test.Request) bool {
		return r.Header.Get("X-Amz-Storage-Class") != ""
	})
	client := newClient(t, map[string]store.Store{"from": from, "to": to}, 0)
	for _, encryption := range []store.Encryption{{Algorithm: "AES256"}, {Algorithm: "aws:kms", KeyID: "theirs"}} {
		for _, size := range []int{10, 6 * mib} {
			attributes := store.Attributes{Class: "STANDARD_IA", Encryption: encryption}
			source := put(t, amazon.Store, store.Target{Location: at("from", "f"), Attributes: attributes}, noise(size))
			_, err := client.Copy(t.Context(), source, store.Target{Location: at("to", "f")})
			assert.NoError(t, err, "%v, %d bytes", encryption, size)
		}
	}
	assert.Zero(t, plain.Unfinished())
}

func TestAnUploadBeginsAgainAfterAConflict(t *testing.T) {
	for conflicts, want := range map[int64]error{1: nil, 100: store.ErrUploadSpoiled} {
		server, amazon := serve(t, memstore.Quirks{}, "b")
		var spoiled atomic.Int64
		var last atomic.Value
		refuse(server, http.StatusConflict, "ConditionalRequestConflict", func(r *s3test.Request) bool {
			if r.Operation != "CompleteMultipartUpload" {
				return false
			}
			id := r.URL.Query().Get("uploadId")
			assert.NotEqual(t, last.Swap(id), id, "a spoiled upload cannot be completed")
			return spoiled.Add(1) <= conflicts
		})
		source := put(t, server.Store, store.Target{Location: at("b", "f")}, noise(6*mib))
		client := newClient(t, only(amazon), 0)
		_, err := client.Copy(t.Context(), source, store.Target{Location: at("b", "copy"), IfAbsent: true})
		assert.ErrorIs(t, err, want)
		assert.Zero(t, server.Unfinished())
	}
}

func TestAStoreWithoutPartCopiesCopiesTheWholeObject(t *testing.T) {
	server, google := serve(t, memstore.Quirks{}, "b")
	refuse(server, http.StatusBadRequest, "NotImplemented", func(r *s3test.Request) bool {
		return r.Operation == "UploadPartCopy"
	})
	source := put(t, server.Store, store.Target{Location: at("b", "f")}, noise(6*mib))
	etag, err := newClient(t, only(google), 0).Copy(t.Context(), source, store.Target{Location: at("b", "copy")})
	require.NoError(t, err)
	assert.Equal(t, source.ETag, etag)
	assert.Zero(t, server.TakeStats().ByOperation["GetObject"], "no byte passes through this process")
	assert.Zero(t, server.Unfinished())

	// Past the size of one copy, the answer has the caller stream.
	etag, err = server.WriteZeros(store.Target{Location: at("b", "huge")}, memstore.MaxCopySize+1)
	require.NoError(t, err)
	huge := store.Object{Location: at("b", "huge"), Size: memstore.MaxCopySize + 1, ETag: etag}
	_, err = google.Copy(t.Context(), huge, store.Target{Location: at("b", "copy")})
	assert.ErrorIs(t, err, store.ErrUnsupported)
}
