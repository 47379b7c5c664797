package slack

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

// History implements source.Historian. Slack keeps no earlier versions, so a
// message that was edited after w.AsOf is withheld whole.
func (s *Source) History(ctx context.Context, t source.Thread, w source.Window) ([]source.Post, error) {
	chat, root, err := SplitThread(t.ID)
	if err != nil {
		return nil, err
	}
	thread, err := s.client.messages(ctx, chat, ts(root), "")
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", t.ID, err)
	}
	return s.posts(ctx, chat, chatkit.Window(slices.DeleteFunc(thread, unspoken), w), w.AsOf)
}

// Earlier implements source.Lookback, with the chat's top-level messages from the
// day before the request's thread.
func (s *Source) Earlier(ctx context.Context, request source.Trigger, limit int) ([]source.Post, error) {
	chat, root, err := SplitThread(request.Thread.ID)
	if err != nil {
		return nil, err
	}
	oldest := tsOf(ts(root).time().Add(-chatkit.EarlierAge))
	found, err := s.client.newest(ctx, chat, oldest, ts(root), 2*limit) // some are joins and the like
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", chat, err)
	}
	found = slices.DeleteFunc(found, func(m *message) bool { return unspoken(m) || !ts(root).after(m.TS) })
	found = found[:min(len(found), limit)]
	slices.Reverse(found)
	return s.posts(ctx, chat, found, request.Time)
}

func unspoken(m *message) bool { return !m.spoken() }

// posts converts messages, and withholds those that were edited after asOf.
func (s *Source) posts(ctx context.Context, chat string, messages []*message, asOf time.Time) ([]source.Post, error) {
	self, err := s.client.Self(ctx)
	if err != nil {
		return nil, err
	}
	posts := make([]source.Post, len(messages))
	for i, m := range messages {
		posts[i] = source.Post{Ref: string(m.TS), Actor: s.actor(ctx, self, chat, m), Time: m.TS.time(), Withheld: m.editedSince(asOf)}
		if !posts[i].Withheld {
			text, _ := s.text(ctx, self, m)
			posts[i].Text = source.Clip(text, source.MaxText)
		}
	}
	return posts, nil
}

// editedSince reports whether m existed at asOf, and may have been edited since.
// Slack gives an edit's time in whole seconds, so one in asOf's own second counts,
// unless it is the edit that made the request.
func (m *message) editedSince(asOf time.Time) bool {
	edited := m.Edited.TS.time()
	if asOf.IsZero() || m.Edited.TS == "" || m.TS.time().After(asOf) {
		return false
	}
	return edited.After(asOf) || !edited.Equal(asOf) && edited.Equal(asOf.Truncate(time.Second))
}
