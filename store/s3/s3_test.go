package s3_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/internal/testing/memstore"
	"github.com/s3mover/s3mover/internal/testing/s3test"
	"github.com/s3mover/s3mover/internal/testing/storetest"
	"github.com/s3mover/s3mover/internal/testing/testenv"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/store/s3"
)

func TestMain(m *testing.M) {
	if err := testenv.Isolate(); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type fixture struct {
	*s3.Store
	testenv.Bucket
	root store.Location
}

func open(t *testing.T, endpoint *testenv.Endpoint, config s3.Config) fixture {
	t.Helper()
	t.Cleanup(endpoint.Close)
	bucket, err := endpoint.NewBucket(t.Context())
	require.NoError(t, err)
	config.Endpoint = endpoint.URL
	client, err := s3.New(t.Context(), config, s3.Network{})
	require.NoError(t, err)
	return fixture{client, bucket, store.Location{Bucket: bucket.Name}}
}

func onFake(t *testing.T, quirks memstore.Quirks, config s3.Config) fixture {
	t.Helper()
	endpoint, err := testenv.StartFake(quirks, s3test.Profile{})
	require.NoError(t, err)
	return open(t, endpoint, config)
}

func onMinIO(t *testing.T, environ ...string) fixture {
	t.Helper()
	if !testenv.WantsMinIO() {
		t.Skip("minio is not on PATH")
	}
	endpoint, err := testenv.StartMinIO(environ...)
	require.NoError(t, err)
	return open(t, endpoint, s3.Config{})
}

func (f fixture) to(key string) store.Target { return store.Target{Location: f.root.Join(key)} }

// seed returns an object as a listing would, without its encryption.
func (f fixture) seed(t *testing.T, key string, attributes store.Attributes) store.Object {
	t.Helper()
	to := store.Target{Location: f.root.Join(key), Attributes: attributes}
	etag, err := f.Fake.Write(t.Context(), to, []byte(key))
	require.NoError(t, err)
	return store.Object{Location: f.root.Join(key), Size: int64(len(key)), ETag: etag, Class: attributes.Class}
}

// intercept gives the requests of one operation to handle, in place of the store.
func (f fixture) intercept(operation string, handle func(http.ResponseWriter, *s3test.Request)) {
	f.Fake.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
		if r.Operation == operation {
			handle(w, r)
		} else {
			serve(w)
		}
	})
}

// answer makes one operation reply with a status and body of the test's choosing.
func (f fixture) answer(operation string, status int, body string) {
	f.intercept(operation, func(w http.ResponseWriter, _ *s3test.Request) {
		w.WriteHeader(status)
		_, _ = fmt.Fprint(w, body)
	})
}

func TestContractOnMinIO(t *testing.T) {
	f := onMinIO(t)
	storetest.Run(t, storetest.Subject{Store: f.Store, Root: f.root})
}

func TestContractOnAVersionedBucketOfMinIO(t *testing.T) {
	f := onMinIO(t)
	require.NoError(t, f.Client.EnableVersioning(t.Context(), f.Name))
	storetest.Run(t, storetest.Subject{Store: f.Store, Root: f.root, Versioned: true})
}

func TestContractOnTheTestServer(t *testing.T) {
	for name, quirks := range map[string]memstore.Quirks{
		"like AWS":   {},
		"like MinIO": {IgnoreConditions: true, HidesKeys: true, Versioned: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := onFake(t, quirks, s3.Config{})
			storetest.Run(t, storetest.Subject{
				Store: f.Store, Root: f.root,
				Conditional: !quirks.IgnoreConditions, Versioned: quirks.Versioned, AnyKey: true,
			})
		})
	}
}

func TestListingReplies(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	entry := func(key, more string) string {
		return "<Contents><Key>" + key + "</Key><ETag>&#34;e&#34;</ETag><Size>1</Size>" + more + "</Contents>"
	}
	list := func(body string) (store.Page, error) {
		f.answer("ListObjects", http.StatusOK, "<ListBucketResult>"+body+"</ListBucketResult>")
		return f.Store.List(t.Context(), store.Query{Prefix: f.root.Join("a"), Cursor: "token"})
	}
	const last, more = "<IsTruncated>false</IsTruncated>", "<IsTruncated>true</IsTruncated>"
	for body, want := range map[string]string{
		entry("a+%2B", "") + "<EncodingType>url</EncodingType>": "a +",
		entry("a+%2B&amp;&#x85;", ""):                           "a+%2B&\u0085",
	} {
		page, err := list(last + body)
		require.NoError(t, err)
		assert.Equal(t, []string{want, "e"}, []string{page.Objects[0].Key, page.Objects[0].ETag})
	}
	for body, want := range map[string]string{
		more: "not where",
		more + "<NextContinuationToken>token</NextContinuationToken>": "not where",
		last + entry("a/b", "") + entry("a-b", ""):                    "not list keys in byte order",
		last + entry("other", ""):                                     "not asked for",
		"":                                                            "not an S3 listing",
		last + "<Contents><Key>a</Key></Contents>":                    "no size",
	} {
		_, err := list(body)
		assert.ErrorContains(t, err, want)
	}
	cold := "<StorageClass>GLACIER</StorageClass>"
	restored := "<RestoreStatus><RestoreExpiryDate>2030-01-01T00:00:00Z</RestoreExpiryDate></RestoreStatus>"
	page, err := list(last + entry("a1", cold) + entry("a2", cold+restored))
	require.NoError(t, err)
	assert.Equal(t, []error{store.ErrArchived, nil}, []error{page.Objects[0].Unreadable, page.Objects[1].Unreadable})
}

func TestABulkDeleteReportsEachKey(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	f.Fake.DenyDeletes(func(at store.Location) bool { return at.Key == "b&" })
	objects := []store.Object{f.seed(t, "a", store.Attributes{}), f.seed(t, "b&", store.Attributes{})}
	failures, err := f.Delete(t.Context(), objects)
	require.NoError(t, err)
	require.Len(t, failures, 1)
	assert.ErrorIs(t, failures[1], store.ErrDenied)
}

func TestAWrongRegionIsLearnt(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{Region: "us-west-2"})
	f.Fake.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
		if strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
			serve(w)
			return
		}
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		s3test.Fail(w, http.StatusMovedPermanently, "PermanentRedirect")
	})
	_, err := f.Store.List(t.Context(), store.Query{Prefix: f.root})
	require.ErrorIs(t, err, store.ErrUnavailable)
	require.ErrorIs(t, err, store.ErrSettled)
	_, err = f.Write(t.Context(), f.to("a"), nil)
	assert.NoError(t, err)
}

func TestAnAbortIsRepeatedWhilePartsRemain(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{})
	upload, err := f.Begin(t.Context(), f.to("a"))
	require.NoError(t, err)
	f.answer("ListParts", http.StatusOK, "<ListPartsResult><Part><PartNumber>1</PartNumber></Part></ListPartsResult>")
	require.ErrorIs(t, upload.Abort(t.Context()), store.ErrUnavailable)
	f.Fake.Inject(nil)
	assert.NoError(t, upload.Abort(t.Context()))
}

func TestACopyNeverWeakensEncryptionAndKeepsTheClass(t *testing.T) {
	plain, managed := store.Encryption{}, store.Encryption{Algorithm: "AES256"}
	kms := store.Encryption{Algorithm: "aws:kms", KeyID: "theirs"}
	ours := store.Encryption{Algorithm: "aws:kms", KeyID: "ours"}
	byDefault, onRequest := memstore.Quirks{DefaultEncryption: "AES256"}, memstore.Quirks{CanEncrypt: true}
	type kinds = []store.Encryption
	for name, c := range map[string]struct {
		quirks      memstore.Quirks
		configured  store.Encryption
		sources     []store.Encryption
		want        []store.Encryption
		headsAtMost int
	}{
		"no encryption":      {memstore.Quirks{}, plain, kinds{plain, plain, plain}, nil, 1},
		"AWS's default":      {byDefault, plain, kinds{managed, managed, managed}, nil, 1},
		"KMS first":          {byDefault, plain, kinds{kms, managed, kms}, nil, 4},
		"KMS among others":   {byDefault, plain, kinds{managed, kms, kms}, nil, 4},
		"SSE-S3 among plain": {onRequest, plain, kinds{plain, managed, plain}, nil, 4},
		"a weaker setting":   {onRequest, managed, kinds{plain, kms}, kinds{managed, kms}, 3},
		"a stronger setting": {onRequest, ours, kinds{managed, kms}, kinds{ours, ours}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			f := onFake(t, c.quirks, s3.Config{Encryption: c.configured})
			for i, encryption := range c.sources {
				source := f.seed(t, fmt.Sprint(i), store.Attributes{Encryption: encryption, Class: "STANDARD_IA"})
				to := f.to(fmt.Sprint("copy", i))
				to.IfAbsent = true
				_, err := f.Copy(t.Context(), source, to)
				require.NoError(t, err)
				got, err := f.Fake.Describe(t.Context(), store.Object{Location: to.Location})
				require.NoError(t, err)
				if c.want != nil {
					encryption = c.want[i]
				}
				assert.Equal(t, store.Attributes{Encryption: encryption, Class: "STANDARD_IA"}, got)
			}
			assert.LessOrEqual(t, f.Fake.TakeStats().ByOperation["HeadObject"], c.headsAtMost)
			assert.Zero(t, f.Fake.Unfinished())
		})
	}
}

func TestEncryptionSurvivesOnMinIO(t *testing.T) {
	f := onMinIO(t, "MINIO_KMS_SECRET_KEY=test-key:"+base64.StdEncoding.EncodeToString(make([]byte, 32)))
	kms, err := encrypt.NewSSEKMS("test-key", nil)
	require.NoError(t, err)
	for key, encryption := range map[string]encrypt.ServerSide{
		"a-plain": nil, "b-AES256": encrypt.NewSSE(), "c-aws:kms": kms,
	} {
		options := minio.PutObjectOptions{ServerSideEncryption: encryption}
		require.NoError(t, f.PutWith(t.Context(), key, "content", options))
	}
	page, err := f.Store.List(t.Context(), store.Query{Prefix: f.root})
	require.NoError(t, err)
	require.Len(t, page.Objects, 3)
	for _, source := range page.Objects {
		_, err := f.Copy(t.Context(), source, f.to("copy/"+source.Key))
		require.NoError(t, err)
		info, err := f.Client.StatObject(t.Context(), f.Name, "copy/"+source.Key, minio.StatObjectOptions{})
		require.NoError(t, err)
		assert.Equal(t, source.Key[2:], cmp.Or(info.Metadata.Get("X-Amz-Server-Side-Encryption"), "plain"))
	}
}

func TestACustomerKeyGoesWithEveryRequestForBytes(t *testing.T) {
	f := onFake(t, memstore.Quirks{}, s3.Config{CustomerKey: base64.StdEncoding.EncodeToString(make([]byte, 32))})
	var keyed atomic.Int64
	f.Fake.Inject(func(w http.ResponseWriter, r *s3test.Request, serve func(http.ResponseWriter)) {
		for _, prefix := range []string{"X-Amz-", "X-Amz-Copy-Source-"} {
			if r.Header.Get(prefix+"Server-Side-Encryption-Customer-Key-Md5") == "cLyPS3KoaSFGi/joRB3OUQ==" {
				keyed.Add(1)
			}
		}
		serve(w)
	})
	f.Fake.TakeStats()
	source := f.seed(t, "a", store.Attributes{})
	require.NoError(t, errorOf(f.Copy(t.Context(), source, f.to("b"))))
	require.NoError(t, errorOf(f.Write(t.Context(), f.to("c"), nil)))
	require.NoError(t, f.Store.Read(t.Context(), source, 0, make([]byte, 1)))
	assert.EqualValues(t, f.Fake.TakeStats().Requests+1, keyed.Load(), "one on each request, and the copy's source")
}
