package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
	"github.com/superagent/superagent/source/priority"
)

// quota is one of the primary rate limits, which GitHub counts apart.
type quota int

const (
	restQuota quota = iota
	graphQLQuota
)

// reserves are the shares of a quota that a Level leaves to those above it.
var reserves = map[priority.Level]float64{priority.Starting: 0.1, priority.Unasked: 0.5}

// demand is what a request takes of the limits.
type demand struct {
	quota quota
	level priority.Level
	write writeKind
}

func demandOf(req *http.Request) demand {
	d := demand{level: priority.Of(req.Context()), write: writeOf(req)}
	if req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/graphql") {
		d.quota = graphQLQuota
	}
	return d
}

// accounts holds the limits of each account that a Client acts as.
type accounts struct {
	paced     bool
	firstWait time.Duration

	mu     sync.Mutex
	limits map[string]*limits
}

func (a *accounts) of(name string) *limits {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.limits[name] == nil {
		a.limits[name] = &limits{paced: a.paced, firstWait: a.firstWait}
	}
	return a.limits[name]
}

// heldUntil returns until when work that people wait for was last held back.
func (a *accounts) heldUntil() (until time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, l := range a.limits {
		l.mu.Lock()
		until = forge.Latest(until, l.held)
		l.mu.Unlock()
	}
	return until
}

// limits decides when one account's request may go out.
type limits struct {
	paced     bool
	firstWait time.Duration

	mu        sync.Mutex
	writes    writeLog
	balances  [2]balance
	spent     [2]time.Time // when each quota is back
	secondary time.Time    // until when nothing may be sent
	held      time.Time    // the latest time that a message or a pull request was put off to
	// strikes counts unexplained limits in a row, for reads and for writes:
	// polling goes on succeeding while writes are refused.
	readStrikes, writeStrikes int
}

// balance is the share of a quota that is left until it renews.
type balance struct {
	left   float64
	renews time.Time
}

func limitFault(wait time.Duration) error {
	return &source.Fault{
		Err:        fmt.Errorf("GitHub's rate limit is reached for another %s", wait.Round(time.Second)),
		RetryAfter: wait,
		Fix:        "Work continues by itself; if this recurs, give the agent a token that nothing else uses.",
	}
}

// wait returns once a request may go out, or at once if that is after giveUp.
func (l *limits) wait(ctx context.Context, d demand, giveUp time.Time) error {
	for {
		now := time.Now()
		at := l.reserve(d, now)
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
func (l *limits) reserve(d demand, now time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := forge.Latest(l.spent[d.quota], l.secondary)
	if b := l.balances[d.quota]; b.left < reserves[d.level] {
		at = forge.Latest(at, b.renews)
	}
	if d.write == noWrite || !l.paced {
		return at
	}
	at = forge.Latest(at, l.writes.next(d.write))
	switch {
	case !at.After(now):
		l.writes.add(d.write, now)
	case d.write != reacting:
		l.held = forge.Latest(l.held, at)
	}
	return at
}

// note keeps what an answer says is left of its quota. mu is held.
func (l *limits) note(q quota, header http.Header, date time.Time) {
	limit, limitErr := strconv.ParseFloat(header.Get("X-RateLimit-Limit"), 64)
	left, leftErr := strconv.ParseFloat(header.Get("X-RateLimit-Remaining"), 64)
	reset, resetErr := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	if cmp.Or(limitErr, leftErr, resetErr) == nil {
		l.balances[q] = balance{left / limit, time.Now().Add(min(time.Unix(reset, 0).Sub(date), time.Hour))}
	}
}

// observe reports whether a rate limit refused the request, and holds later
// requests for as long as it asks. date is the time by GitHub's clock.
func (l *limits) observe(d demand, resp *http.Response, body []byte, date time.Time) (wait time.Duration, limited bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	q := d.quota
	l.note(q, resp.Header, date)
	strikes := &l.readStrikes
	if d.write != noWrite {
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
