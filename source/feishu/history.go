package feishu

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

// History returns a Thread's topic and reply tree, without recalled messages.
// Feishu keeps no earlier text, so a message edited after w.AsOf is withheld.
func (s *Source) History(ctx context.Context, t source.Thread, w source.Window) ([]source.Post, error) {
	messages, err := s.client.conversation(ctx, t, 0)
	if err != nil {
		return nil, err
	}
	return s.posts(ctx, chatkit.Window(slices.DeleteFunc(messages, func(m message) bool { return !m.said() }), w), w.AsOf)
}

// Earlier returns what was said in the chat's main box during the day before a
// request or, for one in a topic, before that topic.
func (s *Source) Earlier(ctx context.Context, request source.Trigger, limit int) ([]source.Post, error) {
	thread, until := request.Thread, request.Time
	if request.Ref != thread.ID {
		root, _, err := s.client.message(ctx, thread.ID)
		if err != nil {
			return nil, err
		}
		if root.Topic != "" {
			until = root.Created.time()
		}
	}
	query := listQuery(inChat, thread.Chat)
	query.Set("start_time", strconv.FormatInt(until.Add(-chatkit.EarlierAge).Unix(), 10))
	query.Set("end_time", strconv.FormatInt(until.Unix()+1, 10))
	var found []message
	var read int
	err := walk(ctx, s.client, get("read the history of "+thread.Chat, "im/v1/messages", query), func(m message) bool {
		inMainBox := m.Root == "" || m.Topic == ""
		if m.said() && inMainBox && m.thread() != thread.ID && !m.Created.time().After(until) {
			found = append(found, m)
		}
		read++
		return len(found) < limit && read < maxChatRead
	})
	if err != nil {
		return nil, err
	}
	return s.posts(ctx, inOrder(found), request.Time)
}

// posts converts messages, and withholds those that were edited after asOf.
func (s *Source) posts(ctx context.Context, messages []message, asOf time.Time) ([]source.Post, error) {
	self, err := s.client.Bot(ctx)
	if err != nil {
		return nil, err
	}
	posts := make([]source.Post, len(messages))
	for i, m := range messages {
		p := source.Post{Ref: m.ID, Actor: s.actor(ctx, self, m), Time: m.Created.time()}
		p.Withheld = m.Edited && !p.Time.After(asOf) && m.Changed.time().After(asOf)
		if !p.Withheld {
			p.Text, _ = read(m, self)
		}
		posts[i] = p
	}
	return posts, nil
}
