package s3

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/s3mover/s3mover/store"
)

// product is a kind of store whose ways are known.
type product int32

const (
	unknown product = iota
	amazon
	minIO
	seaweedFS
)

// minIOHostID is the form of MinIO's X-Amz-Id-2, which unlike its Server header survives a reverse proxy.
var minIOHostID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Traits implements store.Store. Only AWS is trusted to honour conditions.
func (s *Store) Traits(at store.Location) store.Traits {
	_, versioned := s.versioned.Load(at.Bucket)
	return store.Traits{
		Conditions: s.is(amazon) && !s.config.NoConditions,
		HidesKeys:  s.is(minIO),
		Versioned:  versioned,
	}
}

func (s *Store) is(kind product) bool { return product(s.product.Load()) == kind }

// learn notes what the headers of a successful reply tell of the store and the bucket.
func (s *Store) learn(bucket string, reply http.Header) {
	if s.is(unknown) {
		s.product.CompareAndSwap(int32(unknown), int32(s.identify(reply)))
	}
	if version := reply.Get("X-Amz-Version-Id"); version != "" && version != "null" {
		s.versioned.LoadOrStore(bucket, true)
	}
}

func (s *Store) identify(reply http.Header) product {
	server := reply.Get("Server")
	switch {
	case server == "AmazonS3":
		// Imitations that ignore conditions use the name too, but their listings name no region.
		if s.options.BaseEndpoint == nil || reply.Get("X-Amz-Bucket-Region") != "" {
			return amazon
		}
	case strings.HasPrefix(server, "SeaweedFS"):
		return seaweedFS
	case strings.HasPrefix(server, "MinIO"), minIOHostID.MatchString(reply.Get("X-Amz-Id-2")):
		return minIO
	}
	return unknown
}
