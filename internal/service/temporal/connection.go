package temporal

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	sdklog "go.temporal.io/sdk/log"

	"github.com/s3mover/s3mover/mover"
)

const connectTimeout = 4 * time.Second

// Connection says how to reach Temporal. What it leaves empty comes from the
// TEMPORAL_* variables and temporal.toml, as for Temporal's own tools.
type Connection struct {
	Address, Namespace, TaskQueue, APIKey string
	TLS                                   bool
	CertPath, KeyPath, CAPath, ServerName string
}

func (c Connection) dial(ctx context.Context, log *slog.Logger) (client.Client, error) {
	options, err := c.options()
	if err != nil {
		return nil, mover.Refused.Err("Temporal's settings: " + err.Error())
	}
	options.Logger = sdklog.NewStructuredLogger(slog.New(warningsOnly{log.Handler()}))
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	connected, err := client.DialContext(ctx, options)
	if err != nil {
		const next = "check --temporal, TLS and the API key"
		return nil, fmt.Errorf("cannot reach Temporal at %s (%w); %s", options.HostPort, err, next)
	}
	return connected, nil
}

func (c Connection) options() (client.Options, error) {
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{})
	if err != nil {
		return client.Options{}, err
	}
	profile.Address = cmp.Or(c.Address, profile.Address, client.DefaultHostPort)
	profile.Namespace = cmp.Or(c.Namespace, profile.Namespace)
	profile.APIKey = cmp.Or(c.APIKey, profile.APIKey)
	if c.TLS || c.CertPath+c.KeyPath+c.CAPath+c.ServerName != "" {
		tls := cmp.Or(profile.TLS, &envconfig.ClientConfigTLS{})
		tls.Disabled = false
		tls.ClientCertPath = cmp.Or(c.CertPath, tls.ClientCertPath)
		tls.ClientKeyPath = cmp.Or(c.KeyPath, tls.ClientKeyPath)
		tls.ServerCACertPath = cmp.Or(c.CAPath, tls.ServerCACertPath)
		tls.ServerName = cmp.Or(c.ServerName, tls.ServerName)
		profile.TLS = tls
	}
	return profile.ToClientOptions(envconfig.ToClientOptionsRequest{})
}

// warningsOnly keeps the SDK's chatter out of the log.
type warningsOnly struct{ slog.Handler }

func (w warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}

func (w warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{w.Handler.WithAttrs(attrs)}
}
