package feishutest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// User is a person or a bot. Its fields must not be changed.
type User struct {
	// ID is the open_id.
	ID, Name, Email string
	app             string // a bot's app id
	tenant          string // unless it is the app's
}

const homeTenant = "736588c9260f175d"

func (u *User) tenantKey() string { return cmp.Or(u.tenant, homeTenant) }

// Outsider adds a person of another tenant. A group that has one is external.
func (s *Server) Outsider(name string) *User {
	u := s.User(name, "")
	s.locked(func() { u.tenant = "2ed263bf32cf1651" })
	return u
}

// Bot returns the app's own bot.
func (s *Server) Bot() *User { return s.bot }

// User adds a person. email may be empty.
func (s *Server) User(name, email string) (u *User) {
	s.locked(func() {
		u = &User{ID: s.id("ou"), Name: name, Email: email}
		s.users = append(s.users, u)
	})
	return u
}

// OtherBot adds another app's bot.
func (s *Server) OtherBot(name string) (u *User) {
	s.locked(func() { u = &User{ID: s.id("ou"), Name: name, app: s.id("cli")} })
	return u
}

// Chat is a group or a direct chat that the bot is in.
type Chat struct {
	// ID and Name must not be changed.
	ID, Name string

	s        *Server
	direct   bool
	left     bool
	members  []*User
	messages []*Message
}

// Group adds a group of the bot and the given members.
func (s *Server) Group(name string, members ...*User) *Chat {
	return s.add(&Chat{Name: name, members: slices.Clone(members)})
}

// Direct adds a direct chat between a person and the bot.
func (s *Server) Direct(with *User) *Chat { return s.add(&Chat{direct: true, members: []*User{with}}) }

func (s *Server) add(c *Chat) *Chat {
	s.locked(func() {
		c.s, c.ID = s, s.id("oc")
		s.chats = append(s.chats, c)
	})
	return c
}

func (c *Chat) external() bool {
	return slices.ContainsFunc(c.members, func(u *User) bool { return u.tenant != "" })
}

// tenantKey is that of the chat's owner, who is its first member.
func (c *Chat) tenantKey() string {
	if len(c.members) == 0 {
		return homeTenant
	}
	return c.members[0].tenantKey()
}

// Join adds a person to the chat.
func (c *Chat) Join(u *User) { c.s.locked(func() { c.members = append(c.members, u) }) }

// Leave takes a person out of the chat.
func (c *Chat) Leave(u *User) {
	c.s.locked(func() { c.members = slices.DeleteFunc(c.members, func(m *User) bool { return m == u }) })
}

// RemoveBot takes the bot out of the chat.
func (c *Chat) RemoveBot() { c.s.locked(func() { c.left = true }) }

// Content is what a message holds, as it is on the wire.
type Content struct {
	// Type is a message type such as "text", and JSON is its content.
	Type, JSON string
	// Mentions are the users behind the placeholders @_user_1, @_user_2 and so
	// on. A nil one is an entry for @_all, with empty ids.
	Mentions []*User
}

// Text returns a text message. "@Name" becomes a placeholder for each of
// mentions.
func Text(text string, mentions ...*User) Content {
	for i, u := range mentions {
		if u != nil {
			text = strings.ReplaceAll(text, "@"+u.Name, placeholder(i))
		}
	}
	return Content{Type: "text", JSON: encode(object{"text": text}), Mentions: mentions}
}

func placeholder(i int) string { return fmt.Sprintf("@_user_%d", i+1) }

type file struct{ name, data string }

// File uploads a file, and returns a message that holds it.
func (s *Server) File(name, data string) Content {
	var key string
	s.locked(func() { key = s.upload(name, data) })
	return Content{Type: "file", JSON: encode(object{"file_key": key, "file_name": name})}
}

// Image uploads an image, and returns a message that holds it, and its key for a post.
func (s *Server) Image(data string) (content Content, key string) {
	s.locked(func() {
		key = s.id("img_v3")
		s.files[key] = file{data: data}
	})
	return Content{Type: "image", JSON: encode(object{"image_key": key})}, key
}

func (s *Server) upload(name, data string) string {
	key := s.id("file")
	s.files[key] = file{name, data}
	return key
}

type page struct{ text, document string }

// Document adds a document that the app may read, and returns its address and
// that of a wiki page which holds it. Neither is served: they are only names.
func (s *Server) Document(text string) (document, wiki string) {
	s.locked(func() {
		document, wiki = s.id("dox"), s.id("wik")
		s.pages[document], s.pages[wiki] = page{text: text}, page{document: document}
	})
	return "https://acme.feishu.cn/docx/" + document, "https://acme.feishu.cn/wiki/" + wiki
}

// Message is one message in a chat.
type Message struct {
	// ID and From must not be changed.
	ID   string
	From *User

	chat            *Chat
	root, parent    *Message
	topic           string
	content         Content
	forwarded       []*Message
	created, edited time.Time
	recalled        bool
	reactions       []string
	event           object
	acks            []int
}

// Say posts a message outside any topic. Like each message that is not the
// bot's own, it is pushed to one of the open connections, if there is any.
func (c *Chat) Say(from *User, content Content) *Message {
	return c.publish(func() *Message { return c.post(from, content, nil, false) })
}

// Forward posts a bundle of forwarded messages.
func (c *Chat) Forward(from *User, messages ...*Message) *Message {
	return c.publish(func() *Message {
		m := c.post(from, Content{Type: "merge_forward", JSON: "Merged and Forwarded Message"}, nil, false)
		m.forwarded = messages
		return m
	})
}

// Reply answers m in its topic, and starts one if need be.
func (m *Message) Reply(from *User, content Content) *Message {
	return m.chat.publish(func() *Message { return m.chat.post(from, content, m, true) })
}

// Quote answers m without starting a topic, which makes a reply tree.
func (m *Message) Quote(from *User, content Content) *Message {
	return m.chat.publish(func() *Message { return m.chat.post(from, content, m, false) })
}

func (c *Chat) publish(post func() *Message) (m *Message) {
	c.s.locked(func() { m = post() })
	m.Redeliver()
	return m
}

func (c *Chat) post(from *User, content Content, parent *Message, inTopic bool) *Message {
	m := &Message{ID: c.s.id("om"), From: from, chat: c, content: content, parent: parent, created: c.s.now()}
	if parent != nil {
		m.root = cmp.Or(parent.root, parent)
		if inTopic && m.root.topic == "" {
			m.root.topic = c.s.id("omt")
		}
		if inTopic || parent.topic != "" {
			m.topic = m.root.topic
		}
	}
	if from != c.s.bot && !c.left {
		m.event = m.asEvent()
	}
	c.messages, c.s.messages[m.ID] = append(c.messages, m), m
	return m
}

// Edit replaces the message's content. Feishu sends no event for that.
func (m *Message) Edit(content Content) {
	m.chat.s.locked(func() { m.content, m.edited = content, m.chat.s.now() })
}

// Recall takes the message back, and pushes the event that says so.
func (m *Message) Recall() {
	s := m.chat.s
	s.locked(func() { m.recalled = true })
	s.Push(s.envelope("im.message.recalled_v1", object{
		"message_id": m.ID, "chat_id": m.chat.ID, "recall_time": millis(s.Now()), "recall_type": "message_owner",
	}))
}

// Content returns what the message holds now.
func (m *Message) Content() (c Content) {
	m.chat.s.locked(func() { c = m.content })
	return c
}

var textPattern = regexp.MustCompile(`"(?:text|href)":("(?:[^"\\]|\\.)*")`)

// Text returns the texts and addresses in the message, joined by spaces.
func (m *Message) Text() string {
	var parts []string
	for _, match := range textPattern.FindAllStringSubmatch(m.Content().JSON, -1) {
		var part string
		if json.Unmarshal([]byte(match[1]), &part) == nil {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, " ")
}

// File returns the name and the data of the file that the message holds.
func (m *Message) File() (name, data string) {
	var f file
	m.chat.s.locked(func() { f = m.chat.s.files[fileKey(m.content.JSON)] })
	return f.name, f.data
}

func fileKey(content string) string {
	var c struct {
		Key string `json:"file_key"`
	}
	_ = json.Unmarshal([]byte(content), &c) // then there is no key
	return c.Key
}

// InTopic reports whether the message is in a topic, or starts one.
func (m *Message) InTopic() (in bool) {
	m.chat.s.locked(func() { in = m.topic != "" })
	return in
}

// Reactions returns the bot's reactions to the message.
func (m *Message) Reactions() (emoji []string) {
	m.chat.s.locked(func() { emoji = slices.Clone(m.reactions) })
	return emoji
}

// Answers returns the bot's messages in the topic or reply tree that m starts.
func (m *Message) Answers() []*Message {
	return slices.DeleteFunc(m.chat.Messages(), func(a *Message) bool { return a.root != m || a.From != m.chat.s.bot })
}

// Messages returns all the chat's messages, oldest first.
func (c *Chat) Messages() (all []*Message) {
	c.s.locked(func() { all = slices.Clone(c.messages) })
	return all
}
