package acp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

const (
	// MaxRequest bounds a model call's body, and one event of its answer, in bytes.
	MaxRequest = 32 << 20
	// maxCalls is how many model calls one agent may have under way. It bounds
	// how far it can overshoot a budget.
	maxCalls = 4
	// maxFailures is how many model calls in a row may fail. Some agents would
	// try for ever.
	maxFailures = 4
	maxError    = 64 << 10
	maxCallTime = 10 * time.Minute
)

// Model is the OpenAI-compatible service behind the gateway. BaseURL and Name
// are required.
type Model struct {
	// BaseURL is the address under which /chat/completions or /responses is served.
	BaseURL string
	// Name is the model that every call goes to, whichever the agent asks for.
	Name string
	// APIKey may be empty, for a local server. The agent never sees it.
	APIKey string
	// ContextTokens is the context window. It defaults to llm.DefaultContextTokens.
	ContextTokens int
	// HTTPClient defaults to http.DefaultClient. Redirects are not followed.
	HTTPClient *http.Client
}

// complete checks m and fills in its defaults.
func (m *Model) complete() error {
	if _, err := llm.New(llm.Config{BaseURL: m.BaseURL, Model: m.Name, APIKey: m.APIKey, ContextTokens: m.ContextTokens}); err != nil {
		return err
	}
	m.BaseURL = strings.TrimRight(strings.TrimSpace(m.BaseURL), "/")
	m.BaseURL = strings.TrimSuffix(strings.TrimSuffix(m.BaseURL, chatPath), responsesPath)
	m.Name, m.APIKey = strings.TrimSpace(m.Name), strings.TrimSpace(m.APIKey)
	m.ContextTokens = cmp.Or(m.ContextTokens, llm.DefaultContextTokens)
	client := *cmp.Or(m.HTTPClient, http.DefaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	m.HTTPClient = &client
	return nil
}

// gateway passes one run's model calls to the service, with the key, and spends
// what they cost.
type gateway struct {
	run     *run
	model   Model
	secrets policy.Secrets
	slots   chan struct{}
	// surplus is signalled by a call that comes after the turn's last report.
	surplus chan struct{}

	mu       sync.Mutex
	failures int
	last     error
}

func newGateway(r *run) *gateway {
	g := &gateway{run: r, model: r.cfg.Model, slots: make(chan struct{}, maxCalls), surplus: make(chan struct{}, 1)}
	g.secrets.Add(g.model.APIKey)
	return g
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	path := strings.TrimPrefix(req.URL.Path, "/v1")
	if req.Method != http.MethodPost || path != chatPath && path != responsesPath {
		refuse(w, http.StatusNotFound, "The gateway serves only POST "+chatPath+" and "+responsesPath+".")
		return
	}
	ctx, cancel := context.WithTimeout(req.Context(), maxCallTime)
	defer cancel()
	defer context.AfterFunc(g.run.ctx, func() {
		cancel()
		// An agent that neither sends nor reads must not hold up the run's end.
		control := http.NewResponseController(w)
		_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now().Add(time.Second))
	})()
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
		if g.run.serve(func() { g.handle(ctx, w, req, path) }) {
			return
		}
	case <-ctx.Done():
	}
	refuse(w, http.StatusForbidden, "The host has ended your turn.")
}

func (g *gateway) handle(ctx context.Context, w http.ResponseWriter, req *http.Request, path string) {
	g.run.pulse.beat()
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, MaxRequest))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("The request is incomplete, or over %d MiB.", MaxRequest>>20))
		return
	}
	if body, err = confine(body, path, g.model); err != nil {
		refuse(w, http.StatusBadRequest, "The gateway refuses this request: "+err.Error())
		return
	}
	if g.run.inbox.reported.Load() {
		// Nobody would read the reply, and it would cost the whole conversation
		// again. The call waits for the cancellation that this brings about.
		select {
		case g.surplus <- struct{}{}:
		default:
		}
		<-ctx.Done()
		refuse(w, http.StatusForbidden, "Your report has ended your turn.")
		return
	}
	g.run.recorder.step()
	m := meter{sent: len(body)}
	paid, err := g.forward(ctx, w, path, body, &m)
	if paid {
		_ = g.run.tell(func(ctx context.Context) error { return g.run.host.Spend(ctx, m.usage()) }) // a halt ends the run
	}
	if !errors.Is(ctx.Err(), context.Canceled) || err == nil {
		g.count(err)
	}
}

// forward makes one call and answers the agent. paid reports whether the
// service may have charged for it.
func (g *gateway) forward(ctx context.Context, w http.ResponseWriter, path string, body []byte, m *meter) (paid bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, g.model.BaseURL+path, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	req.Header.Set("Content-Type", "application/json")
	if g.model.APIKey != "" {
		req.Header.Set("Authorization", "Bearer "+g.model.APIKey)
	}
	resp, err := g.model.HTTPClient.Do(req)
	if err != nil {
		refuse(w, http.StatusBadGateway, "The model's service could not be reached.")
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err // the URL may hold a login
		}
		return ctx.Err() != nil, errors.New(g.secrets.Redact(err.Error()))
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return false, g.reject(w, resp, path)
	}
	w.Header().Set("Content-Type", cmp.Or(resp.Header.Get("Content-Type"), "application/json"))
	return true, g.relay(w, resp, m)
}

// relay passes an answer on, a stream line by line.
func (g *gateway) relay(w http.ResponseWriter, resp *http.Response, m *meter) error {
	pieces := bufio.NewScanner(resp.Body)
	pieces.Buffer(nil, MaxRequest)
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		pieces.Split(whole)
	}
	control := http.NewResponseController(w)
	for pieces.Scan() {
		g.run.pulse.beat()
		m.read(pieces.Bytes())
		_, err := io.WriteString(w, g.secrets.Redact(pieces.Text())+"\n")
		if err == nil && len(pieces.Bytes()) == 0 {
			err = control.Flush()
		}
		if err != nil {
			break // the agent has hung up, which is no fault of the model's
		}
	}
	if m.failure != "" {
		return errors.New(source.Clip(g.secrets.Redact(m.failure), 300))
	}
	if m.measured.Total() > 0 {
		return nil // agents hang up as soon as they have the last event
	}
	return pieces.Err()
}

// whole is the bufio.SplitFunc that doesn't split.
func whole(data []byte, atEOF bool) (int, []byte, error) {
	if !atEOF || len(data) == 0 {
		return 0, nil, nil
	}
	return len(data), data, nil
}

// reject passes on the service's refusal, and returns it as an error.
func (g *gateway) reject(w http.ResponseWriter, resp *http.Response, path string) error {
	status := resp.StatusCode
	if status == http.StatusUnauthorized { // its text often quotes part of the key
		refuse(w, status, "The model's service refused the host's key.")
		return source.Permanent(errors.New("HTTP 401"), "Check the model's API key.")
	}
	raw, err := io.ReadAll(io.LimitReader(resp.Body, maxError))
	if err != nil || len(raw) == maxError { // a cut could leave half a key
		raw = []byte(http.StatusText(status))
	}
	text := g.secrets.Redact(string(raw))
	if after := resp.Header.Get("Retry-After"); after != "" {
		w.Header().Set("Retry-After", g.secrets.Redact(after))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, text)

	err = fmt.Errorf("HTTP %d: %s", status, source.Clip(strings.TrimSpace(text), 300))
	switch {
	case status == http.StatusPaymentRequired, strings.Contains(text, "insufficient_quota"):
		return source.Permanent(err, "Add credit to the model's account.")
	case status == http.StatusNotFound, status < http.StatusBadRequest:
		return source.Permanent(err, "Check the model's name and base URL. This agent needs a service that has "+path+".")
	}
	return err
}

// count notes how a call went, and ends the run if further ones are pointless.
func (g *gateway) count(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil {
		g.failures, g.last = 0, nil
		return
	}
	g.failures, g.last = g.failures+1, fmt.Errorf("model %s: %w", g.model.Name, err)
	if source.IsPermanent(err) || g.failures >= maxFailures {
		g.run.end(g.last)
	}
}

// failure returns the error of the newest call, if it failed.
func (g *gateway) failure() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.last
}

// refuse answers with an error in OpenAI's shape.
func refuse(w http.ResponseWriter, status int, message string) {
	quoted, _ := json.Marshal(message) // a string always encodes
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"type":"gateway_error","message":%s}}`, quoted)
}
