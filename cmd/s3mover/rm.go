package main

import (
	"github.com/spf13/cobra"

	"github.com/s3mover/s3mover/mover"
)

func (a *app) removeCommand() *cobra.Command {
	job := &mover.Job{Kind: mover.Remove}
	cmd := &cobra.Command{
		Use:   "rm LOCATION",
		Short: "Move a directory or file to the trash",
		Example: `  s3mover rm s3://lake/warehouse/sales/day=2020-01-01
  s3mover rm --purge s3://lake/staging/run41`,
	}
	cmd.Flags().BoolVar(&job.Force, "force", false, "allow a whole bucket")
	addPurgeAndAllowEmpty(cmd, job)
	addID(cmd, job)
	return a.writes(cmd, job, 0, &job.Source)
}
