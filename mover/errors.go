package mover

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/s3mover/s3mover/internal/format"
	"github.com/s3mover/s3mover/internal/lease"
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
)

var (
	errChanged  = errors.New("it changed or vanished after it was listed")
	errOccupied = errors.New("the destination exists with other content")
	errSameFile = errors.New("the source and the destination are two names for one file")
)

// refusal marks an error as ErrRefused without changing its words.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, ErrRefused} }

func refuse(err error) error {
	if err == nil {
		return nil
	}
	return refusal{err}
}

// advise adds the next step to an error that a store caused.
func advise(err error) error {
	for _, known := range []struct {
		cause error
		next  string
	}{
		{store.ErrCredentials, "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or --profile, renew an expired session, and check this machine's clock"},
		{store.ErrNoBucket, "check the bucket's name and --endpoint-url"},
		{store.ErrUnreachable, "check --endpoint-url (or AWS_ENDPOINT_URL) and the network"},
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
