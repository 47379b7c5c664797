package github_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/source/github"
)

// network is a listener whose connections can be lost without being closed.
type network struct {
	net.Listener
	changes atomic.Int64
}

type link struct {
	net.Conn
	network *network
	made    int64
}

func (n *network) Accept() (net.Conn, error) {
	conn, err := n.Listener.Accept()
	return link{Conn: conn, network: n, made: n.changes.Load()}, err
}

func (l link) Write(p []byte) (int, error) {
	if l.made != l.network.changes.Load() {
		return len(p), nil
	}
	return l.Conn.Write(p)
}

func TestCase39_SilentConnectionIsReplaced(t *testing.T) {
	for _, protocol := range []int{1, 2} {
		t.Run(fmt.Sprint("HTTP/", protocol), func(t *testing.T) {
			t.Parallel()
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprintf(w, `{"id": %d}`, r.ProtoMajor)
			}))
			wire := &network{Listener: server.Listener}
			server.Listener = wire
			server.EnableHTTP2 = protocol == 2
			server.StartTLS()
			defer server.Close()
			client := must(github.NewClient(github.ClientConfig{APIURL: server.URL, Token: "a", HTTPClient: server.Client(), Timeout: time.Second}))

			// Callers that give up early keep the connection busy, and never see the client's own time-out.
			reachable := func() bool {
				for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
					ctx, cancel := context.WithCancel(t.Context())
					timer := time.AfterFunc(900*time.Millisecond, cancel)
					user, _, err := client.REST().Users.Get(ctx, "")
					timer.Stop()
					cancel()
					if err == nil {
						return user.GetID() == int64(protocol)
					}
				}
				return false
			}
			if !reachable() {
				t.Fatal("the server was not reached with that protocol")
			}
			wire.changes.Add(1)
			if !reachable() {
				t.Error("the client kept to the silent connection")
			}
		})
	}
}
