package slack

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/slack-go/slack"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/auth"
)

const (
	tokenFix    = "Use the Bot User OAuth Token (xoxb-) from the app's OAuth & Permissions page."
	appTokenFix = "Turn on Socket Mode, and use an app-level token (xapp-) with connections:write from the app's Basic Information page."
	inviteFix   = "Check the channel's id, and add the app to the channel with /invite."

	openMethod = "apps.connections.open"
	// unstatedWait is for a rate limit that doesn't say how long it lasts.
	unstatedWait = 30 * time.Second
)

// Code returns Slack's name for the error, such as "not_in_channel", or "".
func Code(err error) string {
	refusal, _ := errors.AsType[slack.SlackErrorResponse](err)
	return refusal.Err
}

// classify names the method in err, and makes it a source.Fault when the call
// is known to have had no effect.
func classify(method string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("slack %s: %w", method, err)
	if limit, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return source.Temporary(err, max(limit.RetryAfter, time.Second))
	}
	if refusal, ok := errors.AsType[slack.SlackErrorResponse](err); ok {
		return refused(method, refusal, err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return &source.Fault{Err: err, Fix: "Check the network and Slack's base URL."}
	}
	switch status, ok := errors.AsType[slack.StatusCodeError](err); {
	case !ok, status.Code >= http.StatusInternalServerError, status.Code == http.StatusRequestTimeout:
		return err
	case status.Code == http.StatusTooManyRequests:
		return source.Temporary(err, unstatedWait)
	}
	return source.Permanent(err, "Check Slack's base URL, and any proxy on the way.")
}

func refused(method string, refusal slack.SlackErrorResponse, err error) error {
	switch refusal.Err {
	case "internal_error", "fatal_error", "request_timeout", "service_unavailable":
		return err // part of the call may have succeeded
	case "ratelimited", "rate_limited", "message_limit_exceeded":
		return source.Temporary(err, unstatedWait)
	case "org_login_required", "team_added_to_org", "migration_in_progress", "invalid_cursor":
		return source.Temporary(err, 0)
	}
	if method == openMethod {
		return source.Permanent(err, appTokenFix)
	}
	switch refusal.Err {
	case "invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type":
		return auth.Refused(err, tokenFix)
	case "missing_scope":
		return source.Permanent(err, scopeFix(cmp.Or(refusal.Needed, "the scopes in docs/slack.md")))
	case "not_in_channel", "channel_not_found":
		return source.Permanent(err, inviteFix)
	case "is_archived":
		return source.Permanent(err, "Unarchive the channel, or remove it from the configuration.")
	}
	return source.Permanent(err, "Look the error up at https://docs.slack.dev/reference/methods/"+method+".")
}

func scopeFix(scopes string) string {
	return "Grant " + scopes + " on the app's OAuth & Permissions page, then reinstall the app."
}
