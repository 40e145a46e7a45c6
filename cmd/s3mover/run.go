package main

import (
	"context"
	"fmt"
	"maps"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/metrics"
	"github.com/s3mover/s3mover/mover"
)

// writes adds the flags of a command that changes data, and makes it run job.
// Its arguments fill the fields, in order; the last optional ones may be left out.
func (a *app) writes(cmd *cobra.Command, job *mover.Job, optional int, fields ...*string) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVar(&job.DryRun, "dry-run", false, "print the plan and change nothing")
	flags.StringVar(&job.Wait, "wait", "", "wait this `DURATION` for other jobs on the same partitions (default 10m)")
	flags.StringVar(&a.metricsFile, "metrics-file", "", "write Prometheus metrics to this `FILE` at the end")
	a.addServer(flags, "run the job on the daemon at this `ADDRESS`: unix://PATH or an http(s) URL")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if job.Table != "" && job.Kind == mover.Undo {
			fields = fields[1:]
		} else if job.Table != "" || a.catalog != "" {
			optional = max(optional, 1)
		}
		return arguments(len(fields)-optional, len(fields))(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for i, arg := range args {
			*fields[i] = arg
		}
		a.printer.DryRun = job.DryRun
		if !job.DryRun {
			a.outlastReaders()
		}
		return a.runJobs(cmd, new(mover.Progress), *job)
	}
	return cmd
}

// outlastReaders keeps a reader of our output that stalls or goes away from stopping a job halfway.
func (a *app) outlastReaders() {
	signal.Ignore(syscall.SIGPIPE)
	a.printer.Decouple()
}

// runner runs jobs, in this process or elsewhere.
type runner func(context.Context, mover.Job, mover.Observer) (mover.Summary, error)

// runJobs runs jobs of one kind in order, and prints one summary for them all. Only those that write have progress.
func (a *app) runJobs(cmd *cobra.Command, progress *mover.Progress, jobs ...mover.Job) error {
	var total mover.Summary
	err := a.withRunner(func(run runner) error {
		if progress != nil {
			stop := a.printer.ShowProgress(progress)
			defer stop()
		}
		for _, job := range jobs {
			summary, err := run(cmd.Context(), job, mover.Observer{Event: a.printer.Event, Progress: progress})
			summary.Objects += total.Objects
			summary.Bytes += total.Bytes
			summary.Requests += total.Requests
			summary.Seconds += total.Seconds
			total = summary
			if err != nil {
				return err
			}
		}
		return nil
	})
	if progress != nil && mover.OutcomeOf(err) == mover.Refused {
		err = fmt.Errorf("%w (nothing was changed)", err)
	}
	a.printer.Summary(jobs[0], total, err)
	return err
}

func (a *app) withRunner(use func(runner) error) error {
	config, err := a.config()
	if err != nil {
		return err
	}
	// A dry run prints a line for each file, which a workflow has no room for.
	onTemporal := a.temporal.Address != "" && !a.printer.DryRun
	if a.server == "" && !onTemporal {
		return a.withMover(config, use)
	}
	run, err := a.remoteRunner(config)
	if err != nil {
		return mover.Refused.Err(err.Error())
	}
	return use(run)
}

// withMover runs jobs in this process, and then writes the --metrics-file.
func (a *app) withMover(config mover.Config, use func(runner) error) error {
	var textfile *metrics.Textfile
	if a.metricsFile != "" {
		textfile = metrics.NewTextfile(a.metricsFile)
		config.Monitor = textfile.Monitor()
	}
	m, err := mover.New(config)
	if err != nil {
		return err
	}
	defer m.Close()
	err = use(func(ctx context.Context, job mover.Job, observer mover.Observer) (mover.Summary, error) {
		job.Settings = jobSettings(job.Kind, nil, config.Set)
		return m.Run(ctx, job, observer)
	})
	if textfile == nil {
		return err
	}
	writeErr := textfile.Write()
	if err == nil && writeErr != nil {
		return fmt.Errorf("the job is done, but --metrics-file was not written: %w", writeErr)
	}
	return err
}

// jobSettings returns a job's own settings, given those that it inherits and those of --set.
//
// An expunge's own fs.trash.interval overrides the expiry that each trash entry has
// recorded. So it comes from --set alone, and never from a file or the environment.
func jobSettings(kind mover.Kind, inherited, set map[string]string) map[string]string {
	if kind != mover.Expunge {
		return inherited
	}
	own := map[string]string{}
	maps.Copy(own, inherited)
	delete(own, settings.KeyTrashInterval)
	if interval := set[settings.KeyTrashInterval]; interval != "" {
		own[settings.KeyTrashInterval] = interval
	}
	return own
}
