package process

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestClientsShareAFewPlaces(t *testing.T) {
	const places = 3
	var serving atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		defer serving.Add(-1)
		assert.LessOrEqual(t, serving.Add(1), int64(2*places), "a closed connection may still have a handler")
	}))
	limiter := limitClients(server.Listener, places)
	server.Listener, server.Config.ConnState = limiter, limiter.track
	server.Start()
	defer server.Close()

	silent, err := net.Dial("tcp", limiter.Addr().String())
	require.NoError(t, err)
	defer func() { _ = silent.Close() }()
	// The server has no timeouts, and every client keeps its connection.
	var clients sync.WaitGroup
	for range 10 * places {
		clients.Go(func() {
			client := &http.Client{Transport: &http.Transport{}}
			response, err := client.Get(server.URL)
			if assert.NoError(t, err) {
				assert.NoError(t, response.Body.Close())
			}
		})
	}
	clients.Wait()

	limiter.mu.Lock()
	assert.LessOrEqual(t, len(limiter.idle), places)
	limiter.mu.Unlock()
	server.Close()
	_, err = io.ReadAll(silent)
	assert.NoError(t, err)
}
