package run

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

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

	d := &ev.decision
	id := newID(12)
	fate := store.Ignored
	switch {
	case d.Outcome == eval.Accept:
		fate = store.Accepted
		x.open(ev, id)
	case d.Outcome == eval.Attach:
		fate = store.Attached
		if !x.attach(ev) {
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
		if noStop {
			x.noStop(&t)
		} else {
			settle(&t, fate, d.Reason)
			t.Strength = d.Strength
			t.Decision = id
			t.Ticket, _ = only(d.Tickets)
		}
		x.putTrigger(t)
	}
	if d.Usage.Total() > 0 {
		x.retryPostponed()
	}
}

func (x *tx) record(ev *evaluation, id string) string {
	x.change.Decisions = append(x.change.Decisions, store.Decision{ID: id, Time: x.now, Decision: ev.decision, Candidate: ev.candidate, Prompts: ev.candidate.Prompts.Version()})
	return id
}

// open makes a ticket of each part of an accepted request.
func (x *tx) open(ev *evaluation, decision string) {
	d := &ev.decision
	m := *d.Mandate
	before := slices.DeleteFunc(slices.Clone(ev.history), func(p source.Post) bool { return p.Time.After(m.Time) })
	var opened []*life.State
	var titles []string
	for _, part := range slices.Concat(d.Parts, d.Elsewhere) {
		titles = append(titles, part.Title)
	}
	for _, part := range d.Parts {
		request := life.Request{ID: x.ticketID(ev.candidate.Last()), Title: part.Title, Note: d.Note, Mandate: m, Decision: decision, Created: x.now}
		request.Repository = x.e.repository(part.Repository).Name
		t := &life.State{}
		predecessor := x.predecessor(ev.triggers[len(ev.triggers)-1], request)
		x.inform(t, life.Opened{Request: request, Reason: d.Reason, History: before, Parts: titles, Predecessor: predecessor})
		x.inform(predecessor, life.Succeeded{By: request.ID})
		x.tally(store.Opened, 1)
		opened = append(opened, t)
		d.Tickets = append(d.Tickets, request.ID)
	}
	x.acknowledge(ev, opened[0], strings.Join(titles[:len(d.Parts)], "; "))
	if len(d.Elsewhere) > 0 && d.Strength == policy.Explicit {
		x.replyTo(ev.candidate.Last(), opened[0].ID(), x.whereToAsk(ev))
	}
	x.catchUp(ev, opened)
}

// acknowledge names the work that an explicit request led to, if requests are
// confirmed that way.
func (x *tx) acknowledge(ev *evaluation, t *life.State, work string) {
	if asked := ev.candidate.Last(); x.e.cfg.AcknowledgeInWords && ev.decision.Strength == policy.Explicit {
		x.say(deliver.Message{Ticket: t.ID(), Kind: deliver.Ack, Thread: asked.Thread, ReplyTo: asked.Ref, Text: fmt.Sprintf(x.e.words.Ack, eval.CutWords(work, 60))})
	}
}

// untaken are the fates of Triggers that no worker acts on.
var untaken = []store.Fate{store.Queued, store.Refused, store.Noted, store.Ignored, store.Observed, store.Unavailable}

// catchUp gives tickets what was said on the Thread while the request that
// joins them to it was being assessed. Explicit requests keep their own turn.
func (x *tx) catchUp(ev *evaluation, tickets []*life.State) {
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
	t := x.ticket(ev.decision.Tickets[0])
	if t == nil || !t.Live() {
		return false
	}
	last := ev.candidate.Last()
	joins := !t.Belongs(last)
	if joins {
		x.acknowledge(ev, t, t.Summary(last).Title)
	}
	x.inform(t, life.Attached{Triggers: ev.candidate.Triggers, Explicit: ev.decision.Strength == policy.Explicit, Reason: ev.decision.Reason})
	if joins {
		x.catchUp(ev, []*life.State{t})
	}
	return true
}

// obeyAssessedStop stops the tickets that a listed person called off in their
// own words, along with what that Thread had asked before.
func (x *tx) obeyAssessedStop(ev *evaluation) {
	last := ev.triggers[len(ev.triggers)-1]
	for _, id := range ev.decision.Tickets {
		if t := x.ticket(id); t != nil && (t.Live() || t.Resumable()) {
			x.inform(t, life.Stopped{By: last.Actor.String()})
		}
	}
	x.withdraw(last.Trigger, func(t store.Trigger) bool { return t.Seq < last.Seq && slices.Contains(ev.decision.Tickets, t.Ticket) })
	x.react("", deliver.Done, last.Thread, last.Ref)
}

// whereToAsk names each part that belongs in a repository out of the Thread's reach.
func (x *tx) whereToAsk(ev *evaluation) string {
	asked := strings.ToLower(ev.candidate.Last().Body() + ev.candidate.Offer)
	var lines []string
	for _, part := range ev.decision.Elsewhere {
		sentence := x.e.words.OutOfReach
		// That a repository is watched is told only to someone who has named it.
		short := strings.ToLower(path.Base(part.Repository))
		for _, r := range x.e.allRepositories() {
			meant := strings.EqualFold(r.Name, part.Repository) || strings.EqualFold(path.Base(r.Name), part.Repository)
			if meant && r.Forge != nil && strings.Contains(asked, short) {
				sentence = x.e.words.AskThere
			}
		}
		lines = append(lines, fmt.Sprintf(sentence, eval.CutWords(part.Title, 12), part.Repository))
	}
	return strings.Join(lines, "\n\n")
}

// decline answers an explicit request that opens no ticket. Where the router wrote
// no reply, a courtesy gets none, and nor does what may be meant for someone else.
func (x *tx) decline(ev *evaluation) {
	t := ev.candidate.Last()
	d := ev.decision
	stored := ev.triggers[len(ev.triggers)-1]
	overheard := stored.Offer != "" && !stored.Addressed
	if d.Reply == "" && !d.Overruled && t.Kind != source.Assigned && (overheard || deliver.Courtesy(t.Body())) {
		return
	}
	x.replyTo(t, "", cmp.Or(d.Reply, x.whereToAsk(ev), x.e.words.Declined))
}

func (x *tx) replyTo(t source.Trigger, ticketID, text string) {
	m := deliver.Message{Ticket: ticketID, Kind: deliver.Reply, Thread: t.Thread, ReplyTo: t.Ref, Text: text, Mentions: []string{t.Actor.Login}}
	x.sayWithin(m, deliver.Object(deliver.Draft{Kind: m.Kind, Text: m.Text, Chat: t.Thread.Chat != ""}))
}
