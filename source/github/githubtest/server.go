// Package githubtest is a stateful GitHub on loopback, for tests and demos. It
// speaks REST, GraphQL and git's smart HTTP, sends webhooks, and injects faults.
//
// The code under test talks to it over HTTP with a [User.Token], and is held to
// that user's permissions. [User.ClassicToken], [User.FineGrainedToken] and an
// [App] give tokens that may do less. The test acts as people through the Go API, which
// checks no permissions. Wherever a *User is an actor, nil stands for a deleted
// account and is served as null.
//
// Every method is safe for concurrent use, also from callbacks. Repositories
// need git 2.38 or later on the PATH.
package githubtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// Defaults and limits, as on github.com.
const (
	DefaultRateLimit = 5000  // requests an hour, per user
	DefaultMaxPage   = 99    // the last page that the issue and comment feeds serve
	MaxBodyLength    = 65536 // characters in the body of an issue, comment or pull request
)

// Config configures a Server. The zero value is ready to use.
type Config struct {
	// Dir is where the server makes its private folder, which Close removes.
	// The default is the system's temporary folder.
	Dir string
	// Now is the clock. The default is time.Now. See also [Server.SetTime].
	Now func() time.Time
	// RateLimit is each user's hourly quota. The default is DefaultRateLimit.
	// A negative value turns off the limit and its headers, as on Enterprise Server.
	RateLimit int
	// SecondaryLimits refuses an account's writes past 80 a minute and 500 an hour,
	// and its requests to one REST endpoint past 900 a minute.
	SecondaryLimits bool
	// MaxPage is the deepest page of a feed. The default is DefaultMaxPage.
	MaxPage int
	// OnExchange sees each exchange after it took effect and before the client
	// gets the response. Calls may overlap.
	OnExchange func(Exchange)
}

// Server is a running GitHub.
type Server struct {
	cfg    Config
	url    string
	dir    string
	http   *http.Server
	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu        sync.Mutex    // guards what follows, and every value reachable from it
	changed   chan struct{} // closed and replaced at each change
	frozen    time.Time
	offset    time.Duration
	lastID    int64
	users     []*User
	tokens    map[string]credential
	apps      []*App
	repos     []*Repo
	renamed   map[string]*Repo // by a former name, in lower case
	signers   string           // the accounts' signing keys, as an allowed signers file
	nodes     map[string]node
	logs      map[string]logLink
	uploads   []*upload
	faults    []*Injection
	webhooks  []*Webhook
	exchanges []Exchange
	quotaUsed int
}

// New starts a Server on a free loopback port. The caller must Close it.
func New(cfg Config) (*Server, error) {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	cfg.RateLimit = cmp.Or(cfg.RateLimit, DefaultRateLimit)
	cfg.MaxPage = cmp.Or(cfg.MaxPage, DefaultMaxPage)
	dir, err := makeRoot(cfg.Dir)
	if err != nil {
		return nil, fmt.Errorf("githubtest: make the server's folder: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(fmt.Errorf("githubtest: listen: %w", err), os.RemoveAll(dir))
	}
	s := &Server{
		cfg: cfg, url: "http://" + listener.Addr().String(), dir: dir,
		changed: make(chan struct{}), lastID: 1_000_000,
		tokens: map[string]credential{}, nodes: map[string]node{}, logs: map[string]logLink{}, renamed: map[string]*Repo{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	s.tasks.Go(func() { _ = s.http.Serve(listener) }) // returns at Close
	return s, nil
}

// Close stops the server, waits for its requests and callbacks, and removes its
// repositories. It may be called again, but not from a callback.
func (s *Server) Close() error {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	err := s.http.Close()
	s.tasks.Wait()
	return errors.Join(err, os.RemoveAll(s.dir))
}

// URL is the root of the REST API as on github.com, with no trailing slash.
func (s *Server) URL() string { return s.url }

// EnterpriseURL is the root of the same API as on Enterprise Server: URL + "/api/v3".
func (s *Server) EnterpriseURL() string { return s.url + enterprisePrefix }

// GraphQLURL is URL + "/graphql". "/api/graphql" answers too.
func (s *Server) GraphQLURL() string { return s.url + graphQLPath }

// Now is the server's time in whole seconds, as in its timestamps and Date headers.
func (s *Server) Now() time.Time {
	defer s.read()()
	return s.now()
}

// SetTime stops the clock at t. The zero time returns to Config.Now.
func (s *Server) SetTime(t time.Time) {
	defer s.write()()
	s.frozen, s.offset = t, 0
}

// Advance moves the clock forward, whether it runs or is stopped.
func (s *Server) Advance(d time.Duration) {
	defer s.write()()
	s.offset += d
}

// Wait returns once done reports true. It asks at once, and again after every
// request and every change. It fails when ctx ends or the server closes.
func (s *Server) Wait(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		changed := s.changed
		s.mu.Unlock()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("githubtest: wait: %w", context.Cause(ctx))
		case <-s.ctx.Done():
			return fmt.Errorf("githubtest: wait: %w", http.ErrServerClosed)
		}
	}
}

// read locks the state and returns the unlock. Exported methods take the lock;
// unexported ones expect it held unless they say otherwise.
func (s *Server) read() func() {
	s.mu.Lock()
	return s.mu.Unlock
}

// write is read with an unlock that wakes Wait.
func (s *Server) write() func() {
	s.mu.Lock()
	return func() {
		close(s.changed)
		s.changed = make(chan struct{})
		s.mu.Unlock()
	}
}

// spawn runs f without the lock, unless the server is closing.
func (s *Server) spawn(f func()) {
	if s.ctx.Err() == nil {
		s.tasks.Go(f)
	}
}

func (s *Server) now() time.Time {
	t := s.frozen
	if t.IsZero() {
		t = s.cfg.Now()
	}
	return t.Add(s.offset).UTC().Truncate(time.Second)
}

func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}

// find returns the first match, or the zero value.
func find[T any](items []T, match func(T) bool) (found T) {
	for _, item := range items {
		if match(item) {
			return item
		}
	}
	return found
}

// filter returns the matches in a new slice.
func filter[T any](items []T, match func(T) bool) (kept []T) {
	for _, item := range items {
		if match(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// each maps items to a slice that is never nil, so that JSON shows a list.
func each[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
