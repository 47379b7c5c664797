package slack

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
)

const (
	maxTitle = 120
	// maxLookups is how many names one message may have looked up. Further
	// mentions show as ids.
	maxLookups = 50
)

func isDirect(chat string) bool { return strings.HasPrefix(chat, "D") }

// text returns what a reader sees of m, and whether it calls on the agent. A
// name that can't be had in time shows as its id.
func (s *Source) text(ctx context.Context, self Identity, m *message) (string, bool) {
	s.nameFiles(ctx, self, m)
	names := map[string]string{}
	bounded := func(lookup func(id string) string) func(string) string {
		return func(id string) string {
			if _, known := names[id]; !known && len(names) < maxLookups {
				names[id] = lookup(id)
			}
			return names[id]
		}
	}
	return reader{
		self:    self,
		user:    bounded(func(id string) string { p, _ := s.client.person(ctx, self, id); return p.name }),
		channel: bounded(func(id string) string { return s.client.channelName(ctx, id) }),
	}.read(m.mrkdwn())
}

// addresses reports whether m, in chat, speaks to the agent. It looks nothing up.
func (i Identity) addresses(chat string, m *message) bool {
	unnamed := func(string) string { return "" }
	_, calls := reader{self: i, user: unnamed, channel: unnamed}.read(m.mrkdwn())
	return calls || isDirect(chat) && !m.wordless()
}

func (s *Source) actor(ctx context.Context, self Identity, chat string, m *message) source.Actor {
	switch {
	case self.wrote(m):
		return source.Actor{ID: self.UserID, Kind: source.Agent, Name: self.Name, Own: true}
	case m.BotID != "", m.Subtype == "bot_message", m.User == slackbot:
		return source.Actor{ID: cmp.Or(m.User, m.BotID), Kind: source.Bot, Name: oneLine(cmp.Or(m.BotProfile.Name, m.Username))}
	}
	p, err := s.client.person(ctx, self, m.User)
	if err != nil {
		s.log.Debug("a Slack account couldn't be looked up", "user", m.User, "error", err)
		p.local = cmp.Or(m.UserTeam, m.Team) == self.TeamID
	}
	_, configured := s.chats[chat]
	actor := source.Actor{ID: m.User, Kind: source.Person, Name: p.name, Member: configured && p.colleague()}
	switch {
	case p.bot:
		actor.Kind = source.Bot
	case p.deleted:
		actor.Kind = source.Ghost
	}
	return actor
}

// thread returns the Thread that holds m. Its title is the first line of the
// earliest text that this process has seen in it.
func (s *Source) thread(ctx context.Context, self Identity, chat string, m *message, text string) source.Thread {
	root := string(m.root())
	t := source.Thread{ID: ThreadID(chat, root), Chat: chat, Repository: s.chats[chat], URL: self.Permalink(chat, root, root), Author: m.ParentUser}
	if m.root() == m.TS {
		t.Author = cmp.Or(m.User, m.BotID)
	}
	t.Title, _ = s.titles.Get(context.WithoutCancel(ctx), t.ID, func() (string, time.Duration, error) {
		line, _, _ := strings.Cut(text, "\n")
		return strings.Clone(source.Clip(line, maxTitle)), cacheLife, nil
	})
	return t
}

// addressedMark ends the id of a Trigger that addresses the agent.
const addressedMark = "@"

func triggerID(chat string, message ts) string { return chat + "/" + string(message) }

// recall stores that a message was deleted, under both of its ids.
func (r *session) recall(ctx context.Context, chat string, message ts) error {
	id := triggerID(chat, message)
	return r.reader.Recall(ctx, id, id+addressedMark)
}

// trigger converts a message as it reads now.
//
// A message has one id while it doesn't address the agent, and another once it
// does. So every copy of it, live or read back, counts once, and so does the
// edit that adds the mention, whether or not the first version was seen.
func (s *Source) trigger(ctx context.Context, self Identity, chat string, m *message) source.Trigger {
	actor := s.actor(ctx, self, chat, m) // first, while there is most time to ask
	text, calls := s.text(ctx, self, m)
	t := source.Trigger{
		ID: triggerID(chat, m.TS), Kind: source.Message, Actor: actor, Thread: s.thread(ctx, self, chat, m, text),
		Scope: source.ScopeOtherChats, Addressed: calls || isDirect(chat) && !m.wordless(), Text: text, Ref: string(m.TS),
		URL: self.Permalink(chat, string(m.root()), string(m.TS)), Time: m.TS.time(),
	}
	if _, configured := s.chats[chat]; configured {
		t.Scope = chat
	} else if isDirect(chat) {
		t.Scope = source.ScopeDirect
	}
	if t.Addressed {
		t.ID += addressedMark
	}
	if actor.Own {
		t.Echo = m.key()
	}
	if editor := m.Edited.User; editor != "" && m.BotID == "" && editor != m.User {
		t.Actor = s.actor(ctx, self, chat, &message{User: editor})
	}
	return t
}

// edit converts a message that was edited to address the agent.
func (s *Source) edit(ctx context.Context, self Identity, chat string, m *message) source.Trigger {
	t := s.trigger(ctx, self, chat, m)
	if t.Kind = source.Edited; m.Edited.TS.after(m.TS) {
		t.Time = m.Edited.TS.time()
	}
	return t
}
