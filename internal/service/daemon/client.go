package daemon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/s3mover/s3mover/internal/engine/transfer"
	"github.com/s3mover/s3mover/internal/service/process"
	"github.com/s3mover/s3mover/mover"
)

const (
	// followInterval is how often a client that follows a job hears of its progress.
	followInterval = 250 * time.Millisecond
	// restartPatience is how long a client waits for a daemon that is busy, or was there and has gone.
	restartPatience = 2 * time.Minute
	retryPause      = 500 * time.Millisecond
	maxReplySize    = 128 << 20
)

// errTryLater marks an answer, or the lack of one, that a later request may not get.
var errTryLater = errors.New("the daemon is not taking requests")

// Client calls a daemon's API. It is safe for concurrent use.
type Client struct {
	base, token string
	http        *http.Client
	answered    atomic.Bool
}

// NewClient returns a client for unix://PATH, an http(s) URL or HOST:PORT.
func NewClient(address, token string) *Client {
	transport := &http.Transport{MaxIdleConnsPerHost: process.MaxClients, TLSHandshakeTimeout: process.HeaderTimeout}
	c := &Client{base: strings.TrimSuffix(address, "/"), token: token, http: &http.Client{Transport: transport, Timeout: 2 * process.MaxWait}}
	dialer := &net.Dialer{Timeout: process.HeaderTimeout}
	transport.DialContext = dialer.DialContext
	if path, onSocket := socketPath(address); onSocket {
		c.base = "http://s3mover"
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dialer.DialContext(ctx, "unix", path) }
	} else if !strings.Contains(address, "://") {
		c.base = "http://" + c.base
	}
	return c
}

// Submit returns once the daemon has stored the job.
func (c *Client) Submit(ctx context.Context, job mover.Job, allEvents bool) (record Record, err error) {
	path := "/v1/jobs"
	if allEvents {
		path += "?events=all"
	}
	err = c.call(ctx, http.MethodPost, path, &job, &record)
	return record, err
}

// Get returns a job as it is now.
func (c *Client) Get(ctx context.Context, id string) (record Record, err error) {
	err = c.call(ctx, http.MethodGet, jobPath(id), nil, &record)
	return record, err
}

// Cancel asks a job to stop.
func (c *Client) Cancel(ctx context.Context, id string) (record Record, err error) {
	err = c.call(ctx, http.MethodPost, jobPath(id)+"/cancel", nil, &record)
	return record, err
}

// List returns a page of the jobs in one state, or ("") any.
func (c *Client) List(ctx context.Context, state State, cursor string, limit int) (page JobPage, err error) {
	query := url.Values{"state": {string(state)}, "cursor": {cursor}, "limit": {strconv.Itoa(limit)}}
	err = c.call(ctx, http.MethodGet, "/v1/jobs?"+query.Encode(), nil, &page)
	return page, err
}

// Follow passes a job's events and progress on, as a direct run would, until the job ends.
func (c *Client) Follow(ctx context.Context, id string, observer mover.Observer) (Record, error) {
	for offset := int64(0); ; {
		var record Record
		if err := c.call(ctx, http.MethodGet, fmt.Sprint(jobPath(id), "/wait?timeout=", followInterval.Seconds()), nil, &record); err != nil {
			return record, err
		}
		if observer.Progress != nil {
			observer.Progress.Total.Store(record.Progress.Total)
			observer.Progress.Done.Store(record.Progress.Done)
		}
		for observer.Event != nil && offset < record.EventsEnd {
			var page struct {
				Events []mover.Event
				Next   int64
			}
			if err := c.call(ctx, http.MethodGet, fmt.Sprint(jobPath(id), "/events?offset=", offset), nil, &page); err != nil {
				return record, err
			}
			for _, event := range page.Events {
				observer.Event(event)
			}
			if page.Next <= offset {
				break
			}
			offset = page.Next
		}
		if record.Ended() {
			return record, nil
		}
	}
}

// Run is mover.Mover's Run, on the daemon. When ctx ends the job is canceled, and followed to its end.
func (c *Client) Run(ctx context.Context, job mover.Job, observer mover.Observer, allEvents bool) (mover.Summary, error) {
	record, err := c.Submit(ctx, job, allEvents)
	if err != nil {
		return mover.Summary{}, err
	}
	id, lasting := record.ID, context.WithoutCancel(ctx)
	// If the cancel fails, so will following the job.
	defer context.AfterFunc(ctx, func() { _, _ = c.Cancel(lasting, id) })()
	if record, err = c.Follow(lasting, id, observer); err != nil {
		return mover.Summary{Job: id}, fmt.Errorf("lost sight of job %s, which may go on (see s3mover jobs wait): %s", id, err.Error())
	}
	return record.Result()
}

func jobPath(id string) string { return "/v1/jobs/" + url.PathEscape(id) }

// call repeats a request through a full queue or a restart. Its key makes that safe.
func (c *Client) call(ctx context.Context, method, path string, job *mover.Job, into any) error {
	key := rand.Text()
	for start := time.Now(); ; {
		err := c.once(ctx, method, path, key, job, into)
		if ctx.Err() != nil && err != nil {
			return fmt.Errorf("%w; see s3mover jobs list for what the daemon goes on with", mover.ErrInterrupted)
		}
		if !errors.Is(err, errTryLater) || !c.answered.Load() || time.Since(start) > restartPatience {
			return err
		}
		_ = transfer.Sleep(ctx, retryPause) // The next attempt reports an interrupt.
	}
}

func (c *Client) once(ctx context.Context, method, path, key string, job *mover.Job, into any) error {
	var body bytes.Buffer
	if job != nil {
		if err := json.NewEncoder(&body).Encode(job); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, &body)
	if err != nil {
		return mover.Refused.Err("--server: " + err.Error())
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {key}, "Authorization": {"Bearer " + c.token}}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("%w (%w); check --server, and that s3mover serve is running", errTryLater, errors.Unwrap(err))
	}
	defer func() { _ = response.Body.Close() }()
	c.answered.Store(true)
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplySize))
	if err != nil {
		return fmt.Errorf("%w (%w)", errTryLater, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return errorOf(response.StatusCode, data)
	}
	return json.Unmarshal(data, into)
}

func errorOf(status int, body []byte) error {
	var problem huma.ErrorModel
	_ = json.Unmarshal(body, &problem) // Any other body is shown as it is.
	message := cmp.Or(problem.Detail, fmt.Sprintf("%.200s", bytes.TrimSpace(body)))
	for _, detail := range problem.Errors {
		message += "; " + detail.Error()
	}
	switch {
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return fmt.Errorf("%w: %s", errTryLater, message)
	case status < http.StatusInternalServerError:
		return mover.Refused.Err(message)
	}
	return errors.New(message)
}
