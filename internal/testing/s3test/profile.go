package s3test

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/s3mover/s3mover/store"
)

// Profile is a model of a store's latency and limits. The zero value has neither.
type Profile struct {
	// Write is a copy or a put, and Read any request that moves no data or few.
	Write, Read, List, Delete time.Duration
	// PerDeletedKey is added to Delete for each key of a bulk delete.
	PerDeletedKey time.Duration
	// BytesPerSecond is the speed of one copy or put.
	BytesPerSecond int64
	// WritesPerSecond is where 503 SlowDown starts. Each bulk-deleted key counts as one.
	WritesPerSecond int
}

// Remote models S3 as seen from within its region.
func Remote() Profile {
	return Profile{
		Write: 50 * time.Millisecond, Read: 15 * time.Millisecond, List: 100 * time.Millisecond,
		Delete: 25 * time.Millisecond, PerDeletedKey: 500 * time.Microsecond, BytesPerSecond: 100_000_000,
	}
}

// Throttled is Remote with the write limit of one partition of an AWS bucket.
func Throttled() Profile {
	profile := Remote()
	profile.WritesPerSecond = 3500
	return profile
}

// limiter allows a burst of one full bulk delete, which could otherwise never pass.
func (p Profile) limiter() *rate.Limiter {
	if p.WritesPerSecond == 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(p.WritesPerSecond), store.PageSize)
}

// admit takes writes from the limit and then the request's time, or refuses it.
func (s *Server) admit(writes int, latency time.Duration) error {
	if s.writes != nil && !s.writes.AllowN(time.Now(), writes) {
		s.count(func() { s.stats.Throttled++ })
		time.Sleep(s.profile.Read)
		return store.ErrThrottled
	}
	time.Sleep(latency)
	return nil
}

func (s *Server) admitWrite(size int64) error {
	latency := s.profile.Write
	if s.profile.BytesPerSecond > 0 {
		latency += time.Duration(float64(size) / float64(s.profile.BytesPerSecond) * float64(time.Second))
	}
	return s.admit(1, latency)
}
