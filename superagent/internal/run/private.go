package run

import (
	"context"
	"errors"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

// private returns what a ticket must keep out of its repository: what it
// remembers, and all else that is stored of its Threads. That adds the links to
// their messages, and serves tickets of format 1, which remember nothing.
func (x *tx) private(t *life.State) life.Private {
	if !t.Branch().Public {
		return life.Private{}
	}
	p := t.Private()
	outside := map[source.ThreadKey]bool{}
	for _, s := range t.Ticket().Subscriptions {
		if !p.Covers(s.Thread) {
			continue
		}
		outside[s.Thread.Key()] = true
		p.AddNames(s.Thread.URL, s.Thread.Chat)
		for _, said := range read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Thread: s.Thread.Key(), Page: store.Page{Limit: lookupSize}}) {
			p.AddNames(said.URL)
			p.AddPost(said.Actor, said.Text)
		}
	}
	if len(outside) == 0 {
		return p
	}
	if m := t.Request().Mandate; outside[m.Thread.Key()] {
		p.AddNames(m.URL)
		p.AddPost(m.Sender, m.Request)
	}
	for _, in := range read(x, x.e.cfg.Store.Inputs, store.InputQuery{Ticket: t.ID()}) {
		if outside[in.Thread] && in.Trigger != "" {
			p.AddPost(in.Actor, in.Text)
		}
	}
	return p
}

// checkAdded returns the check on the files and paths of a ticket's commits, or
// nil if nothing is private.
func checkAdded(p life.Private) func(text string, held func(string) bool) error {
	if p.IsZero() {
		return nil
	}
	checker := p.Checker()
	return func(text string, held func(string) bool) error {
		if o := life.Leaked(checker.Find(text, held)); o != nil {
			return errors.New(o.Reason)
		}
		return nil
	}
}

// willRead has a ticket remember posts before its worker gets them.
func (e *Engine) willRead(ctx context.Context, t *life.State, thread source.Thread, posts ...source.Post) error {
	if !t.Private().Covers(thread) {
		return nil
	}
	return e.updateTicket(ctx, t.ID(), func(x *tx, t *life.State) error { return x.step(t, life.Read{Thread: thread, Posts: posts}) })
}
