package trash_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/s3mover/s3mover/store"
	"github.com/s3mover/s3mover/store/local"
	"github.com/s3mover/s3mover/trash"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A file goes into an entry, and comes back.
func ExampleBin() {
	ctx, disk := context.Background(), &local.Store{}
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	table, err := store.Parse(dir + "/sales/")
	check(err)
	_, err = disk.Write(ctx, store.Target{Location: table.Join("part-0")}, []byte("rows"))
	check(err)
	file, err := disk.Stat(ctx, table.Join("part-0"))
	check(err)

	bin := trash.Bin{Root: trash.Beside(table), Files: trash.Over(disk)}
	entry := trash.Entry{Job: "cleanup", Kind: "rm", Table: table, State: trash.Open, Opened: time.Now()}
	entry.Dir = bin.Root.Join(trash.NewName(entry.Opened, entry.Job, table)).Dir()
	check(bin.Save(ctx, entry))
	check(bin.Put(ctx, entry, file))
	check(os.Remove(file.String()))
	check(bin.Save(ctx, entry.Close(trash.Done)))

	check(bin.Contents(ctx, entry, entry.Dir, func(saved store.Object) bool {
		check(bin.Restore(ctx, saved, store.Target{Location: file.Location, IfAbsent: true}))
		return true
	}))
	restored, err := os.ReadFile(file.String())
	check(err)
	fmt.Println(string(restored))
	// Output: rows
}
