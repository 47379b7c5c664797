package source

import (
	"errors"
	"time"
)

// ErrUnknownLink is returned by a [Linker] for a link to another service.
var ErrUnknownLink = errors.New("not a link to this service")

// Fault is a failure of an outside service whose outcome is known: the call
// took no effect. Any other error is unclear: it may pass, and the call may
// have taken effect. Every adapter, in every package, reports this way.
type Fault struct {
	Err error
	// Permanent means that repeating the call won't help until a person acts.
	Permanent bool
	// RetryAfter is how long the service asked us to wait, if it did.
	RetryAfter time.Duration
	// Fix tells the operator what to do, in one sentence.
	Fix string
}

func (f *Fault) Error() string { return f.Err.Error() }

func (f *Fault) Unwrap() error { return f.Err }

// Permanent marks err as one that a retry won't cure, and says what will.
func Permanent(err error, fix string) error {
	return &Fault{Err: err, Permanent: true, Fix: fix}
}

// Temporary marks err as one that took no effect and may pass. after is how
// long to wait, or zero for the caller's own backoff.
func Temporary(err error, after time.Duration) error {
	return &Fault{Err: err, RetryAfter: after}
}

// FaultOf returns the Fault in err's chain, and whether there is one.
func FaultOf(err error) (Fault, bool) {
	if f, ok := errors.AsType[*Fault](err); ok {
		return *f, true
	}
	return Fault{Err: err}, false
}

// IsPermanent reports whether repeating the call that returned err is useless.
func IsPermanent(err error) bool {
	f, _ := FaultOf(err)
	return f.Permanent
}

// Explain returns err's message followed by its fix, if it has one.
func Explain(err error) string {
	if f, _ := FaultOf(err); f.Fix != "" {
		return err.Error() + ". " + f.Fix
	}
	return err.Error()
}
