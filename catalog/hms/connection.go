package hms

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/s3mover/s3mover/catalog"
)

const (
	connectTimeout = 4 * time.Second
	defaultPort    = "9083"
	// maxReply is the metastore's own limit on a message.
	maxReply = 100 << 20

	transports = "s3mover speaks binary Thrift on a plain socket, " +
		"and not SASL, Kerberos, TLS, HTTP, or the framed or compact forms"
)

// Metastore implements catalog.Catalog.
type Metastore struct {
	// addresses start with the one to try next.
	addresses []string
	conn      net.Conn
}

// New takes thrift://HOST[:PORT] addresses of one metastore, with commas between, and contacts none yet.
func New(uris string) (*Metastore, error) {
	m := &Metastore{}
	for uri := range strings.SplitSeq(uris, ",") {
		parsed, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || parsed.Scheme != "thrift" || parsed.Hostname() == "" || parsed.User != nil {
			return nil, errors.New("a catalog is thrift://HOST:PORT or glue://; " + transports)
		}
		if parsed.Port() == "" {
			parsed.Host += ":" + defaultPort
		}
		m.addresses = append(m.addresses, parsed.Host)
	}
	return m, nil
}

// Close implements catalog.Catalog.
func (m *Metastore) Close() {
	if m.conn != nil {
		_ = m.conn.Close()
		m.conn = nil
	}
}

// exception is one that a call declares, by its number there.
type exception struct {
	id      int16
	message string
}

func (e exception) Error() string { return "the metastore refused: " + e.message }

// call returns the reply, whose field 0 is the result.
func (m *Metastore) call(ctx context.Context, method string, arguments ...any) (record, error) {
	return m.callWith(ctx, method, numbered(arguments...))
}

// callWith is call for a method of which some arguments are left out.
func (m *Metastore) callWith(ctx context.Context, method string, arguments record) (record, error) {
	reply, err := m.exchange(ctx, method, arguments)
	if err != nil {
		address := m.addresses[0]
		m.Close()
		m.addresses = append(m.addresses[1:], address)
		return nil, fmt.Errorf("%s: %w", address, classify(ctx, err))
	}
	for _, f := range reply {
		if thrown, ok := f.value.(record); ok && f.id != 0 {
			return nil, classify(ctx, exception{f.id, firstLine(get[string](thrown, 1))})
		}
	}
	return reply, nil
}

func (m *Metastore) exchange(ctx context.Context, method string, arguments record) (reply record, err error) {
	if m.conn == nil {
		dialer := net.Dialer{Timeout: connectTimeout}
		m.conn, err = dialer.DialContext(ctx, "tcp", m.addresses[0])
		if err != nil {
			return nil, err
		}
	}
	conn := m.conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	stream := &thrift.StreamTransport{
		Reader: bufio.NewReader(io.LimitReader(conn, maxReply)),
		Writer: bufio.NewWriter(conn),
	}
	protocol := thrift.NewTBinaryProtocolConf(stream, &thrift.TConfiguration{TBinaryStrictRead: new(true)})
	_, err = thrift.NewTStandardClient(protocol, protocol).Call(ctx, method, &arguments, &reply)
	return reply, err
}

func classify(ctx context.Context, err error) error {
	_, declared := errors.AsType[exception](err)
	_, undeclared := errors.AsType[thrift.TApplicationException](err)
	network, onNetwork := errors.AsType[*net.OpError](err)
	switch {
	case declared || undeclared:
		// The metastore reports trouble with its database like any other, and such trouble passes.
		text := err.Error()
		if strings.Contains(text, "JDODataStoreException") || strings.Contains(text, "Insert of object") {
			return fmt.Errorf("%w (%s)", catalog.ErrUnavailable, firstLine(text))
		}
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return catalog.ErrTimeout
	case onNetwork && network.Op == "dial":
		return fmt.Errorf("%w (%s)", catalog.ErrUnavailable, err.Error())
	case onNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w (it hung up: it has stopped, or wants another transport; %s)",
			catalog.ErrUnavailable, transports)
	}
	return fmt.Errorf("its reply is not a metastore's (%s); %s", err.Error(), transports)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
