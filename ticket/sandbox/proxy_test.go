package sandbox_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

// serveTLS starts a server for *.example.com that the operator trusts.
func (w *world) serveTLS(h http.Handler) *httptest.Server {
	s := httptest.NewTLSServer(h)
	w.Cleanup(s.Close)
	file := w.write("company/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE"} {
		w.Setenv(name, file)
	}
	return s
}

func TestNamedRange(t *testing.T) {
	need(t, "curl")
	port, _ := counting(t, "inside")
	k := newWorld(t).with(sandbox.Config{
		Allow:    []string{"*.Corp.test:" + port, "127.0.0.0/8"},
		Resolver: names{"a.b.corp.test": "127.0.0.1", "corp.test": "127.0.0.1", "evilcorp.test": "127.0.0.1"},
	}, workspace.Config{}).open("t")
	equal(t, k.run("curl -fsS http://a.b.corp.test:"+port+"; curl -fsSp http://A.b.corp.test.:"+port), "insideinside")
	for _, host := range []string{"corp.test", "evilcorp.test"} {
		mentions(t, k.fails("curl -fsS http://"+host+":"+port), "not an allowed host")
	}
}

func TestRegistryLogin(t *testing.T) {
	need(t, "curl")
	w := newWorld(t)
	var leaked sync.Map
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { leaked.Store(r.Header.Get("Authorization"), true) }))
	defer elsewhere.Close()
	handler := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Set-Cookie", "session="+r.Header.Get("Authorization"))
		if r.URL.Path == "/npm/away" {
			http.Redirect(rw, r, elsewhere.URL, http.StatusFound)
			return
		}
		fmt.Fprint(rw, r.Header.Get("Authorization") == "Bearer "+secret, r.Header.Get("X-HTTP-Method-Override"))
	})
	clear := httptest.NewServer(handler)
	defer clear.Close()
	bases := []string{"https://npm.example.com:" + portOf(w.serveTLS(handler)), clear.URL, "http://npm.example.com:" + portOf(clear)}
	c := sandbox.Config{Secrets: &policy.Secrets{}, Allow: []string{"127.0.0.1:" + portOf(elsewhere)}, Resolver: names{"npm.example.com": "127.0.0.1"}}
	for _, base := range bases {
		c.Registries = append(c.Registries, sandbox.Registry{URL: base + "/npm", Token: secret})
	}
	k := w.with(c, workspace.Config{}).open("t")
	for _, base := range bases {
		for request, want := range map[string]string{
			"/npm/@acme%2fkiln": "true", "/npm/a -H X-HTTP-Method-Override:DELETE": "true",
			"/npm/-/npm/v1/security/advisories/bulk -d x": "false",
			"/admin": "false", "/npmx": "false", "/npm/../admin": "false", "/npm/%2e%2e/admin": "false", "/npm/..%3b/admin": "false",
		} {
			if got := k.run("curl -sS --path-as-is " + base + request); got != want {
				t.Errorf("%s%s: got %q, want %q", base, request, got, want)
			}
		}
		if out := k.run("curl -sSiL " + base + "/npm/away; env; cat /sandbox/*.pem"); strings.Contains(out, secret) {
			t.Errorf("%s: the worker saw the token", base)
		}
	}
	if _, anonymous := leaked.Load(""); !anonymous {
		t.Error("the redirect was not followed without the token")
	}
	equal(t, c.Secrets.Redact(secret), policy.Redacted)
}

func TestCompanyProxy(t *testing.T) {
	need(t, "curl")
	w := newWorld(t)
	registry := w.serveTLS(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, "tunnelled") }))
	company := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		if _, password, _ := r.BasicAuth(); password != secret {
			rw.WriteHeader(http.StatusProxyAuthRequired)
			return
		} else if r.Method != http.MethodConnect {
			fmt.Fprint(rw, "relayed ", r.URL)
			return
		}
		far, err := net.Dial("tcp", registry.Listener.Addr().String())
		if err != nil {
			return
		}
		near, _, _ := http.NewResponseController(rw).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); far.Close() }()
		_, _ = io.Copy(near, far)
	}))
	defer company.Close()
	via := url.URL{Scheme: "http", User: url.UserPassword("tern", secret), Host: company.Listener.Addr().String()}
	t.Setenv("HTTPS_PROXY", via.String())
	t.Setenv("HTTP_PROXY", via.String())
	k := w.with(sandbox.Config{Allow: []string{"*.example.com"}, Resolver: names{"inner.example.com": "127.0.0.1"}}, workspace.Config{}).open("t")
	equal(t, k.run("curl -fsS https://go.example.com"), "tunnelled")
	equal(t, k.run("curl -fsS http://go.example.com/x"), "relayed http://go.example.com/x")
	mentions(t, k.fails("curl -fsS https://other.test"), "not an allowed host")
	mentions(t, k.fails("curl -fsS https://inner.example.com"), "not a public address")
	k.fails("env | grep " + secret)
}

func TestBadConfig(t *testing.T) {
	for _, entry := range []string{"", "*", "https://example.com", "example.com/path", "a b", "example.com:0", "example.com:99999", "a.*.com", "*.1", "10.0.0.0/33"} {
		if sandbox.CheckAllow(entry) == nil {
			t.Errorf("%q is allowed", entry)
		}
	}
	for _, c := range []sandbox.Config{{ReadOnly: []string{"relative"}}, {MaxMemory: -1}, {Registries: []sandbox.Registry{{URL: "https://u:" + secret + "@example.com"}}}} {
		if _, err := sandbox.New(c); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("New(%+v) = %v", c, err)
		}
	}
}

func TestCheckGivesTheFix(t *testing.T) {
	w := plain(t)
	s := must(sandbox.New(sandbox.Config{}))(t)
	w.write("bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1")
	t.Setenv("PATH", w.dir+"/bin:/usr/bin:/bin")
	mentions(t, source.Explain(s.Check(t.Context())), "No permissions", "Allow user namespaces", "--no-sandbox")
	t.Setenv("PATH", w.dir)
	mentions(t, source.Explain(s.Check(t.Context())), "apt-get install bubblewrap", "workers.sandbox: false")
}
