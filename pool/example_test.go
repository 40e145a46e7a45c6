package pool_test

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/s3mover/s3mover/pool"
)

func Example() {
	shared := pool.New(pool.Config{Core: 2, Max: 64, Queue: 256, KeepAlive: time.Minute})
	defer shared.Close()

	ctx, job := context.Background(), shared.Group("sum", 8)
	var sum atomic.Int64
	for i := range int64(100) {
		if err := job.Go(ctx, func(context.Context) error { sum.Add(i); return nil }); err != nil {
			log.Panic(err)
		}
	}
	fmt.Println(job.Wait(ctx), sum.Load())
	// Output: <nil> 4950
}
