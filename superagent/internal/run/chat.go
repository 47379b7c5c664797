package run

import (
	"context"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
)

const (
	// earlierPosts is how many messages a request in a chat comes with, at the least.
	earlierPosts = 6
	// trailingTime is how soon after a direct request a file counts as part of it.
	trailingTime = time.Minute
	// rosterTimeout bounds how long an event waits for a chat's members to be read.
	rosterTimeout = 10 * time.Second
)

// withEarlier tops a short history up with what the chat shows above an explicit
// request. If that can't be read, the request goes on without.
func (e *Engine) withEarlier(ctx context.Context, history []source.Post, request source.Trigger, strength policy.Strength) []source.Post {
	lookback, ok := e.sources[request.Thread.Source].(source.Lookback)
	room := earlierPosts - len(history)
	if !ok || strength != policy.Explicit || room <= 0 {
		return history
	}
	ctx, cancel := context.WithTimeout(ctx, e.cfg.Timing.AssessTimeout)
	defer cancel()
	var earlier []source.Post
	err := e.guard(func() (err error) {
		earlier, err = lookback.Earlier(ctx, request, room)
		return err
	})
	if err != nil {
		e.cfg.Logger.Warn("the messages before a request were not read", "thread", request.Thread.Key(), "error", e.Describe(err))
		return history
	}
	all := slices.Concat(earlier, history)
	for i := range earlier {
		all[i].Text = source.Clip(e.clean(all[i].Text), source.MaxText)
	}
	slices.SortStableFunc(all, func(a, b source.Post) int { return a.Time.Compare(b.Time) })
	return all
}

// joinTrailing moves a file that follows its sentence in a direct chat to that
// request's Thread, unless the request is over. Only a message without words is
// unaddressed there.
func (x *tx) joinTrailing(t *source.Trigger) {
	if t.Scope != source.ScopeDirect || t.Addressed || t.Thread.Chat == "" || t.Actor.Kind != source.Person {
		return
	}
	recent := store.TriggerQuery{Source: t.Thread.Source, Since: x.now.Add(-trailingTime), Page: store.Page{Limit: lookupSize}}
	for _, request := range read(x, x.e.cfg.Store.Triggers, recent) {
		gap := t.Time.Sub(request.Time)
		if request.Thread.Chat != t.Thread.Chat || !request.Addressed || gap < 0 || gap > trailingTime {
			continue
		}
		live := x.tickets(store.TicketQuery{Threads: []source.ThreadKey{request.Thread.Key()}, Live: true})
		if request.Fate == store.Queued || len(live) > 0 {
			t.Thread = request.Thread
		}
		return
	}
}

// askerOf returns whom a Message to a group chat mentions: the person whose word to
// the agent it answers. Nobody is called over to read that work has begun.
func (x *tx) askerOf(m deliver.Message) string {
	if m.Asker != "" || m.Thread.Chat == "" || m.ReplyTo == "" || !m.Kind.Notifies() || m.Kind == deliver.Ack {
		return m.Asker
	}
	stored := read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Thread: m.Thread.Key(), Page: store.Page{Limit: lookupSize}})
	for _, t := range stored {
		if t.Ref == m.ReplyTo && (t.Addressed || t.Fate == store.Delivered || t.Strength == policy.Explicit) {
			return mentionable(t.Trigger)
		}
	}
	return ""
}

// mentionable returns the id of a Trigger's sender, if that is a person in a group.
func mentionable(t source.Trigger) string {
	if t.Actor.Kind != source.Person || t.Scope == source.ScopeDirect {
		return ""
	}
	return t.Actor.ID
}

// recheckRosters reads the members of the allowed chats and teams again, if a
// Trigger's weight rests on them. If they can't be read, their last members stand.
func (e *Engine) recheckRosters(ctx context.Context, sourceName string, triggers []source.Trigger) {
	if len(e.Policy().Sources[sourceName].AllowChats) == 0 {
		return
	}
	var doubt bool
	_ = e.update(ctx, func(x *tx) error { // if the Store fails, so does storing the Triggers
		doubt = slices.ContainsFunc(triggers, x.restsOnRoster)
		return nil
	})
	if !doubt {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rosterTimeout)
	defer cancel()
	s := e.sources[sourceName]
	e.showLists(s, e.resolve(ctx, s, true))
}

// restsOnRoster reports whether a new Trigger has a listed person's weight only
// because its sender was once seen in another chat or a team, or may have joined a team since.
func (x *tx) restsOnRoster(t source.Trigger) bool {
	name := t.Thread.Source
	switch {
	case t.Thread.Chat == "" && x.rules.policy.Standing(name, t.Actor) == policy.Unlisted:
		return t.Addressed
	case x.rules.policy.Standing(name, t.Actor) != policy.Listed, x.rules.given.Standing(name, t.Actor) == policy.Listed:
		return false
	case slices.Contains(x.rules.policy.Sources[name].AllowChats, t.Thread.Chat):
		return false // they are in it
	}
	if _, again := x.trigger(name, t.ID); again {
		return false
	}
	return t.Addressed || len(x.tickets(store.TicketQuery{Threads: t.Threads()})) > 0
}
