package githubtest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	enterprisePrefix = "/api/v3"
	graphQLPath      = "/graphql"
	downloadPrefix   = "/_logs/"
	maxRequestBytes  = 256 << 20 // a push is held in memory
)

// Protocol is the part of GitHub that a request went to.
type Protocol string

// The protocols.
const (
	REST     Protocol = "rest"
	GraphQL  Protocol = "graphql"
	Git      Protocol = "git"
	Download Protocol = "download" // the target of a job log's redirect, or an upload
)

// Exchange is one request with its response. Its maps and slices are shared:
// read them, don't change them.
type Exchange struct {
	Protocol Protocol
	Time     time.Time
	User     *User // nil if anonymous, refused, or failed by a Fault before taking effect
	Method   string
	// Path is unescaped and has no Enterprise prefix. URL is as it was sent.
	Path          string
	URL           *url.URL
	RequestHeader http.Header
	RequestBody   []byte // nil for git

	Status         int // 0 if the connection was dropped
	ResponseHeader http.Header
	ResponseBody   []byte // nil for git
	Charged        bool   // it cost quota
	Injected       bool   // the response is a Fault's
}

// Requests lists every exchange so far, in the order of their responses.
func (s *Server) Requests() []Exchange {
	defer s.read()()
	return slices.Clone(s.exchanges)
}

// serve is the HTTP handler. It takes the lock itself.
func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		panic(http.ErrAbortHandler)
	}
	s.tasks.Add(1)
	s.mu.Unlock()
	defer s.tasks.Done()

	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxRequestBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	x := &Exchange{Method: req.Method, URL: req.URL, RequestHeader: req.Header, RequestBody: body, ResponseHeader: http.Header{}}
	x.Protocol, x.Path = classify(req.URL.Path)
	s.mu.Lock()
	x.Time = s.now()
	injection := find(s.faults, func(in *Injection) bool { return in.strikes(x) })
	s.mu.Unlock()

	x.Injected = injection != nil
	if !x.Injected || injection.fault.After {
		switch x.Protocol {
		case Git:
			s.serveGit(req, x)
		case Download:
			if strings.HasPrefix(x.Path, downloadPrefix) {
				s.serveDownload(x)
			} else {
				s.serveUpload(x)
			}
		default:
			s.serveAPI(req, x)
		}
	}
	if x.Injected {
		injection.fault.answer(x)
	}
	x.ResponseHeader.Set("Date", x.Time.Format(http.TimeFormat))
	s.keep(*x)
	if x.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	for name, values := range x.ResponseHeader {
		w.Header()[name] = values
	}
	w.WriteHeader(x.Status)
	_, _ = w.Write(x.ResponseBody) // a client may leave
}

func classify(path string) (Protocol, string) {
	switch {
	case path == graphQLPath || path == "/api"+graphQLPath:
		return GraphQL, graphQLPath
	case strings.HasPrefix(path, downloadPrefix), strings.HasPrefix(path, uploadPrefix), strings.HasPrefix(path, signedPrefix):
		return Download, path
	case gitPath.MatchString(path):
		return Git, path
	}
	return REST, strings.TrimPrefix(path, enterprisePrefix)
}

// keep logs an exchange. It takes the lock.
func (s *Server) keep(x Exchange) {
	if x.Protocol == Git {
		x.RequestBody, x.ResponseBody = nil, nil
	}
	if s.cfg.OnExchange != nil {
		s.cfg.OnExchange(x)
	}
	defer s.write()()
	s.exchanges = append(s.exchanges, x)
}

func tokenOf(req *http.Request) string {
	if name, password, found := req.BasicAuth(); found {
		return cmp.Or(password, name)
	}
	scheme, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	return cmp.Or(token, scheme)
}

// serveAPI authenticates, meters and answers REST and GraphQL. It takes the lock.
func (s *Server) serveAPI(req *http.Request, x *Exchange) {
	defer s.read()() // keep wakes the waiters
	c := &call{s: s, x: x, query: req.URL.Query()}
	if token := tokenOf(req); token != "" {
		var valid bool
		if c.credential, valid = s.credential(token); !valid {
			if c.signer = s.appSigning(token); c.signer == nil {
				x.reply(failure(http.StatusUnauthorized, "Bad credentials"))
				return
			}
		}
	}
	x.User = c.user
	if c.user != nil && c.grants == nil {
		x.ResponseHeader.Set("X-OAuth-Scopes", strings.Join(c.scopes, ", "))
	}
	resource, handle := coreResource, route
	if x.Protocol == GraphQL {
		resource, handle = graphQLResource, serveGraphQL
	}
	quota, limited, free := s.quota(c.user, resource), s.cfg.RateLimit > 0, x.Path == "/rate_limit"
	if limited && !free && quota.Used >= quota.Limit {
		x.reply(c.exhausted())
	} else if c.tooFast() {
		x.reply(failure(http.StatusForbidden, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."))
	} else {
		x.reply(handle(c))
		s.addHTML(x)
		x.revalidate()
		x.Charged = !free && (x.Status != http.StatusNotModified || c.user == nil)
	}
	if x.Charged {
		quota.Used++
		s.quotaUsed++
	}
	if limited {
		quota.setHeaders(x.ResponseHeader, resource)
	}
}

// revalidate tags a successful GET, and makes it a 304 if the client has it. A
// tag is good only with the token that got it.
func (x *Exchange) revalidate() {
	if x.Method != http.MethodGet || x.Status != http.StatusOK {
		return
	}
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(append([]byte(x.RequestHeader.Get("Authorization")), x.ResponseBody...)))
	x.ResponseHeader.Set("ETag", "W/"+tag)
	x.ResponseHeader.Set("Cache-Control", "private, max-age=60, s-maxage=60")
	x.ResponseHeader.Set("Vary", "Accept, Authorization")
	if strings.Contains(x.RequestHeader.Get("If-None-Match"), tag) {
		x.Status, x.ResponseBody = http.StatusNotModified, nil
		x.ResponseHeader.Del("Content-Type")
		x.ResponseHeader.Del("Link")
	}
}

func (x *Exchange) reply(r reply) {
	x.Status, x.ResponseBody = r.status, nil
	if r.body != nil {
		x.ResponseBody = encode(r.body)
		x.ResponseHeader.Set("Content-Type", "application/json; charset=utf-8")
	}
}

func (x *Exchange) text(status int, body string) {
	x.Status, x.ResponseBody = status, []byte(body)
	x.ResponseHeader.Set("Content-Type", "text/plain; charset=utf-8")
}

// encode marshals one of this package's own values, which can't fail.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
