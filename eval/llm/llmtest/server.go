// Package llmtest is a scripted model that speaks the chat-completions and
// Responses protocols, plain and streamed. It can take on a provider's habits and
// inject faults. It doesn't import package testing, so demos can use it too.
//
// A Script sees a call of the Responses API as the chat call that it amounts to.
// There, a tool in a namespace is named "namespace.tool".
package llmtest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// ModelName is the model that the server lists. It answers to any name.
const ModelName = "scripted"

const maxRequest = 64 << 20

// Config describes a scripted model. Only Script is required.
type Config struct {
	Script   Script
	Provider Provider
	// APIKey, when set, is the only key that is accepted.
	APIKey string
	// ContextTokens is the context window, at four bytes a token. Zero is
	// unlimited.
	ContextTokens int
	// Delay is added to that of every Reply.
	Delay time.Duration
	// NoLog keeps no Requests, for long runs. Count still works.
	NoLog bool
}

// Model is an [http.Handler] for /chat/completions, /responses and /models,
// under any prefix. It is safe for concurrent use.
type Model struct {
	cfg Config

	mu       sync.Mutex
	count    int
	log      []Request
	refusals []string
}

// New returns a Model that isn't listening anywhere.
func New(cfg Config) (*Model, error) {
	switch {
	case cfg.Script == nil:
		return nil, errors.New("llmtest: the model has no script")
	case !slices.Contains(Providers(), cfg.Provider):
		return nil, fmt.Errorf("llmtest: unknown provider %q", cfg.Provider)
	}
	return &Model{cfg: cfg}, nil
}

// SetScript replaces the script for the requests that follow.
func (m *Model) SetScript(s Script) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cfg.Script = s
}

// Count returns how many calls have arrived with the right key, refused or not.
func (m *Model) Count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.count
}

// Requests returns those calls, oldest first.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.log)
}

// Refusals returns why the Provider found calls malformed. Overflow and
// scripted faults are not among them.
func (m *Model) Refusals() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.refusals)
}

// ServeHTTP implements [http.Handler].
func (m *Model) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch {
	case m.cfg.APIKey != "" && req.Header.Get("Authorization") != "Bearer "+m.cfg.APIKey:
		newError(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided.").write(w)
	case req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, "/models"):
		writeJSON(w, http.StatusOK, Args{"object": "list", "data": []Args{{"id": ModelName, "object": "model"}}})
	case req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/chat/completions"):
		if e := m.chat(w, req, protocol{parseRequest, writeChat}); e != nil {
			e.write(w)
		}
	case req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/responses"):
		if e := m.chat(w, req, protocol{parseResponses, writeResponse}); e != nil {
			e.write(w)
		}
	default:
		newError(http.StatusNotFound, "unknown_url", "Unknown request URL.").write(w)
	}
}

func (m *Model) chat(w http.ResponseWriter, req *http.Request, api protocol) *wireError {
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxRequest))
	if err != nil {
		return newError(http.StatusRequestEntityTooLarge, "", err.Error())
	}
	r, err := api.parse(body)
	if err != nil {
		return newError(http.StatusBadRequest, "", "The body is not a chat request: "+err.Error())
	}
	refusal := m.cfg.Provider.refuse(r)
	script := m.record(r, refusal)
	if refusal != "" {
		return newError(http.StatusBadRequest, "", refusal)
	}
	r, overflow := m.cfg.Provider.fit(r, m.cfg.ContextTokens)
	if overflow != nil {
		return overflow
	}
	reply := script(r)
	select {
	case <-time.After(m.cfg.Delay + reply.Delay):
	case <-req.Context().Done():
		reply.Drop = true
	}
	if reply.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((reply.RetryAfter+time.Second-1)/time.Second)))
	}
	switch {
	case reply.Drop:
		panic(http.ErrAbortHandler) // how net/http drops a connection
	case reply.Status != 0:
		e := newError(reply.Status, reply.Code, reply.Content)
		if m.cfg.Provider == OpenRouter && e.status >= http.StatusInternalServerError {
			e.status = http.StatusOK
		}
		return e
	default:
		api.write(w, m.complete(r, reply), r)
	}
	return nil
}

// record logs a call, and returns the script that is to answer it.
func (m *Model) record(r Request, refusal string) Script {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count++
	if !m.cfg.NoLog {
		m.log = append(m.log, r)
	}
	if refusal != "" {
		m.refusals = append(m.refusals, refusal)
	}
	return m.cfg.Script
}

// Server is a Model that listens on loopback.
type Server struct {
	*Model
	// URL is the base URL to give a client.
	URL string

	http *http.Server
	done chan struct{}
}

// Start serves a new Model on a free loopback port until Close.
func Start(cfg Config) (*Server, error) {
	m, err := New(cfg)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("llmtest: %w", err)
	}
	s := &Server{Model: m, URL: "http://" + listener.Addr().String() + "/v1", done: make(chan struct{}),
		http: &http.Server{Handler: m, ReadHeaderTimeout: time.Minute}}
	go func() {
		defer close(s.done)
		_ = s.http.Serve(listener) // ends with Close
	}()
	return s, nil
}

// Close stops the server and drops its connections. It may be called twice.
func (s *Server) Close() {
	_ = s.http.Close() // a loopback listener has nothing to flush
	<-s.done
}
