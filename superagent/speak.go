package superagent

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

const keyLength = 26

// say queues a Message.
func (x *tx) say(m deliver.Message) {
	if m.Thread.Mute || x.e.cfg.Channels[m.Thread.Source] == nil {
		x.withhold(m, &deliver.Objection{Rule: deliver.RuleNoChannel, Reason: "Nothing can be posted to this thread."})
		return
	}
	m.Key, m.State, m.Created, m.Due, m.Disclosure = newID(keyLength), deliver.Pending, x.now, x.now, x.e.words.disclosure
	x.change.Messages = append(x.change.Messages, m)
}

// withhold enters a Message in the ledger as held back.
func (x *tx) withhold(m deliver.Message, o *deliver.Objection) {
	m.Key, m.State, m.Created, m.Rule, m.Reason = newID(keyLength), deliver.Held, x.now, o.Rule, o.Reason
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
	switch {
	case o.Rule == deliver.RuleRepeat:
		return
	case m.Kind == deliver.Result && m.Link != "":
		m.Text = words.ready
	case m.Attachment != nil:
		m.Text = words.patch
	case o.Rule == deliver.RuleShort:
		m.Text, m.Attachment = words.attached, &deliver.Attachment{Name: "message.md", Text: m.Text}
	case m.Kind == deliver.Result:
		m.Text = words.done
	default:
		m.Text = words.needsPerson
	}
	x.say(m)
}

// addressed returns m as the ticket's Message on one of its Threads.
func addressed(t *ticket.Ticket, s *ticket.Subscription, m deliver.Message) deliver.Message {
	m.Ticket, m.Thread, m.ReplyTo, m.Mentions = t.ID, s.Thread, s.Ref, slices.Clone(s.People)
	if m.Link == s.Thread.URL {
		m.Link = "" // they are reading it there
	}
	return m
}

// object returns why the ticket may not say m on one of its Threads.
func (x *tx) object(t *ticket.Ticket, s *ticket.Subscription, m deliver.Message, announces bool) *deliver.Objection {
	chat := s.Thread.Chat != ""
	if !chat { // first, since text that is only too long still goes out, as an attachment
		if o := x.confidences(t).leak(m.Text); o != nil {
			return o
		}
	}
	return deliver.Object(deliver.Draft{Kind: m.Kind, Text: m.Text, Chat: chat, Announces: announces, Previous: s.Said})
}

// tell has the ticket say m on one of its Threads, within the rules.
func (x *tx) tell(t *ticket.Ticket, s *ticket.Subscription, m deliver.Message) {
	m = addressed(t, s, m)
	announces := m.Kind == deliver.Result && m.Link != ""
	if announces && s.Unanswered {
		s.Said = "" // whatever its words, the link is new here
	}
	if m.Kind == deliver.Result {
		s.Owed, s.Unanswered = false, false
	}
	if silenced(t, s) {
		x.withhold(m, &deliver.Objection{Rule: deliver.RuleSilent, Reason: "The matched rule asks to leave this thread alone."})
		return
	}
	if x.echoesFailure(m) {
		x.withhold(m, &deliver.Objection{Rule: deliver.RuleRepeat, Reason: "Another ticket has said the same in answer to this message."})
	} else {
		x.sayWithin(m, x.object(t, s, m, announces))
	}
	s.Said = m.Text
	x.save(t)
}

// echoesFailure reports whether another part of the request has just failed in
// the same words. One reply there wakes them all.
func (x *tx) echoesFailure(m deliver.Message) bool {
	return m.Kind == deliver.Failure && m.ReplyTo != "" && slices.ContainsFunc(x.lately(m.Thread.Key()), func(o deliver.Message) bool {
		return o.Ticket != m.Ticket && o.Kind == m.Kind && o.ReplyTo == m.ReplyTo && o.Text == m.Text && o.Link == m.Link
	})
}

// silenced reports whether a team rule keeps the ticket from writing to a
// Thread. A person who speaks to it there is answered all the same.
func silenced(t *ticket.Ticket, s *ticket.Subscription) bool {
	key := s.Thread.Key()
	return t.Mandate.Silent() && key == t.Mandate.Thread.Key() && key != t.Turn.Asker
}

// asker returns the Thread that hears the ticket's questions and failures:
// where a person last spoke to it, or else where it began.
func asker(t *ticket.Ticket) *ticket.Subscription {
	return cmp.Or(t.Subscription(t.Turn.Asker), t.Subscription(t.Mandate.Thread.Key()))
}

// owed returns the Threads that await the ticket's result.
func owed(t *ticket.Ticket) (list []*ticket.Subscription) {
	for i := range t.Subscriptions {
		if s := &t.Subscriptions[i]; s.Owed && !s.ContextOnly {
			list = append(list, s)
		}
	}
	return list
}

// answer sends the ticket's result to each Thread that awaits it.
func (x *tx) answer(t *ticket.Ticket, m deliver.Message) {
	m.Kind = deliver.Result
	to := owed(t)
	for _, s := range to {
		x.tell(t, s, m)
	}
	if len(to) == 0 && m.Text != "" {
		x.withhold(addressed(t, asker(t), m), &deliver.Objection{Rule: deliver.RuleUnasked, Reason: "Nobody is waiting for an answer."})
	}
}

// settleAskers stops owing anyone a result once nothing is on its way. Whoever
// asked outright and has heard nothing is pointed to the pull request.
func (x *tx) settleAskers(t *ticket.Ticket) {
	if t.Work.Phase != ticket.InReview || !idle(t) {
		return
	}
	for _, s := range owed(t) {
		if s.Unanswered {
			x.tell(t, s, deliver.Message{Kind: deliver.Result, Text: x.e.words.ready, Link: t.Work.Pull.URL})
		}
		s.Owed = false
	}
}

// halt leaves the ticket for a person, and tells them once what to do.
func (x *tx) halt(t *ticket.Ticket, status ticket.Status, text string) {
	t.Status, t.Message = status, text
	t.Turn.Due, t.Turn.ByPerson = time.Time{}, false
	x.note(t, "Needs a person (%s): %s", status, text)
	x.tell(t, asker(t), deliver.Message{Kind: deliver.Failure, Text: text, Link: t.Work.Link()})
}

// confidences is what a ticket has learned from chats, and must keep out of a
// public repository.
type confidences struct{ names, said []string }

func (c confidences) leak(text string) *deliver.Objection {
	if len(c.names)+len(c.said) == 0 {
		return nil
	}
	return deliver.Leak(text, c.names, c.said)
}

func (x *tx) confidences(t *ticket.Ticket) (c confidences) {
	private := func(key source.ThreadKey) bool {
		s := t.Subscription(key)
		return s != nil && s.Thread.Chat != ""
	}
	for _, s := range t.Subscriptions {
		if !t.Work.Public || s.Thread.Chat == "" {
			continue
		}
		c.names = append(c.names, s.Thread.URL, s.Thread.Chat)
		// The worker can read the whole Thread, not only what was said to it.
		for _, said := range read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Thread: s.Thread.Key(), Page: store.Page{Limit: lookupSize}}) {
			if said.Actor.Kind != source.Agent && !said.Actor.Own {
				c.names, c.said = append(c.names, said.Actor.ID, said.Actor.Name, said.URL), append(c.said, said.Text)
			}
		}
	}
	if len(c.names) == 0 {
		return c
	}
	if m := t.Mandate; private(m.Thread.Key()) {
		c.names, c.said = append(c.names, m.URL, m.Sender.ID, m.Sender.Name), append(c.said, m.Request)
	}
	for _, in := range read(x, x.e.cfg.Store.Inputs, store.InputQuery{Ticket: t.ID}) {
		if private(in.Thread) {
			c.names, c.said = append(c.names, in.Actor.ID, in.Actor.Name), append(c.said, in.Text)
		}
	}
	return c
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
		x.say(deliver.Message{Kind: deliver.Quiet, Thread: thread, ReplyTo: ref, Text: x.e.words.flooded})
	}
}

// cause returns an error as a short sentence that can be put in a Message.
func (e *Engine) cause(err error) string {
	text := source.Clip(strings.Join(strings.Fields(e.clean(err.Error())), " "), 300)
	return "`" + strings.ReplaceAll(text, "`", "'") + "`."
}
