package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"syscall"
)

// abortOnCrash makes a panic in any goroutine, or a fatal error, end the process with
// SIGABRT, which shells report as 134. Go's own code for those is 2, our "nothing changed".
func abortOnCrash() {
	debug.SetTraceback("crash")
	if os.Getenv("GOTRACEBACK") != "crash" {
		// A core file would hold credentials, so there is none unless the user asks in Go's usual way.
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	}
}

// runAsChild runs this command again as a child, and returns its exit code. It is for the first process
// of a container, which the kernel does not let abort itself: Go would fall back on exit code 2.
func runAsChild() int {
	child := exec.Command("/proc/self/exe", os.Args[1:]...)
	child.Args[0] = os.Args[0]
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	// In a session of its own, it gets a terminal's Ctrl-C only once: from here.
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGTERM)
	if err := child.Start(); err != nil {
		fmt.Fprintf(os.Stderr, "s3mover: %v; mount /proc, or give the container an init process\n", err)
		return exitFailed
	}
	go func() {
		for received := range signals {
			_ = child.Process.Signal(received)
		}
	}()
	_ = child.Wait() // Its error only restates the status.
	status := child.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return exitSignal + int(status.Signal())
	}
	return status.ExitStatus()
}
