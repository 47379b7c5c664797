// Package chatkit holds what the Sources for chat services have in common.
package chatkit

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/websocket"

	"github.com/superagent/superagent/source"
)

const defaultWindow = 50

// EarlierAge is how long before a request a message may be, and still come with it.
const EarlierAge = 24 * time.Hour

// Window cuts a Thread's messages, oldest first, down to the first and the
// latest that w has room for.
func Window[M any](messages []M, w source.Window) []M {
	if extra := len(messages) - cmp.Or(max(w.Limit, 0), defaultWindow); extra > 0 {
		return slices.Delete(messages, 1, 1+extra)
	}
	return messages
}

// Dialer returns a WebSocket dialer with the HTTP client's proxy, certificates
// and way of dialing. Its NetDialContext is never nil.
func Dialer(client *http.Client, handshake time.Duration) *websocket.Dialer {
	d := &websocket.Dialer{Proxy: http.ProxyFromEnvironment, HandshakeTimeout: handshake, NetDialContext: new(net.Dialer).DialContext}
	if t, ok := client.Transport.(*http.Transport); ok {
		d.Proxy = t.Proxy
		d.TLSClientConfig = t.TLSClientConfig.Clone()
		if d.TLSClientConfig != nil {
			d.TLSClientConfig.NextProtos = nil // a WebSocket needs HTTP/1.1
		}
		if t.DialContext != nil {
			d.NetDialContext = t.DialContext
		}
	}
	return d
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Backoff returns the pause after the given number of failures in a row.
func Backoff(base time.Duration, failures int, err error) time.Duration {
	const passing, lasting = 6, 10 // doublings: from 1 s, about one and 17 minutes
	fault, _ := source.FaultOf(err)
	limit := passing
	if fault.Permanent {
		limit = lasting
	}
	return max(base<<min(failures, limit), fault.RetryAfter)
}
