package forge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/auth"
)

const (
	defaultTimeout = 30 * time.Second
	maxResponse    = 64 << 20
	maxConcurrent  = 16
)

// TransportConfig configures a [Transport]. Service, URL and Token are required.
type TransportConfig struct {
	// Service is the forge's name in messages.
	Service string
	// URL is the server's. Token is sent as a bearer token, to its host only.
	URL, Token string
	// HTTPClient lends its Transport and its Timeout, which defaults to 30 seconds.
	HTTPClient *http.Client
	// FixURL tells the operator what to do about a server that isn't there, and
	// Fix, if set, about a refusal.
	FixURL string
	Fix    func(refusal *StatusError) string
}

// Transport is the http.RoundTripper for a forge that needs no cache or quota. It
// adds the token, keeps the forge's Clock, and bounds each exchange. An answer
// of 400 or more becomes an error with a [StatusError]: a source.Fault if the
// request took no effect, and unclear after a server's error.
type Transport struct {
	Clock Clock

	cfg     TransportConfig
	site    *url.URL
	next    http.RoundTripper
	timeout time.Duration
	slots   chan struct{}
}

// NewTransport checks cfg and returns a Transport.
func NewTransport(cfg TransportConfig) (*Transport, error) {
	site, err := url.Parse(cfg.URL)
	if err != nil || site.Host == "" || site.User != nil || site.RawQuery != "" || site.Scheme != "https" && site.Scheme != "http" {
		return nil, source.Permanent(fmt.Errorf("the URL of %s is not a plain web address", cfg.Service), cfg.FixURL)
	}
	if cfg.Token == "" || strings.ContainsFunc(cfg.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, source.Permanent(fmt.Errorf("the %s token is empty or malformed", cfg.Service), "")
	}
	client := cmp.Or(cfg.HTTPClient, &http.Client{})
	timeout := cmp.Or(client.Timeout, defaultTimeout)
	next := Pinging(cmp.Or(client.Transport, http.DefaultTransport), timeout)
	return &Transport{cfg: cfg, site: site, next: next, timeout: timeout, slots: make(chan struct{}, maxConcurrent)}, nil
}

// Client returns a client on the Transport.
func (t *Transport) Client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: CheckRedirect}
}

// Site returns the configured URL, which the caller must not change.
func (t *Transport) Site() *url.URL { return t.site }

// Owns reports whether an address is on the forge's host.
func (t *Transport) Owns(u *url.URL) bool {
	return u.Scheme == t.site.Scheme && strings.EqualFold(u.Host, t.site.Host)
}

// RoundTrip makes one request, and reads the whole answer.
func (t *Transport) RoundTrip(original *http.Request) (*http.Response, error) {
	if original.Body != nil {
		defer original.Body.Close()
	}
	if u := original.URL; !t.Owns(u) {
		return nil, source.Permanent(fmt.Errorf("%s leads to %s://%s, where the token is not taken", t.site, u.Scheme, u.Host), t.cfg.FixURL)
	}
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-original.Context().Done():
		return nil, source.Temporary(original.Context().Err(), 0)
	}
	ctx, cancel := context.WithTimeout(original.Context(), t.timeout)
	defer cancel()
	req := original.Clone(ctx)
	req.Header.Set("Authorization", "Bearer "+t.cfg.Token)
	req.Header.Set("User-Agent", "superagent")
	sent := time.Now()
	resp, err := t.next.RoundTrip(req)
	if errors.Is(err, context.DeadlineExceeded) { // after a change of network, the idle connections are as dead
		(&http.Client{Transport: t.next}).CloseIdleConnections()
	}
	if err != nil {
		return nil, Unreached(err, t.cfg.FixURL)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxResponse:
		return nil, fmt.Errorf("the answer is over %d MB", maxResponse>>20)
	}
	t.Clock.Observe(sent, resp.Header)
	if resp.StatusCode >= http.StatusBadRequest {
		return nil, t.fault(resp, body)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

func (t *Transport) fault(resp *http.Response, body []byte) error {
	var answer struct{ Message string }
	_ = json.Unmarshal(body, &answer) // a proxy's page has no message
	err := &StatusError{Service: t.cfg.Service, Status: resp.StatusCode, Message: source.Clip(source.Visible(answer.Message), 500)}
	switch {
	case err.Status >= http.StatusInternalServerError, err.Status == http.StatusRequestTimeout:
		return err
	case err.Status == http.StatusTooManyRequests:
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")) // absent means the caller's own pause
		return source.Temporary(err, time.Duration(min(max(seconds, 0), 3600))*time.Second)
	}
	fix := ""
	if t.cfg.Fix != nil {
		fix = t.cfg.Fix(err)
	}
	if err.Status == http.StatusUnauthorized {
		return auth.Refused(err, fix)
	}
	return source.Permanent(err, fix)
}
