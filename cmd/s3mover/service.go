package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

// addServiceFlags adds those that serve and worker share.
func addServiceFlags(flags *pflag.FlagSet, metricsAddress *string, allow *[]string) {
	flags.StringVar(metricsAddress, "metrics-listen", "127.0.0.1:9464",
		"the `ADDRESS` of /metrics, /healthz and /readyz")
	flags.StringArrayVar(allow, "allow", nil,
		"a `LOCATION` that jobs may use; nothing outside S3 is allowed unless named, "+
			"and all of S3 is unless some is named")
}

func (a *app) confinedConfig(allow []string) (mover.Config, error) {
	config, err := a.config()
	if err != nil {
		return config, err
	}
	for _, root := range allow {
		at, err := store.Parse(root)
		if err != nil {
			return config, fmt.Errorf("--allow: %w", err)
		}
		config.Allow = append(config.Allow, at.Dir())
	}
	return config, nil
}

// logger returns a service's log, which its jobs write to and must never wait for.
func (a *app) logger() *slog.Logger {
	a.outlastReaders()
	options := &slog.HandlerOptions{}
	if a.printer.Quiet {
		options.Level = slog.LevelWarn
	}
	if a.printer.JSON {
		return slog.New(slog.NewJSONHandler(a.printer.Messages(), options))
	}
	return slog.New(slog.NewTextHandler(a.printer.Messages(), options))
}
