// Command s3mover moves files and loads Hive partitions, on S3, HDFS and local disks.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/s3mover/s3mover/internal/terminal"
	"github.com/s3mover/s3mover/mover"
)

const (
	exitFailed  = 1
	exitRefused = 2
	exitBusy    = 3
	// exitSignal plus a signal's number is what shells report for it.
	exitSignal = 128
)

func main() {
	ballast := tuneCollector()
	code := run()
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

func run() int {
	ctx, stop := watchSignals()
	defer stop()
	app := &app{printer: terminal.NewPrinter(os.Stdout, os.Stderr)}
	err := app.command().ExecuteContext(ctx)
	if flushErr := app.printer.Flush(); err == nil && flushErr != nil {
		err = fmt.Errorf("write the result: %w", flushErr)
	}
	if err == nil {
		return 0
	}
	message := err.Error()
	if !app.parsed {
		message = strings.Join(strings.Fields(message), " ") // Cobra's suggestions span lines.
	}
	app.printer.Log(message)
	if !app.parsed {
		return exitRefused
	}
	if received, signalled := errors.AsType[signalError](context.Cause(ctx)); signalled && errors.Is(err, mover.ErrInterrupted) {
		return exitSignal + int(received.signal)
	}
	return cmp.Or(map[mover.Outcome]int{
		mover.Refused: exitRefused, mover.Busy: exitBusy, mover.Interrupted: exitSignal + int(syscall.SIGINT),
	}[mover.OutcomeOf(err)], exitFailed)
}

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
			if term.IsTerminal(int(os.Stderr.Fd())) {
				fmt.Fprintln(os.Stderr, "s3mover: stopping at the next safe point; signal again to stop at once")
			}
			cancel(signalError{number})
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
	}
}

// tuneCollector makes the heap grow by 50 MB plus a tenth between collections,
// instead of doubling: small jobs collect less often, and large plans take less
// memory. The ballast is never touched, so it takes address space only.
func tuneCollector() []byte {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	debug.SetGCPercent(10)
	return make([]byte, 512<<20)
}
