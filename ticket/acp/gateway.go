package acp

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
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
	// maxPause is the longest Retry-After that an agent may sit out in its slot.
	maxPause = time.Minute
	// maxYield is how long a call waits for a cancellation that is on its way.
	maxYield = 5 * time.Second
	maxError = 64 << 10
)

// gateway passes one run's model calls to the service, with the key, and spends
// what they cost.
type gateway struct {
	run     *run
	model   *llm.Client
	secrets policy.Secrets
	slots   chan struct{}
	// surplus is signalled by a call that comes after the turn's last report.
	surplus chan struct{}
	images  imageVerdicts

	mu       sync.Mutex
	failures int
	last     error
}

func newGateway(r *run) *gateway {
	g := &gateway{run: r, model: r.cfg.Model, slots: make(chan struct{}, maxCalls), surplus: make(chan struct{}, 1)}
	cfg := g.model.Config()
	g.secrets.Add(cfg.APIKey)
	for name, value := range cfg.Headers {
		if credentialHeader().MatchString(name) {
			g.secrets.Add(strings.TrimPrefix(value, "Bearer "))
		}
	}
	return g
}

// credentialHeader leaves out such as X-Title, whose words a reply may well hold.
var credentialHeader = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)auth|key|token|secret|cookie`) })

func (g *gateway) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	api, served := wires[req.URL.Path]
	if req.Method != http.MethodPost || !served && req.URL.Path != countPath {
		refuse(w, http.StatusNotFound, "The gateway serves only POST /chat/completions, /responses and /messages.")
		return
	}
	ctx, cancel := context.WithCancel(req.Context())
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
		if g.run.serve(func() { g.handle(ctx, w, req, api) }) {
			return
		}
	case <-ctx.Done():
	}
	refuse(w, http.StatusForbidden, "The host has ended your turn.")
}

func (g *gateway) handle(ctx context.Context, w http.ResponseWriter, req *http.Request, api llm.API) {
	g.run.pulse.beat()
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, MaxRequest))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("The request is incomplete, or over %d MiB.", MaxRequest>>20))
		return
	}
	if req.URL.Path == countPath { // refused, it would be answered with a paid call
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"input_tokens":%d}`, len(body)/bytesPerToken)
		return
	}
	if body, err = confine(body, api, g.model.Config()); err != nil {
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
	g.yieldToInputs(ctx)
	if ctx.Err() != nil {
		refuse(w, http.StatusForbidden, "The host has interrupted you.")
		return
	}
	m := meter{sent: len(body)}
	err = g.forward(ctx, w, api, passedOn(req.Header), body, &m)
	// A call that was given up may still be charged for. One that failed with nothing to show is not.
	abandoned := ctx.Err() != nil && m.failure == nil
	if err == nil || abandoned || !m.blank() {
		_ = g.run.tell(func(ctx context.Context) error { return g.run.host.Spend(ctx, m.usage(g.model.Price())) }) // a halt ends the run
	}
	if err == nil || !abandoned {
		g.count(err)
	}
}

// yieldToInputs holds a call back while the agent is being interrupted for an
// Input, such as the warning of a loop, so that the model reads that first.
func (g *gateway) yieldToInputs(ctx context.Context) {
	err := g.run.inbox.poll(g.run.ctx, g.run.host)
	if err != nil {
		g.run.end(err)
	}
	if err != nil || g.run.inbox.urgent() {
		select {
		case <-ctx.Done():
		case <-time.After(maxYield):
		}
	}
}

// forward makes one call and answers the agent.
func (g *gateway) forward(ctx context.Context, w http.ResponseWriter, api llm.API, header http.Header, body []byte, m *meter) error {
	resp, err := g.post(ctx, api, header, body)
	if err != nil {
		refuse(w, http.StatusBadGateway, "The model's service could not be reached.")
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return g.reject(w, resp)
	}
	w.Header().Set("Content-Type", cmp.Or(resp.Header.Get("Content-Type"), "application/json"))
	return g.relay(w, resp, m)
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
	switch {
	case m.failure != nil:
		return g.model.Refusal(http.StatusOK, resp.Header, m.failure)
	case m.final, pieces.Err() == nil: // agents hang up as soon as they have the last event
		return nil
	}
	return fmt.Errorf("model %s: %w", g.model.Model(), pieces.Err())
}

// whole is the bufio.SplitFunc that doesn't split.
func whole(data []byte, atEOF bool) (int, []byte, error) {
	if !atEOF || len(data) == 0 {
		return 0, nil, nil
	}
	return len(data), data, nil
}

// reject passes on the service's refusal, and returns it as an error.
func (g *gateway) reject(w http.ResponseWriter, resp *http.Response) error {
	status := resp.StatusCode
	raw, err := io.ReadAll(io.LimitReader(resp.Body, maxError))
	if err != nil || len(raw) == maxError { // a cut could leave half a key
		raw = []byte(http.StatusText(status))
	}
	if status == http.StatusUnauthorized { // its text often quotes part of the key
		refuse(w, status, "The model's service refused the host's key.")
		return g.model.Refusal(status, resp.Header, raw)
	}
	if after := resp.Header.Get("Retry-After"); after != "" {
		w.Header().Set("Retry-After", g.secrets.Redact(after))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, g.secrets.Redact(string(raw)))
	return g.model.Refusal(status, resp.Header, raw)
}

// count notes how a call went, and ends the run if further ones are pointless.
// A request that is refused for its own sake is left to the agent, which may
// compact it or drop a field.
func (g *gateway) count(err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.last = err
	if err == nil {
		g.failures = 0
		return
	}
	g.failures++
	fault, _ := source.FaultOf(err)
	lasting := errors.Is(err, eval.ErrOutage) && (fault.Permanent || fault.RetryAfter > maxPause)
	if lasting || g.failures >= maxFailures {
		g.run.end(err)
	}
}

// failure returns the error of the newest call, if it failed.
func (g *gateway) failure() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.last
}

// outage returns the error of the newest call, if the provider is to blame.
func (g *gateway) outage() error {
	if err := g.failure(); errors.Is(err, eval.ErrOutage) {
		return err
	}
	return nil
}

// patientHost keeps an agent from giving a ticket up over an outage.
type patientHost struct {
	ticket.Host
	gateway *gateway
}

func (h patientHost) Report(ctx context.Context, r ticket.Report) error {
	givesUp := r.Status == ticket.Failed || r.Status == ticket.Blocked || r.Status == ticket.Dropped
	if err := h.gateway.outage(); givesUp && err != nil {
		return err
	}
	return h.Host.Report(ctx, r)
}

// refuse answers with an error in a shape that every wire's clients read.
func refuse(w http.ResponseWriter, status int, message string) {
	quoted, _ := json.Marshal(message) // a string always encodes
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"gateway_error","message":%s}}`, quoted)
}
