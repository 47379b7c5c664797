package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

// Bounds on the question of which work a stop is for.
const maxChoices, maxChoiceWords = 5, 12

// stoppable is the work that a stop may be for.
type stoppable struct {
	tickets  []*life.State
	requests []store.Trigger // undecided
}

// obeyStop applies a listed person's stop. tickets are those on its Threads. In a
// group's main box, where its own Thread has no work, it is for the sender's work,
// and asks if that is in several Threads. It is confirmed only if it stopped something.
func (x *tx) obeyStop(stop source.Trigger, tickets []*life.State, h store.Handling) store.Handling {
	h.Fate = store.Stopped
	h.Reason = "a listed person said stop"
	work := x.stoppableBy(stop, tickets)
	inGroup := stop.Thread.Chat != "" && stop.Scope != source.ScopeDirect
	if inGroup && !work.covers(stop.Thread) {
		work = work.askedBy(stop.Actor)
		if choices := work.choices(); len(choices) > 1 {
			h.Reason += ", and was asked which of their tickets"
			// As after any Reply, the router gets their answer without a mention.
			x.answerStop(stop, deliver.Reply, x.e.words.WhichStop+"\n\n"+strings.Join(choices[:min(len(choices), maxChoices)], "\n"))
			return h
		}
	}
	for _, t := range work.tickets {
		x.inform(t, life.Stopped{By: stop.Actor.String()})
		h.Ticket = t.ID()
	}
	withdrew := false
	// A stopped ticket hands its unread follow-ups back, so these are read again.
	x.withdraw(stop, func(t store.Trigger) bool {
		meant := !t.Time.After(stop.Time) && work.covers(t.Thread)
		withdrew = withdrew || meant && !t.StopOnly
		return meant
	})
	if len(work.tickets) > 0 || withdrew {
		x.react("", deliver.Done, stop.Thread, stop.Ref)
		return h
	}
	h.Reason += ", but there was nothing to stop"
	if stop.Thread.Chat != "" {
		x.answerStop(stop, deliver.Notice, x.e.words.NoneToStop)
	}
	return h
}

func (x *tx) answerStop(stop source.Trigger, kind deliver.Kind, text string) {
	x.say(deliver.Message{Kind: kind, Thread: stop.Thread, ReplyTo: stop.Ref, Text: text, Asker: mentionable(stop)})
}

// stoppableBy spares what was asked after a stop was written and, on its other
// Threads, what has ended.
func (x *tx) stoppableBy(stop source.Trigger, tickets []*life.State) (work stoppable) {
	for _, t := range tickets {
		asked := t.Request().Mandate
		newer := asked.Thread.Source == stop.Thread.Source && asked.Time.After(stop.Time)
		if t.Belongs(stop) && !newer && (t.Live() || t.Resumable() && t.Subscribes(stop.Thread.Key())) {
			work.tickets = append(work.tickets, t)
		}
	}
	for _, key := range stop.Threads() {
		for _, t := range x.waiting(key) {
			if !t.Time.After(stop.Time) {
				work.requests = append(work.requests, t)
			}
		}
	}
	return work
}

// askedBy narrows the work to what one person asked for.
func (w stoppable) askedBy(who source.Actor) stoppable {
	w.tickets = slices.DeleteFunc(w.tickets, func(t *life.State) bool {
		m := t.Request().Mandate
		return m.Sender.ID != who.ID || !m.Addressed
	})
	w.requests = slices.DeleteFunc(w.requests, func(t store.Trigger) bool { return t.Actor.ID != who.ID || !t.Addressed || t.StopOnly })
	return w
}

// covers reports whether any of the work is on a Thread.
func (w stoppable) covers(thread source.Thread) bool {
	return slices.ContainsFunc(w.tickets, func(t *life.State) bool { return t.Subscribes(thread.Key()) }) ||
		slices.ContainsFunc(w.requests, func(t store.Trigger) bool { return t.Thread.Key() == thread.Key() })
}

// choices returns a numbered line for each Thread that asked for some of the work,
// the newest first.
func (w stoppable) choices() (lines []string) {
	type choice struct {
		thread source.Thread
		title  string
		asked  time.Time
	}
	var all []choice
	for _, t := range w.tickets {
		m := t.Request().Mandate
		all = append(all, choice{m.Thread, t.Request().Title, m.Time})
	}
	for _, t := range w.requests {
		all = append(all, choice{t.Thread, t.Text, t.Time})
	}
	slices.SortStableFunc(all, func(a, b choice) int { return b.asked.Compare(a.asked) })
	seen := map[source.ThreadKey]bool{}
	for _, c := range all {
		if !seen[c.thread.Key()] {
			seen[c.thread.Key()] = true
			title := eval.CutWords(strings.Join(strings.Fields(c.title), " "), maxChoiceWords)
			lines = append(lines, fmt.Sprintf("%d. %s", len(lines)+1, source.Clip(title, 200)))
		}
	}
	return lines
}

// recall stops what a message asked for, now that it has been taken back.
func (x *tx) recall(sourceName, id string) {
	t, ok := x.trigger(sourceName, id)
	if !ok {
		return
	}
	for _, opened := range x.tickets(store.TicketQuery{Threads: []source.ThreadKey{t.Thread.Key()}}) {
		m := opened.Request().Mandate
		if m.Trigger == id && m.Thread.Source == sourceName && opened.Live() {
			x.inform(opened, life.Stopped{By: "the recall of its request"})
		}
	}
	if !t.Due.IsZero() && t.Fate != store.Delivered {
		settle(&t, store.Withdrawn, "its message was recalled before it was decided")
		x.putTrigger(t)
	}
}
