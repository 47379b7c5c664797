// Package llmtest is a scripted model that speaks chat completions, Responses
// and Anthropic's Messages, plain and streamed. It can take on a provider's
// habits, caches prompts as that provider documents, and injects faults. It
// doesn't import package testing, so demos can use it too.
//
// A Script sees every call as the chat call that it amounts to. On the Responses
// wire, a tool in a namespace is named "namespace.tool".
package llmtest

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// ModelName is the model that the server lists. It answers to any name,
// unless Config.Models is set.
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
	// MaxOutput is the largest output cap that is accepted. Zero is unlimited.
	MaxOutput int
	// Models, when set, are the only names that are accepted.
	Models []string
	// TextOnly refuses images.
	TextOnly bool
	// Delay is added to that of every Reply.
	Delay time.Duration
	// NoLog keeps no Requests, for long runs. Count still works.
	NoLog bool
}

// Model is an [http.Handler] for /chat/completions, /responses, /messages and
// /models, under any prefix. It is safe for concurrent use.
type Model struct {
	cfg Config

	mu       sync.Mutex
	count    int
	log      []Request
	refusals []string
	cache    cache
	usage    Usage
}

// New returns a Model that isn't listening anywhere.
func New(cfg Config) (*Model, error) {
	switch {
	case cfg.Script == nil:
		return nil, errors.New("llmtest: the model has no script")
	case !slices.Contains(Providers(), cfg.Provider):
		return nil, fmt.Errorf("llmtest: unknown provider %q", cfg.Provider)
	}
	return &Model{cfg: cfg, cache: cache{}}, nil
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

// Usage returns the sum over all calls that were answered.
func (m *Model) Usage() Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage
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
