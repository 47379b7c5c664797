package slacktest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

// backlog is how many frames wait for a slow client before more are lost.
const backlog = 4096

type conn struct {
	ws     *websocket.Conn
	frames chan []byte
	silent atomic.Bool
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	var valid bool
	s.locked(func() {
		ticket := r.URL.Query().Get("ticket")
		if valid = s.tickets[ticket] && !s.closed; valid {
			delete(s.tickets, ticket)
			s.wg.Add(1)
		}
	})
	if !valid {
		http.Error(w, "the ticket is unknown or used", http.StatusUnauthorized)
		return
	}
	defer s.wg.Done()
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	ws, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer ws.Close()
	c, done := &conn{ws: ws, frames: make(chan []byte, backlog)}, make(chan struct{})
	defer close(done)
	s.locked(func() {
		s.conns, s.opened, valid = append(s.conns, c), s.opened+1, !s.closed
		c.frames <- encode(object{"type": "hello", "num_connections": len(s.conns), "connection_info": object{"app_id": "A0TERN"}})
	})
	defer s.locked(func() { s.conns = slices.DeleteFunc(s.conns, func(other *conn) bool { return other == c }) })
	s.wg.Go(func() { c.write(done, s.cfg.PingEvery) })
	for valid {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		if ws.ReadJSON(&ack) != nil {
			return
		}
		s.locked(func() {
			if ts, ok := s.unacked[ack.ID]; ok {
				s.acked[ts]++
				delete(s.unacked, ack.ID)
			}
		})
	}
}

func (c *conn) write(done <-chan struct{}, pingEvery time.Duration) {
	ping := time.NewTicker(pingEvery)
	defer ping.Stop()
	for {
		kind, frame := websocket.TextMessage, []byte(nil)
		select {
		case <-done:
			return
		case frame = <-c.frames:
		case <-ping.C:
			kind = websocket.PingMessage
		}
		if !c.silent.Load() && c.ws.WriteMessage(kind, frame) != nil {
			return
		}
	}
}

func encode(o object) []byte {
	data, err := json.Marshal(o)
	if err != nil {
		panic("slacktest: a Message's Blocks, Attachments or Metadata is not JSON: " + err.Error())
	}
	return data
}

// send gives a frame to one connection, the newest.
func (s *Server) send(frame []byte) {
	if len(s.conns) == 0 {
		return
	}
	select {
	case s.conns[len(s.conns)-1].frames <- frame:
	default:
	}
}

func (s *Server) announce(m *Message) {
	s.deliver(m, "message", 0)
	if strings.Contains(m.Text, Mention) && !strings.HasPrefix(m.Channel, "D") {
		s.deliver(m, "app_mention", 0)
	}
}

func (s *Server) deliver(m *Message, eventType string, retry int) {
	event := s.wire(m)
	event["type"] = eventType
	s.push(m.Channel, m.TS, retry, event)
}

func (s *Server) push(channel, ts string, retry int, event object) {
	c := s.channel(channel)
	if !c.joined() {
		return
	}
	if event["channel"], event["event_ts"] = channel, event["ts"]; event["type"] == "message" {
		event["channel_type"] = c.kind().event
	}
	s.envelopes++
	id := fmt.Sprintf("envelope-%d", s.envelopes)
	s.unacked[id] = ts
	s.send(encode(object{
		"type": "events_api", "envelope_id": id, "accepts_response_payload": false, "retry_attempt": retry,
		"payload": object{"type": "event_callback", "team_id": TeamID, "api_app_id": "A0TERN", "event_id": fmt.Sprintf("Ev%d", s.envelopes), "event": event},
	}))
}

// Deliver sends one event for m: "message" or "app_mention", as a first attempt
// or as the given retry. The Server never retries by itself.
func (s *Server) Deliver(m Message, eventType string, retry int) {
	s.locked(func() { s.deliver(&m, eventType, retry) })
}

// SendRaw sends one text frame as it is.
func (s *Server) SendRaw(frame string) { s.locked(func() { s.send([]byte(frame)) }) }

// Acks returns how many of the envelopes about m were acknowledged.
func (s *Server) Acks(m Message) (n int) {
	s.locked(func() { n = s.acked[m.TS] })
	return n
}

// Connections returns how many connections are open, and how many ever were.
func (s *Server) Connections() (open, total int) {
	s.locked(func() { open, total = len(s.conns), s.opened })
	return open, total
}

// Silence makes the open connections send nothing more, not even pings, without
// closing them. Later connections work.
func (s *Server) Silence() { s.eachConn(func(c *conn) { c.silent.Store(true) }) }

// Drop cuts the open connections.
func (s *Server) Drop() { s.eachConn(func(c *conn) { _ = c.ws.Close() }) }

// Refresh asks the client to reconnect, as Slack does every few hours.
func (s *Server) Refresh() { s.SendRaw(`{"type":"disconnect","reason":"refresh_requested"}`) }

func (s *Server) eachConn(f func(*conn)) {
	s.locked(func() {
		for _, c := range s.conns {
			f(c)
		}
	})
}
