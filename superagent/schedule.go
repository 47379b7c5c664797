package superagent

import (
	"cmp"
	"context"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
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
	sending                   // a Thread's messages
	reacting                  // one reaction
	fetching                  // a repository
)

const (
	// All pull requests together are looked at pollsPerPause times in each
	// Timing.PullPoll at most, after a burst.
	pollsPerPause = 4
	pollBurst     = 32
	// maxSends bounds the Messages in flight on one Channel.
	maxSends = 32
)

// pass is one look at the agenda.
type pass struct {
	*Engine
	now, next time.Time
}

// due reports whether t has come. If it is ahead, the next pass is no later.
func (p *pass) due(t time.Time) bool {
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
	p.next = nextHour(p.now) // when daily budgets renew
	if _, err := e.settleDoubt(context.WithoutCancel(e.ctx)); err != nil {
		return p.now.Add(e.cfg.Timing.RetryDelay)
	}
	for id, r := range e.turns {
		if t := e.agenda.tickets[id]; t != nil && r.parked && p.due(t.Turn.Jobs) {
			r.cut(errJobsExpired)
		}
	}
	e.showModel()
	if e.agenda.state.Paused {
		return p.next
	}
	p.sendMessages()
	usedUp := e.dailyHold(p.now, eval.Usage{})
	e.SetProblem("budget", budgetProblem(usedUp))
	if usedUp == "" {
		p.evaluateThreads()
	}
	p.startTurns()
	p.deliverWork()
	return p.next
}

func nextHour(now time.Time) time.Time { return now.Truncate(time.Hour).Add(time.Hour) }

// reached reports whether used has met a budget that may be Unlimited.
func reached[N int | int64 | float64](used, budget N) bool { return budget >= 0 && used >= budget }

func evaluationOrder(a, b *waitingTrigger) int {
	return cmp.Or(first(a.direct, b.direct), cmp.Compare(a.arrival, b.arrival))
}

func (p *pass) evaluateThreads() {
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
func turnOrder(a, b *ticket.Ticket) int {
	return cmp.Or(first(a.Turn.ByPerson, b.Turn.ByPerson), first(a.Turn.Number > 0, b.Turn.Number > 0),
		first(!proactive(a), !proactive(b)), a.Turn.Due.Compare(b.Turn.Due))
}

func (p *pass) startTurns() {
	if !p.able {
		return
	}
	used := p.slotsUsed()
	for t := range p.agenda.turns.due(p) {
		if used > p.cfg.Slots || used == p.cfg.Slots && !t.Turn.ByPerson {
			return
		}
		r := p.turns[t.ID]
		free := r == nil && !p.busy(job{working, t.ID}) || r != nil && r.parked && r.cause == nil
		w := &t.Work
		hostFirst := (w.Phase == ticket.Pushing || w.Phase == ticket.Closing) && !w.Due.IsZero() && w.Failures == 0 && t.Hold == ""
		if free && !hostFirst && !p.busy(job{delivering, t.ID}) {
			used++
			p.grantSlot(t.ID)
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

func deliveryOrder(a, b *ticket.Ticket) int {
	return cmp.Or(first(a.Work.Phase == ticket.Pushing, b.Work.Phase == ticket.Pushing),
		first(a.Work.Phase != ticket.InReview, b.Work.Phase != ticket.InReview), a.Work.Due.Compare(b.Work.Due))
}

func (p *pass) deliverWork() {
	for t := range p.agenda.deliveries.due(p) {
		if r := p.turns[t.ID]; r != nil && !r.parked || p.busy(job{delivering, t.ID}) {
			continue
		}
		if t.Work.Phase != ticket.Pushing && !p.pullPolls.AllowN(p.now, 1) {
			p.due(p.now.Add(p.cfg.Timing.PullPoll/pollsPerPause + 1))
			return
		}
		p.start(job{delivering, t.ID}, func(ctx context.Context) error { return p.deliver(ctx, t) })
	}
}

func (p *pass) sendMessages() {
	for name, heads := range p.agenda.sends {
		inFlight := p.count(func(j job) bool {
			on, _ := source.ThreadKey(j.subject).Split()
			return (j.kind == sending || j.kind == reacting) && on == name
		})
		for m := range heads.due(p) {
			if inFlight >= maxSends {
				break
			}
			j := job{sending, string(m.queue.thread)}
			if m.queue.reaction {
				j = job{reacting, j.subject + " " + m.key}
			}
			if p.start(j, func(ctx context.Context) error { return p.send(ctx, m.key) }) {
				inFlight++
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
		if err := e.guard(func() error { return run(ctx) }); err != nil && ctx.Err() == nil {
			e.SetProblem("store", err)
			e.mu.Lock()
			e.setbacks++
			pause := e.backoff(min(e.setbacks-1, 6), nil)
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
	signal(e.wake)
}
