package panel_test

import (
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/superagent/panel"
)

func TestStrangersSeeAndChangeNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	session, _, _ := strings.Cut(w.send("GET", panel.Link("", token), "").header.Get("Set-Cookie"), ";")
	name, value, _ := strings.Cut(session, "=")
	requests := [][3]string{
		{"POST", "/do/pause"}, {"POST", "/do/stop", "id=" + w.working}, {"POST", "/do/dismiss", "id=" + w.stuck.Key}, {"POST", "/prefer", "lang=zh"},
		{"POST", "/api/commands/pause", "{}"}, {"POST", "/api/commands/stop", `{"id":"` + w.working + `"}`},
	}
	for _, path := range append(w.pages(), "/api/status", "/api/tickets", "/metrics", "/events", "/cases.yaml", "/assets/panel.js", "/nowhere", "/?token="+token, "/?code="+token, "/?code=", "/?code="+value, panel.Link("", token+"x")) {
		requests = append(requests, [3]string{"GET", path})
	}
	before := must(w.Status(t.Context()))
	for who, headers := range map[string][]string{
		"no token":              nil,
		"an empty token":        {"Authorization", "Bearer "},
		"a wrong token":         {"Authorization", "Bearer " + token + "x"},
		"a wrong cookie":        {"Cookie", name + "=" + token},
		"the cookie as a token": {"Authorization", "Bearer " + value},
		"another origin":        {"Cookie", session, "Origin", "https://other.example"},
		"another port":          {"Cookie", session, "Origin", "http://127.0.0.1:1"},
		"an opaque origin":      {"Cookie", session, "Origin", "null"},
		"another site's image":  {"Cookie", session, "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "image"},
		"another host":          {"Authorization", "Bearer " + token, "Host", "localhost.other.example"},
	} {
		answers := map[string]bool{}
		for _, r := range requests {
			resp := w.send(r[0], r[1], r[2], headers...)
			if answers[resp.body] = true; resp.status != 401 && resp.status != 403 || resp.header.Get("Set-Cookie") != "" {
				t.Errorf("%s: %s %s: status %d, headers %v", who, r[0], r[1], resp.status, resp.header)
			}
		}
		if len(answers) != 1 {
			t.Errorf("%s: the refusals differ: %v", who, answers)
		}
	}
	if diff := cmp.Diff(before, must(w.Status(t.Context()))); diff != "" {
		t.Error(diff)
	}
	if resp := w.send("GET", "/healthz", ""); resp.status != 200 || resp.body != "ok\n" {
		t.Errorf("health: %+v", resp)
	}
}

func TestLinkSignsIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, func(c *panel.Config) { c.Hosts = []string{"agent.example"} })
	resp := w.send("GET", strings.Replace(panel.Link("", token), "/?", "/tickets?stage=idle&", 1), "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document")
	cookie := must(http.ParseSetCookie(resp.header.Get("Set-Cookie")))
	if resp.header.Get("Location") != cookie.Path+"/tickets?stage=idle" || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode ||
		!strings.HasPrefix(cookie.Path, prefix+"/") || strings.Contains(cookie.Raw, token) {
		t.Errorf("signing in gave %v", resp.header)
	}
	session := cookie.Name + "=" + cookie.Value
	for path, want := range map[string]int{"/": 200, "/assets/panel.css": 200, "/api/status": 401, "/metrics": 401, "/nowhere": 404, "x": 404} {
		resp := w.send("GET", strings.TrimPrefix(cookie.Path, prefix)+path, "", "Cookie", session, "Host", "Agent.example:443")
		if resp.status != want {
			t.Errorf("%s with the cookie: status %d, want %d", path, resp.status, want)
		}
		wantText(t, resp.header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
	}
}

// home returns the path below the prefix at which browsers read the pages.
func (w *world) home() string {
	w.t.Helper()
	return strings.TrimPrefix(must(http.ParseSetCookie(w.send("GET", panel.Link("", token), "").header.Get("Set-Cookie"))).Path, prefix)
}

func TestLinksWorkOnceAndSessionsExpire(t *testing.T) {
	t.Parallel()
	cfg := panel.Config{Engine: newWorld(t).Engine, Token: token}
	synctest.Test(t, func(t *testing.T) {
		handler := must(panel.New(cfg))
		visit := func(address string, cookies ...*http.Cookie) *httptest.ResponseRecorder {
			req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost"+address, nil)
			for _, c := range cookies {
				req.AddCookie(c)
			}
			resp := httptest.NewRecorder()
			handler.ServeHTTP(resp, req)
			return resp
		}
		want := func(what string, status int, resp *httptest.ResponseRecorder) {
			if resp.Code != status {
				t.Errorf("%s: status %d, want %d", what, resp.Code, status)
			}
		}
		link := panel.Link("", token)
		session := must(http.ParseSetCookie(visit(link).Header().Get("Set-Cookie")))
		page := session.Path + "/assets/panel.css"
		want("a used link", 401, visit(link))
		time.Sleep(time.Second)
		handler = must(panel.New(cfg))
		want("a used link after a restart", 401, visit(link))
		want("a session after a restart", 200, visit(page, session))
		unused := panel.Link("", token)
		time.Sleep(time.Hour)
		want("an old link", 401, visit(unused))
		time.Sleep(23 * time.Hour)
		want("an old session", 401, visit(page, session))
	})
}

func TestAnotherPortGetsNoKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if len(r.Cookies()) > 0 {
			t.Errorf("%s was sent %v", r.URL, r.Cookies())
		}
	}))
	defer other.Close()
	browser := &http.Client{Jar: must(cookiejar.New(nil))}
	for _, address := range []string{panel.Link(w.url, token), other.URL, other.URL + prefix + "/tickets"} {
		resp, err := browser.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)))
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", address, resp.Status)
		}
	}
}

func TestRedirectsStayInThePanel(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for from, want := range map[string]string{
		"/tickets?stage=idle": "/tickets?stage=idle", "//other.example/": "/", `/\other.example`: "/", "/../../other": "/",
	} {
		if got := w.as("POST", "/prefer", "theme=dark", "Referer", w.url+w.home()+from).header.Get("Location"); got != prefix+w.home()+want {
			t.Errorf("from %s: sent to %s, want %s", from, got, prefix+want)
		}
	}
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	huge := strings.Repeat("x", panel.MaxBody+1)
	for _, c := range []struct {
		method, path, body string
		status             int
		says               string
	}{
		{"POST", "/do/answer", "text=" + huge, 413, "too large"},
		{"POST", "/api/commands/answer", `{"text":"` + huge + `"}`, 413, "too large"},
		{"POST", "/api/commands/stop", `{"ticket":"x"}`, 400, "unknown field"},
		{"POST", "/api/commands/stop", `{}`, 404, "not found"},
		{"POST", "/api/commands/launch", `{}`, 404, "launch"},
		{"POST", "/do/answer", "id=gone&text=" + url.QueryEscape("my long answer"), 404, "my long answer"},
		{"POST", "/do/retry", "id=" + w.working, 409, "nothing to retry"},
		{"POST", "/demo", "person=x&text=y", 404, ""},
		{"GET", "/do/pause", "", 405, ""},
		{"GET", "/tickets?stage=done", "", 400, "none of"},
		{"GET", "/api/tickets?limit=501", "", 400, "500"},
		{"GET", "/api/decisions?before=x", "", 400, "whole numbers"},
		{"GET", "/search?q=" + huge[:panel.MaxSearch+1], "", 400, "at most"},
		{"GET", "/cases.yaml", "", 400, "mark one first"},
	} {
		if resp := w.as(c.method, c.path, c.body); resp.status != c.status || !strings.Contains(resp.body, c.says) {
			t.Errorf("%s %.40s: status %d, want %d with %q:\n%.300s", c.method, c.path, resp.status, c.status, c.says, resp.body)
		}
	}
	for _, cfg := range []panel.Config{{Token: token}, {Engine: w.Engine, Token: "short"}, {Engine: w.Engine, Token: token, Prefix: "/{x}"}} {
		if _, err := panel.New(cfg); err == nil {
			t.Errorf("New took %+v", cfg)
		}
	}
}
