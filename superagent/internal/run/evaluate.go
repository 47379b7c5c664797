package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/priority"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
)

// Bounds on what the router is shown.
const (
	maxCandidate   = 20 // inferred Triggers in one Candidate
	maxSummaries   = 50
	historyPosts   = 30
	historyPerPost = 8 << 10
)

// evaluation is one attempt to decide a Thread's next Candidate.
type evaluation struct {
	rules      *rules
	triggers   []store.Trigger
	here, live []*life.State // those on the Candidate's Threads, and all
	offer      string
	candidate  eval.Candidate
	history    []source.Post // uncut, for the worker
	decision   eval.Decision
	err        error
}

// evaluate decides the next Candidate on a Thread.
func (e *Engine) evaluate(ctx context.Context, thread source.ThreadKey) error {
	ev := &evaluation{}
	err := e.update(ctx, func(x *tx) error {
		ev.rules = x.rules
		ev.triggers = x.nextCandidate(thread)
		if len(ev.triggers) > 0 {
			last := ev.triggers[len(ev.triggers)-1]
			ev.here = x.tickets(store.TicketQuery{Threads: last.Threads(), Live: true})
			ev.live = e.agenda.live()
			ev.offer = x.offerText(last)
		}
		return nil
	})
	if err != nil || len(ev.triggers) == 0 {
		return err
	}
	repository := e.repository(ev.triggers[0].Thread.Repository)
	ev.candidate = eval.Candidate{StopOnly: ev.triggers[0].StopOnly, Prompts: repository.prompts(ev.rules.prompts)}
	if !ev.candidate.StopOnly {
		ev.candidate.Offer = ev.offer
	}
	for _, t := range ev.triggers {
		ev.candidate.Triggers = append(ev.candidate.Triggers, asRequest(t))
	}
	ev.candidate, _ = eval.Admit(ev.rules.policy, ev.candidate)
	level := priority.Unasked
	if direct(ev.triggers[0]) {
		level = priority.Starting
	}
	ev.err = e.guard(func() error { return e.assess(priority.With(ctx, level), ev) })
	return e.update(ctx, func(x *tx) error {
		x.tallyUsage(ev.decision.Usage)
		if ctx.Err() == nil && x.rules.version == ev.rules.version && x.rules.prompts == ev.rules.prompts {
			x.conclude(ev)
		} // otherwise it is void, and its Triggers are still due
		return nil
	})
}

// nextCandidate returns the Triggers that a Thread's next evaluation takes. The
// policy may have changed while they waited, so they pass the gate again. If it
// now says otherwise of any, that is recorded, and none is returned this time.
func (x *tx) nextCandidate(thread source.ThreadKey) []store.Trigger {
	ids := x.e.agenda.candidate(thread, x.now)
	if len(ids) == 0 || x.e.agenda.state.Paused {
		return nil
	}
	name, _ := thread.Split()
	triggers := read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Source: name, IDs: ids, Page: store.Page{Oldest: true}})
	slices.SortStableFunc(triggers, func(a, b store.Trigger) int { return a.Time.Compare(b.Time) })
	for _, t := range triggers {
		switch v := x.rules.policy.Gate(asRequest(t)); {
		case t.StopOnly && v.Standing == policy.Listed, !t.StopOnly && v.Strength == t.Strength:
			continue
		case t.StopOnly:
			x.noStop(&t)
		case v.Admitted():
			t.Strength = v.Strength
		default:
			t.Strength = v.Strength
			settle(&t, store.Refused, v.Reason)
		}
		x.putTrigger(t)
	}
	if len(x.change.Triggers) > 0 {
		return nil
	}
	return triggers
}

// noStop ends a follow-up's assessment for a stop. If it was handed back
// meanwhile, its own evaluation comes next.
func (x *tx) noStop(t *store.Trigger) {
	t.Due = time.Time{}
	if t.Fate == store.Queued {
		t.StopOnly = false
		t.Attempts = 0
		t.Due = x.now
	}
}

// settle gives a Trigger its fate, after which it no longer waits.
func settle(t *store.Trigger, fate store.Fate, reason string) {
	t.Fate = fate
	t.Reason = reason
	t.Due = time.Time{}
}

// assess completes the Candidate and asks the Evaluator.
func (e *Engine) assess(ctx context.Context, ev *evaluation) error {
	c := &ev.candidate
	last := c.Last()
	if !c.StopOnly {
		// Reading has its own time, so that a service that hangs can't use up the model's.
		ctx, cancel := context.WithTimeout(ctx, e.cfg.Timing.AssessTimeout)
		defer cancel()
		var unreached, unread error
		c.Repositories, unreached = e.reachable(ctx, last)
		ev.history, unread = e.history(ctx, last.Thread, source.Window{AsOf: c.Triggers[0].Time, Limit: historyPosts})
		err := cmp.Or(unreached, unread)
		if err != nil && !source.IsPermanent(err) && ev.triggers[0].Attempts < life.MaxRetries {
			return err // worth a retry, but never worth losing the request
		}
		if unread != nil {
			ev.history, _ = e.heard(context.WithoutCancel(ctx), last.Thread, historyPosts) // better than nothing, if it can be had
		}
	}
	ev.history = slices.DeleteFunc(ev.history, func(p source.Post) bool {
		return slices.ContainsFunc(c.Triggers, func(t source.Trigger) bool {
			same := t.Ref == p.Ref && (p.Ref != "" || p.Text == t.Body() && p.Time.Equal(t.Time))
			return same && t.Kind != source.Assigned && t.Kind != source.Edited
		})
	})
	if !c.StopOnly {
		ev.history = e.withEarlier(ctx, ev.history, last, c.Strength)
	}
	for _, p := range ev.history {
		p.Text = source.Clip(p.Text, historyPerPost)
		c.History = append(c.History, p)
	}
	c.Tickets = ev.summaries()
	c.Ended = e.recentlyEnded(ctx, *c)
	if c.StopOnly && len(c.Tickets) == 0 {
		ev.decision.Outcome = eval.Ignore
		return nil
	}

	var err error
	ev.decision, err = e.ask(ctx, ev.rules, *c)
	if err != nil || ev.decision.Reply == "" {
		return err
	}
	if o := deliver.Object(deliver.Draft{Kind: deliver.Reply, Text: ev.decision.Reply, Chat: last.Thread.Chat != ""}); o != nil {
		again := *c
		again.Refused = o.Reason
		second, err := e.ask(ctx, ev.rules, again)
		ev.decision.Usage = ev.decision.Usage.Add(second.Usage)
		if err == nil && second.Reply != "" {
			ev.decision.Reply = second.Reply
		}
	}
	return nil
}

// summaries returns the tickets that the router is shown: the Thread's own,
// then the newest that its asker may see.
func (ev *evaluation) summaries() (list []eval.Summary) {
	c := ev.candidate
	last := c.Last()
	for _, t := range slices.Backward(ev.here) {
		if len(list) < maxSummaries && t.Belongs(last) {
			summary := t.Summary(last)
			if asked := ev.triggers[0]; asked.HandedBack && asked.Ticket == t.ID() && !c.StopOnly {
				summary.Stage += ", and did not take the new message as part of its work"
			}
			list = append(list, summary)
		}
	}
	for _, t := range slices.Backward(ev.live) {
		if len(list) < maxSummaries && !c.StopOnly && !t.Belongs(last) && t.VisibleFrom(last.Thread, c.Repositories) {
			list = append(list, t.Summary(last))
		}
	}
	return list
}

// ask makes one assessment and checks it.
func (e *Engine) ask(ctx context.Context, r *rules, c eval.Candidate) (d eval.Decision, err error) {
	ctx, cancel := context.WithTimeout(ctx, e.cfg.Timing.AssessTimeout)
	defer cancel()
	err = e.guard(func() (err error) {
		d, err = eval.Decide(ctx, r.policy, e.cfg.Evaluator, c)
		return err
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("the assessment took over %s", e.cfg.Timing.AssessTimeout)
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		e.noteRouter(err)
	}
	d.Usage = plausible(d.Usage)
	if err == nil && d.Usage.Total() == 0 {
		shown, _ := json.Marshal(c) // plain values always encode
		prompt := r.prompts.RouterPrompt()
		if c.StopOnly {
			prompt = r.prompts.StopPrompt()
		}
		d.Usage = eval.Usage{Input: int64(len(shown)+len(prompt)) / 4, USD: d.Usage.USD, Estimated: true}
	}
	d.Reason = e.clean(d.Reason)
	d.Note = e.clean(d.Note)
	d.Reply = e.clean(d.Reply)
	for i := range d.Parts {
		d.Parts[i].Title = e.clean(d.Parts[i].Title)
	}
	for i, part := range d.Elsewhere {
		d.Elsewhere[i] = eval.Part{Title: e.clean(part.Title), Repository: e.clean(part.Repository)}
	}
	return d, err
}

// history reads a Thread from its Source or, failing that ability, from the
// Triggers that were stored.
func (e *Engine) history(ctx context.Context, thread source.Thread, w source.Window) (posts []source.Post, err error) {
	if h, ok := e.sources[thread.Source].(source.Historian); ok {
		err = e.guard(func() (err error) {
			posts, err = h.History(ctx, thread, w)
			return err
		})
		posts = slices.Clone(posts)
		for i := range posts {
			posts[i].Text = source.Clip(e.clean(posts[i].Text), source.MaxText)
		}
		return posts, err
	}
	return e.heard(ctx, thread, w.Limit)
}

// heard returns a Thread's newest stored Triggers as its history.
func (e *Engine) heard(ctx context.Context, thread source.Thread, limit int) (posts []source.Post, _ error) {
	stored, err := e.cfg.Store.Triggers(ctx, store.TriggerQuery{Thread: thread.Key(), Page: store.Page{Limit: limit}})
	for _, t := range slices.Backward(stored) {
		if p := t.Post(); p.Text != "" {
			posts = append(posts, p)
		}
	}
	return posts, err
}

// postpone handles a failed assessment: a few quick retries, then the record
// says unavailable. An explicit request goes on waiting for the model.
func (x *tx) postpone(ev *evaluation) {
	reason := x.e.failure(ev.err).Explanation
	attempts := ev.triggers[0].Attempts + 1
	var id string
	if attempts <= life.MaxRetries+1 && source.IsPermanent(ev.err) || attempts == life.MaxRetries+1 {
		attempts = life.MaxRetries + 1
		ev.decision = eval.Decision{Outcome: eval.Unavailable, Strength: ev.candidate.Strength, Reason: reason, Version: x.rules.version, Usage: ev.decision.Usage}
		id = x.record(ev, newID(12))
	}
	for _, t := range ev.triggers {
		t.Attempts = attempts
		t.Due = x.now.Add(x.e.backoff(attempts-1, ev.err))
		if id != "" {
			t.Decision = id
		}
		switch waited := x.now.Sub(t.Received); {
		case attempts <= life.MaxRetries:
		case t.StopOnly && waited < life.OutagePatience:
		case t.StopOnly:
			x.noStop(&t)
		case !direct(t):
			settle(&t, store.Unavailable, reason)
		default:
			settle(&t, store.Unavailable, reason)
			// A request that fails for ever must not cost a call a minute for ever.
			t.Due = x.now.Add(min(max(waited/10, 10*x.e.cfg.Timing.RetryDelay), time.Hour))
			if waited < life.OutagePatience {
				t.Due = life.Earliest(t.Due, t.Received.Add(life.OutagePatience))
			} else if !t.Told {
				t.Told = true
				x.say(deliver.Message{Kind: deliver.Notice, Thread: t.Thread, ReplyTo: t.Ref, Text: x.e.words.Unavailable})
			}
		}
		x.putTrigger(t)
	}
}
