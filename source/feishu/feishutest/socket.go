package feishutest

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	larkws "github.com/larksuite/oapi-sdk-go/v3/ws"
)

// ticket is the secret in the connection's address.
const ticket = "connection-ticket-for-tests"

type conn struct {
	socket  *websocket.Conn
	writing sync.Mutex
	// These are guarded by the Server's lock.
	silent  bool
	pending map[string]*Message // by frame
}

func (c *conn) write(f *larkws.Frame) {
	data, _ := f.Marshal() // it has no way to fail
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.WriteMessage(websocket.BinaryMessage, data) // the reader sees a broken connection
}

func (s *Server) clientConfig() object {
	return object{"ReconnectCount": -1, "ReconnectInterval": 1, "ReconnectNonce": 0, "PingInterval": int(s.cfg.PingInterval / time.Second)}
}

func (s *Server) discover(r *call) answer {
	var app struct{ AppID, AppSecret string }
	if json.Unmarshal(r.body, &app) != nil || app.AppID != AppID || app.AppSecret != AppSecret {
		return refuse(http.StatusOK, 1000040345, "app_id or app_secret is invalid")
	}
	address := "ws" + strings.TrimPrefix(s.url, "http") + "/ws/v2?device_id=1&service_id=1&ticket=" + ticket
	return data(object{"URL": address, "ClientConfig": s.clientConfig()})
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("ticket") != ticket {
		http.Error(w, "wrong ticket", http.StatusForbidden)
		return
	}
	c := &conn{pending: map[string]*Message{}}
	// The lock spans the handshake, so that no event falls between the client's
	// seeing it and the connection's being listed.
	s.locked(func() {
		if s.closed {
			return
		}
		if c.socket, _ = new(websocket.Upgrader).Upgrade(w, r, nil); c.socket != nil { // it answers a failure itself
			s.conns = append(s.conns, c)
			s.serving.Go(func() { s.listen(c) })
		}
	})
}

// listen answers pings and records acknowledgements until the connection ends.
func (s *Server) listen(c *conn) {
	defer c.socket.Close()
	defer s.locked(func() { s.conns = slices.DeleteFunc(s.conns, func(other *conn) bool { return other == c }) })
	for {
		var f larkws.Frame
		if _, raw, err := c.socket.ReadMessage(); err != nil || f.Unmarshal(raw) != nil {
			return
		}
		var pong bool
		s.locked(func() {
			pong = !c.silent && f.Method == int32(larkws.FrameTypeControl)
			id := larkws.Headers(f.Headers).GetString(larkws.HeaderMessageID)
			var ack larkws.Response
			if m := c.pending[id]; m != nil && json.Unmarshal(f.Payload, &ack) == nil {
				m.acks = append(m.acks, ack.StatusCode)
				delete(c.pending, id)
			}
		})
		if pong {
			f.Headers, f.Payload = []larkws.Header{{Key: larkws.HeaderType, Value: string(larkws.MessageTypePong)}}, []byte(encode(s.clientConfig()))
			c.write(&f)
		}
	}
}

// push sends an event to one connection at random.
func (s *Server) push(payload string, m *Message) {
	var c *conn
	var id string
	s.locked(func() {
		if len(s.conns) == 0 {
			return
		}
		if chosen := s.conns[rand.N(len(s.conns))]; !chosen.silent {
			c, id = chosen, s.id("frame")
			c.pending[id] = m
		}
	})
	if c == nil {
		return
	}
	parts := slices.Collect(slices.Chunk([]byte(payload), cmp.Or(s.cfg.FrameSize, 1<<20)))
	for i, part := range parts {
		c.write(&larkws.Frame{Service: 1, Method: int32(larkws.FrameTypeData), Payload: part, Headers: []larkws.Header{
			{Key: larkws.HeaderType, Value: string(larkws.MessageTypeEvent)}, {Key: larkws.HeaderMessageID, Value: id},
			{Key: larkws.HeaderSum, Value: strconv.Itoa(len(parts))}, {Key: larkws.HeaderSeq, Value: strconv.Itoa(i)},
		}})
	}
}

// Push sends any payload as an event.
func (s *Server) Push(payload string) { s.push(payload, nil) }

// Redeliver pushes the message's event again, under a new event id. The Server
// never does so by itself.
func (m *Message) Redeliver() {
	if m.event != nil {
		m.chat.s.push(m.chat.s.envelope("im.message.receive_v1", m.event), m)
	}
}

func (s *Server) envelope(kind string, event object) string {
	var header object
	s.locked(func() {
		header = object{"event_id": s.id("ev"), "event_type": kind, "create_time": millis(s.now()), "app_id": AppID, "tenant_key": homeTenant}
	})
	return encode(object{"schema": "2.0", "header": header, "event": event})
}

// Acks returns the code of each answer to the message's event: 200 if it was
// received, and 500 if it was not.
func (m *Message) Acks() (codes []int) {
	m.chat.s.locked(func() { codes = slices.Clone(m.acks) })
	return codes
}

// Connections returns how many connections are open and not silent.
func (s *Server) Connections() (n int) {
	s.locked(func() {
		for _, c := range s.conns {
			if !c.silent {
				n++
			}
		}
	})
	return n
}

// Silence makes the open connections send nothing more, without closing them.
func (s *Server) Silence() {
	s.locked(func() {
		for _, c := range s.conns {
			c.silent = true
		}
	})
}

// Disconnect closes the open connections.
func (s *Server) Disconnect() {
	s.locked(func() {
		for _, c := range s.conns {
			_ = c.socket.Close() // it may be closed already
		}
		s.conns = nil
	})
}
