package clitest

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// Token is the bearer token of every Daemon.
const Token = "a-token-for-tests-only"

var readyPattern = regexp.MustCompile(`msg=ready (?:api=(\S+) )?metrics=(\S+)`)

// Daemon is a running s3mover serve or worker.
type Daemon struct {
	*Process
	// API and Metrics are the addresses that it listens on.
	API, Metrics string
}

// Serve starts a daemon on loopback, with its state in the shell's directory.
func (s *Shell) Serve(args ...string) *Daemon {
	s.T.Helper()
	s.Env = append(s.Env, "S3MOVER_TOKEN="+Token)
	return s.StartService(append([]string{"serve", "--listen", "127.0.0.1:0", "--state-dir", "state"}, args...)...)
}

// StartService starts a command that logs when it is ready, and waits for that.
func (s *Shell) StartService(args ...string) *Daemon {
	s.T.Helper()
	return s.Start(append(args, "--metrics-listen", "127.0.0.1:0")...).AwaitReady()
}

// AwaitReady waits until a serve or worker has logged its addresses.
func (p *Process) AwaitReady() *Daemon {
	p.t.Helper()
	match := p.AwaitLog(readyPattern)
	return &Daemon{Process: p, API: match[1], Metrics: match[2]}
}

// AwaitText waits until stderr contains text.
func (p *Process) AwaitText(text string) {
	p.t.Helper()
	p.AwaitLog(regexp.MustCompile(regexp.QuoteMeta(text)))
}

// AwaitLog waits until stderr matches, and returns the submatches.
func (p *Process) AwaitLog(pattern *regexp.Regexp) []string {
	p.t.Helper()
	for start := time.Now(); !pattern.MatchString(p.Log()); time.Sleep(10 * time.Millisecond) {
		require.Less(p.t, time.Since(start), Patience, "no %s in:\n%s", pattern, p.Log())
	}
	return pattern.FindStringSubmatch(p.Log())
}

// Patience bounds a wait for something that must happen; no test measures speed by it.
const Patience = 2 * time.Minute

// Reply is an HTTP response, with its body decoded if that is a JSON object.
type Reply struct {
	Status int
	Header http.Header
	Text   string
	JSON   map[string]any
}

// Call sends an API request with the token. Headers are pairs of name and value.
func (d *Daemon) Call(method, path, body string, headers ...string) Reply {
	d.t.Helper()
	usual := []string{"Authorization", "Bearer " + Token, "Content-Type", "application/json"}
	return d.send(method, "http://"+d.API+path, body, append(usual, headers...))
}

// Probe asks the metrics listener.
func (d *Daemon) Probe(path string) Reply {
	d.t.Helper()
	return d.send(http.MethodGet, "http://"+d.Metrics+path, "", nil)
}

// Metric returns the value of one series, as it is spelled in a scrape.
func (d *Daemon) Metric(series string) float64 {
	d.t.Helper()
	_, rest, _ := strings.Cut(d.Probe("/metrics").Text, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	require.NoError(d.t, err, series)
	return value
}

func (d *Daemon) send(method, url, body string, headers []string) Reply {
	d.t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	require.NoError(d.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(d.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	require.NoError(d.t, err)
	reply := Reply{Status: response.StatusCode, Header: response.Header, Text: string(data)}
	_ = json.Unmarshal(data, &reply.JSON)
	return reply
}

// Submit posts a job, which must be accepted, and returns its id.
func (d *Daemon) Submit(job string, headers ...string) string {
	d.t.Helper()
	reply := d.Call(http.MethodPost, "/v1/jobs", job, headers...)
	require.Equal(d.t, http.StatusAccepted, reply.Status, reply.Text)
	return reply.JSON["id"].(string)
}

// Cancel asks a job to stop, which the daemon must acknowledge.
func (d *Daemon) Cancel(id string) {
	d.t.Helper()
	reply := d.Call(http.MethodPost, "/v1/jobs/"+id+"/cancel", "")
	require.Equal(d.t, http.StatusOK, reply.Status, reply.Text)
}

// Ends waits for a job, which must end in this state, and returns it.
func (d *Daemon) Ends(id, state string) map[string]any {
	d.t.Helper()
	reply := d.Call(http.MethodGet, "/v1/jobs/"+id+"/wait?timeout=60", "")
	require.Equal(d.t, state, reply.JSON["state"], reply.Text)
	return reply.JSON
}

// Eventually waits until a condition holds.
func (s *Shell) Eventually(what string, holds func() bool) {
	s.T.Helper()
	for start := time.Now(); !holds(); time.Sleep(25 * time.Millisecond) {
		require.Less(s.T, time.Since(start), Patience, what)
	}
}
