package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/s3mover/s3mover/internal/service/daemon"
	"github.com/s3mover/s3mover/mover"
)

// jobsPerPage is the most that the API gives at once.
const jobsPerPage = 1000

func (a *app) jobsCommand() *cobra.Command {
	cmd := parent("jobs list|show|wait|cancel", "List, follow and cancel a daemon's jobs", `  s3mover jobs list --state failed`)
	cmd.AddCommand(a.jobsListCommand(),
		a.jobCommand("show ID", "Show a job, with its progress", 1, func(ctx context.Context, client *daemon.Client, args []string) error {
			return a.showJob(client.Get(ctx, args[0]))
		}),
		a.jobCommand("wait ID", "Follow a job to its end, and exit as a direct run would", 1, a.followJob),
		a.jobCommand("cancel ID", "Stop a job, and wait until it has; a load is rolled back", 1, func(ctx context.Context, client *daemon.Client, args []string) error {
			if _, err := client.Cancel(ctx, args[0]); err != nil {
				return err
			}
			return a.showJob(client.Follow(ctx, args[0], mover.Observer{}))
		}))
	return cmd
}

func (a *app) jobCommand(use, short string, args int, run func(context.Context, *daemon.Client, []string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: arguments(args, args),
		Example: "  s3mover jobs " + strings.Replace(use, "ID", "000000042-k3v7qmxa", 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.client()
			if err != nil {
				return err
			}
			a.parsed = true
			return run(cmd.Context(), client, args)
		},
	}
	a.addServer(cmd.Flags(), "the daemon's `ADDRESS`: unix://PATH or an http(s) URL (default the socket in ~/.local/state/s3mover)")
	return cmd
}

func (a *app) jobsListCommand() *cobra.Command {
	var state string
	var limit int
	cmd := a.jobCommand("list", "List jobs, newest first", 0, func(ctx context.Context, client *daemon.Client, _ []string) (err error) {
		for page, left := (daemon.JobPage{}), limit; left > 0; left -= len(page.Jobs) {
			if page, err = client.List(ctx, daemon.State(state), page.Next, min(left, jobsPerPage)); err != nil {
				break
			}
			for _, record := range page.Jobs {
				a.printer.Job(record)
			}
			if page.Next == "" {
				break
			}
		}
		a.printer.Summary("", mover.Summary{}, err)
		return err
	})
	cmd.Flags().StringVar(&state, "state", "", "only jobs in this `STATE`: queued, running, succeeded, failed or canceled")
	cmd.Flags().IntVar(&limit, "limit", 100, "at most `N` jobs")
	return cmd
}

func (a *app) showJob(record daemon.Record, err error) error {
	summary, _ := record.Result()
	if err == nil {
		a.printer.Job(record)
	}
	a.printer.Summary("", summary, err)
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
	summary, outcome := record.Result()
	err = cmp.Or(err, outcome)
	a.printer.Summary(record.Job.Kind, summary, err)
	return err
}
