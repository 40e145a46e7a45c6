package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/catalog/hms"
)

// hiveLimit replaces -limit for Hive, which would never finish within that.
const hiveLimit = 15 * time.Minute

const repairCommand = "S3MOVER repair --catalog METASTORE --table t"

func hiveRow(name string, commands ...string) contender { return contender{name: name, hive: commands} }

// registers checks the number of partitions in the metastore.
func (s *site) registers(ctx context.Context, want int) error {
	client, err := hms.New(s.metastore)
	if err != nil {
		return err
	}
	defer client.Close()
	names, err := client.Names(ctx, catalog.Table{Name: catalog.Name{Database: "default", Table: "t"}}, 0)
	if err != nil {
		return err
	}
	if len(names) != want {
		return fmt.Errorf("the metastore has %d partitions, not %d", len(names), want)
	}
	return nil
}

func hiveOverwrite(name string, p profile) scenario {
	const publish = "PUBLISH t true S3A:stage"
	files := partitioned(500, 20)
	return scenario{
		name:    name,
		title:   "Overwrite 500 registered partitions of 20 files, keeping the old ones",
		profile: p,
		objects: files.count,
		seed: func(ctx context.Context, at *site) error {
			if err := seedOverwrite(ctx, at, files); err != nil {
				return err
			}
			if err := at.startHive(); err != nil {
				return err
			}
			return at.command(ctx, strings.Fields(repairCommand)).Run()
		},
		check: func(ctx context.Context, at *site, _ output) error {
			return errors.Join(at.holdsAmongMarkers(ctx, "wh/t/", files), at.registers(ctx, 500))
		},
		contenders: []contender{
			row("s3mover", "S3MOVER load --overwrite --catalog METASTORE --table t S3:stage"),
			hiveRow("Hive, defaults", publish),
			hiveRow("Hive, 40 and 25 threads",
				"SET hive.mv.files.thread=40", "SET hive.load.dynamic.partitions.thread=25", publish),
		},
	}
}

// repair registers partitions of one file each.
func repair(name, title string, p profile, files tree, peers ...contender) scenario {
	return scenario{
		name:    name,
		title:   title,
		profile: p,
		objects: files.count,
		seed: func(ctx context.Context, at *site) error {
			if err := at.put(ctx, "wh/t/", files); err != nil {
				return err
			}
			return at.startHive()
		},
		check:      func(ctx context.Context, at *site, _ output) error { return at.registers(ctx, files.count) },
		contenders: append([]contender{row("s3mover", repairCommand)}, peers...),
	}
}
