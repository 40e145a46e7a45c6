package main

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/s3mover/s3mover/mover"
)

func (a *app) listCommand() *cobra.Command {
	job := mover.Job{Kind: mover.List}
	cmd := &cobra.Command{
		Use:     "ls LOCATION...",
		Short:   "List files in key order: time (UTC), size and location",
		Example: `  s3mover ls -r s3://lake/warehouse/sales`,
		Args:    arguments(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, args []string) error {
			jobs := make([]mover.Job, len(args))
			for i, location := range args {
				jobs[i] = job
				jobs[i].Source = location
			}
			return a.runJobs(cmd, nil, jobs...)
		},
	}
	cmd.Flags().BoolVarP(&job.Recursive, "recursive", "r", false, "list everything below, in parallel")
	cmd.Flags().BoolVar(&job.AllowEmpty, "allow-empty", false, "succeed if there is nothing")
	return cmd
}
