package run

import (
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// step applies an Event to a ticket, and carries out the effects.
func (x *tx) step(t *life.State, event life.Event) error {
	cfg := &x.e.cfg
	tallies := slices.Concat(x.e.agenda.tallies, x.change.Tallies)
	effects, err := life.Step(t, life.Env{
		Now: x.now, Policy: x.rules.policy, Words: cfg.Words, Budgets: cfg.Budgets, Timing: cfg.Timing, Retention: cfg.KeepTickets, BranchPrefix: cfg.BranchPrefix,
		Today: usedToday(tallies, x.now), ProactiveToday: int(today(tallies, store.Proactive, x.now)),
	}, event)
	if x.loaded[t.ID()] == nil {
		x.loaded[t.ID()] = &loadedTicket{state: t}
	}
	if loaded := x.loaded[t.ID()]; !loaded.stepped {
		loaded.stepped = true
		x.stepped = append(x.stepped, t)
	}
	for _, effect := range effects {
		x.carryOut(t, effect)
	}
	return err
}

// inform is step for news that nobody waits on. A ticket that has ended, or
// that could not be read, does without.
func (x *tx) inform(t *life.State, event life.Event) {
	if t != nil {
		_ = x.step(t, event)
	}
}

func (x *tx) carryOut(t *life.State, effect life.Effect) {
	switch effect := effect.(type) {
	case life.Note:
		x.change.Entries = append(x.change.Entries, ticket.Entry{Ticket: t.ID(), Time: x.now, Role: ticket.RoleHost, Text: effect.Text})
	case life.Post:
		x.putInput(effect.Input)
	case life.MarkRead:
		x.markRead(t.ID(), effect.Seq)
	case life.Say:
		x.sayFor(t, effect)
	case life.Withhold:
		x.withhold(effect.Message, &effect.Objection)
	case life.ReactDone:
		x.react(t.ID(), deliver.Done, effect.Thread, effect.Ref)
	case life.CountMerge:
		x.tally(store.Merges, 1)
	case life.CountProactive:
		x.tally(store.Proactive, 1)
	case life.Learn:
		x.learn(t.Request().Repository, effect.Habit)
	case life.Teach:
		x.teach(t, effect.Fact)
	case life.KillJobs:
		x.onCommit(func() { x.e.turns[t.ID()].cut() })
	case life.Finish:
		x.finish(t, effect.How)
	}
}

// finish ends an ended ticket's worker, and has the follow-ups that it never
// read evaluated. A stop also ends its delivery, and cancels its unsent output.
func (x *tx) finish(t *life.State, how ticket.End) {
	e := x.e
	id := t.ID()
	x.onCommit(func() {
		e.setProblem(ticketSubject(id), nil)
		if freedAtItsEnd(t.Request().Repository) {
			e.ended[id] = true
		}
		// An Executor whose own Report ended the ticket gets to wind down.
		if r := e.turns[id]; r != nil && (r.parked || !r.reported || how == ticket.Stopped) {
			r.cut()
		}
		if how == ticket.Stopped {
			e.interrupt(job{delivering, id})
		}
	})
	x.lift(func(h hold) bool { return h.ID == id })
	var handedBack life.HandedBack
	for _, in := range x.unread(id) {
		if in.Wakes && in.Trigger != "" && x.giveBack(in, "ticket "+id+" ended before its worker read this", false) == "" {
			handedBack.Inputs = append(handedBack.Inputs, in.Seq)
		}
	}
	x.inform(t, handedBack)
	if how != ticket.Stopped {
		return
	}
	unsent := read(x, e.cfg.Store.Messages, store.MessageQuery{Ticket: id, State: deliver.Pending})
	x.change.Messages = replaced(x.change.Messages, unsent, func(m deliver.Message) string { return m.Key })
	for i := range x.change.Messages {
		if m := &x.change.Messages[i]; m.Ticket == id && m.State == deliver.Pending {
			m.State = deliver.Cancelled
			m.Reason = "The ticket was stopped."
			m.Due = time.Time{}
		}
	}
}

func ticketSubject(id string) string { return "ticket " + id }

// A repository's deliver.Habit is the setting habitPrefix+name: when marking a
// draft ready last started a check there, or habitNever.
const (
	habitPrefix = "ready "
	habitNever  = "never"
	// habitLife is how long one such check is remembered. It may run only for
	// some paths, so a pull request without it proves nothing.
	habitLife = 30 * day
)

// habit returns what the host has seen of a repository's CI.
func (x *tx) habit(repository string) deliver.Habit {
	seen := x.e.agenda.settings[habitPrefix+repository]
	if seen == habitNever {
		return deliver.RunsOnDrafts
	}
	last, err := time.Parse(time.RFC3339, seen)
	if err == nil && x.now.Sub(last) < habitLife {
		return deliver.WaitsForReady
	}
	return deliver.Untried
}

func (x *tx) learn(repository string, habit deliver.Habit) {
	seen := habitNever
	if habit == deliver.WaitsForReady {
		seen = x.now.Format(time.RFC3339)
	}
	x.change.Settings = append(x.change.Settings, store.Setting{Key: habitPrefix + repository, Value: seen})
}
