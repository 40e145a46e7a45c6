package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strings"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/s3mover/s3mover/store"
)

const (
	// maxConnections bounds the calls at once: each takes a connection, and a NameNode has few handlers.
	maxConnections = 32
	connectTimeout = 4 * time.Second
)

func clientOptions(authority string) (hdfs.ClientOptions, error) {
	conf, err := hadoopconf.LoadFromEnvironment()
	if err != nil {
		return hdfs.ClientOptions{}, fmt.Errorf("read Hadoop's configuration: %w", err)
	}
	options := hdfs.ClientOptionsFromConf(conf)
	if options.KerberosClient != nil {
		return options, errors.New(
			"the Hadoop configuration asks for Kerberos, and s3mover has only simple authentication for HDFS")
	}
	options.Addresses = nameNodesOf(conf, authority)
	options.User = cmp.Or(os.Getenv("HADOOP_USER_NAME"), os.Getenv("USER"))
	if me, err := user.Current(); err == nil {
		options.User = cmp.Or(options.User, me.Username)
	}
	return options, nil
}

// nameNodesOf returns the addresses of a name service, or else of a host.
func nameNodesOf(conf hadoopconf.HadoopConf, authority string) []string {
	if addresses := conf.NamenodesForNameservice(authority); len(addresses) > 0 {
		return addresses
	}
	// A name service that looks like a host has lost its capitals in store.Parse.
	for service := range strings.SplitSeq(conf["dfs.nameservices"], ",") {
		service = strings.TrimSpace(service)
		addresses := conf.NamenodesForNameservice(service)
		if strings.EqualFold(service, authority) && len(addresses) > 0 {
			return addresses
		}
	}
	if _, _, err := net.SplitHostPort(authority); err != nil {
		authority += ":" + store.DefaultNameNodePort
	}
	return []string{authority}
}

// connection is a client, which takes no context, with a way to break off its calls.
type connection struct {
	*hdfs.Client
	life context.Context
	cut  context.CancelFunc
	// nameNode is the address that the client has dialed last. After a call has succeeded, it is the active one.
	nameNode atomic.Pointer[string]
}

func (c *connection) dialNameNode(ctx context.Context, network, address string) (net.Conn, error) {
	c.nameNode.Store(&address)
	return c.dial(ctx, network, address)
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
	c.cut()
	if c.Client != nil {
		_ = c.Close()
	}
}

// call runs use on a connection of its own, until ctx ends, and classifies its error.
func (s *Store) call(ctx context.Context, use func(*connection) error) error {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return fail(store.ErrUnavailable, "no connection was free in time")
	}
	c := s.takeConnection()
	stopWatching := context.AfterFunc(ctx, c.cut)
	err := c.connect(s.options)
	if err == nil {
		err = use(c)
	}
	err = s.classify(err)
	wasCut := !stopWatching()
	if wasCut || store.Transient(err) || c.Client == nil {
		c.close()
		return err
	}
	s.answered.Store(true)
	s.idle <- c
	return err
}

// takeConnection returns an idle connection, or one that has yet to connect.
func (s *Store) takeConnection() *connection {
	select {
	case c := <-s.idle:
		return c
	default:
		life, cut := context.WithCancel(context.Background())
		return &connection{life: life, cut: cut}
	}
}

func (c *connection) connect(options hdfs.ClientOptions) (err error) {
	if c.Client == nil {
		options.NamenodeDialFunc, options.DatanodeDialFunc = c.dialNameNode, c.dial
		c.Client, err = hdfs.NewClient(options)
	}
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
