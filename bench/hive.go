package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/catalog/hms"
)

// hiveLimit replaces -limit for Hive, which would never finish within that.
const hiveLimit = 15 * time.Minute

func hiveRow(name string, commands ...string) contender { return contender{name: name, hive: commands} }

// registers checks the number of partitions in the metastore.
func (s *site) registers(ctx context.Context, want int) error {
	client, err := hms.New(s.metastore)
	if err != nil {
		return err
	}
	defer client.Close()
	names, err := client.Names(ctx, catalog.Table{Name: catalog.Name{Database: "default", Table: "t"}}, 0)
	if err == nil && len(names) != want {
		err = fmt.Errorf("the metastore has %d partitions, not %d", len(names), want)
	}
	return err
}

func hiveOverwrite(name string, p profile) scenario {
	const publish = "PUBLISH t true S3A:stage"
	files := partitioned(500, 20)
	return scenario{name, "Overwrite 500 registered partitions of 20 files, keeping the old ones", p, files.count, func(ctx context.Context, at *site) (check, error) {
		if err := errors.Join(seedOverwrite(ctx, at, files), at.startHive()); err != nil {
			return nil, err
		}
		return func(ctx context.Context, _ output) error {
			return errors.Join(at.holdsAmongMarkers(ctx, "wh/t/", files), at.registers(ctx, 500))
		}, at.command(ctx, []string{"S3MOVER", "repair", "--catalog", "METASTORE", "--table", "t"}).Run()
	}, []contender{
		row("s3mover", "S3MOVER load --overwrite --catalog METASTORE --table t S3:stage"),
		hiveRow("Hive, defaults", publish),
		hiveRow("Hive, 40 and 25 threads", "SET hive.mv.files.thread=40", "SET hive.load.dynamic.partitions.thread=25", publish),
	}}
}

func hiveRepair(name string, p profile) scenario {
	files := partitioned(10_000, 1)
	return scenario{name, "Register 10,000 partitions", p, files.count, func(ctx context.Context, at *site) (check, error) {
		return func(ctx context.Context, _ output) error { return at.registers(ctx, files.count) }, errors.Join(at.put(ctx, "wh/t/", files), at.startHive())
	}, []contender{row("s3mover", "S3MOVER repair --catalog METASTORE --table t"), hiveRow("Hive MSCK", "MSCK REPAIR TABLE t")}}
}

func largeRepair() scenario {
	files := partitioned(100_000, 1).sized(64)
	return scenario{"repair-100k", "Register 100,000 partitions", instant, files.count, func(ctx context.Context, at *site) (check, error) {
		return func(ctx context.Context, _ output) error { return at.registers(ctx, files.count) }, errors.Join(at.put(ctx, "wh/t/", files), at.startHive())
	}, []contender{row("s3mover", "S3MOVER repair --catalog METASTORE --table t")}}
}
