package s3

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/s3mover/s3mover/store"
)

const (
	// minSkew is below what any store tolerates, and far above the time that a reply takes.
	minSkew = 4 * time.Minute
	// maxSkew covers a wrong time zone. A clock that is further off is not worked
	// around, because the same clock decides which trash entries have expired.
	maxSkew = 24 * time.Hour
)

// signer signs every request, the SDK's and our own, with the store's time in place of ours.
type signer struct {
	plain *v4.Signer
	// skew is how far the store's clock is ahead of ours, as a time.Duration.
	skew atomic.Int64
}

func newSigner() *signer {
	return &signer{plain: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })}
}

// SignHTTP implements s3.HTTPSignerV4.
func (g *signer) SignHTTP(
	ctx context.Context, keys aws.Credentials, request *http.Request, payloadHash, service, region string,
	now time.Time, options ...func(*v4.SignerOptions),
) error {
	now = now.Add(time.Duration(g.skew.Load()))
	return g.plain.SignHTTP(ctx, keys, request, payloadHash, service, region, now, options...)
}

// showsOtherSkew reports whether the request may have been refused for the time in its signature.
func (e *replyError) showsOtherSkew(used time.Duration) bool {
	// A reply to HEAD has no body to give the reason in.
	blamesClock := e.code == codeSkewed || e.head && e.status == http.StatusForbidden
	return blamesClock && !e.date.IsZero() && (time.Until(e.date)-used).Abs() > minSkew
}

// correctClock signs later requests with the store's time, and returns the error for the one that was refused.
func (s *Store) correctClock(skew time.Duration) error {
	difference := skew.Abs().Round(time.Minute)
	if difference > maxSkew {
		return fmt.Errorf("%w (this machine's clock is %s away from the store's)", store.ErrCredentials, difference)
	}
	s.signer.skew.Store(int64(skew))
	return faultf("this machine's clock is %s away from the store's", difference)
}
