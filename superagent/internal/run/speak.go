package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

const keyLength = 26

// say queues a Message.
func (x *tx) say(m deliver.Message) {
	if m.Thread.Mute || x.e.cfg.Channels[m.Thread.Source] == nil {
		x.withhold(m, &deliver.Objection{Rule: deliver.RuleNoChannel, Reason: "Nothing can be posted to this thread."})
		return
	}
	m.Key = newID(keyLength)
	m.State = deliver.Pending
	m.Created = x.now
	m.Due = x.now
	m.Disclosure = x.e.words.Disclosure
	m.Asker = x.askerOf(m)
	x.change.Messages = append(x.change.Messages, m)
}

// withhold enters a Message in the ledger as held back.
func (x *tx) withhold(m deliver.Message, o *deliver.Objection) {
	m.Key = newID(keyLength)
	m.State = deliver.Held
	m.Created = x.now
	m.Rule = o.Rule
	m.Reason = o.Reason
	x.change.Messages = append(x.change.Messages, m)
	x.tally(store.HeldBack, 1)
}

// react queues a reaction, where the Channel has them.
func (x *tx) react(ticketID string, kind deliver.Kind, thread source.Thread, ref string) {
	if _, ok := x.e.cfg.Channels[thread.Source].(deliver.Reactor); ok && ref != "" && !thread.Mute {
		x.say(deliver.Message{Ticket: ticketID, Kind: kind, Thread: thread, ReplyTo: ref})
	}
}

// sayWithin queues a Message whose writer has no tries left. If there is an
// Objection, the host says it in its own way: a sentence with the link or, with
// nothing to link, the text as one attachment.
func (x *tx) sayWithin(m deliver.Message, o *deliver.Objection) {
	if o == nil {
		x.say(m)
		return
	}
	words := x.e.words
	if o.Rule != deliver.RuleEmpty {
		x.withhold(m, o)
	}
	m.Review = nil
	switch {
	case o.Rule == deliver.RuleRepeat:
		return
	case m.Kind == deliver.Result && m.Link != "":
		m.Text = words.Ready
	case m.Attachment != nil:
		m.Text = words.Patch
	case o.Rule == deliver.RuleShort:
		m.Attachment = &deliver.Attachment{Name: "message.md", Text: m.Text}
		m.Text = words.Attached
	case m.Kind == deliver.Result:
		m.Text = words.Done
	default:
		m.Text = words.NeedsPerson
	}
	x.say(m)
}

// sayFor has a ticket speak, within the rules.
func (x *tx) sayFor(t *life.State, say life.Say) {
	m := say.Message
	if x.saidByAnother(m) {
		x.withhold(m, &deliver.Objection{Rule: deliver.RuleRepeat, Reason: "Another ticket has said the same in answer to this message."})
		return
	}
	queued := len(x.change.Messages)
	x.sayWithin(m, x.private(t).On(m.Thread).Object(say.Draft))
	if all := x.change.Messages; say.Caveat != "" && len(all) > queued {
		all[len(all)-1].Text += "\n\n" + say.Caveat
	}
}

// saidByAnother reports whether another part of the request has just failed in
// the same words, or the asker has just heard that the model is away. One reply
// there wakes them all.
func (x *tx) saidByAnother(m deliver.Message) bool {
	if m.Kind != deliver.Failure && m.Kind != deliver.Notice || m.ReplyTo == "" {
		return false
	}
	return slices.ContainsFunc(x.lately(m.Thread.Key()), func(o deliver.Message) bool {
		same := o.Text == m.Text && o.Link == m.Link || o.Text == x.e.words.Unavailable
		return o.Ticket != m.Ticket && o.Kind == m.Kind && o.ReplyTo == m.ReplyTo && same
	})
}

// limited reports whether a Message counts towards its Thread's hourly limit.
func limited(m deliver.Message) bool {
	return m.Kind.Notifies() && m.Kind != deliver.Finding && m.Kind != deliver.Quiet
}

// lately returns a Thread's Messages that were sent in the last hour, or are
// about to be.
func (x *tx) lately(thread source.ThreadKey) []deliver.Message {
	messages := x.e.cfg.Store.Messages
	all := slices.Concat(
		read(x, messages, store.MessageQuery{Thread: thread, SentSince: x.now.Add(-time.Hour)}),
		read(x, messages, store.MessageQuery{Thread: thread, State: deliver.Pending}))
	var mine []deliver.Message
	_, id := thread.Split()
	for i := range x.change.Messages {
		if m := &x.change.Messages[i]; m.Thread.ID == id {
			mine = append(mine, *m)
		}
	}
	all = replaced(all, mine, func(m deliver.Message) string { return m.Key })
	return slices.DeleteFunc(all, func(m deliver.Message) bool {
		return m.Thread.Key() != thread || m.State != deliver.Sent && m.State != deliver.Pending
	})
}

// quietUntil returns when a Thread may next be written to, or zero for now.
// With pending, Messages that wait count as sent.
func (x *tx) quietUntil(thread source.ThreadKey, pending bool) time.Time {
	var sent []time.Time
	for _, m := range x.lately(thread) {
		if limited(m) && (pending || m.State == deliver.Sent) {
			sent = append(sent, cmp.Or(m.SentAt, x.now))
		}
	}
	return deliver.QuietUntil(sent, x.now)
}

// flooded reports whether a Thread has had its Messages for this hour.
func (x *tx) flooded(thread source.Thread) bool { return !x.quietUntil(thread.Key(), true).IsZero() }

// sayFlooded tells a Thread that it has reached its limit, unless it knows.
func (x *tx) sayFlooded(thread source.Thread, ref string) {
	if !slices.ContainsFunc(x.lately(thread.Key()), func(m deliver.Message) bool { return m.Kind == deliver.Quiet }) {
		x.say(deliver.Message{Kind: deliver.Quiet, Thread: thread, ReplyTo: ref, Text: x.e.words.Flooded})
	}
}
