package feishu

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/source/internal/chatkit"
)

// Name is the Source's name, and so its key under policy.
const Name = "feishu"

const (
	rosterLife = 5 * time.Minute
	titleBytes = 120
)

// Chat is a group that the team has configured. Its id is its row of the
// admission table, and its members are team members.
type Chat struct {
	ID string
	// Repository is where the chat's requests go. It may be empty.
	Repository string
}

// Config configures a [Source]. Client is required.
type Config struct {
	Client *Client
	// Chats are the configured groups. The bot hears its other groups and its
	// direct messages too, under the rows other_chats and direct.
	Chats []Chat
	// RetryInterval is the first pause after a lost connection or a failed
	// catch-up. It doubles with each failure in a row, and defaults to 1 s.
	RetryInterval time.Duration
}

// Source receives an app's messages. Run only one per app: Feishu gives each
// event to just one of an app's connections.
type Source struct {
	client  *Client
	log     *slog.Logger
	chats   map[string]Chat
	retry   time.Duration
	rosters chatkit.Cache[map[string]string] // names by open_id, by chat
	heads   chatkit.Cache[head]
}

var (
	_ source.Source    = (*Source)(nil)
	_ source.Historian = (*Source)(nil)
	_ source.Lookback  = (*Source)(nil)
	_ attach.Source    = (*Source)(nil)
	_ source.Linker    = (*Source)(nil)
	_ source.Roster    = (*Source)(nil)
	_ source.Archive   = (*Source)(nil)
)

// NewSource returns a Source. It calls nothing until it runs.
func NewSource(cfg Config) (*Source, error) {
	if cfg.Client == nil {
		return nil, errors.New("feishu: Config.Client is required")
	}
	if cfg.RetryInterval < 0 {
		return nil, errors.New("feishu: Config.RetryInterval is negative")
	}
	s := &Source{
		client: cfg.Client, log: cfg.Client.cfg.Logger.With("source", Name), chats: map[string]Chat{},
		retry: cmp.Or(cfg.RetryInterval, time.Second),
	}
	for _, chat := range cfg.Chats {
		if chat.ID == "" {
			return nil, errors.New("feishu: a chat has no ID")
		}
		s.chats[chat.ID] = chat
	}
	return s, nil
}

// Name returns [Name].
func (*Source) Name() string { return Name }

// Members returns the people in a chat, as of now. Those from other tenants are
// left out.
func (s *Source) Members(ctx context.Context, chat string) ([]source.Actor, error) {
	members, err := s.client.colleagues(ctx, chat)
	people := actors(members)
	for i := range people {
		_, people[i].Member = s.chats[chat]
	}
	return people, err
}

// complete adds what takes look-ups to a message's Trigger: names, the title and
// the author. They are left out if those fail or ctx ends.
func (s *Source) complete(ctx context.Context, self Bot, m message, t *source.Trigger) {
	h := s.head(ctx, self, m)
	t.Actor = s.actor(ctx, self, m)
	t.Thread.Title = h.title
	t.Thread.Author = h.author
	t.Thread.URL = cmp.Or(h.link, t.Thread.URL)
}

// bareTrigger converts a message, and calls nothing.
func (s *Source) bareTrigger(self Bot, m message, direct bool) source.Trigger {
	text, addressed := read(m, self)
	// A file by itself asks for nothing. It comes with the sentence that does.
	wordless := m.Root == "" && m.isAttachment()
	t := source.Trigger{
		ID: m.ID, Ref: m.ID, Kind: source.Message, Time: m.Created.time(), URL: m.Link,
		Actor: sender(self, m), Text: text, Addressed: addressed || direct && !wordless, Scope: source.ScopeOtherChats,
		Thread: source.Thread{ID: m.thread(), Chat: m.Chat, Repository: s.chats[m.Chat].Repository, URL: s.chatLink(m.Chat)},
	}
	if _, configured := s.chats[m.Chat]; configured {
		t.Scope = m.Chat
	} else if direct {
		t.Scope = source.ScopeDirect
	}
	return t
}

func (s *Source) chatLink(chat string) string {
	host := "applink.feishu.cn"
	if s.client.cfg.BaseURL == LarkURL {
		host = "applink.larksuite.com"
	}
	return "https://" + host + "/client/chat/open?openChatId=" + url.QueryEscape(chat)
}

// head is what a Thread takes from its first message.
type head struct{ title, author, link string }

func (s *Source) head(ctx context.Context, self Bot, m message) head {
	load := func() (h head, life time.Duration, err error) {
		root := m
		if m.thread() != m.ID {
			if root, _, err = s.client.message(ctx, m.Root); err != nil {
				return h, 0, err
			}
		}
		if !root.Deleted {
			text, _ := read(root, self)
			line, _, _ := strings.Cut(text, "\n")
			h.title = strings.Clone(source.Clip(line, titleBytes))
		}
		h.author, h.link = sender(self, root).ID, root.Link
		return h, 24 * time.Hour, nil
	}
	h, err := s.heads.Get(ctx, m.thread(), load)
	switch {
	case err != nil && m.thread() == m.ID:
		h, _, _ = load() // ctx ended during another's turn, but this needs no call
	case err != nil:
		s.log.Debug("a thread's first message can't be read", "thread", m.Root, "error", err)
	}
	return h
}

// sender returns what a message itself says of who sent it.
func sender(self Bot, m message) source.Actor {
	a := source.Actor{ID: m.Sender.ID, Name: m.Sender.Name, Kind: source.Person}
	switch {
	case self.is(a.ID):
		return source.Actor{ID: self.ID, Name: self.Name, Kind: source.Agent, Own: true}
	case m.Sender.Type == "app", m.Sender.Type == "bot":
		a.ID, a.Kind = cmp.Or(m.Sender.BotID, a.ID), source.Bot
	case m.Sender.Type != "user":
		a.Kind = source.Ghost // anonymous, or a kind that we don't know
	}
	return a
}

func (s *Source) actor(ctx context.Context, self Bot, m message) source.Actor {
	a := sender(self, m)
	if a.Kind != source.Person {
		return a
	}
	if _, a.Member = s.chats[m.Chat]; !a.Member {
		for chat := range s.chats {
			if name, ok := s.roster(ctx, chat)[a.ID]; ok {
				a.Member, a.Name = true, cmp.Or(a.Name, name)
				break
			}
		}
	}
	a.Member = a.Member && !s.client.isForeign(ctx, m.Sender.Tenant)
	if a.Name == "" {
		a.Name = s.roster(ctx, m.Chat)[a.ID]
	}
	return a
}

// roster returns a chat's members' names by id, or nothing if it can't.
func (s *Source) roster(ctx context.Context, chat string) map[string]string {
	names, err := s.rosters.Get(ctx, chat, func() (map[string]string, time.Duration, error) {
		people, err := s.client.Members(ctx, chat)
		names := make(map[string]string, len(people))
		for _, p := range people {
			names[p.ID] = p.Name
		}
		if source.IsPermanent(err) {
			s.log.Debug("a chat's members can't be listed", "error", err)
			err = nil // so that it isn't asked again for each message
		}
		return names, rosterLife, err
	})
	if err != nil {
		s.log.Debug("a chat's members were not listed", "error", err)
	}
	return names
}

// Past returns the messages in the configured chats since the given time.
func (s *Source) Past(ctx context.Context, since time.Time) ([]source.Trigger, error) {
	self, err := s.client.Bot(ctx)
	if err != nil {
		return nil, err
	}
	var all []message
	for chat := range s.chats {
		found, err := s.client.since(ctx, chat, millisOf(since), nil)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	var triggers []source.Trigger
	for _, m := range inOrder(all) {
		t := s.bareTrigger(self, m, false)
		s.complete(ctx, self, m, &t)
		triggers = append(triggers, t)
	}
	return triggers, nil
}
