package github

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// GitHub's limits on creating content.
const (
	writesPerMinute = 80
	writesPerHour   = 500
)

// quota is one of the primary rate limits, which GitHub counts apart.
type quota int

const (
	restQuota quota = iota
	graphQLQuota
)

// limits decides when a request may go out. Writes are counted in sliding
// windows, so none is delayed until GitHub would have refused it.
type limits struct {
	paced     bool
	firstWait time.Duration

	mu        sync.Mutex
	writes    []time.Time  // the latest, oldest first
	spent     [2]time.Time // when each quota is back
	secondary time.Time    // until when nothing may be sent
	// strikes counts unexplained limits in a row, for reads and for writes:
	// polling goes on succeeding while writes are refused.
	readStrikes, writeStrikes int
}

func limitFault(wait time.Duration) error {
	return &source.Fault{
		Err:        fmt.Errorf("GitHub's rate limit is reached for another %s", wait.Round(time.Second)),
		RetryAfter: wait,
		Fix:        "Work continues by itself; if this recurs, give the agent a token that nothing else uses.",
	}
}

// wait returns once a request may go out, or at once if that is after giveUp.
func (l *limits) wait(ctx context.Context, q quota, write bool, giveUp time.Time) error {
	for {
		now := time.Now()
		at := l.reserve(q, write, now)
		if !at.After(now) {
			return nil
		}
		if at.After(giveUp) {
			return limitFault(at.Sub(now))
		}
		if !forge.Sleep(ctx, at.Sub(now)) {
			return source.Temporary(ctx.Err(), time.Until(at))
		}
	}
}

// reserve returns the earliest time for a request, and counts it if that is now.
func (l *limits) reserve(q quota, write bool, now time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := forge.Latest(l.spent[q], l.secondary)
	if !write || !l.paced {
		return at
	}
	if n := len(l.writes); n >= writesPerMinute {
		at = forge.Latest(at, l.writes[n-writesPerMinute].Add(time.Minute))
	}
	if len(l.writes) == writesPerHour {
		at = forge.Latest(at, l.writes[0].Add(time.Hour))
	}
	if !at.After(now) {
		l.writes = append(l.writes[max(0, len(l.writes)-writesPerHour+1):], now)
	}
	return at
}

// observe reports whether a rate limit refused the request, and holds later
// requests for as long as it asks. date is the time by GitHub's clock.
func (l *limits) observe(q quota, write bool, resp *http.Response, body []byte, date time.Time) (wait time.Duration, limited bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	strikes := &l.readStrikes
	if write {
		strikes = &l.writeStrikes
	}
	if !refusedByLimit(q, resp, body) {
		*strikes = 0
		return 0, false
	}
	until := &l.secondary
	after, afterErr := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32)
	reset, resetErr := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64)
	switch {
	case afterErr == nil:
		wait = time.Duration(max(after, 1)) * time.Second
	case resetErr == nil && resp.Header.Get("X-RateLimit-Remaining") == "0":
		wait, until = max(time.Unix(reset, 0).Sub(date), time.Second), &l.spent[q]
	case time.Now().Before(l.secondary): // sent before the hold began: the same limit
		wait = time.Until(l.secondary)
	default:
		wait = l.firstWait << min(*strikes, 4)
		*strikes++
	}
	wait = min(wait, time.Hour)
	*until = forge.Latest(*until, time.Now().Add(wait))
	return wait, true
}

func refusedByLimit(q quota, resp *http.Response, body []byte) bool {
	switch resp.StatusCode {
	case http.StatusTooManyRequests:
		return true
	case http.StatusForbidden:
		lower := bytes.ToLower(body)
		return resp.Header.Get("Retry-After") != "" || resp.Header.Get("X-RateLimit-Remaining") == "0" ||
			bytes.Contains(lower, []byte("rate limit")) || bytes.Contains(lower, []byte("abuse"))
	case http.StatusOK:
		var answer struct{ Errors []GraphQLError }
		return q == graphQLQuota && json.Unmarshal(body, &answer) == nil &&
			slices.ContainsFunc(answer.Errors, func(e GraphQLError) bool { return e.Type == "RATE_LIMITED" || e.Type == "RATE_LIMIT" })
	}
	return false
}
