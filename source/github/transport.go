package github

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

const (
	maxResponse   = 64 << 20 // a full page of the longest comments is 26 MB
	maxConcurrent = 32       // GitHub allows 100
	maxAttempts   = 4        // of a request that a rate limit refuses
)

// readOnly is the context key that marks a POST as changing nothing.
type readOnly struct{}

// transport adds the token, the cache and the rate limits to each request.
type transport struct {
	api     *url.URL
	next    http.RoundTripper
	tokens  TokenSource
	app     *app // set when that is the TokenSource
	timeout time.Duration
	maxWait time.Duration
	log     *slog.Logger
	caches  map[use]*cache
	limits  *accounts
	moves   moves
	slots   chan struct{}
	clock   forge.Clock
}

func newTransport(api *url.URL, cfg ClientConfig) *transport {
	client := cmp.Or(cfg.HTTPClient, &http.Client{})
	timeout := cmp.Or(cfg.Timeout, client.Timeout, DefaultTimeout)
	return &transport{
		api: api, next: forge.Pinging(cmp.Or(client.Transport, http.DefaultTransport), min(timeout, DefaultTimeout)), tokens: cfg.Tokens,
		timeout: timeout,
		maxWait: cmp.Or(cfg.MaxWait, DefaultMaxWait),
		log:     cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		caches:  map[use]*cache{forAWhile: newCache(cacheSize, cacheAge), inAFeed: newCache(cacheSize, forever), soonOrNever: newCache(passingSize, cacheAge)},
		limits:  &accounts{paced: !cfg.Unpaced, firstWait: cmp.Or(cfg.LimitWait, DefaultLimitWait), limits: map[string]*limits{}},
		slots:   make(chan struct{}, maxConcurrent),
	}
}

func (t *transport) token(ctx context.Context) (string, error) {
	token, err := t.tokens.Token(ctx)
	if err == nil {
		return token, nil
	}
	err = fmt.Errorf("get a GitHub token: %w", err)
	if _, known := source.FaultOf(err); !known {
		err = source.Temporary(err, 0)
	}
	return "", err
}

func (t *transport) isAPI(u *url.URL) bool {
	return u.Scheme == t.api.Scheme && strings.EqualFold(u.Host, t.api.Host)
}

// RoundTrip sends a request again only after a rate limit, or a refusal of an
// App's token, has proved that it took no effect.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	if !t.isAPI(req.URL) {
		return nil, source.Permanent(fmt.Errorf("refused to take the token to %s", req.URL.Host), fixURL)
	}
	ctx := req.Context()
	repo, _ := t.scope(req).Value(repoKey{}).(Repo)
	limits := t.limits.of(t.accountOf(repo))
	demand := demandOf(req)
	giveUp := time.Now().Add(t.maxWait)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(giveUp) {
		giveUp = deadline
	}
	for attempt := 1; ; attempt++ {
		if err := limits.wait(ctx, demand, giveUp); err != nil {
			return nil, err
		}
		resp, body, err := t.exchange(req)
		if err == nil && t.outdated(resp, body) {
			resp, body, err = t.exchange(req)
		}
		if err != nil {
			return nil, err
		}
		wait, limited := limits.observe(demand, resp, body, t.clock.Now())
		if !limited {
			// Without this header go-github keeps no second account of the
			// quota, by the local clock.
			resp.Header.Del("X-RateLimit-Remaining")
			resp.Header.Del("X-RateLimit-Reset")
			resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			return resp, nil
		}
		t.log.WarnContext(ctx, "GitHub's rate limit was reached", "path", req.URL.Path, "wait", wait)
		if attempt == maxAttempts {
			return nil, limitFault(wait)
		}
	}
}

// accountOf names whose limits a request about a repository counts against. Each
// installation of an App, and so each owner, has its own.
func (t *transport) accountOf(repo Repo) string {
	if t.app == nil {
		return ""
	}
	return strings.ToLower(repo.Owner)
}

// outdated reports whether an answer refuses an App's token that a new one may
// get past. A token keeps the permissions that the App had when it was issued.
func (t *transport) outdated(resp *http.Response, body []byte) bool {
	if t.app == nil {
		return false
	}
	return resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden && bytes.Contains(body, []byte(refusedToApp))
}

// exchange makes one request and reads the whole answer. It turns a 304 into
// the answer that was cached.
func (t *transport) exchange(original *http.Request) (*http.Response, []byte, error) {
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-original.Context().Done():
		return nil, nil, source.Temporary(original.Context().Err(), 0)
	}
	ctx, cancel := context.WithTimeout(t.scope(original), t.timeout)
	defer cancel()
	token, err := t.token(ctx)
	if err != nil {
		return nil, nil, err
	}
	req := original.Clone(ctx)
	t.moves.follow(t.api, req.URL)
	req.Header.Set("Authorization", "Bearer "+token)
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, nil, source.Temporary(err, 0)
		}
	}
	key := req.Header.Get("Accept") + " " + req.URL.String()
	repeated, _ := ctx.Value(useKey{}).(use)
	store := t.caches[repeated]
	var kept *cached
	if req.Method == http.MethodGet && req.Header.Get("Cache-Control") != "no-cache" {
		if kept = store.get(key); kept != nil {
			req.Header.Set("If-None-Match", kept.header.Get("ETag"))
		}
	}
	sent := time.Now()
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		// After a change of network, the idle connections are as dead as this one.
		if errors.Is(err, context.DeadlineExceeded) {
			(&http.Client{Transport: t.next}).CloseIdleConnections()
		}
		return nil, nil, forge.Unreached(err, "Check the network and the API URL.")
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse+1))
	if err != nil {
		return nil, nil, err
	}
	if len(body) > maxResponse {
		return nil, nil, fmt.Errorf("the answer is over %d MB", maxResponse>>20)
	}
	resp.Request = original.WithContext(context.WithValue(original.Context(), kindKey{}, kindOf(token)))
	t.moves.learn(t.api, original.URL, resp)
	t.clock.Observe(sent, resp.Header)
	switch {
	case t.outdated(resp, body):
		t.app.refused(token)
	case resp.StatusCode == http.StatusNotModified && kept != nil:
		resp.StatusCode, resp.Status, resp.Header, body = http.StatusOK, "200 OK", kept.header.Clone(), kept.body
	case resp.StatusCode == http.StatusOK && req.Method == http.MethodGet && resp.Header.Get("ETag") != "":
		store.put(key, resp.Header, body)
	}
	return resp, body, nil
}
