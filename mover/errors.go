package mover

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/s3mover/s3mover/catalog"
	"github.com/s3mover/s3mover/internal/engine/lease"
	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/settings"
	"github.com/s3mover/s3mover/store"
)

// What Run's errors match, with errors.Is. Any other error is a failure in whole or part.
var (
	// ErrRefused is bad input: the job changed nothing.
	ErrRefused = errors.New("refused")
	// ErrBusy means that another job held the partitions for longer than Job.Wait.
	ErrBusy = lease.ErrBusy
	// ErrInterrupted means that the context ended, and the job stopped at a safe point.
	ErrInterrupted = errors.New("interrupted")
	// ErrBadStaging marks a Load that was refused for what its staging directory
	// holds. Trying again cannot help until that directory changes.
	ErrBadStaging = errors.New("the staging directory cannot be loaded")
	// ErrNotAllowed is the refusal of a location outside Config.Allow.
	ErrNotAllowed = errors.New("outside what --allow permits")
)

// ErrCanceled is the cause to give a job's context when the job is not wanted any more.
var ErrCanceled = errors.New("canceled")

// Outcome is the class of a job's error.
type Outcome string

// The outcomes, which exit codes, the API and metrics all go by.
const (
	Succeeded   Outcome = "succeeded"
	Failure     Outcome = "failed"
	Refused     Outcome = "refused"
	Busy        Outcome = "busy"
	Interrupted Outcome = "interrupted"
)

// OutcomeOf classifies an error of Run.
func OutcomeOf(err error) Outcome {
	switch {
	case err == nil:
		return Succeeded
	case errors.Is(err, ErrInterrupted):
		return Interrupted
	case errors.Is(err, ErrBusy):
		return Busy
	case errors.Is(err, ErrRefused):
		return Refused
	}
	return Failure
}

// Err returns an error of this outcome, for one that another process reported.
func (o Outcome) Err(message string) error {
	if o == Succeeded {
		return nil
	}
	return classed{errors.New(message), map[Outcome]error{Refused: ErrRefused, Busy: ErrBusy, Interrupted: ErrInterrupted}[o]}
}

var (
	errUnfinished = fmt.Errorf("%w; nothing is lost: run the same command again to finish", ErrInterrupted)
	errChanged    = errors.New("it changed or vanished after it was listed")
	errOccupied   = errors.New("the destination exists with other content")
	errSameFile   = errors.New("the source and the destination are two names for one file")
)

// classed makes an error match a class without changing its words.
type classed struct {
	error
	class error
}

func (c classed) Unwrap() error        { return c.error }
func (c classed) Is(target error) bool { return target == c.class }

func refuse(err error) error {
	if err == nil {
		return nil
	}
	return classed{err, ErrRefused}
}

// advise adds the next step to an error that a store caused.
func advise(err error) error {
	for _, known := range []struct {
		cause error
		next  string
	}{
		{catalog.ErrUnavailable, "check --catalog, and run the command again when that is up"},
		{catalog.ErrTimeout, "run the command again, or raise hive.metastore.client.socket.timeout"},
		{catalog.ErrNotFound, "check --table; s3mover does not create tables"},
		{store.ErrCredentials, "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or --profile, renew an expired session, and check this machine's clock"},
		{store.ErrNoBucket, "check the bucket's name and --endpoint-url"},
		{store.ErrUnreachable, "check the network, and for S3 --endpoint-url (or AWS_ENDPOINT_URL)"},
		{store.ErrDenied, "grant access and run the command again"},
		{store.ErrUnavailable, "run the command again when the store is well"},
		{store.ErrThrottled, "run the command again when the store is less busy"},
		{store.ErrUnsupported, "if the store rejects conditional requests, --set " + settings.KeyConditions + "=false"},
		{syscall.ENOSPC, "free some space and run the command again"},
		{lease.ErrLost, "the job stopped writing; run the command again"},
		{errChanged, "run the command again once its writer has finished"},
		{format.ErrDamaged, "it was left as it is; for a plan or claim, the last resort is s3mover recover --abandon"},
	} {
		if errors.Is(err, known.cause) {
			return fmt.Errorf("%w; %s", err, known.next)
		}
	}
	return err
}
