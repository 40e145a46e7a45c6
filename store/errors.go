package store

import "errors"

// What a Store's errors match, with errors.Is. A store that is full, or over a quota, matches syscall.ENOSPC.
var (
	ErrNotFound     = errors.New("not found")
	ErrNoBucket     = errors.New("the bucket does not exist")
	ErrDenied       = errors.New("access denied")
	ErrCredentials  = errors.New("no valid credentials")
	ErrPrecondition = errors.New("not the expected version")
	ErrUnsupported  = errors.New("not supported by the store")
	ErrBadKey       = errors.New("the name cannot be stored there")
	ErrArchived     = errors.New("the object is archived and must be restored before it can be copied")
	ErrNotRegular   = errors.New("symbolic links and special files are not followed or moved")
	// ErrUploadSpoiled is an Upload that can no longer be completed, although a new one may be.
	ErrUploadSpoiled = errors.New("another write to the key has spoiled the upload")
	// ErrThrottled asks for fewer requests. The request was not applied, unless the error is Unconfirmed too.
	ErrThrottled = errors.New("the store asks to slow down")
	// ErrUnavailable is a fault that another attempt may not meet.
	ErrUnavailable = errors.New("the store did not give a usable answer")
	// ErrUnreachable is a store that has never answered; waiting rarely helps.
	ErrUnreachable = errors.New("cannot reach the store")
	// ErrSettled is matched, beside ErrUnavailable or ErrUnreachable, by a request
	// that is known to be over: it was never sent, or the store itself has answered it.
	ErrSettled = errors.New("the request is no longer under way")
)

// Transient reports whether the same request may succeed later.
func Transient(err error) bool {
	return errors.Is(err, ErrThrottled) || errors.Is(err, ErrUnavailable) || errors.Is(err, ErrUnreachable)
}

// Unconfirmed reports whether a write that failed with err may still be applied later.
func Unconfirmed(err error) bool {
	return (errors.Is(err, ErrUnavailable) || errors.Is(err, ErrUnreachable)) && !errors.Is(err, ErrSettled)
}

// Settled returns err with the same text, but matching ErrSettled too. It returns nil for nil.
func Settled(err error) error {
	if err == nil {
		return nil
	}
	return settled{err}
}

type settled struct{ error }

func (s settled) Unwrap() []error { return []error{s.error, ErrSettled} }
