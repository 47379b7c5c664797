package githubtest

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"net/http"
	"path"
	"strconv"
	"time"
)

// Fault is a rule that makes requests fail. The zero value answers every API
// request with 500.
type Fault struct {
	// Method is the HTTP method. Empty matches all.
	Method string
	// Path is a [path.Match] pattern for [Exchange.Path], such as
	// "/repos/*/*/issues/*/comments", "/graphql" or "/*/*/git-receive-pack".
	// Empty matches all of REST and GraphQL, but not git.
	Path string
	// Contains, if set, must occur in the request's body.
	Contains string

	// Skip lets this many matching requests through first.
	Skip int
	// Times is how many requests fail. Zero means all, until Remove.
	Times int
	// Probability, if above zero, is the chance that a matching request fails.
	// The same Seed gives the same draws.
	Probability float64
	Seed        uint64

	// After lets the request take effect before it fails.
	After bool
	// Drop closes the connection with no response. Go's HTTP client repeats a
	// GET that is dropped on a reused connection.
	Drop bool
	// Status defaults to 500.
	Status int
	Header http.Header
	// Message goes into an error in GitHub's shape. Body, if set, is sent instead.
	Message string
	Body    string
}

// On returns the fault limited to a method, a path pattern and a number of times.
func (f Fault) On(method, pattern string, times int) Fault {
	f.Method, f.Path, f.Times = method, pattern, times
	return f
}

// PrimaryLimit is the answer to a spent quota, with status 403 or 429. To have
// the quota really run out, see [User.SetQuota].
func PrimaryLimit(status int, reset time.Time) Fault {
	f := Fault{Status: status, Header: http.Header{}, Message: "API rate limit exceeded."}
	Quota{Limit: DefaultRateLimit, Used: DefaultRateLimit, Reset: reset}.setHeaders(f.Header, coreResource)
	return f
}

// SecondaryLimit is the answer to a secondary rate limit, with status 403 or
// 429. It has a Retry-After header if retryAfter is positive, rounded up to seconds.
func SecondaryLimit(status int, retryAfter time.Duration) Fault {
	f := Fault{Status: status, Header: http.Header{}, Body: string(encode(object{
		"message":           "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.",
		"documentation_url": docsURL + "/overview/rate-limits-for-the-rest-api#about-secondary-rate-limits",
		"status":            strconv.Itoa(status),
	}))}
	if retryAfter > 0 {
		f.Header.Set("Retry-After", strconv.Itoa(int((retryAfter+time.Second-1)/time.Second)))
	}
	return f
}

// Forbidden is the 403 for a token that lacks a permission.
func Forbidden() Fault { return Fault{Status: http.StatusForbidden, Message: notAccessible} }

// Injection is a Fault in force.
type Injection struct {
	s          *Server
	fault      Fault
	random     *rand.Rand
	seen, hits int
	removed    bool
}

// Inject puts a fault in force. Where several match, the oldest applies.
func (s *Server) Inject(f Fault) *Injection {
	defer s.write()()
	f.Header = f.Header.Clone()
	in := &Injection{s: s, fault: f, random: rand.New(rand.NewPCG(f.Seed, 0))}
	s.faults = append(s.faults, in)
	return in
}

// Hits is the number of requests that the fault has failed.
func (in *Injection) Hits() int {
	defer in.s.read()()
	return in.hits
}

// Remove ends the fault.
func (in *Injection) Remove() {
	defer in.s.write()()
	in.removed = true
}

// strikes counts the request, and reports whether it is to fail.
func (in *Injection) strikes(x *Exchange) bool {
	f := in.fault
	matches, _ := path.Match(f.Path, x.Path) // a malformed pattern matches nothing
	if f.Path == "" {
		matches = x.Protocol == REST || x.Protocol == GraphQL
	}
	if !matches || in.removed || (f.Times > 0 && in.hits >= f.Times) ||
		cmp.Or(f.Method, x.Method) != x.Method || !bytes.Contains(x.RequestBody, []byte(f.Contains)) {
		return false
	}
	in.seen++
	if in.seen <= f.Skip || (f.Probability > 0 && in.random.Float64() >= f.Probability) {
		return false
	}
	in.hits++
	return true
}

// answer replaces the exchange's response. It needs no lock.
func (f Fault) answer(x *Exchange) {
	for _, name := range []string{"ETag", "Link", "Location"} {
		x.ResponseHeader.Del(name)
	}
	status := cmp.Or(f.Status, http.StatusInternalServerError)
	x.reply(failure(status, cmp.Or(f.Message, http.StatusText(status))))
	if f.Body != "" {
		x.ResponseBody = []byte(f.Body)
	}
	for name, values := range f.Header {
		x.ResponseHeader[http.CanonicalHeaderKey(name)] = values
	}
	if f.Drop {
		x.Status, x.ResponseBody = 0, nil
	}
}
