package local

import (
	"io/fs"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

// A test cannot set up a quota without privileges, so this one starts from the system's error.
func TestAnExceededQuotaIsAFullStore(t *testing.T) {
	assert.ErrorIs(t, classify(&fs.PathError{Op: "write", Path: "f", Err: syscall.EDQUOT}), syscall.ENOSPC)
}
