package run

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// job names something of which at most one runs at a time.
type job struct {
	kind    jobKind
	subject string
}

type jobKind int

const (
	evaluating jobKind = iota // a Thread
	working                   // a ticket
	delivering                // a ticket's branch
	alarming                  // a ticket
	sending                   // a Thread's messages
	reacting                  // one reaction
	freeing                   // an ended ticket's directory
	probing                   // the subject of a problem
	fetching                  // a repository
	recurring                 // a Schedule
	rereading                 // a ticket's issue
)

const (
	// All pull requests together are looked at pollsPerPause times in each
	// Timing.PullPoll at most, after a burst.
	pollsPerPause = 4
	pollBurst     = 32
	// maxSends bounds the Messages in flight on one Channel and, apart from them, the reactions.
	maxSends = 32
)

// pass is one look at the agenda.
type pass struct {
	*Engine
	now, next time.Time
}

// reached reports whether t has come. If it is ahead, the next pass is no later.
func (p *pass) reached(t time.Time) bool {
	if t.After(p.now) && t.Before(p.next) {
		p.next = t
	}
	return !t.IsZero() && !t.After(p.now)
}

// schedule starts all that is due, and returns when to look again.
func (e *Engine) schedule() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := &pass{Engine: e, now: time.Now()}
	p.next = life.NextHour(p.now) // when daily budgets renew
	if _, err := e.settleDoubt(e.ctx); err != nil {
		return p.now.Add(e.cfg.Timing.RetryDelay)
	}
	p.clearProblems()
	e.showModel()
	p.soundAlarms()
	p.keepSchedules()
	if !e.agenda.state.Paused {
		p.sendMessages()
		p.evaluateThreads()
		p.startTurns()
	}
	p.deliverWork()
	p.freeDirectories()
	return p.next
}

// due returns a ticket's next jobs. One whose repository is missing from the
// configuration waits for it to come back.
func (e *Engine) due(t *life.State) life.Due {
	due := life.Next(t, e.cfg.Timing)
	name := t.Request().Repository
	r := e.repository(name)
	configured := r.Name != ""
	// A forge that was configured since may have taken the name over.
	_, renamed := e.declared[cmp.Or(t.Branch().Pull.Thread.Source, t.Request().Origin().Source)+":"+name]
	if name == "" || !due.Any() || configured && !renamed && (r.Forge != nil || !t.Branch().Open()) {
		return due
	}
	e.setProblem(ticketSubject(t.ID()), source.Permanent(fmt.Errorf("repository %s is not configured", name), "Configure it again, or stop the ticket."))
	return life.Due{Alarm: due.Alarm}
}

func alarmOrder(a, b waitingTicket) int { return a.due.Alarm.Compare(b.due.Alarm) }

func (p *pass) soundAlarms() {
	for t := range p.agenda.alarms.due(p) {
		p.start(job{alarming, t.ID()}, func(ctx context.Context) error { return p.Step(ctx, t.ID(), life.Alarmed{}) })
	}
}

func evaluationOrder(a, b *waitingTrigger) int {
	return cmp.Or(first(a.direct, b.direct), cmp.Compare(a.arrival, b.arrival))
}

func (p *pass) evaluateThreads() {
	if hold := p.cfg.Budgets.DailyHold(usedToday(p.agenda.tallies, p.now)); hold != "" {
		p.setProblem("budget", source.Permanent(fmt.Errorf("the %s is used up, so evaluations and workers are held", hold),
			fmt.Sprintf("Work goes on as the day's use falls; to go on now, raise the %s and restart.", hold)))
		return
	}
	free := p.cfg.Assessments - p.count(func(j job) bool { return j.kind == evaluating })
	for t := range p.agenda.evaluations.due(p) {
		// Inferred candidates leave a quarter free, so that a request never waits behind them.
		if free == 0 || !t.direct && free <= p.cfg.Assessments/4 {
			return
		}
		if p.start(job{evaluating, string(t.thread)}, func(ctx context.Context) error { return p.evaluate(ctx, t.thread) }) {
			free--
		}
	}
}

// turnOrder puts a person's follow-up first, waking before starting, and what
// was asked for before what wasn't.
func turnOrder(a, b waitingTicket) int {
	return cmp.Or(first(a.PersonWaits(), b.PersonWaits()), first(a.Turns() > 0, b.Turns() > 0),
		first(!a.Unasked(), !b.Unasked()), a.due.Turn.Compare(b.due.Turn))
}

func (p *pass) startTurns() {
	if !p.able {
		return
	}
	used := p.slotsUsed()
	for t := range p.agenda.turns.due(p) {
		if used > p.cfg.Slots || used == p.cfg.Slots && !t.PersonWaits() {
			return
		}
		id := t.ID()
		r := p.turns[id]
		free := r == nil && !p.busy(job{working, id}) && !p.awaitsDirectory(t.State) || r != nil && r.parked && !r.halted
		if free && !p.busy(job{delivering, id}) && !p.restored.holds(id) && p.mayTryModel(t.State) {
			used++
			p.grantSlot(id)
		}
	}
}

func (e *Engine) slotsUsed() (n int) {
	for _, r := range e.turns {
		if !r.parked {
			n++
		}
	}
	return n
}

// deliveryOrder puts looks last, and of those the ones that nobody awaits.
func deliveryOrder(a, b waitingTicket) int {
	awaited := func(t waitingTicket) bool { return t.Branch().Phase.Name != ticket.InReview }
	return cmp.Or(first(a.due.Task != life.Look, b.due.Task != life.Look), first(awaited(a), awaited(b)), a.due.Delivery.Compare(b.due.Delivery))
}

func (p *pass) deliverWork() {
	for t := range p.agenda.deliveries.due(p) {
		task := t.due.Task
		r := p.turns[t.ID()]
		switch {
		case p.busy(job{delivering, t.ID()}):
			continue
		case task == life.WithdrawMerge: // it waits for nothing
		case p.agenda.state.Paused, r != nil && !r.parked, p.restored.holds(t.ID()):
			continue
		case task == life.Look && !p.pullPolls.AllowN(p.now, 1):
			p.reached(p.now.Add(p.cfg.Timing.PullPoll/pollsPerPause + 1))
			return
		}
		p.start(job{delivering, t.ID()}, func(ctx context.Context) error { return p.deliver(ctx, t.State, task) })
	}
}

func (p *pass) sendMessages() {
	for name, heads := range p.agenda.sends {
		inFlight := map[jobKind]int{}
		for j := range p.jobs {
			if on, _ := source.ThreadKey(j.subject).Split(); on == name {
				inFlight[j.kind]++
			}
		}
		for m := range heads.due(p) {
			if inFlight[sending] >= maxSends {
				break
			}
			j := job{sending, string(m.queue.thread)}
			if m.queue.reaction {
				j = job{reacting, j.subject + " " + m.key}
			}
			if inFlight[j.kind] < maxSends && p.start(j, func(ctx context.Context) error { return p.send(ctx, m.key) }) {
				inFlight[j.kind]++
			}
		}
	}
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (e *Engine) busy(j job) bool { return e.jobs[j] != nil }

func (e *Engine) count(match func(job) bool) (n int) {
	for j := range e.jobs {
		if match(j) {
			n++
		}
	}
	return n
}

// interrupt cancels a job, if it is running. mu is held.
func (e *Engine) interrupt(j job) {
	if cancel := e.jobs[j]; cancel != nil {
		cancel()
	}
}

// start runs a job unless it is running already. mu is held. run returns an
// error only when it could not store its outcome; the job is then still due,
// so it keeps its place for a while to keep it from spinning.
func (e *Engine) start(j job, run func(context.Context) error) bool {
	if e.ctx == nil || e.ctx.Err() != nil || e.busy(j) {
		return false
	}
	ctx, cancel := context.WithCancel(e.ctx)
	e.jobs[j] = cancel
	e.group.Go(func() {
		defer cancel()
		err := e.guard(func() error { return run(ctx) })
		if err == nil && ctx.Err() == nil {
			err = e.confirmClaim(ctx)
		}
		if err != nil && ctx.Err() == nil {
			e.setProblem("store", err)
			e.mu.Lock()
			e.setbacks++
			pause := e.cfg.Timing.Backoff(min(e.setbacks-1, 6), life.Failure{})
			e.mu.Unlock()
			sleep(ctx, pause)
		}
		e.release(j)
	})
	return true
}

// release notes that a job is over.
func (e *Engine) release(j job) {
	e.mu.Lock()
	delete(e.jobs, j)
	e.mu.Unlock()
	Signal(e.wake)
}
