package main

import (
	"os"
	"os/exec"
	"runtime/debug"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func recurse(depth int) int {
	if depth < 0 {
		return 0
	}
	return recurse(depth+1) + 1
}

// The test runs itself as the process that crashes.
func TestEveryKindOfCrashAborts(t *testing.T) {
	crashes := map[string]func(){
		"panic: in a goroutine":                       func() { panic("in a goroutine") },
		"fatal error: sync: unlock of unlocked mutex": new(sync.Mutex).Unlock,
		"fatal error: stack overflow": func() {
			debug.SetMaxStack(1 << 20)
			os.Exit(recurse(0))
		},
	}
	if crash := crashes[os.Getenv("CRASH")]; crash != nil {
		abortOnCrash()
		var crashing sync.WaitGroup
		crashing.Go(crash)
		crashing.Wait()
	}
	for message := range crashes {
		process := exec.Command(os.Args[0], "-test.run", t.Name())
		process.Dir, process.Env = t.TempDir(), []string{"CRASH=" + message}
		output, err := process.CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(output), message)
		assert.Equal(t, syscall.SIGABRT, process.ProcessState.Sys().(syscall.WaitStatus).Signal(), message)
	}
}
