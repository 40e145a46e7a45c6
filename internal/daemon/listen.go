package daemon

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/net/netutil"
)

const (
	minTokenLength = 16
	maxClients     = 2048
	// A client gets this long for its headers, and twice that for the whole request.
	headerTimeout = 5 * time.Second
)

// Listen says where the API listens, and who may use it.
type Listen struct {
	// Address is unix://PATH, which SocketMode guards, or HOST:PORT, which Token guards.
	Address    string
	SocketMode fs.FileMode
	Token      string
	// CertFile and KeyFile turn on TLS.
	CertFile, KeyFile string
}

// socketPath returns the path in a Unix socket's address.
func socketPath(address string) (string, bool) {
	path := strings.TrimPrefix(strings.TrimPrefix(address, "unix:"), "//")
	return path, path != address || strings.HasPrefix(path, "/")
}

func (l Listen) check() error {
	path, onSocket := socketPath(l.Address)
	switch {
	case onSocket && (path == "" || strings.HasPrefix(path, "@")):
		return errors.New("the socket needs a path: an abstract one has no permissions")
	case !onSocket && len(l.Token) < minTokenLength:
		return fmt.Errorf("listening on TCP needs a token of at least %d characters, in S3MOVER_TOKEN or --token-file", minTokenLength)
	case (l.CertFile == "") != (l.KeyFile == "") || onSocket && l.CertFile != "":
		return errors.New("TLS needs both --tls-cert and --tls-key, and a TCP address")
	}
	return nil
}

// open returns the listener and what stands between it and the API.
func (l Listen) open(api http.Handler) (net.Listener, http.Handler, error) {
	if path, onSocket := socketPath(l.Address); onSocket {
		listener, err := listenOnSocket(path, l.SocketMode)
		return listener, api, err
	}
	if l.CertFile == "" {
		listener, err := net.Listen("tcp", l.Address)
		return listener, requireToken(l.Token, api), err
	}
	// The files are read for each connection, so that a renewed certificate needs no restart.
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(l.CertFile, l.KeyFile)
		return &certificate, err
	}
	if _, err := load(nil); err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", l.Address)
	return tlsListener{listener, &tls.Config{GetCertificate: load}}, requireToken(l.Token, api), err
}

type tlsListener struct {
	net.Listener
	config *tls.Config
}

func listenOnSocket(path string, mode fs.FileMode) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		conn, err := net.Dial("unix", path)
		if err == nil {
			return nil, errors.Join(fmt.Errorf("something is listening on %s already", path), conn.Close())
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	// The socket must never exist with wider permissions. No job is running yet to share the mask.
	defer syscall.Umask(syscall.Umask(int(0o777 &^ mode.Perm())))
	return net.Listen("unix", path)
}

func requireToken(token string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if got := sha256.Sum256([]byte(given)); !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "the daemon's bearer token is missing or wrong; set S3MOVER_TOKEN", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// servers are the two HTTP servers, with the addresses that they got.
type servers struct {
	api, metrics string
	failed       chan error
	running      sync.WaitGroup
	all          []*http.Server
}

func (d *Daemon) listen(registry *prometheus.Registry) (*servers, error) {
	apiListener, api, err := d.config.API.open(d.api())
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	metricsListener, err := net.Listen("tcp", d.config.MetricsAddress)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("--metrics-listen: %w", err), apiListener.Close())
	}
	s := &servers{api: apiListener.Addr().String(), metrics: metricsListener.Addr().String(), failed: make(chan error, 2)}
	s.serve(d, apiListener, api)
	s.serve(d, metricsListener, d.probes(registry))
	return s, nil
}

func (s *servers) serve(d *Daemon, listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: 16 << 10, ErrorLog: slog.NewLogLogger(d.log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: 2 * headerTimeout, WriteTimeout: maxWait + 2*headerTimeout, IdleTimeout: time.Minute,
	}
	limited := netutil.LimitListener(listener, maxClients)
	if secure, ok := listener.(tlsListener); ok {
		limited = tls.NewListener(limited, secure.config)
	}
	s.all = append(s.all, server)
	s.running.Go(func() { s.failed <- server.Serve(limited) })
}

// stop gives clients a moment to hear how their jobs ended.
func (s *servers) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, server := range s.all {
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
	s.running.Wait()
}
