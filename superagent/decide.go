package superagent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// historyForWorker is how many bytes of a Thread a worker is given at once.
const historyForWorker = 96 << 10

// conclude acts on an evaluation, unless its Triggers were dealt with meanwhile.
func (x *tx) conclude(ev *evaluation) {
	for i, was := range ev.triggers {
		t, ok := x.trigger(was.Thread.Source, was.ID)
		if !ok || t.Due.IsZero() || t.StopOnly != was.StopOnly {
			return
		}
		ev.triggers[i] = t
	}
	if ev.err != nil {
		x.postpone(ev)
		return
	}

	d, id, fate := &ev.decision, newID(12), store.Ignored
	switch {
	case d.Outcome == eval.Accept:
		fate = store.Accepted
		x.open(ev, id)
	case d.Outcome == eval.Attach:
		if fate = store.Attached; !x.attach(ev) {
			return // the ticket ended meanwhile, so the request is assessed again
		}
	case d.Outcome == eval.Stop:
		fate = store.Stopped
		x.obeyAssessedStop(ev)
	case d.WouldAccept:
		fate = store.Observed
	case d.Strength == policy.Explicit && !ev.candidate.StopOnly:
		x.decline(ev)
	}
	noStop := ev.candidate.StopOnly && fate != store.Stopped
	if !noStop {
		x.record(ev, id)
	}
	for _, t := range ev.triggers {
		if t.Due = (time.Time{}); noStop {
			x.noStop(&t)
		} else {
			ticketID, _ := only(d.Tickets)
			t.Fate, t.Reason, t.Strength, t.Decision, t.Ticket = fate, d.Reason, d.Strength, id, ticketID
		}
		x.putTrigger(t)
	}
	if d.Usage.Total() > 0 {
		x.modelIsBack()
	}
}

func (x *tx) record(ev *evaluation, id string) string {
	x.change.Decisions = append(x.change.Decisions, store.Decision{ID: id, Time: x.now, Decision: ev.decision, Candidate: ev.candidate, Prompts: ev.rules.prompts.Version()})
	return id
}

// open makes a ticket of each part of an accepted request.
func (x *tx) open(ev *evaluation, decision string) {
	d := &ev.decision
	m := *d.Mandate
	before := slices.DeleteFunc(slices.Clone(ev.history), func(p source.Post) bool { return p.Time.After(m.Time) })
	var opened []*ticket.Ticket
	var titles []string
	for _, part := range d.Parts {
		titles = append(titles, part.Title)
	}
	for _, part := range d.Parts {
		t := &ticket.Ticket{ID: "t" + newID(7), Title: part.Title, Note: d.Note, Mandate: m, Decision: decision, Created: x.now, Turn: ticket.Turn{Due: x.now}}
		if _, ok := x.e.repository(part.Repository); ok {
			t.Repository = part.Repository
		}
		s := t.Subscribe(m.Thread, false)
		s.Owed, s.Unanswered, s.Ref = true, m.Strength == policy.Explicit, m.Ref
		remember(s, m.Sender)
		for _, p := range before {
			if p.Actor.Kind == source.Person {
				remember(s, p.Actor)
			}
		}
		x.note(t, "Opened on the %s request of %s: %s", m.Strength, m.Sender, d.Reason)
		if len(before) > 0 {
			x.input(t, ticket.Input{Kind: ticket.History, Thread: m.Thread.Key(), Text: source.Render(before, historyForWorker)})
		}
		if len(titles) > 1 {
			x.input(t, ticket.Input{Kind: ticket.Notice, Text: fmt.Sprintf("The request was split into these parts: %q. Yours is %q; other tickets have the rest.", titles, t.Title)})
		}
		x.tally(store.Opened, 1)
		opened, d.Tickets = append(opened, t), append(d.Tickets, t.ID)
	}
	x.acknowledge(ev, opened[0], strings.Join(titles, "; "))
	x.catchUp(ev, opened)
}

// acknowledge names the work that an explicit request led to, if requests are
// confirmed that way.
func (x *tx) acknowledge(ev *evaluation, t *ticket.Ticket, work string) {
	if asked := ev.candidate.Last(); x.e.cfg.Acknowledge == Sentence && ev.decision.Strength == policy.Explicit {
		x.say(deliver.Message{Ticket: t.ID, Kind: deliver.Ack, Thread: asked.Thread, ReplyTo: asked.Ref, Text: fmt.Sprintf(x.e.words.ack, eval.CutWords(work, 60))})
	}
}

// untaken are the fates of Triggers that no worker acts on.
var untaken = []store.Fate{store.Queued, store.Refused, store.Noted, store.Ignored, store.Observed, store.Unavailable}

// catchUp gives tickets what was said on the Thread while the request that
// joins them to it was being assessed. Explicit requests keep their own turn.
func (x *tx) catchUp(ev *evaluation, tickets []*ticket.Ticket) {
	last := ev.triggers[len(ev.triggers)-1]
	later := read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Thread: last.Thread.Key(), Page: store.Page{After: last.Seq, Oldest: true, Limit: lookupSize}})
	for _, t := range later {
		if t.Strength == policy.Explicit || t.IsStop() || t.Pruned || t.HandedBack || !slices.Contains(untaken, t.Fate) {
			continue
		}
		if h := x.fanOut(t.Trigger, tickets, false); h.Fate != "" {
			h.Decision = t.Decision
			t.Handling = h
			x.putTrigger(t)
		}
	}
}

// attach joins a Candidate to a ticket, and reports whether that is still live.
func (x *tx) attach(ev *evaluation) bool {
	t := x.edit(ev.decision.Tickets[0])
	if t == nil || !t.Live() {
		return false
	}
	p, last := x.rules.policy, ev.candidate.Last()
	explicit := ev.decision.Strength == policy.Explicit
	joined, asking := !t.Belongs(last), t.Asks(last.Thread)
	wakes := func(trigger source.Trigger) bool {
		return p.Wakes(trigger, asking) && trigger.Body() != ""
	}
	woke := slices.ContainsFunc(ev.candidate.Triggers, wakes)
	switch {
	case explicit:
		s := t.Subscribe(last.Thread, false)
		s.Owed, s.Unanswered, s.Ref = true, true, last.Ref
	case woke, len(t.Subscriptions) < maxSubscriptions: // past the limit, the worker gets only this text
		t.Subscribe(last.Thread, !woke)
	}
	if joined {
		x.acknowledge(ev, t, t.Summary(last.Thread.Key()).Title)
	}
	x.note(t, "Attached %s: %s", last.Thread.Key(), ev.decision.Reason)
	for _, trigger := range ev.candidate.Triggers {
		effect := ticket.Informs
		if wakes(trigger) {
			effect = ticket.Wakes
		}
		x.pass(t, trigger, effect)
	}
	if !woke {
		x.settleAskers(t)
	}
	if joined {
		x.catchUp(ev, []*ticket.Ticket{t})
	}
	return true
}

// obeyAssessedStop stops the tickets that a listed person called off in their
// own words, along with what that Thread had asked before.
func (x *tx) obeyAssessedStop(ev *evaluation) {
	last := ev.triggers[len(ev.triggers)-1]
	for _, id := range ev.decision.Tickets {
		if t := x.edit(id); t != nil && (t.Live() || t.Resumable()) {
			x.stop(t, last.Actor.String())
		}
	}
	x.withdraw(last.Trigger, func(t store.Trigger) bool { return t.Seq < last.Seq && slices.Contains(ev.decision.Tickets, t.Ticket) })
	x.react("", deliver.Done, last.Thread, last.Ref)
}

// decline answers an explicit request that opens no ticket. Only a courtesy,
// which the router has left unanswered too, gets no reply.
func (x *tx) decline(ev *evaluation) {
	t, d := ev.candidate.Last(), ev.decision
	if d.Reply == "" && !d.Overruled && t.Kind != source.Assigned && deliver.Courtesy(t.Body()) {
		return
	}
	m := deliver.Message{Kind: deliver.Reply, Thread: t.Thread, ReplyTo: t.Ref, Text: cmp.Or(d.Reply, x.e.words.declined), Mentions: []string{t.Actor.Login}}
	x.sayWithin(m, deliver.Object(deliver.Draft{Kind: m.Kind, Text: m.Text, Chat: t.Thread.Chat != ""}))
}
