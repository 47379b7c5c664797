package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
)

const (
	partCatchUp = "catch-up"
	// overlap is read again each time, for messages that history shows late.
	overlap = time.Minute
	// lookBack is how far before the position top-level messages are checked for
	// new replies and edits. Older threads are read only if they are followed.
	lookBack  = 3 * 24 * time.Hour
	batchSize = 500

	firstRetry = 500 * time.Millisecond
	lastRetry  = 5 * time.Minute
)

// keepUp reads history after each gap, after a failure, and now and then anyway.
func (r *session) keepUp(ctx context.Context) {
	regular := time.NewTicker(r.cfg.CatchUpEvery)
	defer regular.Stop()
	var retry <-chan time.Time
	failing := map[string]bool{}
	for pause, whole := firstRetry, true; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
			whole = true
		case <-regular.C:
			whole = true
		case <-retry:
		}
		failures, err := r.catchUp(ctx, whole)
		r.health(ctx, partCatchUp, err)
		if whole = err != nil; err == nil {
			for chat := range failures {
				failing[chat] = true
			}
			for chat := range failing {
				if r.health(ctx, chat, failures[chat]); failures[chat] == nil {
					delete(failing, chat)
				}
			}
		}
		if err == nil && len(failures) == 0 {
			retry, pause = nil, firstRetry
			continue
		}
		retry, pause = time.After(pause), min(2*pause, lastRetry)
	}
}

// catchUp stores what is new in every chat or, unless whole, in those that are
// behind. A chat that fails keeps its place, and holds up no other.
func (r *session) catchUp(ctx context.Context, whole bool) (failures map[string]error, err error) {
	r.mu.Lock()
	p, gaps := r.position, r.gaps
	r.mu.Unlock()
	chats, to := slices.Sorted(maps.Keys(p.Behind)), p.Since
	var unlisted error
	if whole {
		_, now, err := r.client.identify(ctx)
		if err != nil {
			return nil, err
		}
		to = tsOf(now.Add(-overlap))
		if chats, unlisted = r.everyChat(ctx); source.IsPermanent(unlisted) {
			r.log.Warn("not all of the bot's conversations can be listed, so a catch-up may miss some", "error", source.Explain(unlisted))
			chats, unlisted = r.someChats(ctx, p)
		}
	}
	failures = map[string]error{}
	behind := map[string]ts{}
	for _, chat := range chats {
		triggers, err := r.readChat(ctx, r.self, chat, p)
		if err != nil {
			failures[chat], behind[chat] = err, p.since(chat)
		}
		for batch := range slices.Chunk(triggers, batchSize) {
			if err := r.put(ctx, batch, nil); err != nil {
				return nil, err
			}
		}
	}
	if unlisted != nil {
		return nil, unlisted
	}
	if err := r.put(ctx, nil, func(p *position) { p.advance(to, behind) }); err != nil {
		return nil, err
	}
	if whole {
		r.mu.Lock()
		r.closed = gaps
		r.mu.Unlock()
	}
	return failures, nil
}

// everyChat lists the configured chats, then the bot's others. After an error it
// still returns the former.
func (s *Source) everyChat(ctx context.Context) ([]string, error) {
	joined, err := s.client.conversations(ctx, chatKinds...)
	return s.configuredAnd(joined), err
}

var chatKinds = []string{"public_channel", "private_channel", "mpim", "im"}

// someChats stands in for everyChat when Slack refuses that for good. It returns
// the chats that p knows, and those of each kind that the token may list.
func (s *Source) someChats(ctx context.Context, p position) (_ []string, err error) {
	var others []Conversation
	for _, id := range slices.AppendSeq(p.followed(), maps.Keys(p.Behind)) {
		chat, _, _ := strings.Cut(id, "/")
		others = append(others, Conversation{ID: chat})
	}
	for _, kind := range chatKinds {
		some, failure := s.client.conversations(ctx, kind)
		if others = append(others, some...); !source.IsPermanent(failure) {
			err = cmp.Or(err, failure)
		}
	}
	return s.configuredAnd(others), err
}

func (s *Source) configuredAnd(others []Conversation) []string {
	chats, seen := slices.Sorted(maps.Keys(s.chats)), maps.Clone(s.chats)
	for _, c := range others {
		if _, again := seen[c.ID]; !again {
			chats, seen[c.ID] = append(chats, c.ID), ""
		}
	}
	return chats
}

// readChat returns a chat's Triggers after p, in time order. With an error it
// returns those that could be read.
func (s *Source) readChat(ctx context.Context, self Identity, chat string, p position) ([]source.Trigger, error) {
	since := p.since(chat)
	var horizon ts
	if at := since.time().Add(-lookBack); at.Unix() > 0 {
		horizon = tsOf(at)
	}
	all, err := s.readPaced(ctx, chat, "", horizon)
	if _, configured := s.chats[chat]; !configured && Code(err) == "channel_not_found" {
		return nil, nil // it is listed, but gone or not the bot's to read
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", chat, err)
	}
	var roots []ts
	for _, m := range all {
		if m.LatestReply.after(since) {
			roots = append(roots, m.TS)
		}
	}
	for _, id := range p.followed() {
		if in, root, _ := SplitThread(id); in == chat && !ts(root).after(horizon) {
			roots = append(roots, ts(root))
		}
	}
	var failure error
	for _, root := range roots {
		replies, err := s.readPaced(ctx, chat, root, since)
		if err != nil && Code(err) != "thread_not_found" && failure == nil {
			failure = fmt.Errorf("read %s: %w", ThreadID(chat, string(root)), err)
		}
		all = append(all, replies...)
	}
	return s.unseen(ctx, self, chat, p, all), errors.Join(failure, ctx.Err())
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
// after p. An edit to a message that always addressed it has that message's id.
func (s *Source) unseen(ctx context.Context, self Identity, chat string, p position, all []*message) []source.Trigger {
	var triggers []source.Trigger
	since, done := p.since(chat), map[ts]bool{}
	for _, m := range all {
		switch {
		case !m.spoken(), done[m.TS]:
		case m.TS.after(since):
			triggers = append(triggers, s.trigger(ctx, self, chat, m))
		case m.Edited.TS.after(since) && m.TS.after(p.Start) && self.addresses(chat, m):
			triggers = append(triggers, s.edit(ctx, self, chat, m))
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
	chats, err := s.everyChat(ctx)
	if err != nil {
		return nil, err
	}
	from := ts("0.000000")
	if since.Unix() > 0 {
		from = tsOf(since.Add(-time.Microsecond))
	}
	var all []source.Trigger
	for _, chat := range chats {
		triggers, err := s.readChat(ctx, self, chat, position{Start: from, Since: from})
		if err != nil {
			return nil, err
		}
		all = append(all, triggers...)
	}
	slices.SortStableFunc(all, byTime)
	return all, nil
}
