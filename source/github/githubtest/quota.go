package githubtest

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	coreResource    = "core"
	graphQLResource = "graphql"
)

// Quota is one user's primary rate limit in the present hour.
type Quota struct {
	Limit, Used int
	Reset       time.Time
}

// QuotaUsed counts the REST and GraphQL requests that have cost anyone quota.
// It never resets. An authenticated 304 and /rate_limit are free.
func (s *Server) QuotaUsed() int {
	defer s.read()()
	return s.quotaUsed
}

// Quota is the user's REST quota. GraphQL is counted apart.
func (u *User) Quota() Quota {
	defer u.s.read()()
	return *u.quota(coreResource)
}

// SetQuota leaves the user this many REST requests until reset, by the server's clock.
func (u *User) SetQuota(remaining int, reset time.Time) {
	defer u.s.write()()
	q := u.quota(coreResource)
	q.Used, q.Reset = q.Limit-remaining, reset
}

// quota is the present window. Anonymous requests get a new one each time.
func (s *Server) quota(u *User, resource string) *Quota {
	if u == nil {
		return &Quota{Limit: 60, Reset: s.now().Add(time.Hour)}
	}
	return u.quota(resource)
}

func (u *User) quota(resource string) *Quota {
	if q := u.quotas[resource]; q == nil || !u.s.now().Before(q.Reset) {
		u.quotas[resource] = &Quota{Limit: u.s.cfg.RateLimit, Reset: u.s.now().Add(time.Hour)}
	}
	return u.quotas[resource]
}

func (q Quota) json() object {
	return object{"limit": q.Limit, "used": q.Used, "remaining": q.Limit - q.Used, "reset": q.Reset.Unix()}
}

func (q Quota) setHeaders(h http.Header, resource string) {
	h.Set("X-RateLimit-Limit", strconv.Itoa(q.Limit))
	h.Set("X-RateLimit-Used", strconv.Itoa(q.Used))
	h.Set("X-RateLimit-Remaining", strconv.Itoa(q.Limit-q.Used))
	h.Set("X-RateLimit-Reset", strconv.FormatInt(q.Reset.Unix(), 10))
	h.Set("X-RateLimit-Resource", resource)
}

// exhausted answers a call whose quota is spent. GraphQL does so with status 200.
func (c *call) exhausted() reply {
	message := fmt.Sprintf("API rate limit exceeded for user ID %d.", c.s.orGhost(c.user).id)
	if c.x.Protocol == GraphQL {
		return graphQLFailure("RATE_LIMITED", message)
	}
	return failure(http.StatusForbidden, message)
}

// tooFast reports whether a call passes a secondary limit, and counts it if not.
func (c *call) tooFast() bool {
	u := c.user
	if !c.s.cfg.SecondaryLimits || u == nil {
		return false
	}
	olderThan := func(d time.Duration) func(time.Time) bool {
		return func(t time.Time) bool { return c.x.Time.Sub(t) >= d }
	}
	at := slices.IndexFunc(endpoints, func(e endpoint) bool { return e.matcher().MatchString(c.x.Method + " " + c.x.Path) })
	calls := slices.DeleteFunc(u.calls[at], olderThan(time.Minute))
	if u.calls == nil {
		u.calls = map[int][]time.Time{}
	}
	u.calls[at] = calls
	u.writes = slices.DeleteFunc(u.writes, olderThan(time.Hour))
	lastMinute := slices.DeleteFunc(slices.Clone(u.writes), olderThan(time.Minute))
	rest := c.x.Protocol == REST
	writes := rest && c.x.Method != http.MethodGet || !rest && bytes.Contains(c.x.RequestBody, []byte(`"mutation`))
	if rest && len(calls) >= 900 || writes && (len(lastMinute) >= 80 || len(u.writes) >= 500) {
		return true
	}
	u.calls[at] = append(calls, c.x.Time)
	if writes {
		u.writes = append(u.writes, c.x.Time)
	}
	return false
}

func getRateLimit(c *call) reply {
	if c.s.cfg.RateLimit < 0 {
		return failure(http.StatusNotFound, "Rate limiting is not enabled.")
	}
	of := func(resource string) object { return c.s.quota(c.user, resource).json() }
	return ok(object{"rate": of(coreResource), "resources": object{
		"core": of(coreResource), "graphql": of(graphQLResource), "search": of("search"),
	}})
}
