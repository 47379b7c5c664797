package feishu

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/gorilla/websocket"
	larkevent "github.com/larksuite/oapi-sdk-go/v3/event"
	larkws "github.com/larksuite/oapi-sdk-go/v3/ws"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

const (
	messageEvent = "im.message.receive_v1"
	// steady is how long a connection must last to clear the count of failures.
	steady = time.Minute
)

// stayConnected connects, and again whenever the connection ends. The SDK's own
// reconnection is off: it waits minutes, and hides why it lost the connection.
func (r *run) stayConnected(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; failures++ {
		began := time.Now()
		err := r.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > steady {
			failures = 0
		}
		r.sink.Health("connection", err)
		chatkit.Sleep(ctx, backoff(r.retry, failures, nil))
	}
}

// connect holds one connection, and returns why it ended.
func (r *run) connect(ctx context.Context) error {
	cfg := r.client.cfg
	handler := newDispatcher().OnCustomizedEvent(messageEvent, func(_ context.Context, e *larkevent.EventReq) error {
		return r.receive(ctx, e.Body)
	})
	httpClient := *cfg.HTTPClient
	httpClient.Timeout = requestTimeout
	dialer, release := newDialer(ctx, cfg.HTTPClient)
	defer release()
	r.mu.Lock()
	if r.settled == nil {
		r.settled = make(chan struct{})
	}
	r.mu.Unlock()
	conn := larkws.NewClient(cfg.AppID, cfg.AppSecret,
		larkws.WithDomain(cfg.BaseURL), larkws.WithHttpClient(&httpClient), larkws.WithWebSocketDialer(dialer),
		larkws.WithEventHandler(handler), larkws.WithLogger(sdkLogger{r.Source}), larkws.WithAutoReconnect(false),
		larkws.WithOnReady(func() {
			r.sink.Health("connection", nil)
			r.askCatchUp()
		}),
	)
	defer stopJanitor(conn)
	return r.lost(conn.Start(ctx))
}

// newDialer returns a dialer with the HTTP client's proxy and certificates.
// Until release is called, the end of ctx interrupts its handshake.
func newDialer(ctx context.Context, client *http.Client) (d *websocket.Dialer, release func()) {
	ctx, release = context.WithCancel(ctx)
	d = chatkit.Dialer(client, requestTimeout)
	dial := d.NetDialContext
	d.NetDialContext = func(attempt context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(attempt, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
	return d, release
}

// lost explains the end of a connection.
func (s *Source) lost(cause error) error {
	err := errors.New("feishu: the long connection is down: " + s.scrub(fmt.Sprint(cause)))
	refusal, refused := errors.AsType[*larkws.ClientError](cause)
	timeout, isNet := errors.AsType[net.Error](cause)
	switch {
	case refused && refusal.Code == larkws.ExceedConnLimit:
		return source.Permanent(err, "Stop the other programs that connect as this app.")
	case refused:
		return source.Permanent(err, "Check the app's secret, that it is a self-built app, and that no other program connects as it.")
	case isNet && timeout.Timeout():
		return &source.Fault{Err: err, Fix: "Feishu went silent. The connection is being reopened; if this lasts, check the network."}
	}
	return &source.Fault{Err: err, Fix: "The connection is being reopened; if this lasts, check the network."}
}

var queryPattern = regexp.MustCompile(`(://[^\s?]*)\?\S*`)

// scrub removes the secret from the SDK's text, and the query of any address,
// which for the connection holds a ticket.
func (s *Source) scrub(text string) string {
	return source.Clip(queryPattern.ReplaceAllString(s.client.redact(text), "$1"), 600)
}

// sdkLogger passes the SDK's lines to slog, at lower levels, since the Source
// reports what matters itself. Its debug lines quote whole messages and are
// dropped.
type sdkLogger struct{ s *Source }

func (sdkLogger) Debug(context.Context, ...any) {}

func (l sdkLogger) Info(ctx context.Context, args ...any) { l.log(ctx, slog.LevelDebug, args) }

func (l sdkLogger) Warn(ctx context.Context, args ...any) { l.log(ctx, slog.LevelDebug, args) }

func (l sdkLogger) Error(ctx context.Context, args ...any) { l.log(ctx, slog.LevelWarn, args) }

func (l sdkLogger) log(ctx context.Context, level slog.Level, args []any) {
	if ctx.Err() == nil {
		l.s.log.Log(ctx, level, "Lark SDK: "+l.s.scrub(fmt.Sprint(args...)))
	}
}
