package github

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// scripted returns a function that posts a comment through a Client whose nth
// request is answered in memory.
func scripted(t *testing.T, cfg ClientConfig, answer func(n int, w http.ResponseWriter)) (comment func() error, requests *int) {
	requests = new(int)
	cfg.Token, cfg.APIURL = "token", "http://127.0.0.1"
	cfg.HTTPClient = &http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "hello") {
			t.Errorf("request %d has the body %q", *requests, body)
		}
		w := httptest.NewRecorder()
		answer(*requests, w)
		*requests++
		return w.Result(), nil
	})}
	c, err := NewClient(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return func() error {
		_, _, err := c.REST().Issues.CreateComment(t.Context(), "acme", "kiln", 1, &gh.IssueComment{Body: gh.String("hello")})
		return Classify("comment", err)
	}, requests
}

func TestCase17_WaitsAsLongAsAsked(t *testing.T) {
	date := time.Date(2024, 5, 6, 9, 0, 0, 0, time.UTC)
	spent := func(d time.Duration) map[string]string {
		return map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": fmt.Sprint(date.Add(d).Unix()), "Date": date.Format(http.TimeFormat)}
	}
	for _, status := range []int{403, 429} {
		for _, c := range []struct {
			header             map[string]string
			refusals, requests int
			waited, retryAfter time.Duration
		}{
			{map[string]string{"Retry-After": "7"}, 1, 2, 7 * time.Second, 0},
			{nil, 1, 2, time.Minute, 0},
			{nil, 9, 2, time.Minute, 2 * time.Minute},
			{spent(20 * time.Second), 1, 2, 20 * time.Second, 0},
			{spent(40 * time.Minute), 1, 1, 0, 40 * time.Minute},
		} {
			synctest.Test(t, func(t *testing.T) {
				comment, requests := scripted(t, ClientConfig{}, func(n int, w http.ResponseWriter) {
					if n < c.refusals {
						for name, value := range c.header {
							w.Header().Set(name, value)
						}
						w.WriteHeader(status)
						fmt.Fprint(w, `{"message": "You have exceeded a rate limit."}`)
					}
				})
				start, err := time.Now(), comment()
				fault, known := source.FaultOf(err)
				if time.Since(start) != c.waited || *requests != c.requests || fault.RetryAfter != c.retryAfter || fault.Permanent || known != (err != nil) {
					t.Errorf("%d %+v: waited %s, %d requests, %+v", status, c, time.Since(start), *requests, fault)
				}
			})
		}
	}
}

func TestWritesArePacedOnlyAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		comment, _ := scripted(t, ClientConfig{MaxWait: time.Hour}, func(int, http.ResponseWriter) {})
		start := time.Now()
		for n := 1; n <= 501; n++ {
			want := time.Duration((n-1)/80) * (time.Minute + transit)
			if n == 501 {
				want = time.Hour + transit
			}
			if err := comment(); err != nil || time.Since(start) != want {
				t.Fatalf("write %d went out after %s, want %s: %v", n, time.Since(start), want, err)
			}
		}
	})
}

func TestRedirects(t *testing.T) {
	for status, target := range map[int]string{307: "http://127.0.0.1:9/elsewhere", 301: "/moved"} {
		comment, requests := scripted(t, ClientConfig{}, func(_ int, w http.ResponseWriter) {
			w.Header().Set("Location", target)
			w.WriteHeader(status)
		})
		if err := comment(); !source.IsPermanent(err) || *requests != 1 {
			t.Errorf("%d to %s: %d requests, %v", status, target, *requests, err)
		}
	}
}

func TestCacheDropsWhatIsNoLongerAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const passed, current, other = "/a/b/issues?since=1", "/a/b/issues?since=2", "/a/b/issues/comments?since=1"
		c := newCache(cacheSize, cacheAge)
		for _, key := range []string{passed, current, other} {
			c.put(key, nil, nil)
		}
		time.Sleep(time.Second)
		c.get(current)
		c.retire("/a/b/issues?", time.Now())
		if c.get(passed) != nil || c.get(current) == nil || c.get(other) == nil {
			t.Error("the wrong pages were retired")
		}
		time.Sleep(cacheAge + 1)
		c.get(current)
		if c.put("new", nil, nil); c.get(other) != nil || c.get(current) == nil {
			t.Error("the wrong responses aged out")
		}
	})
}

func TestCacheIsBounded(t *testing.T) {
	c := newCache(3*(entryOverhead+2), cacheAge)
	for _, key := range []string{"a", "b", "c", "a", "d"} {
		c.put(key, nil, []byte("x"))
	}
	if c.get("b") != nil || c.get("a") == nil || c.entries.Len() != 3 {
		t.Errorf("kept %v", c.entries)
	}
	if c.put("a", nil, make([]byte, c.size)); c.get("a") != nil || c.entries.Len() != 2 {
		t.Errorf("after a response that can't fit, kept %v", c.entries)
	}
}

func TestConfiguration(t *testing.T) {
	for api, want := range map[string]string{
		"":                            "https://api.github.com/graphql github.com",
		"https://git.example/api/v3/": "https://git.example/api/graphql git.example",
	} {
		if c, err := NewClient(ClientConfig{APIURL: api, Token: "t\r\n"}); err != nil || c.graphQL+" "+c.web.Host != want {
			t.Errorf("%q: %+v, %v", api, c, err)
		}
	}
	for _, cfg := range []ClientConfig{{}, {Token: "a b"}, {Token: "t", APIURL: "github.com"}} {
		if _, err := NewClient(cfg); err == nil {
			t.Errorf("%+v was accepted", cfg)
		}
	}
	client, _ := NewClient(ClientConfig{Token: "t"})
	for _, repos := range [][]string{nil, {"kiln"}, {"acme/.."}, {"https://github.com/acme/kiln"}} {
		if _, err := NewSource(Config{Client: client, Repositories: repos}); err == nil {
			t.Errorf("%q was accepted", repos)
		}
	}
}
