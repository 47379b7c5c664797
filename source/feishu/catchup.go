package feishu

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/catchup"
)

const (
	// catchUpInterval is the time between catch-ups on a sound connection. They
	// are a safety net, and keep the next one after a restart short.
	catchUpInterval = 6 * time.Hour
	// topicAge is how old a topic may be and still be searched for new replies,
	// unless it is followed. Feishu can't list replies by time.
	topicAge   = 7 * 24 * time.Hour
	maxThreads = 1000
	threadLife = 90 * 24 * time.Hour
)

// Now implements catchup.Service.
func (r *session) Now(context.Context) (time.Time, error) { return r.client.Now(), nil }

// List implements catchup.Service. Feishu lists no direct chats, so a chat stays
// until reading it shows that it is gone.
func (r *session) List(ctx context.Context, known []string) ([]string, error) {
	chats := slices.AppendSeq(slices.Clone(known), maps.Keys(r.chats))
	groups, err := r.client.Groups(ctx)
	for _, g := range groups {
		chats = append(chats, g.ID)
	}
	return chats, err
}

// Read implements catchup.Service.
func (r *session) Read(ctx context.Context, c catchup.Cursor) ([]source.Trigger, error) {
	_, configured := r.chats[c.Chat]
	// Feishu meters calls, and a bot may be in any number of busy groups.
	if since := r.heardSince.Load(); !configured && !c.Direct && since != nil && !c.Read.Before(*since) {
		return nil, catchup.ErrHeard
	}
	found, err := r.client.since(ctx, c.Chat, millisOf(c.After)+1, c.Threads)
	if !configured && (Code(err) == CodeNotInChat || Code(err) == codeDissolved) {
		return nil, catchup.ErrGone
	}
	var recalled []string
	for _, m := range found {
		if m.Deleted {
			recalled = append(recalled, m.ID)
		}
	}
	err = cmp.Or(err, r.reader.Recall(ctx, recalled...))
	var triggers []source.Trigger
	for _, m := range inOrder(found) {
		triggers = append(triggers, r.heard(ctx, m, c.Direct, triggers))
	}
	return triggers, err
}

// AlsoStops implements catchup.Service: a stop in the main box may be for any.
func (*session) AlsoStops(stop source.Trigger, c catchup.Cursor) []string {
	if stop.ID != stop.Thread.ID {
		return nil
	}
	return slices.DeleteFunc(c.Threads, func(id string) bool { return id == stop.ID })
}

// since returns a chat's messages from the given time on, with the replies in
// its recent topics and in the given Threads, and the recalled ones that it passes.
// After a failure in one topic, it returns the error along with what the rest hold.
func (c *Client) since(ctx context.Context, chat string, from millis, threads []string) (found []message, err error) {
	topics, listed := map[string]bool{}, map[string]bool{}
	if err := c.newest(ctx, inChat, chat, from.less(topicAge), func(m message) bool {
		topics[m.Topic] = true
		listed[m.ID] = true
		if m.Created >= from || m.Deleted {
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
			if root.Deleted {
				found = append(found, root)
			}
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
