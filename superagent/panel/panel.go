// Package panel answers an operator's three questions: does anything need me,
// is it healthy, and why did it do that? A [Panel] is an http.Handler with the
// pages, a JSON API and Prometheus metrics. A [Client] calls that API, and a
// [Reader] answers the same [Queries] from a database when no engine runs.
package panel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/superagent/superagent/superagent"
)

// MinToken is the least length of a token. crypto/rand.Text makes a good one.
const MinToken = 16

// Config configures a [Panel]. Engine and Token are required.
type Config struct {
	Engine *superagent.Engine
	// Token opens everything but the health endpoint. Add it to the engine's
	// Secrets.
	Token string
	// Prefix is the path that the Panel is mounted at, such as "/agent". Give it
	// requests as they are, without http.StripPrefix.
	Prefix string
	// Hosts are the names, beside those of loopback, that a request's Host may
	// have, as behind a reverse proxy. They have no port.
	Hosts []string
	// Demo is nil, except in a demonstration.
	Demo *Demo
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// Demo labels a Panel's records as demo data, and adds a box in which a visitor
// writes to the agent.
type Demo struct {
	// Listed and Stranger are the people whom the visitor may play.
	Listed, Stranger string
	// Sample is what the box starts with.
	Sample string
	// Post writes text as one of them, on the Thread with that id or, if it is
	// empty, on a new one. It returns the message's URL.
	Post func(ctx context.Context, person, thread, text string) (url string, err error)
}

// Panel serves one engine. It is safe for concurrent use.
type Panel struct {
	cfg      Config
	engine   *superagent.Engine
	read     *Reader
	sessions *sessions
	mux      *http.ServeMux
	// templates are parsed on first use, so that an unwatched daemon stays small.
	templates map[superagent.Language]func() (*template.Template, error)
	lastDiff  atomic.Pointer[diffOfWork]
}

var prefixPattern = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

// New checks cfg and returns a Panel.
func New(cfg Config) (*Panel, error) {
	cfg.Prefix = strings.TrimRight(cfg.Prefix, "/")
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	switch {
	case cfg.Engine == nil:
		return nil, errors.New("panel: Config.Engine is nil")
	case len(cfg.Token) < MinToken:
		return nil, fmt.Errorf("panel: Config.Token needs at least %d characters; make one with rand.Text", MinToken)
	case !prefixPattern.MatchString(cfg.Prefix):
		return nil, fmt.Errorf("panel: Config.Prefix is %q; use a plain path, such as /agent", cfg.Prefix)
	case cfg.Demo != nil && cfg.Demo.Post == nil:
		return nil, errors.New("panel: Config.Demo.Post is nil")
	}
	p := &Panel{cfg: cfg, engine: cfg.Engine, read: NewReader(cfg.Engine.Records()), sessions: newSessions(cfg), mux: http.NewServeMux()}
	p.templates = map[superagent.Language]func() (*template.Template, error){}
	for _, lang := range []superagent.Language{superagent.English, superagent.Chinese} {
		p.templates[lang] = sync.OnceValues(func() (*template.Template, error) { return p.parse(lang) })
	}
	p.routeAPI()
	p.routePages()
	p.routeMemory()
	return p, nil
}

// Serve answers on l until ctx ends, and then closes it.
func (p *Panel) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler:           p,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(p.cfg.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err := <-failed:
		return errors.Join(fmt.Errorf("serve the panel: %w", err), server.Close())
	case <-ctx.Done():
	}
	// Requests share ctx, so they end at once. A browser's spare connection doesn't.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		_ = server.Close()
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the panel: %w", err)
	}
	return nil
}
