package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strings"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/s3mover/s3mover/store"
)

const (
	// maxConnections bounds the calls at once: each takes a connection, and a NameNode has few handlers.
	maxConnections = 32
	connectTimeout = 4 * time.Second
	defaultPort    = "8020"
)

func clientOptions(authority string) (hdfs.ClientOptions, error) {
	conf, err := hadoopconf.LoadFromEnvironment()
	if err != nil {
		return hdfs.ClientOptions{}, fmt.Errorf("read Hadoop's configuration: %w", err)
	}
	options := hdfs.ClientOptionsFromConf(conf)
	if options.KerberosClient != nil {
		return options, errors.New("the Hadoop configuration asks for Kerberos, and s3mover has only simple authentication for HDFS")
	}
	if options.Addresses = conf.NamenodesForNameservice(authority); len(options.Addresses) == 0 {
		if _, _, err := net.SplitHostPort(authority); err != nil {
			authority += ":" + defaultPort
		}
		options.Addresses = []string{authority}
	}
	options.User = cmp.Or(os.Getenv("HADOOP_USER_NAME"), os.Getenv("USER"))
	if me, err := user.Current(); err == nil {
		options.User = cmp.Or(options.User, me.Username)
	}
	return options, nil
}

// connection is a client, which takes no context, with a way to break off its calls.
type connection struct {
	*hdfs.Client
	life context.Context
	cut  context.CancelFunc
}

func (c *connection) dial(_ context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(c.life, network, address)
	if err != nil {
		return nil, err
	}
	return cuttable{conn, context.AfterFunc(c.life, func() { _ = conn.Close() })}, nil
}

type cuttable struct {
	net.Conn
	forget func() bool
}

func (c cuttable) Close() error {
	c.forget()
	return c.Conn.Close()
}

func (c *connection) close() {
	if c.cut(); c.Client != nil {
		_ = c.Close()
	}
}

// call runs use on a connection of its own, until ctx ends, and classifies its error.
func (s *Store) call(ctx context.Context, use func(*hdfs.Client) error) (err error) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return fmt.Errorf("%w: no connection was free in time", store.ErrUnavailable)
	}
	var c *connection
	select {
	case c = <-s.idle:
	default:
		c = &connection{}
		c.life, c.cut = context.WithCancel(context.Background())
	}
	keep := context.AfterFunc(ctx, c.cut)
	if c.Client == nil {
		options := s.options
		options.NamenodeDialFunc, options.DatanodeDialFunc = c.dial, c.dial
		c.Client, err = hdfs.NewClient(options)
	}
	if err == nil {
		err = use(c.Client)
	}
	if err = s.classify(err); keep() && !store.Transient(err) && c.Client != nil {
		s.answered.Store(true)
		s.idle <- c
		return err
	}
	c.close()
	return err
}

// CloseIdleConnections releases the connections that no call is using.
func (s *Store) CloseIdleConnections() {
	for {
		select {
		case c := <-s.idle:
			c.close()
		default:
			return
		}
	}
}

// classified is an error that already matches the store's.
type classified struct{ error }

func (c classified) Unwrap() error { return c.error }

func fail(kind error, detail string) error { return classified{fmt.Errorf("%w (%s)", kind, detail)} }

func (s *Store) classify(err error) error {
	if _, done := errors.AsType[classified](err); done || err == nil {
		return err
	}
	if remote := hdfs.Error(nil); errors.As(err, &remote) {
		return classifyException(remote)
	}
	for cause, kind := range map[error]error{
		fs.ErrNotExist: store.ErrNotFound, fs.ErrPermission: store.ErrDenied, fs.ErrExist: store.ErrPrecondition, fs.ErrInvalid: store.ErrBadKey,
	} {
		if errors.Is(err, cause) {
			return fail(kind, err.Error())
		}
	}
	if !s.answered.Load() {
		return fail(store.ErrUnreachable, fmt.Sprintf("HDFS at %s: %v", strings.Join(s.options.Addresses, ", "), err))
	}
	return fail(store.ErrUnavailable, err.Error())
}

func classifyException(remote hdfs.Error) error {
	name := remote.Exception()[strings.LastIndexByte(remote.Exception(), '.')+1:]
	message, _, _ := strings.Cut(remote.Message(), "\n")
	kind, known := map[string]error{
		"ParentNotDirectoryException": store.ErrBadKey, "InvalidPathException": store.ErrBadKey, "AccessControlException": store.ErrDenied,
		"SafeModeException": store.ErrUnavailable, "RetriableException": store.ErrUnavailable, "NotReplicatedYetException": store.ErrUnavailable,
		"DSQuotaExceededException": syscall.ENOSPC, "NSQuotaExceededException": syscall.ENOSPC,
	}[name]
	if strings.Contains(message, "encryption zone") {
		kind, known = store.ErrUnsupported, true // No rename leaves a zone, so the bytes are streamed.
	}
	if !known {
		kind = errors.New("HDFS refused")
	}
	return fail(kind, name+": "+message)
}
