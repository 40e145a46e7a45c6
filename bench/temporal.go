package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// onWorkers runs a scenario's first command directly and on Temporal, with 64 requests in flight a process.
func onWorkers(s scenario) scenario {
	const limit = "--set fs.s3a.threads.max=64"
	command, seed := strings.Join(s.contenders[0].commands[0], " "), s.seed
	s.seed = func(ctx context.Context, at *site) error {
		if err := at.startTemporal(ctx); err != nil {
			return err
		}
		return seed(ctx, at)
	}
	s.contenders = nil
	for _, n := range []int{4, 1} {
		c := row(fmt.Sprintf("s3mover, workers: %d", n), command+" --temporal TEMPORAL")
		c.services = slices.Repeat([][]string{strings.Fields("S3MOVER worker --temporal TEMPORAL " + limit)}, n)
		s.contenders = append(s.contenders, c)
	}
	s.contenders = append(s.contenders, row("s3mover, direct", command+" "+limit))
	return s
}
