// Package auth marks the failures that end when the operator replaces a
// credential. They are no fault of a ticket or a message, so the engine keeps
// those waiting, and shows the operator a problem.
package auth

import (
	"errors"

	"github.com/superagent/superagent/source"
)

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Refused is [source.Permanent] for a credential that a service doesn't know, or
// that has expired or been revoked. It is not for one that lacks a permission.
func Refused(err error, fix string) error { return source.Permanent(refusal{err}, fix) }

// IsRefused reports whether err comes from [Refused].
func IsRefused(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}
