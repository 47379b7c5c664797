package github

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/auth"
	"github.com/superagent/superagent/source/forge"
)

const (
	fixToken       = "Set a valid GitHub token: this one is missing, mistyped, expired or revoked."
	fixURL         = "Check that the API URL is https://api.github.com, or https://HOST/api/v3 for Enterprise Server."
	fixMissing     = "Check the name, that it wasn't deleted, and that the token has access to the repository."
	fixArchived    = "Unarchive the repository, or remove it from the configuration."
	fixPermissions = "Give the token's account access to the repository, and the token the permissions in docs/github.md."
)

// policyPattern matches the refusals that come from an organization's settings,
// which no permission overrides.
var policyPattern = regexp.MustCompile(`forbids access|ip allow list|access restrictions|saml`)

// StatusError is an answer of GitHub's that is not a success.
type StatusError = forge.StatusError

// permissionError is a refusal for want of a permission, from a token of this kind.
type permissionError struct {
	*StatusError
	kind tokenKind
}

func (e *permissionError) Unwrap() error { return e.StatusError }

// GraphQLError is an error that a GraphQL answer lists.
type GraphQLError struct{ Type, Message string }

func (e *GraphQLError) Error() string { return "GitHub answered: " + source.Clip(e.Message, 500) }

// Status returns the HTTP status behind an error from [Classify], or 0.
func Status(err error) int { return forge.Status(err) }

// Gone reports whether an error from [Classify] says that its subject doesn't
// exist, or no longer does.
func Gone(err error) bool {
	if e, ok := errors.AsType[*GraphQLError](err); ok {
		return e.Type == "NOT_FOUND"
	}
	return forge.Gone(err)
}

// Absent reports whether an error from [Classify] may mean that the server
// doesn't offer what was asked for at all, as a proxy or an older one may not.
func Absent(err error) bool { return forge.Absent(err) }

// ChecksHidden reports whether an error from [Classify], for a read of check
// runs, is one that no setting cures: a fine-grained token can't be given the
// permission for those of a private repository.
func ChecksHidden(err error) bool {
	e, ok := errors.AsType[*permissionError](err)
	return ok && e.kind != appToken
}

// Classify wraps an error from go-github or [Client.GraphQL] with the operation
// that failed. A refusal becomes a source.Fault with its fix. A server error or
// a broken connection stays unclear, as a write may have taken effect. Nil
// stays nil.
func Classify(operation string, err error) error {
	if err == nil {
		return nil
	}
	err = forge.WithoutURL(err)
	if _, known := source.FaultOf(err); !known {
		if e, ok := errors.AsType[*gh.ErrorResponse](err); ok && e.Response != nil {
			err = statusFault(e)
		} else if e, ok := errors.AsType[*GraphQLError](err); ok {
			err = graphQLFault(e)
		}
	}
	return fmt.Errorf("%s: %w", operation, err)
}

func statusFault(resp *gh.ErrorResponse) error {
	message := resp.Message
	for _, detail := range resp.Errors {
		message += "; " + cmp.Or(detail.Message, strings.TrimSpace(detail.Field+" "+detail.Code))
	}
	err := &StatusError{Service: service, Status: resp.Response.StatusCode, Message: source.Clip(source.Visible(message), 500)}
	lower, header := strings.ToLower(message), resp.Response.Header
	kind := refusedKind(resp.Response, lower)
	switch status := err.Status; {
	case status == http.StatusNotImplemented:
		return source.Permanent(err, "The server, or a proxy before it, doesn't offer this part of GitHub's API.")
	case status >= 500, status == http.StatusRequestTimeout:
		return err
	case status == http.StatusUnauthorized:
		return auth.Refused(err, fixToken)
	case strings.Contains(lower, "is locked"):
		return source.Permanent(err, "Unlock the conversation, then retry.")
	case strings.Contains(lower, "archived"):
		return source.Permanent(err, fixArchived)
	case status == http.StatusForbidden && fixSSO(header) != "":
		return source.Permanent(err, fixSSO(header))
	case status == http.StatusForbidden && policyPattern.MatchString(lower):
		return source.Permanent(err, "The organization's own rules refuse this token; follow GitHub's message, or ask an owner of the organization.")
	case status == http.StatusForbidden:
		return source.Permanent(&permissionError{err, kind}, kind.fixPermission(source.Clip(header.Get("X-Accepted-GitHub-Permissions"), 200)))
	case status == http.StatusNotFound:
		return source.Permanent(err, kind.fixReach())
	case status == http.StatusGone:
		return source.Permanent(err, "It was deleted or turned off on GitHub; continue somewhere else.")
	case status < 400:
		return source.Permanent(err, "It has moved; put the repository's present name in the configuration.")
	case strings.Contains(lower, "too quickly"):
		return source.Temporary(err, DefaultLimitWait)
	}
	return source.Permanent(err, "")
}

func graphQLFault(err *GraphQLError) error {
	switch err.Type {
	case "FORBIDDEN", "INSUFFICIENT_SCOPES":
		return source.Permanent(err, fixPermissions)
	case "NOT_FOUND":
		return source.Permanent(err, fixMissing)
	case "UNPROCESSABLE":
		return source.Permanent(err, "")
	}
	return err
}
