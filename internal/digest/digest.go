// Package digest computes the MD5s that guard large transfers, several to a core.
package digest

import (
	"crypto/md5"
	"sync"

	md5simd "github.com/minio/md5-simd"
)

// worthSharing is the size from which a share of the vector lanes beats a call of one's own.
const worthSharing = 1 << 20

// Hasher is safe for concurrent use. Its zero value is ready, and needs Close.
type Hasher struct {
	start  sync.Once
	server md5simd.Server
}

// MD5 returns data's digest.
func (h *Hasher) MD5(data []byte) (sum [md5.Size]byte) {
	if len(data) < worthSharing {
		return md5.Sum(data)
	}
	h.start.Do(func() { h.server = md5simd.NewServer() })
	lane := h.server.NewHash()
	defer lane.Close()
	_, _ = lane.Write(data) // It fails only once closed.
	lane.Sum(sum[:0])
	return sum
}

// Close must follow the last MD5.
func (h *Hasher) Close() {
	if h.server != nil {
		h.server.Close()
	}
}
