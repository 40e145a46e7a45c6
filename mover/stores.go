package mover

import (
	"context"
	"sync"

	"github.com/s3mover/s3mover/internal/digest"
	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/pool"
	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/store/hdfs"
	"github.com/s3mover/s3mover/store/local"
	"github.com/s3mover/s3mover/store/s3"
)

// stores opens each store once. Buckets with the same settings share one, and
// so copy to each other server-side.
type stores struct {
	settings    *settings.Settings
	profile     string
	wrap        func(store.Store) store.Store
	network     s3.Network
	connections *pool.Connections
	local       store.Store
	remote      store.Store
	byBucket    sync.Map
	hasher      digest.Hasher

	mu        sync.Mutex
	endpoints map[settings.S3]store.Store
	clients   []interface{ CloseIdleConnections() }
}

func newStores(config Config, set *settings.Settings, maxConnections int) *stores {
	s := &stores{
		settings: set, profile: config.Profile, wrap: config.Wrap,
		connections: pool.NewConnections(maxConnections), endpoints: map[settings.S3]store.Store{},
	}
	if s.wrap == nil {
		s.wrap = func(plain store.Store) store.Store { return plain }
	}
	s.local = s.wrap(&local.Store{})
	if config.Remote != nil {
		s.remote = s.wrap(config.Remote)
	}
	s.network = s3.Network{
		MaxConnections: maxConnections,
		WrapDial:       func(dial s3.DialFunc) s3.DialFunc { return s.connections.Limit(dial, s.closeIdle) },
	}
	return s
}

func (s *stores) open(ctx context.Context, at store.Location) (store.Store, error) {
	if at.IsLocal() {
		return s.local, nil
	}
	if s.remote != nil {
		return s.remote, nil
	}
	if known, ok := s.byBucket.Load(at.Bucket); ok {
		return known.(store.Store), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if authority, inHDFS := at.NameNode(); inHDFS {
		return s.openCluster(at.Bucket, authority)
	}
	set := s.settings.ForBucket(at.Bucket)
	if s.endpoints[set] == nil {
		client, err := s3.New(ctx, s.s3Config(set), s.network)
		if err != nil {
			return nil, err
		}
		s.endpoints[set], s.clients = s.wrap(client), append(s.clients, client)
	}
	s.byBucket.Store(at.Bucket, s.endpoints[set])
	return s.endpoints[set], nil
}

// openCluster needs s.mu held.
func (s *stores) openCluster(bucket, authority string) (store.Store, error) {
	if known, ok := s.byBucket.Load(bucket); ok {
		return known.(store.Store), nil
	}
	client, err := hdfs.New(authority)
	if err != nil {
		return nil, err
	}
	cluster := s.wrap(client)
	s.clients = append(s.clients, client)
	s.byBucket.Store(bucket, cluster)
	return cluster, nil
}

func (s *stores) closeIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, client := range s.clients {
		client.CloseIdleConnections()
	}
}

func (s *stores) s3Config(set settings.S3) s3.Config {
	config := s3.Config{
		Endpoint: set.URL(), Region: set.Region, Profile: s.profile, PathStyle: set.PathStyle, NoConditions: !set.Conditions,
		AccessKey: set.AccessKey, SecretKey: set.SecretKey, SessionToken: set.SessionToken, MD5: s.hasher.MD5,
	}
	switch set.Algorithm {
	case "AES256":
		config.Encryption = store.Encryption{Algorithm: "AES256"}
	case "SSE-KMS":
		config.Encryption = store.Encryption{Algorithm: "aws:kms", KeyID: set.EncryptionKey}
	case "DSSE-KMS":
		config.Encryption = store.Encryption{Algorithm: "aws:kms:dsse", KeyID: set.EncryptionKey}
	case "SSE-C":
		config.CustomerKey = set.EncryptionKey
	}
	return config
}
