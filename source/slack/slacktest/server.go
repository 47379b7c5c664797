// Package slacktest is a Slack workspace on loopback, for tests. It speaks the
// Web API and Socket Mode well enough for the real SDK, keeps state, and injects
// faults. It was written from Slack's documentation and SDKs.
package slacktest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// The tokens that a Server accepts, and the ids of its workspace and its app.
const (
	AppToken = "xapp-1-slacktest-app-token"
	BotToken = "xoxb-slacktest-bot-token"

	TeamID    = "T0ACME"
	BotID     = "B0TERN"
	BotUserID = "U0TERN"
	// Mention is how a message mentions the app, whose name is tern.
	Mention = "<@" + BotUserID + ">"
)

// Config configures a Server. The zero value is ready to use.
type Config struct {
	// Scopes are the bot token's. Nil grants every one that the Server knows.
	Scopes []string
	// PingEvery defaults to 5 s.
	PingEvery time.Duration
	// PageSize caps every listing's pages. It defaults to 200.
	PageSize int
}

// User is an account.
type User struct {
	ID, Name, DisplayName, Email string
	// Team defaults to [TeamID]. Another makes the person an outsider.
	Team         string
	Bot, Deleted bool
}

// Channel is a conversation. An ID that starts with D is a direct one.
type Channel struct {
	ID, Name string
	Private  bool
	// NoThreads has the app's replies in threads refused.
	NoThreads bool
	// Members includes [BotUserID] if the app was added.
	Members []string
}

// File is an uploaded file.
type File struct {
	// ID and Permalink are filled in by the Server.
	ID, Permalink string
	Name, Content string
	// Mimetype defaults to text/plain.
	Mimetype string
	// DownloadURL defaults to one on the Server.
	DownloadURL string
	// Connect makes it a Slack Connect file, of which a message shows only the ID.
	Connect bool
}

// Message is one message. Its Text is mrkdwn.
type Message struct {
	Channel, User, Text string
	// TS defaults to now. ThreadTS makes the message a reply.
	TS, ThreadTS   string
	BotID, Subtype string
	// Blocks, Attachments and Metadata are JSON.
	Blocks, Attachments, Metadata string
	Files                         []File
	Reactions                     []string
	EditedTS                      string
	// Unfurls reports that the app posted this without turning previews off.
	Unfurls bool
}

// Fault makes calls of one Web API method fail.
type Fault struct {
	Method string
	// Channel, if set, limits the Fault to calls about that one.
	Channel string
	// Error is Slack's name for the error. Without it, Status is the HTTP status.
	Error  string
	Status int
	// RetryAfter, in seconds, makes the answer a 429.
	RetryAfter int
	// Applied lets the call take effect before it fails.
	Applied bool
	// Times is how many calls fail. Zero means all, until [Server.Heal].
	Times int
}

// Server is one workspace with one app. It is safe for concurrent use.
type Server struct {
	cfg  Config
	http *httptest.Server
	wg   sync.WaitGroup

	mu        sync.Mutex
	closed    bool
	clock     time.Time
	users     []User
	channels  []Channel
	messages  []*Message
	files     map[string]*File
	faults    []*Fault
	calls     map[string]int
	tickets   map[string]bool
	conns     []*conn
	opened    int
	envelopes int
	unacked   map[string]string // the timestamp of the message in each envelope
	acked     map[string]int    // by timestamp
}

// Start returns a running Server, which the caller must close.
func Start(cfg Config) *Server {
	cfg.PingEvery, cfg.PageSize = cmp.Or(cfg.PingEvery, 5*time.Second), cmp.Or(cfg.PageSize, 200)
	if cfg.Scopes == nil {
		cfg.Scopes = strings.Fields("app_mentions:read channels:history channels:read chat:write files:read files:write groups:history groups:read " +
			"im:history im:read mpim:history mpim:read reactions:write users:read users:read.email")
	}
	s := &Server{
		cfg: cfg, files: map[string]*File{}, calls: map[string]int{}, tickets: map[string]bool{}, unacked: map[string]string{}, acked: map[string]int{},
		users: []User{{ID: BotUserID, Name: "tern", Team: TeamID, Bot: true}},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("GET /link", s.serveSocket)
	mux.HandleFunc("POST /upload/{file}", s.serveUpload)
	mux.HandleFunc("GET /files-pri/{file}/{name}", s.serveDownload)
	s.http = httptest.NewServer(mux)
	return s
}

// URL is the base URL for a client, and the workspace's own address.
func (s *Server) URL() string { return s.http.URL }

// Close ends every connection and waits for the Server's goroutines.
func (s *Server) Close() {
	s.locked(func() { s.closed = true })
	s.Drop()
	s.http.Close()
	s.wg.Wait()
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// AddUser adds an account.
func (s *Server) AddUser(u User) {
	u.Team = cmp.Or(u.Team, TeamID)
	s.locked(func() { s.users = append(s.users, u) })
}

// AddChannel adds a conversation, or replaces the one with its ID.
func (s *Server) AddChannel(c Channel) {
	s.locked(func() {
		s.channels = append(slices.DeleteFunc(s.channels, func(old Channel) bool { return old.ID == c.ID }), c)
	})
}

// Inject adds a Fault.
func (s *Server) Inject(f Fault) { s.locked(func() { s.faults = append(s.faults, &f) }) }

// Heal removes every Fault.
func (s *Server) Heal() { s.locked(func() { s.faults = nil }) }

// Calls returns how often a Web API method was called.
func (s *Server) Calls(method string) (n int) {
	s.locked(func() { n = s.calls[method] })
	return n
}

// Record adds a message to history and sends no event, as when one is lost. It
// returns the message with its defaults filled in.
func (s *Server) Record(m Message) Message {
	s.locked(func() { m = *s.record(m) })
	return m
}

// Post is Record, followed by the events: message and, for a mention, app_mention.
// With no connection open they are lost.
func (s *Server) Post(m Message) Message {
	s.locked(func() {
		m = *s.record(m)
		s.announce(&m)
	})
	return m
}

// Edit changes a message's text and sends message_changed, and app_mention too if
// the new text has the mention. Like Slack, it keeps whole seconds of the time.
func (s *Server) Edit(m Message, text string) Message {
	s.locked(func() {
		stored := s.message(m.Channel, m.TS)
		if stored == nil {
			return
		}
		previous, now := s.wire(stored), s.now()
		stored.Text, stored.EditedTS = text, now[:len(now)-6]+"000000"
		m = *stored
		s.push(m.Channel, m.TS, 0, object{"type": "message", "subtype": "message_changed", "hidden": true, "ts": now, "message": s.wire(stored), "previous_message": previous})
		if strings.Contains(text, Mention) {
			s.deliver(stored, "app_mention", 0)
		}
	})
	return m
}

// Delete removes a message, and sends message_deleted. One with replies becomes a
// tombstone instead, and the event is message_changed.
func (s *Server) Delete(m Message) {
	s.locked(func() {
		stored := s.message(m.Channel, m.TS)
		event := object{"type": "message", "hidden": true, "ts": s.now(), "previous_message": s.wire(stored)}
		if len(s.thread(m.Channel, m.TS)) > 1 {
			*stored = Message{Channel: m.Channel, TS: m.TS, User: "USLACKBOT", Subtype: "tombstone", Text: "This message was deleted."}
			event["subtype"], event["message"] = "message_changed", s.wire(stored)
		} else {
			s.messages = slices.DeleteFunc(s.messages, func(other *Message) bool { return other == stored })
			event["subtype"], event["deleted_ts"] = "message_deleted", m.TS
		}
		s.push(m.Channel, m.TS, 0, event)
	})
}

// Messages returns all of a conversation's messages, oldest first.
func (s *Server) Messages(channel string) (all []Message) {
	s.locked(func() {
		for _, m := range s.messages {
			if m.Channel == channel {
				all = append(all, *m)
			}
		}
	})
	return all
}

// Thread returns the message m and its replies, as they are now.
func (s *Server) Thread(m Message) (thread []Message) {
	s.locked(func() {
		for _, each := range s.thread(m.Channel, m.TS) {
			thread = append(thread, *each)
		}
	})
	return thread
}

// Replies returns the app's own messages in the thread under m.
func (s *Server) Replies(m Message) []Message {
	return slices.DeleteFunc(s.Thread(m), func(m Message) bool { return m.BotID != BotID })
}

// Reactions returns the names of the app's reactions to m.
func (s *Server) Reactions(m Message) (names []string) {
	s.locked(func() {
		if stored := s.message(m.Channel, m.TS); stored != nil {
			names = slices.Clone(stored.Reactions)
		}
	})
	return names
}

// Timestamp writes a time as Slack does, for [Message.TS].
func Timestamp(t time.Time) string { return fmt.Sprintf("%d.%06d", t.Unix(), t.Nanosecond()/1000) }

// now never returns the same timestamp twice.
func (s *Server) now() string {
	if s.clock = s.clock.Add(time.Microsecond); time.Now().After(s.clock) {
		s.clock = time.Now()
	}
	return Timestamp(s.clock)
}

func (s *Server) record(m Message) *Message {
	m.TS, m.Files = cmp.Or(m.TS, s.now()), slices.Clone(m.Files)
	for i, f := range m.Files {
		if f.ID == "" {
			m.Files[i] = *s.addFile(f)
		}
		m.Subtype = cmp.Or(m.Subtype, "file_share")
	}
	at, _ := slices.BinarySearchFunc(s.messages, m.TS, func(other *Message, ts string) int { return strings.Compare(other.TS, ts) })
	s.messages = slices.Insert(s.messages, at, &m)
	return &m
}

func (s *Server) addFile(f File) *File {
	f.ID, f.Mimetype = fmt.Sprintf("F%06d", len(s.files)+1), cmp.Or(f.Mimetype, "text/plain")
	f.Permalink = s.URL() + "/files/" + BotUserID + "/" + f.ID + "/file"
	f.DownloadURL = cmp.Or(f.DownloadURL, s.URL()+"/files-pri/"+TeamID+"-"+f.ID+"/file")
	s.files[f.ID] = &f
	return &f
}

func find[T any](list []T, match func(T) bool) (found T) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		found = list[i]
	}
	return found
}

func (s *Server) user(id string) User { return find(s.users, func(u User) bool { return u.ID == id }) }

func (s *Server) channel(id string) Channel {
	return find(s.channels, func(c Channel) bool { return c.ID == id })
}

func (s *Server) message(channel, ts string) *Message {
	return find(s.messages, func(m *Message) bool { return m.TS == ts && m.Channel == channel })
}

func (s *Server) thread(channel, root string) (thread []*Message) {
	for _, m := range s.messages {
		if m.Channel == channel && (m.TS == root || m.ThreadTS == root) {
			thread = append(thread, m)
		}
	}
	return thread
}
