package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"
)

// maxConnections is how many one workspace may have open. Further ones wait.
const maxConnections = 256

// Session is the proxy of one workspace.
type Session struct {
	proxy *Proxy
	note  func(string)
	// transport gets its roots at the first request, since reading them is slow.
	transport *http.Transport
	rooted    sync.Once
	slots     chan struct{}

	ctx     context.Context //nolint:containedctx // the session's life
	cancel  context.CancelFunc
	running sync.WaitGroup
}

type routeKey struct{}

func routeOf(ctx context.Context) route {
	r, _ := ctx.Value(routeKey{}).(route) // the zero route leads nowhere
	return r
}

// Session returns a session that tells note of each refusal. The caller closes it.
func (p *Proxy) Session(note func(string)) *Session {
	s := &Session{proxy: p, note: note, slots: make(chan struct{}, maxConnections)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.transport = &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return routeOf(r.Context()).via, nil },
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return routeOf(ctx).dial(ctx) },
		TLSHandshakeTimeout: dialTimeout, IdleConnTimeout: time.Minute, MaxIdleConns: 32, MaxIdleConnsPerHost: 16, DisableCompression: true,
	}
	return s
}

// Close ends every listener and connection, and waits for them.
func (s *Session) Close() {
	s.cancel()
	s.running.Wait()
	s.transport.CloseIdleConnections()
}

// Serve speaks the HTTP proxy protocol on l, until Close.
func (s *Session) Serve(l net.Listener) {
	s.accept(l, func(conn net.Conn) {
		s.serveHTTP(conn, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodConnect {
				s.connect(w, r)
			} else {
				s.relay(w, r)
			}
		})
	})
}

// Forward joins each connection on l to t, until Close.
func (s *Session) Forward(l net.Listener, t Target) {
	s.accept(l, func(conn net.Conn) { s.join(conn, t, func(error) {}) })
}

func (s *Session) accept(l net.Listener, handle func(net.Conn)) {
	context.AfterFunc(s.ctx, func() { l.Close() })
	s.running.Go(func() {
		for s.ctx.Err() == nil {
			conn, err := l.Accept()
			if err != nil {
				select { // out of descriptors, which passes
				case <-s.ctx.Done():
				case <-time.After(100 * time.Millisecond):
				}
				continue
			}
			s.slots <- struct{}{}
			s.running.Go(func() {
				defer func() { <-s.slots }()
				defer conn.Close()
				defer context.AfterFunc(s.ctx, func() { conn.Close() })()
				handle(conn)
			})
		}
	})
}

// serveHTTP answers the requests on one connection, and returns when it is done.
func (s *Session) serveHTTP(conn net.Conn, handle http.HandlerFunc) {
	var handling sync.WaitGroup
	l := &single{conn: conn, done: make(chan struct{})}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.Add(1)
			defer handling.Done()
			handle(w, r)
		}),
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(l.done)
			}
		},
		ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.proxy.Logger.Handler(), slog.LevelDebug),
	}
	_ = server.Serve(l) // always net.ErrClosed
	handling.Wait()
}

// single is a listener with one connection.
type single struct {
	conn     net.Conn
	accepted bool
	done     chan struct{}
}

func (l *single) Accept() (net.Conn, error) {
	if !l.accepted {
		l.accepted = true
		return l.conn, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *single) Close() error   { return nil }
func (l *single) Addr() net.Addr { return l.conn.LocalAddr() }

// route is the Proxy's, and notes a refusal.
func (s *Session) route(ctx context.Context, scheme string, t Target) (route, error) {
	r, err := s.proxy.route(ctx, scheme, t)
	if why, ok := errors.AsType[refusal](err); ok {
		s.note(string(why))
	}
	return r, err
}

// explain returns the status and the sentence that a command gets for err.
func explain(t Target, err error) (int, string) {
	if why, ok := errors.AsType[refusal](err); ok {
		return http.StatusForbidden, string(why)
	}
	return http.StatusBadGateway, strings.Join(strings.Fields(fmt.Sprintf("The sandbox's proxy can't reach %s: %v", t, err)), " ")
}

func (s *Session) connect(w http.ResponseWriter, r *http.Request) {
	t, err := urlTarget(&url.URL{Scheme: "https", Host: r.Host})
	if err != nil {
		http.Error(w, "The target is malformed.", http.StatusBadRequest)
		return
	}
	conn, rw, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	s.join(buffered{conn, rw.Reader}, t, func(err error) {
		if err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			return
		}
		// Clients show no more of a failed CONNECT than its status line.
		status, why := explain(t, err)
		fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n", status, why, len(why)+1)
	})
}

// join carries conn to t, having told answer whether it can. For a registry it
// reads the requests.
func (s *Session) join(conn net.Conn, t Target, answer func(error)) {
	r, err := s.route(s.ctx, "https", t)
	if scheme := s.proxy.Rules.registryScheme(t); scheme != "" && err == nil {
		answer(nil)
		if scheme == "https" {
			conn = tls.Server(conn, s.proxy.authority.config)
		}
		s.serveHTTP(conn, func(w http.ResponseWriter, req *http.Request) {
			req.URL.Scheme, req.URL.Host = scheme, strings.TrimSuffix(t.String(), ":"+defaultPorts[scheme])
			s.relay(w, req)
		})
		return
	}
	var far net.Conn
	if err == nil {
		far, err = r.tunnel(s.ctx)
	}
	if answer(err); err != nil {
		return
	}
	defer far.Close()
	defer context.AfterFunc(s.ctx, func() { far.Close() })()
	var sending sync.WaitGroup
	sending.Go(func() { pour(far, conn) })
	pour(conn, far)
	sending.Wait()
}

// pour copies one direction of a tunnel, and passes its end on.
func pour(to, from net.Conn) {
	_, err := io.Copy(to, from)
	if b, ok := to.(buffered); ok {
		to = b.Conn
	}
	if half, ok := to.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
		to.Close()
		from.Close()
	}
}

// relay passes one request on. It follows no redirect, so a login goes nowhere else.
func (s *Session) relay(w http.ResponseWriter, req *http.Request) {
	t, err := urlTarget(req.URL)
	if err != nil || req.URL.Opaque != "" {
		http.Error(w, "This is the sandbox's proxy, and the request names no http or https address.", http.StatusBadRequest)
		return
	}
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		status, why := explain(t, err)
		http.Error(w, why, status)
	}
	r, err := s.route(req.Context(), req.URL.Scheme, t)
	if err != nil {
		fail(w, req, err)
		return
	}
	writable := s.proxy.Rules.writable(t)
	if !writable && !reads(req) {
		why := fmt.Sprintf("The sandbox refused an upload to %s: registries are read-only. The operator can add it to workers.network.allow.", t)
		s.note(why)
		fail(w, req, refusal(why))
		return
	}
	roots, err := s.proxy.Roots()
	if err != nil {
		fail(w, req, err)
		return
	}
	s.rooted.Do(func() { s.transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12} })
	authorization := s.proxy.Rules.authorization(req, t)
	relay := httputil.ReverseProxy{
		Transport: s.transport, ErrorHandler: fail, ErrorLog: slog.NewLogLogger(s.proxy.Logger.Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.Host = ""
			if authorization != "" || !writable {
				keepToReading(p, authorization)
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			if authorization != "" {
				resp.Header.Del("Set-Cookie") // a session would be a login too
				resp.Header.Del("Authorization")
			}
			return nil
		},
	}
	relay.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), routeKey{}, r)))
}

var readingHeaders = strings.Fields(`
	Accept Accept-Encoding Authorization Cache-Control Content-Encoding Content-Type Git-Protocol
	If-Modified-Since If-None-Match If-Range Range User-Agent`)

// keepToReading drops what can make a server take a read for a write: other
// headers, a GET's body, and a method in the query.
func keepToReading(p *httputil.ProxyRequest, authorization string) {
	p.Out.Header = http.Header{}
	for _, name := range readingHeaders {
		p.Out.Header[name] = p.In.Header[name]
	}
	if authorization != "" {
		p.Out.Header.Set("Authorization", authorization)
	}
	if p.In.Method == http.MethodPost {
		p.Out.URL.RawQuery = ""
		return
	}
	p.Out.Body = nil
	p.Out.ContentLength = 0
}
