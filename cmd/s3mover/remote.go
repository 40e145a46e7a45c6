package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/s3mover/s3mover/internal/service/daemon"
	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/store"
)

func (a *app) addServer(flags *pflag.FlagSet, usage string) {
	flags.StringVar(&a.server, "server", "", usage)
	a.addTokenFile(flags)
}

func (a *app) addTokenFile(flags *pflag.FlagSet) {
	flags.StringVar(&a.tokenFile, "token-file", "", "a `FILE` with the daemon's token for TCP (default $S3MOVER_TOKEN)")
}

func (a *app) token() (string, error) {
	if a.tokenFile == "" {
		return strings.TrimSpace(os.Getenv("S3MOVER_TOKEN")), nil
	}
	token, err := settings.ReadText(a.tokenFile)
	return strings.TrimSpace(token), err
}

func (a *app) client() (*daemon.Client, error) {
	token, err := a.token()
	return daemon.NewClient(cmp.Or(a.server, defaultSocket(defaultStateDir())), token), err
}

func defaultStateDir() string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(os.Getenv("HOME"), ".local", "state")), "s3mover")
}

func defaultSocket(stateDir string) string { return "unix://" + filepath.Join(stateDir, "api.sock") }

// remoteRunner sends the settings of job scope. Files and the environment may hold
// others for direct runs, but on the command line those are a mistake.
func (a *app) remoteRunner(config mover.Config) (runner, error) {
	if a.profile != "" || a.metricsFile != "" {
		return nil, errors.New("a daemon or worker has its own credentials and metrics, so leave out --profile and --metrics-file")
	}
	local, err := settings.Load(settings.Sources{Files: config.Files, Environ: config.Environ, Set: config.Set, Flags: config.Flags})
	if err != nil {
		return nil, err
	}
	own := map[string]string{}
	for _, entry := range local.Entries() {
		if entry.Scope == settings.Job && local.IsSet(entry.Key) {
			own[entry.Key] = entry.Value
		} else if local.OnCommandLine(entry.Key) {
			return nil, fmt.Errorf("%s is fixed when a daemon or worker starts, and a job cannot set it", entry.Key)
		}
	}
	client, err := a.client()
	return func(ctx context.Context, job mover.Job, observer mover.Observer) (mover.Summary, error) {
		if job.Settings = own; a.temporal.Address != "" {
			return a.temporal.Run(ctx, job, observer)
		}
		for _, location := range []*string{&job.Source, &job.Destination} {
			if at, err := store.Parse(*location); err == nil && at.IsLocal() {
				*location = at.String()
			}
		}
		return client.Run(ctx, job, observer, a.printer.JSON && !a.printer.Quiet)
	}, err
}
