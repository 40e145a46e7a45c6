package main

import (
	"github.com/spf13/cobra"

	"github.com/s3mover/s3mover/mover"
)

func (a *app) recoverCommand() *cobra.Command {
	job := &mover.Job{Kind: mover.Recover}
	cmd := &cobra.Command{
		Use:   "recover LOCATION",
		Short: "Finish or revert the dead jobs of a table, or of all tables in a directory",
		Long: `Finish the jobs that died in the table at LOCATION, or in any table below it, from any
machine. Live jobs are left alone. A LOCATION that does not exist is refused.

A job counts as dead after two lease lengths without a sign of life. Running its
command again, or any load of the same partitions, recovers it too.`,
		Example: `  s3mover recover s3://lake/warehouse/sales
  s3mover recover --dry-run s3://lake/warehouse
  s3mover recover --rollback s3://lake/warehouse/sales`,
	}
	cmd.Flags().BoolVar(&job.Rollback, "rollback", false, "put the table back as it was")
	cmd.Flags().BoolVar(&job.Abandon, "abandon", false,
		"last resort: drop the plan, change no data, and say what is left")
	cmd.Flags().BoolVar(&job.AllowEmpty, "allow-empty", false, "succeed if LOCATION does not exist")
	return a.writes(cmd, job, 0, &job.Destination)
}
