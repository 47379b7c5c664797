package superagent

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

const (
	maxContext = 8 << 10 // bytes kept of text that wakes nobody
	maxPeople  = 50      // logins remembered on one Thread
	shedEvery  = 100     // Inputs between two trims of what strangers have left unread
)

// fanOut gives a Trigger to each of the tickets on its Threads. The result's
// Fate is Delivered if a worker woke, Noted if one of the Thread's own tickets
// holds it as context, and empty otherwise. On a flooded Thread, requests and
// resumptions are not taken.
func (x *tx) fanOut(t source.Trigger, tickets []*ticket.Ticket, flooded bool) store.Handling {
	p := x.rules.policy
	v := p.Gate(t)
	h := store.Handling{Strength: v.Strength}
	bare := len(t.Findings) == 0 && deliver.BareCourtesy(t.Text)
	var newest *ticket.Ticket // of those that it would wake: one answer to thanks is enough
	for _, target := range tickets {
		if bare && target.Hear(p, t) == ticket.Wakes {
			newest = target
		}
	}
	var woke []string
	for _, target := range tickets {
		effect := target.Hear(p, t)
		switch {
		case effect == ticket.Wakes && flooded && (t.Addressed || !target.Live()),
			effect == ticket.Wakes && bare && target != newest && target.Status != ticket.Question && !target.Stuck(),
			effect != ticket.Unheard && bare && t.Approved:
			effect = ticket.Informs
		case effect == ticket.Wakes && !target.Live() && !x.reopen(target):
			continue
		case effect == ticket.BotRound && !x.countRound(target, t):
			effect = ticket.Informs
		}
		if effect == ticket.Unheard || !target.Live() {
			continue
		}
		x.pass(target, t, effect)
		if effect != ticket.Informs {
			woke = append(woke, target.ID)
		} else if target.Belongs(t) {
			h.Fate, h.Ticket, h.Reason = store.Noted, target.ID, "held as context for ticket "+target.ID+"; it does not wake the worker"
		}
	}
	if len(woke) == 0 {
		return h
	}
	h.Fate, h.Ticket, h.Reason = store.Delivered, woke[0], "a follow-up for ticket "+strings.Join(woke, ", ")
	if v.Standing.IsPerson() {
		x.react("", deliver.Seen, t.Thread, t.Ref)
	}
	if v.Standing == policy.Listed {
		h.StopOnly, h.Due = true, x.now
	}
	return h
}

// pass makes a Trigger an Input of a live ticket.
func (x *tx) pass(t *ticket.Ticket, trigger source.Trigger, effect ticket.Effect) {
	in := ticket.Input{Kind: ticket.FollowUp, Text: trigger.Body(), Actor: trigger.Actor, Thread: trigger.Thread.Key(), Trigger: trigger.ID, Wakes: true}
	standing := x.rules.policy.Standing(trigger.Thread.Source, trigger.Actor)
	sub := t.Subscription(in.Thread)
	if sub != nil && standing.IsPerson() {
		remember(sub, trigger.Actor)
	}
	if unasked(t) && t.Belongs(trigger) && x.rules.policy.Gate(trigger).Strength == policy.Explicit {
		t.Wanted = true
		x.reconsider(t)
	}
	if standing.IsBot() {
		in.Actor.Kind = source.Bot // also one on an ordinary account
	}
	if effect == ticket.Informs {
		in.Kind, in.Wakes, in.Text = ticket.Context, false, source.Clip(in.Text, maxContext)
		if x.input(t, in); t.Inputs%shedEvery == 0 {
			x.shed(x.unread(t.ID))
		}
		return
	}
	if trigger.Kind == source.Reviewed && in.Thread == t.Work.Pull.Key() {
		in.Kind = ticket.Review
		raise(&t.Work, trigger.Findings, standing.IsBot())
	}
	if effect == ticket.BotRound {
		t.Turn.Aside = true
	} else {
		if sub == nil || sub.ContextOnly { // it came by one of its other Threads
			sub = t.Subscribe(trigger.Thread, false)
		}
		// Inline comments alone are answered in their own threads.
		sub.Owed = sub.Owed || in.Kind != ticket.Review || trigger.Text != ""
		sub.Ref, sub.Said, t.Turn.Asker = trigger.Ref, "", in.Thread
		x.rouse(t, standing == policy.Listed)
	}
	x.note(t, "%s from %s.", strings.ToUpper(string(in.Kind[:1]))+string(in.Kind[1:]), trigger.Actor)
	x.input(t, in)
}

// rouse gives a ticket the fresh start that a person's word does. trusted also
// renews its budgets, if one had run out.
func (x *tx) rouse(t *ticket.Ticket, trusted bool) {
	t.Status, t.Message = "", ""
	t.Turn.ByPerson, t.Turn.Nudged, t.Turn.Failures, t.Turn.Fetches = true, false, 0, 0
	if t.Work.Stalled {
		t.Work.Since = x.now // they may have just approved the checks, or run them again
	}
	t.Work.Fixes, t.Work.Dropped, t.Work.Stalled = 0, "", false
	if trusted && overBudget(t) {
		t.Hold = ""
		renewBudgets(t)
	}
}

// remember notes that someone has spoken on a Thread, and so may be mentioned.
func remember(s *ticket.Subscription, who source.Actor) {
	if who.Login != "" && len(s.People) < maxPeople && !slices.Contains(s.People, who.Login) {
		s.People = append(s.People, who.Login)
	}
}

// raise records a review's findings as open. A reply reopens its thread.
func raise(w *ticket.Work, findings []source.Finding, bot bool) {
	for _, f := range findings {
		i := slices.IndexFunc(w.Findings, func(g ticket.Finding) bool { return g.ID == f.ID })
		if i < 0 {
			w.Findings = append(w.Findings, ticket.Finding{ID: f.ID, Bot: bot, Pushes: w.Pushes})
			continue
		}
		old := w.Findings[i]
		w.Findings[i] = ticket.Finding{ID: f.ID, Bot: bot && old.Bot, Pushes: w.Pushes, Replied: bot && old.Replied}
	}
}

// countRound counts a bot's review, and reports whether it may wake the worker.
// Reviews that arrive before the worker has read the last are one round, since
// some bots post a run's comments one by one.
func (x *tx) countRound(t *ticket.Ticket, review source.Trigger) bool {
	r := x.e.turns[t.ID]
	if slices.ContainsFunc(x.unread(t.ID), func(in ticket.Input) bool {
		return in.Kind == ticket.Review && in.Actor.ID == review.Actor.ID && (r == nil || in.Seq > r.cursor)
	}) {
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
		x.note(t, "Review %d by %s wakes nobody.", round.Count, review.Actor)
		m := deliver.Message{Ticket: t.ID, Kind: deliver.Notice, Thread: t.Work.Pull, Text: fmt.Sprintf(x.e.words.rounds, review.Actor)}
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

// reopen resumes an ended ticket if its Mandate still validates, and revokes
// the Mandate if not.
func (x *tx) reopen(t *ticket.Ticket) bool {
	if err := x.rules.policy.Revalidate(t.Mandate); err != nil {
		t.End = ticket.Revoked
		x.note(t, "Not resumed, and its Mandate is revoked: %v.", err)
		return false
	}
	if kept := x.e.cfg.Retention.Tickets; kept >= 0 && x.now.Sub(t.Ended) > kept {
		x.input(t, ticket.Input{Kind: ticket.Notice, Text: fmt.Sprintf("This ticket ended (%s) on %s, so your transcript and directory may be gone. "+
			"Don't start its request again: read_thread shows what became of it. Act on what is new.", t.End, t.Ended.Format(time.DateOnly))})
	}
	t.End, t.Ended = "", time.Time{}
	renewBudgets(t)
	x.note(t, "Resumed.")
	return true
}

// giveBack queues a follow-up for evaluation as a request of its own, once. It
// returns why not, if the gate or that limit forbids it.
func (x *tx) giveBack(in ticket.Input, why string) (refusal string) {
	name, _ := in.Thread.Split()
	t, ok := x.trigger(name, in.Trigger)
	v := x.rules.policy.Gate(t.Trigger)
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
	t.Handling = store.Handling{Fate: store.Queued, Reason: why, Strength: v.Strength, Ticket: in.Ticket, Due: x.now, HandedBack: true, StopOnly: stopCheck}
	x.putTrigger(t)
	return ""
}

// end ends a ticket, and has the follow-ups that its worker never read
// evaluated. If one of them can't be, the ticket resumes for it instead, as it
// would have had the follow-up come a moment later.
func (x *tx) end(t *ticket.Ticket, how ticket.End) {
	t.End, t.Ended, t.Hold, t.Status, t.Message = how, x.now, "", "", ""
	t.Turn = ticket.Turn{Number: t.Turn.Number, Asker: t.Turn.Asker}
	t.Work.Due = time.Time{}
	if !t.Work.Pushed {
		t.Work.Branch = "" // if it resumes, it starts from the base branch of that day
	}
	x.note(t, "Ended: %s.", how)
	x.after = append(x.after, func() {
		x.e.SetProblem(ticketSubject(t.ID), nil)
		if r := x.e.turns[t.ID]; r != nil && (r.parked || r.status == "" || how == ticket.Stopped) {
			r.closed = true
			r.cut(ticket.ErrHalted)
		}
	})
	var left []ticket.Input
	for _, in := range x.unread(t.ID) {
		switch {
		case !in.Wakes:
		case in.Kind == ticket.Notice, in.Actor.Kind == source.Bot:
			x.markRead(in)
		case in.Trigger != "" && x.giveBack(in, "ticket "+t.ID+" ended before its worker read this") == "":
			x.markRead(in)
		default:
			left = append(left, in)
		}
	}
	for i := range t.Subscriptions {
		s := &t.Subscriptions[i]
		s.Unanswered = false
		s.Owed = slices.ContainsFunc(left, func(in ticket.Input) bool { return in.Thread == s.Thread.Key() })
	}
	if len(left) > 0 && t.Resumable() && x.reopen(t) {
		t.Turn.Due, t.Turn.ByPerson = x.now, true
	}
}

// stop withdraws a ticket's Mandate, ends its worker's processes and cancels
// its unsent output.
func (x *tx) stop(t *ticket.Ticket, by string) {
	x.note(t, "Stopped by %s.", by)
	x.end(t, ticket.Stopped)
	x.stopMerging(t)
	x.after = append(x.after, func() { x.e.interrupt(job{delivering, t.ID}) })
	unsent := read(x, x.e.cfg.Store.Messages, store.MessageQuery{Ticket: t.ID, State: deliver.Pending})
	x.change.Messages = replaced(x.change.Messages, unsent, func(m deliver.Message) string { return m.Key })
	for i := range x.change.Messages {
		if m := &x.change.Messages[i]; m.Ticket == t.ID && m.State == deliver.Pending {
			m.State, m.Reason, m.Due = deliver.Cancelled, "The ticket was stopped.", time.Time{}
		}
	}
}

func ticketSubject(id string) string { return "ticket " + id }
