package s3

import (
	"net/http"
	"strings"

	"github.com/s3mover/s3mover/store"
)

// Traits implements store.Store. A store that does not name itself as one
// known to honour conditions is taken to ignore them.
func (s *Store) Traits(at store.Location) store.Traits {
	_, versioned := s.versioned.Load(at.Bucket)
	return store.Traits{
		Conditions: s.isServer("AmazonS3") && !s.config.NoConditions,
		HidesKeys:  s.isServer("MinIO"),
		Versioned:  versioned,
	}
}

func (s *Store) isServer(product string) bool {
	server := s.server.Load()
	return server != nil && strings.HasPrefix(*server, product)
}

// learn notes what the headers of a successful reply tell of the store and the bucket.
func (s *Store) learn(bucket string, reply http.Header) {
	if s.server.Load() == nil {
		s.server.Store(new(reply.Get("Server")))
	}
	if version := reply.Get("X-Amz-Version-Id"); version != "" && version != "null" {
		s.versioned.LoadOrStore(bucket, true)
	}
}
