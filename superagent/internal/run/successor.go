package run

import (
	"context"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

const (
	// maxOffer is how many bytes a Mandate keeps of the message that it replies to.
	maxOffer = 8 << 10
	// offerSearch is among how many of a Thread's Messages that one is looked for.
	offerSearch = 30
)

// asRequest returns a Trigger as the gate is to see it. A listed person's reply to
// the agent addresses it, with or without a mention.
func asRequest(t store.Trigger) source.Trigger {
	t.Addressed = t.Addressed || t.Offer != ""
	return t.Trigger
}

// repliedTo returns the agent's last message on a Thread before a listed person's
// Trigger. It is zero if there is none, or if the sender is not listed.
func (x *tx) repliedTo(t store.Trigger) deliver.Message {
	if x.rules.policy.Standing(t.Thread.Source, t.Actor) != policy.Listed {
		return deliver.Message{}
	}
	for _, m := range read(x, x.e.cfg.Store.Messages, store.MessageQuery{Thread: t.Thread.Key(), Page: store.Page{Limit: offerSearch}}) {
		out := m.State == deliver.Sent || m.State == deliver.Pending && m.Unclear
		if out && m.Kind.Notifies() && !m.Created.After(t.Received) {
			return m
		}
	}
	return deliver.Message{}
}

// routersOffer returns the key of the router's reply that a new Trigger answers,
// if it is the first from a listed person since. No ticket hears such an answer.
func (x *tx) routersOffer(t source.Trigger) string {
	if t.Kind != source.Message || t.Body() == "" {
		return ""
	}
	m := x.repliedTo(store.Trigger{Trigger: t, Received: x.now})
	if m.Kind != deliver.Reply || m.Ticket != "" {
		return ""
	}
	for _, since := range read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Thread: t.Thread.Key(), Page: store.Page{Limit: offerSearch}}) {
		if since.Received.After(m.Created) && x.rules.policy.Standing(t.Thread.Source, since.Actor) == policy.Listed {
			return ""
		}
	}
	return m.Key
}

// offerText returns the Message that a Trigger replies to. Of a long one it keeps
// the end, where an offer stands.
func (x *tx) offerText(t store.Trigger) string {
	if t.Offer == "" {
		return ""
	}
	m, _ := only(read(x, x.e.cfg.Store.Messages, store.MessageQuery{Key: t.Offer}))
	text := m.Text
	if m.Attachment != nil && m.Text == x.e.words.Attached {
		text = m.Attachment.Text
	}
	if len(text) > maxOffer {
		text = "…" + strings.ToValidUTF8(text[len(text)-maxOffer:], "")
	}
	return text
}

// predecessor returns the ticket that a new one takes over from, or nil: the one
// that handed its request back, if that has ended.
func (x *tx) predecessor(asked store.Trigger, next life.Request) *life.State {
	if !asked.HandedBack {
		return nil
	}
	t := x.ticket(asked.Ticket)
	if t == nil || !t.MayPrecede(next) {
		return nil
	}
	return t
}

// awaitsSuccessor reports whether a request that the ticket handed back has yet to
// be decided.
func (x *tx) awaitsSuccessor(t *life.State) bool {
	waiting := x.waiting(t.Request().Mandate.Thread.Key())
	return slices.ContainsFunc(waiting, func(asked store.Trigger) bool { return asked.HandedBack && asked.Ticket == t.ID() })
}

// awaitsDirectory reports whether a ticket's predecessor has yet to leave the
// directory. mu is held.
func (e *Engine) awaitsDirectory(t *life.State) bool {
	return slices.ContainsFunc(t.Predecessors(), func(id string) bool { return e.busy(job{working, id}) })
}

// Transcript implements [ticket.Host]. A successor's begins with its predecessors'.
func (r *turn) Transcript(ctx context.Context) ([]ticket.Entry, error) {
	var all []ticket.Entry
	for _, id := range slices.Backward(append(slices.Clone(r.predecessors), r.id)) {
		entries, err := r.e.cfg.Store.Entries(ctx, store.EntryQuery{Ticket: id, Resume: true, Page: store.Page{Oldest: true}})
		if err != nil {
			return nil, err
		}
		if id != r.id {
			for i := range entries {
				entries[i].Input = 0 // each ticket numbers its own
			}
		}
		all = append(entries, all...)
		if len(all) > 0 && all[0].Checkpoint {
			break
		}
	}
	return all, nil
}
