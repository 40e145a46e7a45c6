package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

// signalError is the cause of a context that a signal has ended.
type signalError struct{ signal syscall.Signal }

func (e signalError) Error() string { return e.signal.String() }

// watchSignals ends the context at the first signal, and the process at the second.
func watchSignals() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		for received := range signals {
			number := received.(syscall.Signal)
			if ctx.Err() != nil {
				os.Exit(exitSignal + int(number))
			}
			cancel(signalError{number})
			if term.IsTerminal(int(os.Stderr.Fd())) {
				// A terminal whose output is paused must not hold up the second signal.
				go fmt.Fprintln(os.Stderr, "s3mover: stopping at the next safe point; signal again to stop at once")
			}
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
	}
}
