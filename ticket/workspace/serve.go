package workspace

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/process"
)

// services are the host's handlers that one workspace's commands can call.
type services struct {
	mu      sync.Mutex
	closed  bool
	address string
	mux     http.ServeMux
	server  *http.Server
	running sync.WaitGroup
}

// Serve lets the workspace's commands call a handler on the host, until Close.
// The URL is on their loopback address, ends in an unguessable path without a
// final slash, and is new each time. h sees paths without that prefix, and "/"
// for the URL itself. Its callers are untrusted.
func (w *Workspace) Serve(h http.Handler) (url string, err error) {
	s := &w.services
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return "", process.ErrClosed
	}
	if s.server == nil {
		l, err := w.listen()
		if err != nil {
			return "", fmt.Errorf("listen in the workspace of ticket %s: %w", w.layout.Ticket, err)
		}
		s.address = l.Addr().String()
		s.server = &http.Server{Handler: &s.mux, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(w.manager.config.Logger.Handler(), slog.LevelDebug)}
		s.running.Go(func() { _ = s.server.Serve(l) }) // until close
	}
	prefix := "/" + rand.Text()
	handler := http.StripPrefix(prefix, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "" {
			r.URL.Path = "/"
		}
		h.ServeHTTP(rw, r)
	}))
	s.mux.Handle(prefix, handler)
	s.mux.Handle(prefix+"/", handler)
	return "http://" + s.address + prefix, nil
}

func (w *Workspace) listen() (net.Listener, error) {
	if l, ok := w.runner.(Listener); ok {
		return l.Listen()
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

func (s *services) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.server != nil {
		_ = s.server.Close() // its connections end either way
		s.running.Wait()
	}
}

// noteFunc returns the note function of an [Attacher].
func (w *Workspace) noteFunc(ctx context.Context) func(string) {
	ctx = context.WithoutCancel(ctx)
	return func(text string) {
		if !w.processes.Note(text) || w.host == nil {
			return
		}
		if err := w.host.Record(ctx, ticket.Entry{Role: ticket.RoleNote, Text: text}); err != nil {
			w.manager.config.Logger.Warn("record a note", "ticket", w.layout.Ticket, "note", text, "error", err)
		}
	}
}
