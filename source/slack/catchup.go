package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/catchup"
)

const (
	// lookBack is how far before the position top-level messages are checked for
	// new replies and edits. Older threads are read only if they are followed.
	lookBack   = 3 * 24 * time.Hour
	maxThreads = 300
	threadLife = 30 * 24 * time.Hour
	firstRetry = 500 * time.Millisecond
)

var chatKinds = []string{"public_channel", "private_channel", "mpim", "im"}

// Now implements catchup.Service.
func (r *session) Now(ctx context.Context) (time.Time, error) {
	_, now, err := r.client.identify(ctx)
	return now, err
}

// List implements catchup.Service. If the token may not list every kind of chat,
// it returns the known ones, and those of each kind that it may list.
func (r *session) List(ctx context.Context, known []string) ([]string, error) {
	chats, err := r.list(ctx, chatKinds...)
	if !source.IsPermanent(err) {
		return chats, err
	}
	r.log.Warn("not all of the bot's conversations can be listed, so a catch-up may miss some", "error", source.Explain(err))
	chats = append(chats, known...)
	for _, kind := range chatKinds {
		some, err := r.list(ctx, kind)
		chats = append(chats, some...)
		if err != nil && !source.IsPermanent(err) {
			return chats, err
		}
	}
	return chats, nil
}

// list returns the configured chats and the bot's others of the given kinds.
// After an error it still returns the former.
func (s *Source) list(ctx context.Context, kinds ...string) ([]string, error) {
	chats := slices.Sorted(maps.Keys(s.chats))
	joined, err := s.client.conversations(ctx, kinds...)
	for _, c := range joined {
		chats = append(chats, c.ID)
	}
	slices.Sort(chats)
	return slices.Compact(chats), err
}

// AlsoStops implements catchup.Service: a stop outside any thread may be for
// any that was begun before it.
func (*session) AlsoStops(stop source.Trigger, c catchup.Cursor) []string {
	if stop.Thread.ID != ThreadID(c.Chat, stop.Ref) {
		return nil
	}
	return slices.DeleteFunc(c.Threads, func(id string) bool {
		_, root, _ := SplitThread(id)
		return !ts(stop.Ref).after(ts(root))
	})
}

// Read implements catchup.Service.
func (r *session) Read(ctx context.Context, c catchup.Cursor) ([]source.Trigger, error) {
	chat, since := c.Chat, tsOf(c.After)
	var horizon ts
	if at := c.After.Add(-lookBack); at.Unix() > 0 {
		horizon = tsOf(at)
	}
	all, err := r.readPaced(ctx, chat, "", horizon)
	if _, configured := r.chats[chat]; !configured && Code(err) == "channel_not_found" {
		return nil, catchup.ErrGone // it is listed, but gone or not the bot's to read
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", chat, err)
	}
	var roots []ts
	var failure error
	for _, m := range all {
		if m.deleted() && slices.Contains(c.Threads, ThreadID(chat, string(m.TS))) {
			failure = cmp.Or(failure, r.recall(ctx, chat, m.TS))
		}
		if m.LatestReply.after(since) {
			roots = append(roots, m.TS)
		}
	}
	for _, id := range c.Threads {
		if _, root, _ := SplitThread(id); !ts(root).after(horizon) {
			roots = append(roots, ts(root))
		}
	}
	for _, root := range roots {
		replies, err := r.readPaced(ctx, chat, root, since)
		if err != nil && Code(err) != "thread_not_found" && failure == nil {
			failure = fmt.Errorf("read %s: %w", ThreadID(chat, string(root)), err)
		}
		all = append(all, replies...)
	}
	return r.unseen(ctx, c, all), errors.Join(failure, ctx.Err())
}

// readPaced leaves part of Slack's 50 reads a minute to the router and workers.
func (s *Source) readPaced(ctx context.Context, chat string, root, oldest ts) ([]*message, error) {
	bucket := "reading replies"
	if root == "" {
		bucket = "reading history"
	}
	if err := s.client.pace(ctx, bucket, 1500*time.Millisecond, 20); err != nil {
		return nil, err
	}
	return s.client.messages(ctx, chat, root, oldest)
}

// unseen converts the messages that were written, or edited to address the agent,
// after the cursor. An edit to a message that always addressed it has that
// message's id.
func (r *session) unseen(ctx context.Context, c catchup.Cursor, all []*message) []source.Trigger {
	var triggers []source.Trigger
	since := tsOf(c.After)
	done := map[ts]bool{}
	for _, m := range all {
		switch {
		case !m.spoken(), done[m.TS]:
		case m.TS.after(since):
			triggers = append(triggers, r.trigger(ctx, r.self, c.Chat, m))
		case m.Edited.TS.after(since) && m.TS.after(tsOf(c.Start)) && r.self.addresses(c.Chat, m):
			triggers = append(triggers, r.edit(ctx, r.self, c.Chat, m))
		}
		done[m.TS] = true
	}
	slices.SortStableFunc(triggers, byTime)
	return triggers
}

func byTime(a, b source.Trigger) int { return a.Time.Compare(b.Time) }

// Past implements source.Archive. Messages read as they do now, and replies are
// found under messages up to three days older than since.
func (s *Source) Past(ctx context.Context, since time.Time) ([]source.Trigger, error) {
	self, err := s.client.Self(ctx)
	if err != nil {
		return nil, err
	}
	chats, err := s.list(ctx, chatKinds...)
	if err != nil {
		return nil, err
	}
	from := time.Unix(0, 0)
	if since.Unix() > 0 {
		from = since.Add(-time.Microsecond)
	}
	r := session{Source: s, self: self}
	var all []source.Trigger
	for _, chat := range chats {
		triggers, err := r.Read(ctx, catchup.Cursor{Chat: chat, After: from, Start: from}) // with no Threads, it stores nothing
		if err != nil && !errors.Is(err, catchup.ErrGone) {
			return nil, err
		}
		all = append(all, triggers...)
	}
	slices.SortStableFunc(all, byTime)
	return all, nil
}
