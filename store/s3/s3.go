// Package s3 is the Store for Amazon S3 and the stores that speak its protocol.
package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/s3mover/s3mover/store"
)

const (
	connectTimeout  = 4 * time.Second
	idleConnections = 1 << 16
	defaultRegion   = "us-east-1"
	seaweedFS       = "SeaweedFS"
)

// Config says how to reach an endpoint. Whatever it leaves empty comes from the
// standard AWS chain: environment, shared files, instance or container role.
type Config struct {
	Endpoint, Region, Profile          string
	AccessKey, SecretKey, SessionToken string
	// PathStyle puts the bucket in the path. Unset, it is on for a custom endpoint.
	PathStyle aws.Ternary
	// Encryption is asked of every write, unless its source has a stronger one.
	Encryption store.Encryption
	// CustomerKey, in base64, reads and writes every object with SSE-C.
	CustomerKey string
	// NoConditions leaves conditions off writes and deletes, for stores that reject them.
	NoConditions bool
	// MD5, if set, digests uploads in place of crypto/md5.
	MD5 func([]byte) [md5.Size]byte
}

// Network shares a connection budget between stores. The zero value has no cap.
type Network struct {
	// MaxConnections is the cap for one host.
	MaxConnections int
	// WrapDial sees every connection that the store opens.
	WrapDial func(dial DialFunc) DialFunc
}

// DialFunc opens a connection.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Store implements store.Store.
type Store struct {
	config      Config
	customerKey customerKey
	client      *s3.Client
	options     s3.Options
	signer      *v4.Signer
	transport   *http.Transport
	// buffers holds *bytes.Buffer for replies.
	buffers sync.Pool
	// answered turns true at the endpoint's first reply.
	answered atomic.Bool
	// server is the name that the store gave itself in its first good reply, which comes before any job writes.
	server atomic.Pointer[string]
	// versioned holds the names of the buckets in which a write has got a version.
	versioned sync.Map
	// What is known of each bucket: its *route, the *fact that it encrypts by
	// default and, by pair of buckets, the *copyPolicy.
	routes, defaults, policies sync.Map
}

// New returns a Store without contacting the endpoint.
func New(ctx context.Context, cfg Config, network Network) (*Store, error) {
	key, err := parseCustomerKey(cfg.CustomerKey)
	if err != nil {
		return nil, err
	}
	shared, err := loadSharedConfig(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("AWS configuration: %w", err)
	}
	if cfg.MD5 == nil {
		cfg.MD5 = md5.Sum
	}
	s := &Store{
		config:      cfg,
		customerKey: key,
		transport:   newTransport(shared.HTTPClient.(*awshttp.BuildableClient).GetTransport().TLSClientConfig, network),
		signer:      v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }),
	}
	s.client = s3.NewFromConfig(shared, func(o *s3.Options) {
		if cfg.Endpoint != "" {
			o.BaseEndpoint = &cfg.Endpoint
		}
		o.UsePathStyle = cfg.PathStyle.Bool() || cfg.PathStyle == aws.UnknownTernary && o.BaseEndpoint != nil
		o.Region = cmp.Or(o.Region, defaultRegion)
		o.HTTPClient = smithyhttp.ClientDoFunc(s.send)
		o.Logger = logging.Nop{}
		// The caller is the only layer that retries.
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		// Content-MD5 protects uploads instead: every store takes it.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.ContinueHeaderThresholdBytes = -1
	})
	s.options = s.client.Options()
	return s, nil
}

// checkKey refuses a name that the store would silently change.
func (s *Store) checkKey(at store.Location) error {
	if s.isServer(seaweedFS) && strings.Contains(at.Key, `\`) {
		return fmt.Errorf("%w: SeaweedFS turns a backslash into a slash", store.ErrBadKey)
	}
	return nil
}

// CloseIdleConnections releases the connections that no request is using.
func (s *Store) CloseIdleConnections() { s.transport.CloseIdleConnections() }

func loadSharedConfig(ctx context.Context, cfg Config) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithHTTPClient(awshttp.NewBuildableClient()),
		config.WithRegion(cfg.Region),
		config.WithSharedConfigProfile(cfg.Profile),
		config.WithLogger(logging.Nop{}),
		// Keys must outlive a request signed just before they are renewed.
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }),
	}
	if cfg.AccessKey != "" || cfg.SecretKey != "" {
		keys := credentials.NewStaticCredentialsProvider(cfg.AccessKey, cfg.SecretKey, cfg.SessionToken)
		options = append(options, config.WithCredentialsProvider(keys))
	}
	return config.LoadDefaultConfig(ctx, options...)
}

func newTransport(tlsConfig *tls.Config, network Network) *http.Transport {
	dial := (&net.Dialer{Timeout: connectTimeout}).DialContext
	if network.WrapDial != nil {
		dial = network.WrapDial(dial)
	}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 2 * connectTimeout,
		MaxConnsPerHost:     network.MaxConnections,
		MaxIdleConnsPerHost: idleConnections,
		// AWS closes a connection after about 20 idle seconds.
		IdleConnTimeout:    15 * time.Second,
		DisableCompression: true,
	}
}
