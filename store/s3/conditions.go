package s3

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/s3mover/s3mover/store"
)

// withConditions adds what the target expects to find.
func (s *Store) withConditions(header http.Header, to store.Target) http.Header {
	if s.config.NoConditions {
		return header
	}
	if to.IfAbsent {
		header.Set("If-None-Match", "*")
	}
	if quoted := quote(to.IfMatch); quoted != nil {
		header.Set("If-Match", *quoted)
		if s.bareIfMatch.Load() {
			header.Set("If-Match", to.IfMatch)
		}
	}
	return header
}

// doubtRefusal looks into the error of a write that was sent with header. Some releases of Ceph refuse
// every If-Match whose ETag has its quotes. If the target and the sources are all as expected, this is
// such a store: later writes leave the quotes off, and this one becomes a fault so that it is repeated.
func (s *Store) doubtRefusal(
	ctx context.Context, refusal error, header http.Header, to store.Target, sources ...store.Object,
) error {
	quoted := strings.HasPrefix(header.Get("If-Match"), `"`)
	if !quoted || !errors.Is(refusal, store.ErrPrecondition) || s.is(amazon) || s.is(minIO) {
		return refusal
	}
	for _, expected := range append(sources, store.Object{Location: to.Location, ETag: to.IfMatch}) {
		_, err := s.head(ctx, expected)
		if store.Transient(err) {
			return err
		}
		if err != nil {
			return refusal
		}
	}
	s.bareIfMatch.Store(true)
	return faultf("it has refused an If-Match that was true")
}
