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
	self, err := s.client.Self(ctx)
	if err != nil {
		return nil, err
	}
	thread, err := s.client.messages(ctx, chat, ts(root), "")
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", t.ID, err)
	}
	thread = chatkit.Window(slices.DeleteFunc(thread, func(m *message) bool { return !m.spoken() }), w)
	posts := make([]source.Post, len(thread))
	for i, m := range thread {
		posts[i] = source.Post{Ref: string(m.TS), Actor: s.actor(ctx, self, chat, m), Time: m.TS.time(), Withheld: m.editedSince(w.AsOf)}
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
