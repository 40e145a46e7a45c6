package daemon

import (
	"time"

	"github.com/s3mover/s3mover/mover"
)

// State is where a job is in its life.
type State string

// The last three are final.
const (
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Canceled  State = "canceled"
)

// Record is a job as the API shows it, and as it is stored.
type Record struct {
	ID       string    `json:"id"`
	State    State     `json:"state" enum:"queued,running,succeeded,failed,canceled"`
	Job      mover.Job `json:"job"`
	Created  time.Time `json:"created"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	Progress Progress  `json:"progress"`

	Summary *mover.Summary `json:"summary,omitempty"`
	Outcome mover.Outcome  `json:"outcome,omitempty" enum:"succeeded,failed,refused,busy,interrupted" doc:"What decides the exit code of a direct run."`
	Error   string         `json:"error,omitempty"`

	IdempotencyKey string `json:"idempotency_key,omitempty"`
	AllEvents      bool   `json:"all_events,omitempty" doc:"Events are kept for every file, and not only for messages."`
	EventsEnd      int64  `json:"events_end" doc:"The offset up to which events can be read."`
}

// Progress counts files.
type Progress struct {
	Done  int64 `json:"done"`
	Total int64 `json:"total" doc:"Grows while the job is still finding files."`
}

// Ended reports whether the job's state is final.
func (r Record) Ended() bool { return r.State != Queued && r.State != Running }

// Result returns what a direct run of an ended job would have.
func (r Record) Result() (mover.Summary, error) {
	summary := mover.Summary{Job: r.ID}
	if r.Summary != nil {
		summary = *r.Summary
	}
	return summary, r.Outcome.Err(r.Error)
}
