package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/s3mover/s3mover/internal/service/daemon"
	"github.com/s3mover/s3mover/mover"
)

// jobsPerPage is the most that the API gives at once.
const jobsPerPage = 1000

// jobAction is what a subcommand of jobs does with the daemon and its arguments.
type jobAction func(ctx context.Context, client *daemon.Client, args []string) error

func (a *app) jobsCommand() *cobra.Command {
	const example = `  s3mover jobs list --state failed`
	cmd := parent("jobs list|show|wait|cancel", "List, follow and cancel a daemon's jobs", example)
	cmd.AddCommand(
		a.jobsListCommand(),
		a.jobCommand("show ID", "Show a job, with its progress", 1, a.showJob),
		a.jobCommand("wait ID", "Follow a job to its end, and exit as a direct run would", 1, a.followJob),
		a.jobCommand("cancel ID", "Stop a job, and wait until it has; a load is rolled back", 1, a.cancelJob),
	)
	return cmd
}

func (a *app) jobCommand(use, short string, args int, action jobAction) *cobra.Command {
	cmd := &cobra.Command{
		Use:     use,
		Short:   short,
		Args:    arguments(args, args),
		Example: "  s3mover jobs " + strings.Replace(use, "ID", "000000042-k3v7qmxa", 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.client()
			if err != nil {
				return err
			}
			a.parsed = true
			return action(cmd.Context(), client, args)
		},
	}
	a.addServer(cmd.Flags(),
		"the daemon's `ADDRESS`: unix://PATH or an http(s) URL (default the socket in ~/.local/state/s3mover)")
	return cmd
}

func (a *app) jobsListCommand() *cobra.Command {
	var state string
	var limit int
	list := func(ctx context.Context, client *daemon.Client, _ []string) error {
		err := a.listJobs(ctx, client, daemon.State(state), limit)
		a.printer.Summary(mover.Job{}, mover.Summary{}, err)
		return err
	}
	cmd := a.jobCommand("list", "List jobs, newest first", 0, list)
	flags := cmd.Flags()
	flags.StringVar(&state, "state", "", "only jobs in this `STATE`: queued, running, succeeded, failed or canceled")
	flags.IntVar(&limit, "limit", 100, "at most `N` jobs")
	return cmd
}

func (a *app) listJobs(ctx context.Context, client *daemon.Client, state daemon.State, limit int) error {
	cursor := ""
	for limit > 0 {
		page, err := client.List(ctx, state, cursor, min(limit, jobsPerPage))
		if err != nil {
			return err
		}
		for _, record := range page.Jobs {
			a.printer.Job(record)
		}
		if page.Next == "" {
			break
		}
		cursor = page.Next
		limit -= len(page.Jobs)
	}
	return nil
}

func (a *app) showJob(ctx context.Context, client *daemon.Client, args []string) error {
	return a.printJob(client.Get(ctx, args[0]))
}

func (a *app) cancelJob(ctx context.Context, client *daemon.Client, args []string) error {
	record, err := client.Cancel(ctx, args[0])
	if err == nil {
		record, err = client.Follow(ctx, args[0], mover.Observer{})
	}
	return a.printJob(record, err)
}

func (a *app) printJob(record daemon.Record, err error) error {
	if err == nil {
		a.printer.Job(record)
	}
	summary, _ := record.Result()
	a.printer.Summary(mover.Job{}, summary, err)
	return err
}

func (a *app) followJob(ctx context.Context, client *daemon.Client, args []string) error {
	record, err := client.Get(ctx, args[0])
	if err == nil {
		var progress mover.Progress
		a.printer.DryRun = record.Job.DryRun
		stop := a.printer.ShowProgress(&progress)
		record, err = client.Follow(ctx, args[0], mover.Observer{Event: a.printer.Event, Progress: &progress})
		stop()
	}
	summary, jobErr := record.Result()
	if err == nil {
		err = jobErr
	}
	a.printer.Summary(record.Job, summary, err)
	return err
}
