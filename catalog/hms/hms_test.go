package hms

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/s3mover/s3mover/catalog"
)

func encode(t testing.TB, r record) []byte {
	buffer := thrift.NewTMemoryBuffer()
	require.NoError(t, r.Write(t.Context(), thrift.NewTBinaryProtocolConf(buffer, nil)))
	return buffer.Bytes()
}

// Whatever is read must go back byte for byte, since an alter replaces the whole object.
func FuzzRepliesGoBackAsTheyCame(f *testing.F) {
	byList := container{
		kind: thrift.MAP, key: thrift.LIST, element: thrift.STRING, items: []any{listOf([]string{"k"}), "v"},
	}
	set, records := container{kind: thrift.SET, element: thrift.I64}, listOf([]record{numbered("x")})
	f.Add(encode(f, numbered(true, int8(1), int16(2), int32(3), int64(4), 5.5, "\xff", byList, set, records)))
	f.Add([]byte("\x0f\x00\x01\x0c\x05\xff\xff\xff"))
	f.Add(bytes.Repeat([]byte("\x0c\x00\x01"), 1000))
	f.Fuzz(func(t *testing.T, data []byte) {
		decode := func(data []byte) (r record, err error) {
			buffer := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}
			err = r.Read(t.Context(), thrift.NewTBinaryProtocolConf(buffer, nil))
			return r, err
		}
		first, err := decode(data)
		if err != nil {
			return
		}
		again := encode(t, first)
		require.LessOrEqual(t, len(again), len(data))
		for i, b := range again {
			require.True(t, b == data[i] || b == 0, "byte %d", i) // Any byte but 1 is false, and goes back as 0.
		}
	})
}

func TestOtherTransportsAreNamed(t *testing.T) {
	for reply, want := range map[string]string{
		"\x04\x00\x00\x00\x13Invalid status -128": "not SASL, Kerberos, TLS",
		"\x15\x03\x03\x00\x02\x02\x50":            "not SASL, Kerberos, TLS",
		"HTTP/1.1 400 Bad Request\r\n\r\n":        "not SASL, Kerberos, TLS, HTTP",
		"":                                        "wants another transport",
		"silence":                                 "took too long",
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		go func() {
			if conn, err := listener.Accept(); err == nil {
				if reply != "silence" {
					_, _ = io.WriteString(conn, reply)
					_ = conn.(*net.TCPConn).CloseWrite()
				}
				_, _ = io.Copy(io.Discard, conn)
				_ = conn.Close()
			}
		}()
		m, err := New("thrift://" + listener.Addr().String())
		require.NoError(t, err)
		timeout := time.Minute
		if reply == "silence" {
			timeout = 50 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		_, err = m.Table(ctx, catalog.Name{})
		cancel()
		assert.ErrorContains(t, err, want)
		require.NoError(t, listener.Close())
	}
	_, err := New("https://metastore:9083")
	assert.ErrorContains(t, err, "thrift://HOST:PORT or glue://")
}
