package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

const (
	partConnection = "connection"
	// lookupTime is how much of the 3 s that Slack waits for an ack may go to
	// looking things up.
	lookupTime = 2 * time.Second
	maxFrame   = 16 << 20
)

var errSilent = &source.Fault{Err: errors.New("slack: the connection went silent, so a new one is being opened"), Fix: "If this repeats, check for a proxy or firewall that drops WebSockets."}

// listen keeps a connection open and handles its events one at a time.
func (r *session) listen(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	line := &line{client: r.client}
	defer line.close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	socket := socketmode.New(r.client.api, socketmode.OptionPingInterval(r.cfg.Silence), socketmode.OptionReadLimit(maxFrame), socketmode.OptionDialer(line.dialer()))
	ended := make(chan error, 1)
	wg.Go(func() { ended <- socket.RunContext(ctx) })
	for {
		var next socketmode.Event
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-ended:
			return classify(openMethod, err)
		case next = <-socket.Events:
		}
		switch data := next.Data.(type) {
		case *slack.ConnectingEvent:
			// Slack replaces a connection every few hours, which is no fault.
			if data.ConnectionCount > 0 && data.Attempt == 1 && line.endedSilent(r.cfg.Silence) {
				r.health(ctx, partConnection, errSilent)
			}
		case *slack.ConnectionErrorEvent:
			err := classify(openMethod, data.ErrorObj)
			if source.IsPermanent(err) {
				return err
			}
			r.health(ctx, partConnection, err)
		case *socketmode.ErrorBadMessage:
			// slack-go refuses some sound messages, for a part that it doesn't know.
			var envelope struct {
				ID      string          `json:"envelope_id"`
				Payload json.RawMessage `json:"payload"`
			}
			if decode(data.Message, &envelope) == nil {
				r.receive(ctx, socket, envelope.ID, envelope.Payload)
			}
		default:
			if next.Type == socketmode.EventTypeHello {
				r.health(ctx, partConnection, nil)
				r.reader.Missed()
			} else if next.Request != nil {
				r.receive(ctx, socket, next.Request.EnvelopeID, next.Request.Payload)
			}
		}
	}
}

// event is a message or app_mention event.
type event struct {
	message
	Type     string   `json:"type"`
	Channel  string   `json:"channel"`
	Changed  *message `json:"message"`
	Previous *message `json:"previous_message"`
	Deleted  ts       `json:"deleted_ts"`
}

// recalled returns the message that the event says was deleted, if any.
func (e *event) recalled() ts {
	if e.Changed != nil && e.Changed.deleted() {
		return e.Changed.TS
	}
	return e.Deleted
}

// receive stores what an envelope holds, and only then acknowledges it. One that
// holds nothing readable is acknowledged too, since a retry would be the same.
func (r *session) receive(ctx context.Context, socket *socketmode.Client, envelope string, payload []byte) {
	var body struct{ Event event }
	if err := decode(payload, &body); err != nil {
		r.log.Warn("an unreadable Slack envelope was skipped", "envelope", source.Clip(envelope, 80))
	}
	if gone := body.Event.recalled(); gone.valid() && r.recall(ctx, body.Event.Channel, gone) != nil {
		return
	}
	if triggers := r.heard(ctx, &body.Event); len(triggers) > 0 {
		if r.reader.Receive(ctx, triggers, isDirect(body.Event.Channel)) != nil {
			return
		}
	}
	if envelope == "" {
		return
	}
	// While the connection is down nothing takes acks, and Slack will retry.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := socket.AckCtx(ctx, envelope, nil); err != nil {
		r.log.Debug("a Slack envelope was not acknowledged", "error", err)
	}
}

// heard returns the Triggers to store for an event.
func (r *session) heard(ctx context.Context, e *event) []source.Trigger {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	chat := e.Channel
	switch {
	case !idPattern.MatchString(chat), e.Type != "message" && e.Type != "app_mention":
		return nil
	case e.Subtype == "message_changed":
		if m := e.Changed; m != nil && m.spoken() && m.Edited.TS != "" && e.Previous != nil && r.self.addresses(chat, m) && !r.self.addresses(chat, e.Previous) {
			return []source.Trigger{r.edit(ctx, r.self, chat, m)}
		}
		return nil
	case !e.spoken(), e.Edited.TS != "": // only message_changed says what an edit added
		return nil
	}
	t := r.trigger(ctx, r.self, chat, &e.message)
	return append(r.overtaken(ctx, chat, &e.message, t.IsStop()), t)
}

// overtaken returns the messages before m in its thread that a catch-up has yet
// to reach, so that a stop isn't stored ahead of the request that it stops. For a
// top-level stop or direct message, they are the chat's. If they can't be had in
// time, they come with the catch-up.
func (r *session) overtaken(ctx context.Context, chat string, m *message, stop bool) []source.Trigger {
	root := m.root()
	if root == m.TS {
		root = ""
	}
	if root == "" && !isDirect(chat) && !stop || !r.reader.Behind(chat) {
		return nil
	}
	cursor := r.reader.Cursor(chat)
	thread, _ := r.client.messages(ctx, chat, root, tsOf(cursor.After))
	return r.unseen(ctx, cursor, slices.DeleteFunc(thread, func(other *message) bool { return !m.TS.after(other.TS) }))
}

// line dials for slack-go and watches its connections, since slack-go doesn't
// say why one ended, and neither paces reconnects nor cancels a handshake.
type line struct {
	client *Client
	// quiet is how long the last connection had read nothing when it ended.
	quiet atomic.Int64

	mu     sync.Mutex
	conn   net.Conn
	closed bool
}

func (l *line) dialer() *websocket.Dialer {
	d := chatkit.Dialer(l.client.http, requestTimeout)
	dial := d.NetDialContext
	d.NetDialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := l.client.pace(ctx, "connecting", 10*time.Second, 5); err != nil {
			return nil, err
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.conn = conn
		if l.closed {
			return nil, cmp.Or(conn.Close(), net.ErrClosed)
		}
		return &watched{Conn: conn, line: l}, nil
	}
	return d
}

func (l *line) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.conn != nil {
		_ = l.conn.Close() // slack-go may have closed it
	}
}

// endedSilent allows for the time that the last frame took to handle.
func (l *line) endedSilent(silence time.Duration) bool {
	return time.Duration(l.quiet.Swap(0)) > silence/2
}

type watched struct {
	net.Conn
	line *line
}

func (w *watched) Read(p []byte) (int, error) {
	began := time.Now()
	n, err := w.Conn.Read(p)
	if errors.Is(err, net.ErrClosed) {
		w.line.quiet.Store(int64(time.Since(began)))
	}
	return n, err
}
