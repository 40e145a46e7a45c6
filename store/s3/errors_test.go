package s3_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/memstore"
	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/store/s3"
)

const gatewayPage = "<html><body><h1>No route</h1></body></html>"

func errorDocument(code string) string { return "<Error><Code>" + code + "</Code></Error>" }

// writes returns, by S3's name for it, a call for each request that changes an object.
func (f fixture) writes(t *testing.T) map[string]func() error {
	t.Helper()
	ctx, source := t.Context(), f.seed(t, "source", store.Attributes{})
	upload, err := f.Begin(ctx, f.to("parts"))
	require.NoError(t, err)
	remove := func(objects ...store.Object) error {
		failures, err := f.Delete(ctx, objects)
		if err != nil {
			return err
		}
		return failures[0]
	}
	return map[string]func() error{
		"PutObject":               func() error { return errorOf(f.Write(ctx, f.to("a"), []byte("a"))) },
		"CopyObject":              func() error { return errorOf(f.Copy(ctx, source, f.to("a"))) },
		"UploadPartCopy":          func() error { return upload.CopyPart(ctx, store.Part{Number: 1, Size: 1}, source) },
		"CompleteMultipartUpload": func() error { return errorOf(upload.Complete(ctx)) },
		"DeleteObject":            func() error { return remove(source) },
		"DeleteObjects":           func() error { return remove(source, source) },
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestOnlyTheStoreCanSayNotFound(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	calls := f.writes(t)
	ctx, source := t.Context(), f.seed(t, "source", store.Attributes{})
	calls["HeadObject"] = func() error { return errorOf(f.Stat(ctx, source.Location)) }
	calls["GetObject"] = func() error { return f.Store.Read(ctx, source, 0, make([]byte, 1)) }
	calls["ListObjects"] = func() error { return errorOf(f.Store.List(ctx, store.Query{Prefix: f.root})) }
	for operation, call := range calls {
		for _, body := range []string{gatewayPage, "", `{"message":"no route"}`, errorDocument("NoRoute")} {
			f.answer(operation, http.StatusNotFound, body)
			err := call()
			assert.ErrorIs(t, err, store.ErrUnavailable, "%s answered %q", operation, body)
			assert.NotErrorIs(t, err, store.ErrNotFound, "%s answered %q", operation, body)
		}
	}
	f.answer("DeleteObject", http.StatusNotFound, errorDocument("NoSuchKey"))
	assert.NoError(t, calls["DeleteObject"]())
	f.answer("DeleteObject", http.StatusOK, gatewayPage)
	assert.ErrorIs(t, calls["DeleteObject"](), store.ErrUnavailable)
	f.answer("DeleteObjects", http.StatusNotFound, errorDocument("NoSuchKey"))
	assert.NotErrorIs(t, calls["DeleteObjects"](), store.ErrNotFound, "it says nothing of any one key")
}

func TestAHeadWithoutARequestIDIsConfirmedByAGet(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	f.Fake.TakeStats()
	require.ErrorIs(t, errorOf(f.Stat(t.Context(), f.root.Join("missing"))), store.ErrNotFound)
	assert.Equal(t, 1, f.Fake.TakeStats().Requests)

	f.answer("HeadObject", http.StatusNotFound, "")
	require.ErrorIs(t, errorOf(f.Stat(t.Context(), f.root.Join("missing"))), store.ErrNotFound)
	assert.Equal(t, map[string]int{"HeadObject": 1, "GetObject": 1}, f.Fake.TakeStats().ByOperation)
}

func TestWhichFailedWritesMayStillLand(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	for operation, write := range f.writes(t) {
		for _, c := range []struct {
			status      int
			body        string
			unconfirmed bool
		}{
			{500, errorDocument("InternalError"), false},
			{503, errorDocument("SlowDown"), false},
			{400, errorDocument("RequestTimeout"), false},
			{429, gatewayPage, false},
			{500, gatewayPage, true},
			{502, gatewayPage, true},
			{503, gatewayPage, true},
			{503, "", true},
			{504, gatewayPage, true},
			{504, errorDocument("GatewayTimeout"), true},
			{524, gatewayPage, true},
		} {
			f.answer(operation, c.status, c.body)
			err := write()
			assert.True(t, store.Transient(err), "%s: %v: %v", operation, c, err)
			assert.Equal(t, c.unconfirmed, store.Unconfirmed(err), "%s: %v: %v", operation, c, err)
		}
		f.intercept(operation, func(http.ResponseWriter, *s3test.Request) { panic(http.ErrAbortHandler) })
		assert.True(t, store.Unconfirmed(write()), "%s was reset", operation)
	}
}

func TestA200IsNotEnough(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	calls := f.writes(t)
	calls["ListObjects"] = func() error { return errorOf(f.Store.List(t.Context(), store.Query{Prefix: f.root})) }
	for operation, call := range calls {
		f.answer(operation, http.StatusOK, errorDocument("InternalError"))
		err := call()
		assert.ErrorIs(t, err, store.ErrUnavailable, operation)
		assert.False(t, store.Unconfirmed(err), operation)
		if operation == "DeleteObject" {
			continue // Its success has no result.
		}
		for _, body := range []string{"", "  \n", "<Result><ETag>cut short</ETag>"} {
			f.answer(operation, http.StatusOK, body)
			assert.True(t, store.Unconfirmed(call()), "%s answered %q", operation, body)
		}
	}
	f.answer("CopyObject", http.StatusOK, "<CopyObjectResult></CopyObjectResult>")
	assert.ErrorContains(t, calls["CopyObject"](), "a 200 without a result")

	const failedKey = "<DeleteResult><Error><Key>source</Key><Code>InternalError</Code></Error></DeleteResult>"
	f.answer("DeleteObjects", http.StatusOK, failedKey)
	objects := []store.Object{{Location: f.root.Join("source")}, {Location: f.root.Join("b")}}
	failures, err := f.Delete(t.Context(), objects)
	require.NoError(t, err)
	assert.ErrorIs(t, failures[0], store.ErrUnavailable)
	assert.ErrorIs(t, failures[0], store.ErrSettled)
}

func TestAWriteThatWasNeverSentIsSettled(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	for _, endpoint := range []string{closed.URL, untrusted.URL} {
		client, err := s3.New(t.Context(), s3.Config{Endpoint: endpoint}, s3.Network{})
		require.NoError(t, err)
		_, err = client.Write(t.Context(), store.Target{Location: store.Location{Bucket: "b", Key: "k"}}, nil)
		assert.ErrorIs(t, err, store.ErrUnreachable)
		assert.ErrorIs(t, err, store.ErrSettled)
	}
	for _, before := range []string{"HeadObject", "CreateMultipartUpload"} {
		f := onFake(t, memstore.Quirks{}, s3.Config{})
		f.answer(before, http.StatusGatewayTimeout, gatewayPage)
		_, err := f.Copy(t.Context(), f.seed(t, "a", store.Attributes{}), f.to("b"))
		assert.ErrorIs(t, err, store.ErrUnavailable)
		assert.ErrorIs(t, err, store.ErrSettled, "the copy was to follow %s", before)
	}
}

func TestAWriteThatIsGivenUpOnIsUnconfirmed(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	ctx, giveUp := context.WithCancel(t.Context())
	f.intercept("DeleteObject", func(_ http.ResponseWriter, r *s3test.Request) {
		giveUp()
		<-r.Context().Done()
	})
	failures, err := f.Delete(ctx, []store.Object{{Location: f.root.Join("a")}})
	require.NoError(t, err)
	assert.True(t, store.Unconfirmed(failures[0]), failures[0])
}

func TestBytesThatWereStoredEmptyAreAFault(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	writes := f.writes(t)
	const emptyETag = `"d41d8cd98f00b204e9800998ecf8427e"`
	for _, operation := range []string{"CopyObject", "UploadPartCopy", "PutObject"} {
		f.intercept(operation, func(w http.ResponseWriter, _ *s3test.Request) {
			w.Header().Set("ETag", emptyETag)
			_, _ = fmt.Fprintf(w, "<Result><ETag>%s</ETag></Result>", emptyETag)
		})
		err := writes[operation]()
		assert.ErrorIs(t, err, store.ErrUnavailable, operation)
		assert.ErrorContains(t, err, "empty", operation)
	}
}

func TestErrorsAreClassifiedAndNeverRetriedHere(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	for _, c := range []struct {
		status int
		code   string
		want   error
	}{
		{503, "SlowDown", store.ErrThrottled},
		{429, "TooMany", store.ErrThrottled},
		{500, "InternalError", store.ErrUnavailable},
		{409, "ConditionalRequestConflict", store.ErrUnavailable},
		{400, "ExpiredToken", store.ErrCredentials},
		{403, "AccessDenied", store.ErrDenied},
		{404, "NoSuchBucket", store.ErrNoBucket},
		{501, "NotImplemented", store.ErrUnsupported},
		{400, "NotImplemented", store.ErrUnsupported},
		{507, "XMinioStorageFull", syscall.ENOSPC},
		{507, "InsufficientCapacity", syscall.ENOSPC},
		{400, "XMinioAdminBucketQuotaExceeded", syscall.ENOSPC},
		{403, "QuotaExceeded", syscall.ENOSPC},
	} {
		f.answer("PutObject", c.status, errorDocument(c.code))
		f.Fake.TakeStats()
		_, err := f.Write(t.Context(), f.to("a"), nil)
		assert.ErrorIs(t, err, c.want, c.code)
		assert.Equal(t, 1, f.Fake.TakeStats().Requests)
	}
}

func TestMinIORefusesANameForItsTrueCause(t *testing.T) {
	f := onMinIO(t)
	ctx := t.Context()
	etag, err := f.Write(ctx, f.to("source"), []byte("x"))
	require.NoError(t, err)
	source := store.Object{Location: f.root.Join("source"), ETag: etag, Size: 1}
	for name, cause := range map[string]string{"caf\xe9": "not valid UTF-8", strings.Repeat("x", 256): "allows 255"} {
		for _, err := range []error{
			errorOf(f.Write(ctx, f.to(name), nil)),
			errorOf(f.Copy(ctx, source, f.to(name))),
			errorOf(f.Begin(ctx, f.to(name))),
			errorOf(f.Stat(ctx, f.root.Join(name))),
		} {
			assert.ErrorIs(t, err, store.ErrBadKey)
			assert.ErrorContains(t, err, cause)
		}
	}
}
