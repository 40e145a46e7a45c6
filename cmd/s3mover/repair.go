package main

import (
	"github.com/spf13/cobra"

	"github.com/s3mover/s3mover/mover"
)

func (a *app) repairCommand() *cobra.Command {
	job := &mover.Job{Kind: mover.Repair}
	cmd := &cobra.Command{
		Use:   "repair --table DB.TABLE",
		Short: "Make a catalog's partitions match the directories (MSCK REPAIR TABLE)",
		Long: `Make a catalog's partitions match the table's directories. No file is ever deleted.

Paths that fit no partition are named and passed over. A partition is dropped only once
a listing has shown that its own location is gone.`,
		Example: `  s3mover repair --catalog thrift://metastore:9083 --table shop.sales
  s3mover repair --sync --dry-run --catalog glue:// --table shop.sales`,
	}
	cmd.Flags().BoolVar(&job.Add, "add", false, "register directories that the catalog lacks (the default)")
	cmd.Flags().BoolVar(&job.Drop, "drop", false, "drop partitions whose directories are gone")
	cmd.Flags().BoolFunc("sync", "do both", func(string) error {
		job.Add, job.Drop = true, true
		return nil
	})
	a.addTable(cmd, job)
	return a.writes(cmd, job, 0)
}
