package main

import (
	"context"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/s3mover/s3mover/metrics"
	"github.com/s3mover/s3mover/mover"
)

// writes adds the flags of a command that changes data, and makes it run job.
// Its arguments fill the fields, in order; the last optional ones may be left out.
func (a *app) writes(cmd *cobra.Command, job *mover.Job, optional int, fields ...*string) *cobra.Command {
	cmd.Flags().BoolVar(&job.DryRun, "dry-run", false, "print the plan and change nothing")
	cmd.Flags().StringVar(&job.Wait, "wait", "", "wait this `DURATION` for other jobs on the same partitions (default 10m)")
	cmd.Flags().StringVar(&a.metricsFile, "metrics-file", "", "write Prometheus metrics to this `FILE` at the end")
	a.addServer(cmd.Flags(), "run the job on the daemon at this `ADDRESS`: unix://PATH or an http(s) URL")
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
		// A reader that goes away must not kill a job halfway.
		signal.Ignore(syscall.SIGPIPE)
		var progress mover.Progress
		a.printer.DryRun = job.DryRun
		return a.runJobs(cmd, &progress, *job)
	}
	return cmd
}

// runner runs jobs, in this process or elsewhere.
type runner func(context.Context, mover.Job, mover.Observer) (mover.Summary, error)

// runJobs runs jobs of one kind in turn, and prints one summary for them all. Only those that write have progress.
func (a *app) runJobs(cmd *cobra.Command, progress *mover.Progress, jobs ...mover.Job) error {
	var total mover.Summary
	err := a.withRunner(func(run runner) (err error) {
		if progress != nil {
			defer a.printer.ShowProgress(progress)()
		}
		for i := 0; i < len(jobs) && err == nil; i++ {
			earlier := total
			total, err = run(cmd.Context(), jobs[i], mover.Observer{Event: a.printer.Event, Progress: progress})
			total.Objects += earlier.Objects
			total.Bytes += earlier.Bytes
			total.Requests += earlier.Requests
			total.Seconds += earlier.Seconds
		}
		return err
	})
	if progress != nil && mover.OutcomeOf(err) == mover.Refused && total.Recovered == 0 && !strings.Contains(err.Error(), "nothing was changed") {
		err = fmt.Errorf("%w (nothing was changed)", err)
	}
	a.printer.Summary(jobs[0].Kind, total, err)
	return err
}

func (a *app) withRunner(use func(runner) error) error {
	config, err := a.config()
	if err != nil {
		return err
	}
	// A dry run prints a line for each file, which a workflow has no room for.
	if a.server != "" || a.temporal.Address != "" && !a.printer.DryRun {
		run, err := a.remoteRunner(config)
		if err != nil {
			return mover.Refused.Err(err.Error())
		}
		return use(run)
	}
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
	if err = use(m.Run); textfile != nil {
		if writeErr := textfile.Write(); writeErr != nil && err == nil {
			return fmt.Errorf("the job is done, but --metrics-file was not written: %w", writeErr)
		}
	}
	return err
}
