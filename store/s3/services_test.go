package s3_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/memstore"
	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/store/s3"
)

// again repeats a call once after a fault that is known to be over, as the retry layer would.
func again(t *testing.T, call func() error) error {
	t.Helper()
	err := call()
	if !store.Transient(err) {
		return err
	}
	assert.ErrorIs(t, err, store.ErrSettled)
	return call()
}

// dialOnly sends every connection to the test's own server, whatever host it is meant for.
func dialOnly(server string) s3.Network {
	return s3.Network{WrapDial: func(dial s3.DialFunc) s3.DialFunc {
		return func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dial(ctx, network, strings.TrimPrefix(server, "http://"))
		}
	}}
}

// requireRegion refuses other regions as a regional endpoint does: the reason is in the body, which a HEAD lacks.
func (f fixture) requireRegion(region string) {
	f.Fake.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
		if strings.Contains(r.Header.Get("Authorization"), "/"+region+"/") {
			serve(w)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, "<Error><Code>AuthorizationHeaderMalformed</Code>"+
			"<Message>the region is wrong; expecting '%s'</Message></Error>", region)
	})
}

func TestARegionalEndpointNamesItsRegion(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	object := f.seed(t, "a", store.Attributes{})
	for host, region := range map[string]string{
		"s3.eu-west-1.amazonaws.com":                           "eu-west-1",
		"s3-eu-west-1.amazonaws.com":                           "eu-west-1",
		"s3-fips.dualstack.us-gov-east-1.amazonaws.com":        "us-gov-east-1",
		"s3.cn-north-1.amazonaws.com.cn":                       "cn-north-1",
		"bucket.vpce-1a2b-3c.s3.ap-south-2.vpce.amazonaws.com": "ap-south-2",
	} {
		f.requireRegion(region)
		client, err := s3.New(t.Context(), s3.Config{Endpoint: "http://" + host}, dialOnly(f.URL))
		require.NoError(t, err)
		assert.NoError(t, errorOf(client.Stat(t.Context(), object.Location)), host)
	}
}

func TestARegionalEndpointCannotServeAnotherRegion(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	f.requireRegion("eu-west-1")
	client, err := s3.New(t.Context(), s3.Config{Endpoint: "http://s3.us-west-2.amazonaws.com"}, dialOnly(f.URL))
	require.NoError(t, err)
	_, err = client.List(t.Context(), store.Query{Prefix: f.root})
	assert.ErrorContains(t, err, "the bucket is in eu-west-1")
	assert.False(t, store.Transient(err))
}

func TestAHeadLearnsTheRegionOfAnyStore(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	object := f.seed(t, "a", store.Attributes{})
	f.requireRegion("home-1")
	assert.NoError(t, again(t, func() error { return errorOf(f.Stat(t.Context(), object.Location)) }))
}

func TestTheGlobalEndpointIsAWSItself(t *testing.T) {
	neverDial := s3.Network{WrapDial: func(s3.DialFunc) s3.DialFunc {
		return func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("not dialed") }
	}}
	for _, endpoint := range []string{"https://s3.amazonaws.com", "https://S3.amazonaws.com:443/"} {
		client, err := s3.New(t.Context(), s3.Config{Endpoint: endpoint, Region: "eu-west-1"}, neverDial)
		require.NoError(t, err)
		_, err = client.List(t.Context(), store.Query{Prefix: store.Location{Bucket: "lake"}})
		assert.ErrorContains(t, err, "at lake.s3.eu-west-1.amazonaws.com")
	}
}

// setClock gives the server a clock that is ahead of ours, and S3's tolerance of 15 minutes.
func (f fixture) setClock(ahead time.Duration) {
	f.Fake.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
		now := time.Now().Add(ahead)
		w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
		signed, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
		if now.Sub(signed).Abs() > 15*time.Minute {
			s3test.Fail(w, http.StatusForbidden, "RequestTimeTooSkewed")
			return
		}
		serve(w)
	})
}

func TestClockSkewIsCorrected(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	object := f.seed(t, "a", store.Attributes{})
	write := func() error { return errorOf(f.Write(t.Context(), f.to("b"), nil)) }
	stat := func() error { return errorOf(f.Stat(t.Context(), object.Location)) }

	f.setClock(time.Hour)
	require.NoError(t, again(t, write))
	require.NoError(t, stat())
	f.setClock(-time.Hour)
	require.NoError(t, again(t, stat))
	require.NoError(t, write())

	f.setClock(-30 * 24 * time.Hour)
	assert.ErrorIs(t, again(t, write), store.ErrCredentials, "such a clock would expire the whole trash")
}

// useCredentialProcess takes keys from a process that prints what the returned function was last given.
func useCredentialProcess(t *testing.T) (prints func(output string)) {
	t.Helper()
	output, config := filepath.Join(t.TempDir(), "output"), filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(config, []byte("[default]\ncredential_process = cat "+output+"\n"), 0o600))
	t.Setenv("AWS_CONFIG_FILE", config)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	return func(text string) { require.NoError(t, os.WriteFile(output, []byte(text), 0o600)) }
}

func keysFor(lifetime time.Duration) string {
	const keys = `{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q, "Expiration": %q}`
	return fmt.Sprintf(keys, s3test.AccessKey, s3test.SecretKey, time.Now().Add(lifetime).Format(time.RFC3339))
}

func TestAFailedRefreshOfCredentialsIsNotFinal(t *testing.T) {
	prints := useCredentialProcess(t)
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	write := func() error { return errorOf(f.Write(t.Context(), f.to("a"), nil)) }

	prints("warning\n" + keysFor(time.Hour))
	err := write()
	require.ErrorIs(t, err, store.ErrCredentials)
	assert.False(t, store.Transient(err), "there have never been keys")
	assert.NotContains(t, err.Error(), s3test.SecretKey)

	prints(keysFor(-time.Second))
	require.NoError(t, write())
	prints("the vault is down")
	err = write()
	assert.ErrorIs(t, err, store.ErrUnavailable)
	assert.ErrorIs(t, err, store.ErrSettled)

	prints(keysFor(55 * time.Second))
	require.NoError(t, write())
	prints("the vault is down")
	assert.NoError(t, write(), "keys that are due for renewal still work")
}

func TestKeysThatTheStoreCallsExpiredAreRenewed(t *testing.T) {
	prints := useCredentialProcess(t)
	prints(strings.Replace(keysFor(time.Hour), s3test.AccessKey, "revoked", 1))
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	f.Fake.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
		if strings.Contains(r.Header.Get("Authorization"), "revoked") {
			prints(keysFor(time.Hour))
			s3test.Fail(w, http.StatusBadRequest, "ExpiredToken")
			return
		}
		serve(w)
	})
	assert.NoError(t, again(t, func() error { return errorOf(f.Write(t.Context(), f.to("a"), nil)) }))
}

func TestAStoreThatWantsIfMatchWithoutQuotes(t *testing.T) {
	for name, replace := range map[string]func(fixture, store.Object, store.Target) error{
		"write": func(f fixture, _ store.Object, to store.Target) error {
			return errorOf(f.Write(t.Context(), to, []byte("new")))
		},
		"copy": func(f fixture, source store.Object, to store.Target) error {
			return errorOf(f.Copy(t.Context(), source, to))
		},
	} {
		f := onFake(t, memstore.Quirks{}, s3.Config{})
		f.Fake.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
			w.Header().Set("Server", "Ceph Object Gateway")
			if r.Method == http.MethodPut && strings.HasPrefix(r.Header.Get("If-Match"), `"`) {
				s3test.Fail(w, http.StatusPreconditionFailed, "PreconditionFailed")
				return
			}
			serve(w)
		})
		source, old := f.seed(t, "source", store.Attributes{}), f.seed(t, "old", store.Attributes{})
		stale := store.Target{Location: old.Location, IfMatch: "0123"}
		current := store.Target{Location: old.Location, IfMatch: old.ETag}
		assert.ErrorIs(t, replace(f, source, stale), store.ErrPrecondition, name)
		assert.NoError(t, again(t, func() error { return replace(f, source, current) }), name)
		assert.ErrorIs(t, replace(f, source, current), store.ErrPrecondition, name)
	}
}

func TestAMissingKeyThatIsAnsweredWith403(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	ctx, present := t.Context(), f.seed(t, "present", store.Attributes{})
	require.NoError(t, errorOf(f.Copy(ctx, present, f.to("first"))))
	f.Fake.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
		if r.Operation == "ListObjects" {
			serve(w)
			return
		}
		s3test.Fail(w, http.StatusForbidden, "AccessDenied")
	})
	missing := store.Object{Location: f.root.Join("pre"), ETag: "0123", Size: 1}
	for object, want := range map[store.Object]error{missing: store.ErrNotFound, present: store.ErrDenied} {
		assert.ErrorIs(t, errorOf(f.Stat(ctx, object.Location)), want)
		assert.ErrorIs(t, errorOf(f.Describe(ctx, object)), want)
		assert.ErrorIs(t, f.Store.Read(ctx, object, 0, make([]byte, 1)), want)
		assert.ErrorIs(t, errorOf(f.Copy(ctx, object, f.to("copy"))), want)
	}
}

// hideETags plays Ozone: listings have no ETags, and the keys under "native/" have none at all.
func (f fixture) hideETags() {
	element := regexp.MustCompile(`<ETag>.*?</ETag>`)
	f.Fake.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
		reply := httptest.NewRecorder()
		serve(reply)
		for name, values := range reply.Header() {
			w.Header()[name] = values
		}
		body := reply.Body.Bytes()
		if r.Operation == "ListObjects" {
			body = element.ReplaceAll(body, nil)
		} else if strings.HasPrefix(r.At.Key, "native/") {
			w.Header().Set("ETag", `"null"`)
		}
		w.WriteHeader(reply.Code)
		_, _ = w.Write(body)
	})
}

func TestAListingWithoutETags(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	ctx := t.Context()
	f.seed(t, "native/a", store.Attributes{})
	f.seed(t, "native/b", store.Attributes{})
	uploaded := f.seed(t, "uploaded", store.Attributes{})
	f.hideETags()
	page, err := f.Store.List(ctx, store.Query{Prefix: f.root})
	require.NoError(t, err)
	require.Len(t, page.Objects, 3)
	assert.Equal(t, uploaded.ETag, page.Objects[2].ETag)
	assert.NotEqual(t, page.Objects[0].ETag, page.Objects[1].ETag, "equal ETags would prove equal bytes")
	for _, object := range page.Objects {
		content := make([]byte, object.Size)
		require.NoError(t, f.Store.Read(ctx, object, 0, content))
		assert.Equal(t, object.Key, string(content))
		require.NoError(t, errorOf(f.Copy(ctx, object, f.to("copy/"+object.Key))))
	}

	stale := page.Objects[0]
	require.NoError(t, errorOf(f.Fake.Write(ctx, f.to(stale.Key), []byte("another content"))))
	assert.ErrorIs(t, errorOf(f.Copy(ctx, stale, f.to("stale"))), store.ErrPrecondition)
	assert.ErrorIs(t, f.Store.Read(ctx, stale, 0, make([]byte, 1)), store.ErrPrecondition)
	failures, err := f.Delete(ctx, page.Objects[1:])
	require.NoError(t, err)
	assert.Empty(t, failures)
}

func TestACopyKeepsAWebsiteRedirect(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	ctx := t.Context()
	require.NoError(t, errorOf(f.Copy(ctx, f.seed(t, "plain", store.Attributes{}), f.to("first"))))
	redirect := store.Attributes{Headers: map[string]string{"X-Amz-Website-Redirect-Location": "/new"}}
	etag, err := f.Fake.Write(ctx, store.Target{Location: f.root.Join("empty"), Attributes: redirect}, nil)
	require.NoError(t, err)
	for _, source := range []store.Object{{Location: f.root.Join("empty"), ETag: etag}, f.seed(t, "page", redirect)} {
		require.NoError(t, errorOf(f.Copy(ctx, source, f.to("copy"))))
		got, err := f.Fake.Describe(ctx, store.Object{Location: f.root.Join("copy")})
		require.NoError(t, err)
		assert.Equal(t, redirect, got, source.Key)
	}
}

func TestAStoreIsKnownByMoreThanItsServerHeader(t *testing.T) {
	imitation := onFake(t, memstore.Quirks{}, s3.Config{})
	const listing = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"
	imitation.answer("ListObjects", http.StatusOK, listing)
	require.NoError(t, errorOf(imitation.Store.List(t.Context(), store.Query{Prefix: imitation.root})))
	assert.False(t, imitation.Traits(imitation.root).Conditions)

	amazon := onFake(t, memstore.Quirks{}, s3.Config{})
	require.NoError(t, errorOf(amazon.Store.List(t.Context(), store.Query{Prefix: amazon.root})))
	assert.Equal(t, store.Traits{Conditions: true}, amazon.Traits(amazon.root))

	minio := onMinIO(t)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", minio.Client.EndpointURL().Host
		},
		ModifyResponse: func(reply *http.Response) error {
			reply.Header.Set("Server", "nginx")
			return nil
		},
	})
	defer proxy.Close()
	client, err := s3.New(t.Context(), s3.Config{Endpoint: proxy.URL}, s3.Network{})
	require.NoError(t, err)
	require.NoError(t, errorOf(client.List(t.Context(), store.Query{Prefix: minio.root})))
	assert.Equal(t, store.Traits{HidesKeys: true}, client.Traits(minio.root))
}

func TestAnotherStoresAttributesAreTakenAsFarAsTheyAreOffered(t *testing.T) {
	foreign := store.Attributes{
		Foreign: true, Class: "STANDARD_IA", Encryption: store.Encryption{Algorithm: "aws:kms", KeyID: "theirs"},
	}
	ours := store.Encryption{Algorithm: "aws:kms", KeyID: "ours"}
	for _, c := range []struct {
		quirks           memstore.Quirks
		configured, want store.Encryption
	}{
		{memstore.Quirks{}, store.Encryption{}, store.Encryption{}},
		{memstore.Quirks{CanEncrypt: true}, store.Encryption{}, store.Encryption{Algorithm: "AES256"}},
		{memstore.Quirks{DefaultEncryption: "aws:kms"}, store.Encryption{}, store.Encryption{Algorithm: "aws:kms"}},
		{memstore.Quirks{CanEncrypt: true}, ours, ours},
	} {
		f := onFake(t, c.quirks, s3.Config{Encryption: c.configured})
		to := store.Target{Location: f.root.Join("a"), Attributes: foreign}
		require.NoError(t, errorOf(f.Write(t.Context(), to, nil)))
		got, err := f.Fake.Describe(t.Context(), store.Object{Location: to.Location})
		require.NoError(t, err)
		assert.Equal(t, c.want, got.Encryption)
		assert.Equal(t, "STANDARD_IA", got.Class)
		assert.Zero(t, f.Fake.Unfinished())
	}

	// This MinIO has neither the class nor any encryption.
	f := onMinIO(t)
	assert.NoError(t, errorOf(f.Write(t.Context(), store.Target{Location: f.root.Join("a"), Attributes: foreign}, nil)))
}
