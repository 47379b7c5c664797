// Package feishutest is a Feishu for tests: a stateful server on loopback that
// speaks the REST API and the long connection's protobuf frames, so that the
// official SDK connects to it. People say things through [Chat] and [Message],
// and a test can inject faults, silence the connection and move the clock.
//
// Where Feishu's behaviour is in doubt, the server takes the unkind reading:
// events that occur while nobody is connected are lost, a chat's history leaves
// out the replies in its topics, and adding a reaction twice adds two.
package feishutest

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// The only credentials that a Server accepts.
const (
	AppID     = "cli_a1b2c3d4e5"
	AppSecret = "feishu-secret-for-tests"
)

// Config configures a [Server]. The zero value is ready to use.
type Config struct {
	// BotName defaults to "Tern".
	BotName string
	// PingInterval, in whole seconds, is what clients are told. They give a
	// silent connection up after twice that and 5 s. It defaults to 2 minutes.
	PingInterval time.Duration
	// FrameSize is the most bytes of an event in one frame. It defaults to 1 MiB.
	FrameSize int
	// PageSize, if set, caps each page of a listing.
	PageSize int
	// Scopes are those that the app is listed as holding. They are not enforced. Nil
	// grants all that Superagent uses.
	Scopes []string
}

// Server is one tenant with one app. All its methods, and those of its chats
// and messages, are safe for concurrent use.
type Server struct {
	cfg     Config
	url     string
	http    *http.Server
	bot     *User
	serving sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	ids      int
	ahead    time.Duration
	users    []*User
	chats    []*Chat
	messages map[string]*Message
	uuids    map[string]*Message
	files    map[string]file
	pages    map[string]page
	tokens   map[string]time.Time // when each expires
	conns    []*conn
	faults   []*Fault
	requests []string
	// scanner has confirmed the creation of the app.
	scanner *User
}

// New starts a Server. The caller must close it.
func New(cfg Config) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("feishutest: %w", err)
	}
	cfg.PingInterval = max(cmp.Or(cfg.PingInterval, 2*time.Minute), time.Second)
	s := &Server{
		cfg: cfg, url: "http://" + listener.Addr().String(),
		messages: map[string]*Message{}, uuids: map[string]*Message{}, files: map[string]file{},
		pages: map[string]page{}, tokens: map[string]time.Time{},
	}
	s.bot = &User{ID: s.id("ou"), Name: cmp.Or(cfg.BotName, "Tern"), app: AppID}
	s.http = &http.Server{Handler: s.routes(), ReadHeaderTimeout: time.Minute}
	s.serving.Go(func() { _ = s.http.Serve(listener) }) // until Close
	return s, nil
}

// URL returns the base URL.
func (s *Server) URL() string { return s.url }

// Close ends every connection, and waits for the Server's goroutines.
func (s *Server) Close() {
	s.locked(func() { s.closed = true })
	_ = s.http.Close() // nothing can be done about it
	s.Disconnect()
	s.serving.Wait()
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *Server) id(prefix string) string {
	s.ids++
	return fmt.Sprintf("%s_%032x", prefix, s.ids)
}

func (s *Server) now() time.Time { return time.Now().Add(s.ahead).Truncate(time.Millisecond) }

// Now returns the time by the Server's clock.
func (s *Server) Now() (now time.Time) {
	s.locked(func() { now = s.now() })
	return now
}

// Advance moves the Server's clock on. Tokens last two hours, and a reply's
// uuid one.
func (s *Server) Advance(d time.Duration) { s.locked(func() { s.ahead += d }) }

// RevokeTokens rejects each token that has been issued so far.
func (s *Server) RevokeTokens() { s.locked(func() { clear(s.tokens) }) }

// Fault is a failure for [Server.Inject].
type Fault struct {
	// Match selects the requests whose line, as in [Server.Requests], holds it.
	Match string
	// Times is how many requests fail. Zero means all, until [Server.Heal].
	Times int
	// Status is the HTTP status. Zero closes the connection with no answer.
	Status int
	// Code is Feishu's own code.
	Code int
	// RetryAfter, in whole seconds, sets the rate limit's header.
	RetryAfter time.Duration
	// After lets the request take effect before it fails.
	After bool
}

// Inject adds a fault. The first that matches a request applies.
func (s *Server) Inject(f Fault) { s.locked(func() { s.faults = append(s.faults, &f) }) }

// Heal removes all faults.
func (s *Server) Heal() { s.locked(func() { s.faults = nil }) }

func (s *Server) fault(line string) *Fault {
	for i, f := range s.faults {
		if strings.Contains(line, f.Match) {
			if f.Times--; f.Times == 0 {
				s.faults = slices.Delete(s.faults, i, i+1)
			}
			return f
		}
	}
	return nil
}

// Requests returns a line such as "GET /open-apis/im/v1/chats?page_size=100"
// for each request so far that holds match.
func (s *Server) Requests(match string) (lines []string) {
	s.locked(func() { lines = slices.Clone(s.requests) })
	return slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, match) })
}
