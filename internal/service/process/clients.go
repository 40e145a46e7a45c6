package process

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

const (
	// MaxClients is the most connections that the API holds, however high the limit on open files.
	MaxClients = 2048
	// firstRequestGrace is how long a new connection may stay silent before it counts as idle.
	firstRequestGrace = 250 * time.Millisecond
)

// clientBudget is how many connections each listener may hold.
type clientBudget struct{ api, probes int }

// budgetClients shares out the descriptors that jobs cannot need. A Mover keeps its connections
// within half of the limit, and each of its workers may hold a local file. Of what is left, the
// listeners get five eighths; the rest is for state, event files and catalogs.
func budgetClients(openFiles, workers int) clientBudget {
	spare := openFiles/2 - workers
	return clientBudget{
		api:    min(max(spare/2, 4), MaxClients),
		probes: min(max(spare/8, 2), MaxClients/8),
	}
}

func openFileLimit() (int, error) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("read the limit on open files: %w", err)
	}
	return int(min(limit.Cur, 1<<20)), nil
}

// clientLimiter bounds a server's connections. When all places are taken, a new client gets
// that of the connection that has been idle longest, and waits only while all are in a request.
// The server must report to track.
type clientLimiter struct {
	net.Listener
	places int
	// changed wakes an Accept that waits for a place.
	changed chan struct{}

	mu   sync.Mutex
	open int
	// idle holds the connections that are not in a request, with the time from which each may be closed.
	idle   map[net.Conn]time.Time
	closed bool
}

func limitClients(listener net.Listener, places int) *clientLimiter {
	return &clientLimiter{
		Listener: listener,
		places:   places,
		changed:  make(chan struct{}, 1),
		idle:     map[net.Conn]time.Time{},
	}
}

// Accept returns the next connection once it has a place.
func (l *clientLimiter) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for !l.makeRoom() {
		select {
		case <-l.changed:
		case <-time.After(firstRequestGrace / 5):
		}
	}
	return conn, nil
}

// makeRoom reports whether one more connection fits, closing an idle one if it must.
func (l *clientLimiter) makeRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open < l.places || l.closed {
		return true
	}
	var longestIdle net.Conn
	earliest := time.Now()
	for conn, since := range l.idle {
		if !since.After(earliest) {
			longestIdle, earliest = conn, since
		}
	}
	if longestIdle == nil {
		return false
	}
	delete(l.idle, longestIdle)
	// Closing the TLS layer would write to the peer, which can block.
	if secure, isTLS := longestIdle.(*tls.Conn); isTLS {
		longestIdle = secure.NetConn()
	}
	_ = longestIdle.Close()
	return true
}

// track is the server's ConnState hook.
func (l *clientLimiter) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch state {
	case http.StateNew:
		l.open++
		l.idle[conn] = time.Now().Add(firstRequestGrace)
	case http.StateActive:
		delete(l.idle, conn)
	case http.StateIdle:
		l.idle[conn] = time.Now()
	case http.StateClosed, http.StateHijacked:
		l.open--
		delete(l.idle, conn)
	}
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// Close also releases an Accept that waits for a place.
func (l *clientLimiter) Close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	return l.Listener.Close()
}
