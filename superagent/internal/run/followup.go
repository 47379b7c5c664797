package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// fanOut gives a Trigger to each of the tickets on its Threads. The result's
// Fate is Delivered if a worker woke, Noted if one of the Thread's own tickets
// holds it as context, and empty otherwise. On a flooded Thread, requests and
// resumptions are not taken.
func (x *tx) fanOut(t source.Trigger, tickets []*life.State, flooded bool) store.Handling {
	p := x.rules.policy
	v := p.Gate(t)
	h := store.Handling{Strength: v.Strength}
	bare := len(t.Findings) == 0 && deliver.BareCourtesy(t.Text)
	var newest *life.State // of those that it would wake: one answer to thanks is enough
	for _, target := range tickets {
		if bare && target.Hear(p, t) == life.Wakes {
			newest = target
		}
	}
	var woke, titles []string
	interrupts := false // work that was under way
	for _, target := range tickets {
		as := target.Hear(p, t)
		switch {
		case as == life.Unheard:
			continue
		case as == life.Wakes && flooded && (t.Addressed || !target.Live()),
			as == life.Wakes && bare && target != newest && !target.AwaitsWord(),
			bare && t.Approved,
			as == life.BotRound && !x.countRound(target, t):
			as = life.Informs
		}
		wasLive := target.Live()
		switch err := x.step(target, life.Heard{Trigger: t, As: as}); {
		case err != nil: // it has ended, and stays so
		case as != life.Informs:
			woke = append(woke, target.ID())
			titles = append(titles, target.Summary(t).Title)
			interrupts = interrupts || wasLive
		case target.Belongs(t):
			h.Fate = store.Noted
			h.Ticket = target.ID()
			h.Reason = "held as context for ticket " + target.ID() + "; it does not wake the worker"
			if v.Standing == policy.Unlisted && !p.Wakes(t) {
				h.Reason += ", as its sender is not on the team: see policy." + t.Thread.Source + ".allow and policy.followups"
			}
		}
	}
	if len(woke) == 0 {
		return h
	}
	for i, id := range woke {
		if others := slices.Concat(titles[:i], titles[i+1:]); len(others) > 0 {
			x.inform(x.ticket(id), life.Shared{Titles: others})
		}
	}
	h = store.Handling{Fate: store.Delivered, Strength: v.Strength, Ticket: woke[0], Reason: "a follow-up for ticket " + strings.Join(woke, ", ")}
	if v.Standing.IsPerson() {
		x.react("", deliver.Seen, t.Thread, t.Ref)
	}
	if v.Standing == policy.Listed && interrupts && !bare && t.Kind != source.Reviewed {
		h.StopOnly = true
		h.Due = x.now
	}
	return h
}

// countRound counts a bot's review, and reports whether it may wake the worker.
// Reviews that arrive before the worker has read the last are one round, since
// some bots post a run's comments one by one.
func (x *tx) countRound(t *life.State, review source.Trigger) bool {
	if t.ReviewWaits(review.Actor.ID) {
		return true
	}
	pull := review.Thread.Key()
	key := func(r store.Round) string { return string(r.Pull) + " " + r.Bot }
	round := store.Round{Pull: pull, Bot: review.Actor.ID}
	for _, known := range slices.Concat(read(x, x.e.cfg.Store.Rounds, pull), x.change.Rounds) {
		if key(known) == key(round) {
			round = known
		}
	}
	round.Count++
	if round.Count > deliver.MaxRounds {
		x.inform(t, life.Remarked{Text: fmt.Sprintf("Review %d by %s wakes nobody.", round.Count, review.Actor)})
		m := deliver.Message{Ticket: t.ID(), Kind: deliver.Notice, Thread: t.Branch().Pull.Thread, Text: fmt.Sprintf(x.e.words.Rounds, review.Actor)}
		switch {
		case len(review.Findings) == 0:
		case round.Told:
			x.withhold(m, &deliver.Objection{Rule: deliver.RuleRounds, Reason: "A person was already told that findings remain."})
		default:
			round.Told = true
			x.say(m)
		}
	}
	x.change.Rounds = replaced(x.change.Rounds, []store.Round{round}, key)
	return round.Count <= deliver.MaxRounds
}

// giveBack queues a follow-up for evaluation as a request of its own, once. It
// returns why not, if the gate or that limit forbids it. One that a worker has read
// and given back needs no mention, if it is a listed person's reply to the agent.
func (x *tx) giveBack(in ticket.Input, why string, byWorker bool) (refusal string) {
	name, _ := in.Thread.Split()
	t, ok := x.trigger(name, in.Trigger)
	if ok && byWorker {
		t.Offer = x.repliedTo(t).Key
	}
	v := x.rules.policy.Gate(asRequest(t))
	switch {
	case !ok || t.Pruned:
		return "it is not a stored message"
	case t.HandedBack && t.Ticket != in.Ticket && t.Fate != store.Attached:
		return "" // another of the Thread's tickets was first
	case t.HandedBack:
		return "it was handed back once already"
	case t.Fate == store.Stopped, t.Fate == store.Accepted:
		return "it has been acted on"
	case !v.Admitted():
		return v.Reason
	}
	stopCheck := t.StopOnly && !t.Due.IsZero() // it comes first, so that no worker can hand its own stop away
	t.Handling = store.Handling{Fate: store.Queued, Reason: why, Strength: v.Strength, Ticket: in.Ticket, Due: x.now, HandedBack: true, StopOnly: stopCheck, Offer: t.Offer}
	x.putTrigger(t)
	return ""
}

// unheeded finds, among the Threads that await the ticket's result, those whose
// last follow-up is an explicit request that the worker has been given, and that
// nobody else has answered or still may.
func (x *tx) unheeded(t *life.State) (threads life.Unheeded) {
	inputs := read(x, x.e.cfg.Store.Inputs, store.InputQuery{Ticket: t.ID(), Page: store.Page{Limit: lookupSize}})
	for key, ref := range t.Owed() {
		i := slices.IndexFunc(inputs, func(in ticket.Input) bool { return in.Wakes && in.Thread == key && in.Actor.Kind != source.Bot })
		if i < 0 || inputs[i].Seq > t.Handed() {
			continue
		}
		name, _ := key.Split()
		asked, _ := x.trigger(name, inputs[i].Trigger)
		answers := func(m deliver.Message) bool {
			return m.Kind.Notifies() && (m.ReplyTo == ref || m.Kind == deliver.Finding) && !m.Created.Before(asked.Received)
		}
		owesToo := func(other *life.State) bool {
			theirs, owed := other.Owed()[key]
			return other != t && owed && theirs == ref
		}
		if asked.Strength == policy.Explicit && asked.Fate == store.Delivered && !deliver.Courtesy(asked.Body()) &&
			!slices.ContainsFunc(x.lately(key), answers) &&
			!slices.ContainsFunc(x.tickets(store.TicketQuery{Threads: []source.ThreadKey{key}, Live: true}), owesToo) {
			threads = append(threads, key)
		}
	}
	return threads
}
