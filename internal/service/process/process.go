// Package process is what a long-running s3mover has around its Mover: metrics, probes and HTTP servers.
package process

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/s3mover/s3mover/metrics"
	"github.com/s3mover/s3mover/mover"
	"github.com/s3mover/s3mover/pool"
	"github.com/s3mover/s3mover/store"
)

const (
	// MaxClients is the most connections that one server holds.
	MaxClients = 2048
	// HeaderTimeout is what a client gets for its headers; it gets twice that for the whole request.
	HeaderTimeout = 5 * time.Second
	// MaxWait is the longest that a handler may take.
	MaxWait = time.Minute
)

// Process runs other people's jobs, so its Mover is always confined.
type Process struct {
	Mover   *mover.Mover
	Metrics *metrics.Metrics
	// Failed gets the error of a server that has stopped.
	Failed chan error

	log      *slog.Logger
	registry *prometheus.Registry
	servers  []*http.Server
	running  sync.WaitGroup
}

// New returns a Process that serves nothing yet. Close releases it.
func New(config mover.Config, log *slog.Logger) (_ *Process, err error) {
	p := &Process{Failed: make(chan error, 1), log: log, registry: prometheus.NewRegistry()}
	p.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	p.Metrics = metrics.New(p.registry)
	config.Monitor = p.Metrics.Monitor()
	count := config.Monitor.Deadlock
	config.Monitor.Deadlock = func(deadlock pool.Deadlock) {
		count(deadlock)
		log.Error("deadlock broken", "waits", deadlock.String())
	}
	config.Allow = append([]store.Location{}, config.Allow...)
	if p.Mover, err = mover.New(config); err != nil {
		return nil, err
	}
	p.Metrics.Watch(p.Mover)
	return p, nil
}

// ServeProbes serves /metrics, /healthz and /readyz, and returns the address that it got.
func (p *Process) ServeProbes(address string, ready func() bool) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", fmt.Errorf("--metrics-listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(p.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		// These take the locks that all work passes through, and touch no store.
		ready()
		p.Mover.Pool().Stats()
		_, _ = fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "not taking jobs", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	p.Serve(listener, nil, mux)
	return listener.Addr().String(), nil
}

// Serve serves in the background, over TLS unless secure is nil.
func (p *Process) Serve(listener net.Listener, secure *tls.Config, handler http.Handler) {
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: 16 << 10, ErrorLog: slog.NewLogLogger(p.log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: HeaderTimeout, ReadTimeout: 2 * HeaderTimeout, WriteTimeout: MaxWait + 2*HeaderTimeout, IdleTimeout: time.Minute,
	}
	if listener = netutil.LimitListener(listener, MaxClients); secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	p.servers = append(p.servers, server)
	p.running.Go(func() {
		select {
		case p.Failed <- server.Serve(listener):
		default:
		}
	})
}

// Close gives clients a moment to hear how their jobs ended.
func (p *Process) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, server := range p.servers {
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
	p.running.Wait()
	p.Mover.Close()
}
