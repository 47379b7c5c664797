package feishu

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

const (
	// catchUpInterval is the time between catch-ups on a sound connection. They
	// are a safety net, and keep the next one after a restart short.
	catchUpInterval = 6 * time.Hour
	// overlap is read again, since history may show a message late.
	overlap = 2 * time.Minute
	// topicAge is how old a topic may be and still be searched for new replies,
	// unless the position remembers it. Feishu can't list replies by time.
	topicAge  = 7 * 24 * time.Hour
	batchSize = 200
)

// keepUp catches up when asked to, at intervals, and again after a failure.
func (r *run) keepUp(ctx context.Context) {
	timer := time.NewTimer(catchUpInterval)
	defer timer.Stop()
	var done map[string]bool // the chats that a retry can skip
	var whole time.Time      // when no chat was last skipped
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.behind:
			done = nil
		case <-timer.C:
		}
		if done == nil || time.Since(whole) >= catchUpInterval {
			done, whole = map[string]bool{}, time.Now()
		}
		_, settled := r.state()
		err := r.catchUp(ctx, done)
		if settled != nil {
			r.settle(settled)
		}
		if err == nil {
			failures, done = 0, nil
			timer.Reset(catchUpInterval)
			continue
		}
		pause := backoff(r.retry, failures, err)
		failures++
		timer.Reset(pause)
		chatkit.Sleep(ctx, min(pause, r.retry)) // so that failing events can't make it spin
	}
}

func (r *run) settle(settled chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if close(settled); r.settled == settled {
		r.settled = nil
	}
}

// catchUp reads each chat that is not done. One that fails holds up no other.
// Of several errors, it returns one that may pass.
func (r *run) catchUp(ctx context.Context, done map[string]bool) (failure error) {
	report := func(part string, err error) {
		if ctx.Err() == nil {
			r.sink.Health(part, err)
		}
		if failure == nil || source.IsPermanent(failure) {
			failure = cmp.Or(err, failure)
		}
	}
	report("chats", r.listChats(ctx))
	p, _ := r.state()
	for _, chat := range slices.Sorted(maps.Keys(p.Chats)) {
		if !done[chat] && ctx.Err() == nil {
			err := r.readChat(ctx, chat)
			done[chat] = err == nil
			report("chat "+chat, err)
		}
	}
	return failure
}

// listChats adds the configured chats and the bot's groups to the position. If
// the groups may not be listed, each is added when it is first heard from.
func (r *run) listChats(ctx context.Context) error {
	now := millisOf(r.client.Now())
	groups, unlisted := r.client.Groups(ctx)
	err := r.put(ctx, nil, func(p *position) {
		for chat := range r.chats {
			p.Chats[chat] = p.mark(chat)
		}
		for _, g := range groups {
			p.Chats[g.ID] = p.mark(g.ID)
		}
		if unlisted == nil {
			p.Listed = now
		}
	})
	if source.IsPermanent(unlisted) {
		r.log.Warn("the bot's groups can't be listed, so a catch-up reads only the chats that it knows", "error", source.Explain(unlisted))
		return err
	}
	return cmp.Or(err, unlisted)
}

// readChat stores what a chat holds since its mark, and then moves the mark.
func (r *run) readChat(ctx context.Context, chat string) error {
	p, _ := r.state()
	at, now := p.mark(chat), millisOf(r.client.Now())
	found, err := r.client.since(ctx, chat, max(at.Read.less(overlap), p.Start+1), at.recent())
	if _, configured := r.chats[chat]; !configured && (Code(err) == CodeNotInChat || Code(err) == codeDissolved) {
		return r.put(ctx, nil, func(p *position) { delete(p.Chats, chat) })
	}
	for chunk := range slices.Chunk(inOrder(found), batchSize) {
		triggers := make([]source.Trigger, len(chunk))
		for i, m := range chunk {
			triggers[i] = r.trigger(ctx, r.self, m, at.Direct)
		}
		if err := r.store(ctx, triggers, at.Direct); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	return r.put(ctx, nil, func(p *position) { p.advance(chat, now) })
}

// since returns a chat's messages from the given time on, with the replies in
// its recent topics and in the given Threads. After a failure in one topic, it
// returns the error along with what the rest hold.
func (c *Client) since(ctx context.Context, chat string, from millis, threads []string) (found []message, err error) {
	topics, listed := map[string]bool{}, map[string]bool{}
	if err := c.newest(ctx, inChat, chat, from.less(topicAge), func(m message) bool {
		if topics[m.Topic], listed[m.ID] = true, true; m.Created >= from {
			found = append(found, m)
		}
		return true
	}); err != nil {
		return nil, err
	}
	failed := func(failure error) {
		switch Code(failure) {
		case CodeRecalled, CodeDeleted, codeInvisible, codeTopicInvisible: // nothing is left to see
		default:
			err = cmp.Or(err, failure)
		}
	}
	for _, id := range threads {
		if !listed[id] {
			root, _, failure := c.message(ctx, id)
			topics[root.Topic] = true
			failed(failure)
		}
	}
	delete(topics, "")
	for topic := range topics {
		failed(c.newest(ctx, inTopic, topic, from, func(m message) bool {
			found = append(found, m)
			return true
		}))
	}
	return found, err
}
