package main

import (
	"github.com/spf13/cobra"

	"github.com/s3mover/s3mover/mover"
)

func (a *app) configCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "config",
		Short:   "Show the effective settings, and where each came from",
		Example: `  s3mover config --conf /etc/hive/conf/hive-site.xml --set hive.mv.files.threads=40`,
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			err := a.printSettings()
			a.printer.Summary(mover.Job{}, mover.Summary{}, err)
			return err
		},
	}
}

func (a *app) printSettings() error {
	config, err := a.config()
	if err != nil {
		return err
	}
	m, err := mover.New(config)
	if err != nil {
		return err
	}
	defer m.Close()
	a.printer.Settings(m.Settings())
	return nil
}
