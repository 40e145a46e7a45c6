package mover_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/s3mover/s3mover/mover"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.CopyFS(
		dir,
		fstest.MapFS{"sales/day=1/part-0": {Data: []byte("old")}, "staging/day=1/part-0": {Data: []byte("new")}},
	); err != nil {
		log.Panic(err)
	}

	m, err := mover.New(mover.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer m.Close()
	for _, job := range []mover.Job{
		{Kind: mover.Load, Source: dir + "/staging", Destination: dir + "/sales", Overwrite: true},
		{Kind: mover.Undo, Destination: dir + "/sales"},
	} {
		summary, err := m.Run(context.Background(), job, mover.Observer{})
		if err != nil {
			log.Panic(err)
		}
		content, _ := os.ReadFile(dir + "/sales/day=1/part-0")
		fmt.Printf("%s: %d trashed, and the table has %q\n", job.Kind, summary.Trashed, content)
	}
	// Output:
	// load: 1 trashed, and the table has "new"
	// undo: 1 trashed, and the table has "old"
}

func ExampleMover_Run_refused() {
	m, err := mover.New(mover.Config{Set: map[string]string{"hive.mv.files.threads": "40"}})
	if err != nil {
		log.Panic(err)
	}
	defer m.Close()
	_, err = m.Run(context.Background(), mover.Job{Kind: mover.Move, Source: "s3:/lake/a", Destination: "s3://lake/b"},
		mover.Observer{})
	fmt.Println(errors.Is(err, mover.ErrRefused), err)
	// Output: true "s3:/lake/a": write s3:// with a colon and two slashes
}
