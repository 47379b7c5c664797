package main_test

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"sync/atomic"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
)

// Temporal is behind a front that wants TLS, a client certificate and an API key,
// and that is no longer there for a heartbeat once the work has begun.
func TestWorkGoesOnWhileALockedTemporalFalters(t *testing.T) {
	t.Parallel()
	f, key := newFleet(t), rand.Text()
	f.startTemporal()
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.address})
	proxy.Transport = transport
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	var strangers atomic.Int64
	var faltering atomic.Bool
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+key:
			strangers.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
		case faltering.Load() && path.Base(r.URL.Path) == "RecordActivityTaskHeartbeat":
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	front.EnableHTTP2, front.TLS = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	front.StartTLS()
	t.Cleanup(front.Close)
	f.writeCertificate(front)
	// With one slot, the node takes no further attempt while it works on the first.
	f.Configure(fmt.Sprintf(`fleet: {slots: 1, timeout: 20s, temporal: {address: %q, api_key_env: TEMPORAL_KEY, cert_file: cert.pem, key_file: key.pem, ca_file: cert.pem}}`, front.Listener.Addr()))
	f.Env = append(f.Env, "TEMPORAL_KEY="+key)

	opened, open := f.gate()
	f.script(func(request string, r llmtest.Request) llmtest.Reply {
		faltering.Store(true)
		<-opened
		return deliver(request, r, "Fixed.")
	})
	f.Run()
	cmd := f.nodeCommand("node-a", "--verbose")
	cmd.Env = append(cmd.Env, "TEMPORAL_KEY="+key)
	node, issue := e2e.Start(t, cmd), f.ask("locked")
	node.AwaitOutput("a heartbeat failed")
	open()
	f.delivered("locked", issue)
	if f.ModelSaw("You were interrupted") {
		t.Error("a failed heartbeat ended the worker")
	}
	if strangers.Load() > 0 || f.ModelSaw(key) {
		t.Errorf("%d calls came without the API key, or a worker saw it", strangers.Load())
	}
}
