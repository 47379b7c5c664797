package feishutest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	notInChat = bad(230002, "The bot can not be outside the group.")
	recalled  = bad(230011, "The message is recalled.")
)

func (s *Server) signIn(r *call) answer {
	var app struct {
		ID     string `json:"app_id"`
		Secret string `json:"app_secret"`
	}
	if json.Unmarshal(r.body, &app) != nil || app.ID != AppID || app.Secret != AppSecret {
		return refuse(http.StatusOK, 10014, "app secret invalid")
	}
	const life = 2 * time.Hour
	token := s.id("t")
	s.tokens[token] = s.now().Add(life)
	return success(object{"tenant_access_token": token, "expire": int(life / time.Second)})
}

func (s *Server) botInfo(*call) answer {
	return success(object{"bot": object{"open_id": s.bot.ID, "app_name": s.bot.Name, "activate_status": 2}})
}

func (s *Server) listChats(r *call) answer {
	var items []object
	for _, c := range s.chats {
		if !c.direct && !c.left {
			items = append(items, object{"chat_id": c.ID, "name": c.Name, "external": c.external(), "tenant_key": c.tenantKey()})
		}
	}
	return s.paged(r, items, "chat_id", 100)
}

// joined returns the first of the bot's chats that matches, or nil.
func (s *Server) joined(match func(*Chat) bool) *Chat {
	if i := slices.IndexFunc(s.chats, match); i >= 0 && !s.chats[i].left {
		return s.chats[i]
	}
	return nil
}

func (s *Server) listMembers(r *call) answer {
	c := s.joined(func(c *Chat) bool { return c.ID == r.PathValue("id") })
	if c == nil {
		return bad(232011, "Operator can NOT be out of the chat.")
	}
	var items []object
	for _, u := range c.members {
		if u.app == "" {
			items = append(items, object{"member_id": u.ID, "member_id_type": "open_id", "name": u.Name, "tenant_key": u.tenantKey()})
		}
	}
	return s.paged(r, items, "member_id", 100)
}

func (s *Server) listMessages(r *call) answer {
	q := r.URL.Query()
	id := q.Get("container_id")
	start, _ := strconv.ParseInt(q.Get("start_time"), 10, 64)
	end, _ := strconv.ParseInt(q.Get("end_time"), 10, 64)
	var c *Chat
	var keep func(*Message) bool
	switch q.Get("container_id_type") {
	case "chat":
		keep = func(m *Message) bool {
			return (m.root == nil || m.topic == "") && m.created.Unix() >= start && (end == 0 || m.created.Before(time.Unix(end, 0)))
		}
		c = s.joined(func(c *Chat) bool { return c.ID == id })
	case "thread":
		keep = func(m *Message) bool { return m.topic == id }
		c = s.joined(func(c *Chat) bool { return slices.ContainsFunc(c.messages, keep) })
	default:
		return invalid("container_id_type")
	}
	if c == nil {
		return notInChat
	}
	var items []object
	for _, m := range c.messages {
		if keep(m) {
			items = append(items, m.asHistory(r))
		}
	}
	if q.Get("sort_type") == "ByCreateTimeDesc" {
		slices.Reverse(items)
	}
	return s.paged(r, items, "message_id", 50)
}

func (s *Server) onMessage(h func(*call, *Message) answer) func(*call) answer {
	return func(r *call) answer {
		switch m := s.messages[r.PathValue("id")]; {
		case m == nil:
			return bad(230001, "The message_id is invalid.")
		case m.chat.left:
			return notInChat
		default:
			return h(r, m)
		}
	}
}

func (*Server) getMessage(r *call, m *Message) answer {
	items := []object{m.asHistory(r)}
	for _, f := range m.forwarded {
		item := f.asHistory(r)
		item["upper_message_id"] = m.ID
		items = append(items, item)
	}
	return data(object{"items": items})
}

// outgoing is the body of a new message or a reply.
type outgoing struct {
	Receiver string `json:"receive_id"`
	Type     string `json:"msg_type"`
	Content  string `json:"content"`
	InTopic  bool   `json:"reply_in_thread"`
	UUID     string `json:"uuid"`
}

func (s *Server) reply(r *call, to *Message) answer { return s.send(r, to.chat, to) }

func (s *Server) create(r *call) answer {
	var in outgoing
	if json.Unmarshal(r.body, &in) != nil {
		return invalid("body")
	}
	var c *Chat
	switch r.URL.Query().Get("receive_id_type") {
	case "chat_id":
		c = s.joined(func(c *Chat) bool { return c.ID == in.Receiver })
	case "open_id":
		c = s.joined(func(c *Chat) bool { return c.direct && c.members[0].ID == in.Receiver })
		if c == nil {
			return bad(230013, "Bot has NO availability to this user.")
		}
	default:
		return invalid("receive_id_type")
	}
	if c == nil {
		return notInChat
	}
	return s.send(r, c, nil)
}

// send posts a message of the bot's. to is nil unless it is a reply.
func (s *Server) send(r *call, c *Chat, to *Message) answer {
	var in outgoing
	err := json.Unmarshal(r.body, &in)
	earlier := s.uuids[in.UUID]
	f, uploaded := s.files[fileKey(in.Content)]
	switch {
	case err != nil, len(in.UUID) > 50, in.Type == "":
		return invalid("body")
	case !json.Valid([]byte(in.Content)), in.Type == "file" && !uploaded:
		return bad(230001, "The content is invalid.")
	case len(in.Content) > 150<<10, in.Type != "text" && len(in.Content) > 30<<10:
		return bad(230025, "The length of the message content reaches its limit.")
	case in.UUID != "" && earlier != nil && s.now().Sub(earlier.created) < time.Hour:
		return data(earlier.asHistory(r))
	case to != nil && to.recalled:
		return recalled
	case in.Type == "file":
		in.Content = encode(object{"file_key": fileKey(in.Content), "file_name": f.name})
	}
	m := c.post(s.bot, s.withPlaceholders(Content{Type: in.Type, JSON: in.Content}), to, in.InTopic)
	s.uuids[in.UUID] = m
	return data(m.asHistory(r))
}

// withPlaceholders turns the ids that a post mentions into placeholders, with names.
func (s *Server) withPlaceholders(c Content) Content {
	for _, u := range s.users {
		at := `"user_id":"` + u.ID + `"`
		if strings.Contains(c.JSON, at) {
			c.JSON = strings.ReplaceAll(c.JSON, at, `"user_id":"`+placeholder(len(c.Mentions))+`"`)
			c.Mentions = append(c.Mentions, u)
		}
	}
	return c
}

func (s *Server) listReactions(r *call, m *Message) answer {
	var items []object
	for i, emoji := range m.reactions {
		if want := r.URL.Query().Get("reaction_type"); want == "" || want == emoji {
			items = append(items, object{
				"reaction_id": strconv.Itoa(i), "reaction_type": object{"emoji_type": emoji},
				"operator": object{"operator_id": AppID, "operator_type": "app"},
			})
		}
	}
	return s.paged(r, items, "reaction_id", 50)
}

func (*Server) react(r *call, m *Message) answer {
	var in struct {
		Type struct {
			Emoji string `json:"emoji_type"`
		} `json:"reaction_type"`
	}
	if json.Unmarshal(r.body, &in) != nil || in.Type.Emoji == "" {
		return invalid("reaction_type")
	}
	if m.recalled {
		return recalled
	}
	m.reactions = append(m.reactions, in.Type.Emoji)
	return data(object{"reaction_id": strconv.Itoa(len(m.reactions) - 1)})
}

func (s *Server) download(r *call, m *Message) answer {
	key := r.PathValue("key")
	kind := "file"
	if strings.HasPrefix(key, "img_") {
		kind = "image"
	}
	f, kept := s.files[key]
	switch {
	case m.content.Type == "interactive", m.content.Type == "merge_forward":
		return bad(234043, "Unsupported message type.")
	case !kept, m.recalled, r.URL.Query().Get("type") != kind, !strings.Contains(m.content.JSON, key):
		return bad(234003, "File not in message.")
	}
	return answer{http.StatusOK, f.data}
}

func (s *Server) uploadFile(r *call) answer {
	r.Body = io.NopCloser(bytes.NewReader(r.body))
	part, _, err := r.FormFile("file")
	if err != nil || r.FormValue("file_type") == "" || r.FormValue("file_name") == "" {
		return bad(234001, "Invalid request param.")
	}
	defer part.Close()
	content, err := io.ReadAll(part)
	if err != nil || len(content) == 0 {
		return bad(234010, "File's size can't be 0.")
	}
	return data(object{"file_key": s.upload(r.FormValue("file_name"), string(content))})
}

func (s *Server) findUsers(r *call) answer {
	var in struct{ Emails []string }
	if json.Unmarshal(r.body, &in) != nil {
		return invalid("emails")
	}
	var list []object
	for _, email := range in.Emails {
		entry := object{"email": email}
		if i := slices.IndexFunc(s.users, func(u *User) bool { return u.Email == email }); i >= 0 {
			entry["user_id"] = s.users[i].ID
		}
		list = append(list, entry)
	}
	return data(object{"user_list": list})
}

func (s *Server) getDocument(r *call) answer {
	p, ok := s.pages[r.PathValue("id")]
	if !ok || p.document != "" {
		return refuse(http.StatusForbidden, 1770032, "forbidden")
	}
	return data(object{"content": p.text})
}

func (s *Server) getWikiNode(r *call) answer {
	p := s.pages[r.URL.Query().Get("token")]
	if p.document == "" {
		return bad(131006, "permission denied")
	}
	return data(object{"node": object{"obj_type": "docx", "obj_token": p.document}})
}
