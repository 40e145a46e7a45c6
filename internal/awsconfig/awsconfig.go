// Package awsconfig loads the standard AWS configuration for every client of
// s3mover, with a source of credentials whose errors are safe to show.
package awsconfig

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
)

// renewalWindow is how long before their end keys are renewed. After a failed renewal they
// serve for half of it, which leaves the other half to the last request that they sign.
const renewalWindow = time.Minute

// Load is config.LoadDefaultConfig. The Credentials of its result are a *Credentials.
func Load(ctx context.Context, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	options = append(options,
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewalWindow }),
	)
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return aws.Config{}, err
	}
	cache, ok := loaded.Credentials.(*aws.CredentialsCache)
	if !ok {
		return aws.Config{}, fmt.Errorf("the SDK chose a %T for credentials, and did not cache it", loaded.Credentials)
	}
	loaded.Credentials = &Credentials{cache: cache}
	return loaded, nil
}

// Credentials implements aws.CredentialsProvider.
type Credentials struct {
	cache *aws.CredentialsCache
	// last holds the latest keys, whose Expires is the start of their renewal window.
	last atomic.Pointer[aws.Credentials]
}

// Retrieve returns the current keys, or an *Error.
func (c *Credentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	keys, err := c.cache.Retrieve(ctx)
	if err == nil {
		c.last.Store(&keys)
		return keys, nil
	}
	last := c.last.Load()
	if last != nil && time.Since(last.Expires) < renewalWindow/2 {
		return *last, nil
	}
	return aws.Credentials{}, &Error{Renewal: last != nil, reason: explain(err, c.cache.ProviderSources())}
}

// Renew makes the next Retrieve fetch new keys.
func (c *Credentials) Renew() { c.cache.Invalidate() }
