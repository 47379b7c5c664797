// Package replay tries a policy and its prompts on past events, and lists what
// would be accepted and what would change. It writes nothing: not outward, and
// not to the store.
//
// Each admitted event is assessed by itself, with the history and the open
// tickets that were recorded with its Decision where there is one. No ticket
// is opened along the way, so two reports of one fault both count as accepts.
package replay

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/schedule"
)

// DefaultParallel is how many assessments [Plan.Run] makes at once.
const DefaultParallel = 32

const (
	pageSize     = 1000
	historyPosts = 30
)

// Plan is the past events that matter under a policy. Making one calls no model.
type Plan struct {
	// Events counts all that were read, and Pruned those whose text is gone.
	Events, Pruned int

	policy  policy.Policy
	prompts prompts.Set
	items   []item
}

type item struct {
	candidate eval.Candidate
	was       store.Fate
	admitted  bool
}

// Calls returns how many model calls Run will make.
func (p *Plan) Calls() (n int) {
	for _, it := range p.items {
		if it.admitted {
			n++
		}
	}
	return n
}

// add keeps an event if the policy admits it, or if it used to lead somewhere.
func (p *Plan) add(t source.Trigger, was store.Fate) *item {
	admitted := p.policy.Gate(t).Admitted() && !t.IsStop()
	if !admitted && !positive(was) {
		return nil
	}
	p.items = append(p.items, item{candidate: eval.Candidate{Triggers: []source.Trigger{t}, Prompts: p.prompts}, was: was, admitted: admitted})
	return &p.items[len(p.items)-1]
}

func positive(f store.Fate) bool { return f == store.Accepted || f == store.Observed }

// FromStore plans a replay of the Triggers that were received since then.
// Follow-ups and stops are left out, since they belonged to a ticket.
func FromStore(ctx context.Context, records store.Reader, p policy.Policy, set prompts.Set, since time.Time) (*Plan, error) {
	state, err := records.State(ctx)
	if err != nil {
		return nil, err
	}
	plan := &Plan{policy: state.Resolve(p), prompts: set}
	past := memory{records: records, threads: map[source.ThreadKey][]source.Post{}}
	for page := (store.Page{Oldest: true, Limit: pageSize}); ; {
		triggers, err := records.Triggers(ctx, store.TriggerQuery{Since: since, Page: page})
		if err != nil || len(triggers) == 0 {
			return plan, err
		}
		for _, t := range triggers {
			page.After = t.Seq
			plan.Events++
			switch {
			case t.Pruned:
				plan.Pruned++
			case t.Thread.Source == schedule.Source: // it met neither gate nor router
			case t.Fate != store.Delivered && t.Fate != store.Noted && t.Fate != store.Stopped:
				if it := plan.add(t.Trigger, t.Fate); it != nil && it.admitted {
					if err := past.recall(ctx, t, &it.candidate); err != nil {
						return nil, err
					}
				}
			}
			past.note(t)
		}
	}
}

// memory holds the Threads that Candidates have needed, so that each is read
// once and they share its posts.
type memory struct {
	records store.Reader
	threads map[source.ThreadKey][]source.Post
}

func (m memory) note(t store.Trigger) {
	if posts, known := m.threads[t.Thread.Key()]; known && !t.Pruned {
		m.threads[t.Thread.Key()] = append(posts, t.Post())
	}
}

// latest returns the end of a Thread, which must not be changed.
func latest(posts []source.Post) []source.Post {
	return slices.Clip(posts[max(len(posts)-historyPosts, 0):])
}

// recall gives a Candidate the circumstances that its Trigger had.
func (m memory) recall(ctx context.Context, t store.Trigger, c *eval.Candidate) error {
	if t.Decision != "" {
		decisions, err := m.records.Decisions(ctx, store.DecisionQuery{ID: t.Decision})
		if err != nil {
			return err
		}
		if len(decisions) > 0 {
			then := decisions[0].Candidate
			c.History, c.Tickets, c.Repositories = then.History, then.Tickets, then.Repositories
			c.Ended = then.Ended
			for _, sibling := range then.Triggers[:max(slices.IndexFunc(then.Triggers, func(s source.Trigger) bool { return s.ID == t.ID }), 0)] {
				c.History = append(c.History, sibling.Post())
			}
			return nil
		}
	}
	key := t.Thread.Key()
	if _, known := m.threads[key]; !known {
		earlier, err := m.records.Triggers(ctx, store.TriggerQuery{Thread: key, Page: store.Page{Before: t.Seq, Limit: historyPosts}})
		if err != nil {
			return err
		}
		m.threads[key] = nil
		for _, e := range slices.Backward(earlier) {
			m.note(e)
		}
	}
	c.History = latest(m.threads[key])
	return nil
}

// FromSources plans a replay of what happened since then in those Sources that
// implement source.Archive, such as a repository's recent history. redact, if
// not nil, is applied to each text.
func FromSources(ctx context.Context, sources []source.Source, p policy.Policy, set prompts.Set, since time.Time, redact func(string) string) (*Plan, error) {
	plan := &Plan{policy: p, prompts: set}
	for _, s := range sources {
		archive, ok := s.(source.Archive)
		if !ok {
			continue
		}
		past, err := archive.Past(ctx, since)
		if err != nil {
			return nil, err
		}
		threads := map[string][]source.Post{}
		for _, t := range past {
			t.Thread.Source = s.Name()
			t = t.Normalized(redact)
			if plan.Events++; t.Echo != "" {
				t.Actor.Kind = source.Agent
			}
			posts := threads[t.Thread.ID]
			if it := plan.add(t, ""); it != nil {
				it.candidate.History = latest(posts)
			}
			threads[t.Thread.ID] = append(posts, t.Post())
		}
	}
	return plan, nil
}

// Outcome is what the policy makes of one past event.
type Outcome struct {
	Trigger source.Trigger `json:"trigger"`
	// Was is its recorded fate, and is empty for an event read from its Source.
	Was      store.Fate    `json:"was,omitempty"`
	Decision eval.Decision `json:"decision"`
	// Accepted reports that it is, or in auto mode would be, accepted.
	Accepted bool `json:"accepted"`
	// Changed reports that Accepted differs from what was recorded.
	Changed bool `json:"changed"`
	// Candidate is what was assessed, for making a test case of it. Outcomes on
	// one Thread may share its History.
	Candidate eval.Candidate `json:"-"`
}

// Options tunes [Plan.Run]. The zero value is ready to use.
type Options struct {
	// Parallel defaults to DefaultParallel.
	Parallel int
	// Progress, if set, is called after each model call, one call at a time.
	Progress func()
}

// Run assesses the Plan's events, each once, and returns their Outcomes in
// order. A failed assessment is an Unavailable Decision. Run gives up only
// when ctx ends, or on a failure that would repeat, such as a bad key.
func (p *Plan) Run(ctx context.Context, e eval.Evaluator, o Options) ([]Outcome, error) {
	outcomes := make([]Outcome, len(p.items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(cmp.Or(o.Parallel, DefaultParallel), 1))
	var mu sync.Mutex
	for i, it := range p.items {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			d, err := eval.Decide(ctx, p.policy, e, it.candidate)
			if source.IsPermanent(err) {
				return err
			}
			accepted := d.Outcome == eval.Accept || d.WouldAccept
			known := err == nil && it.was != "" && it.was != store.Queued && it.was != store.Unavailable && it.was != store.Withdrawn
			outcomes[i] = Outcome{Trigger: it.candidate.Last(), Was: it.was, Decision: d, Accepted: accepted, Changed: known && accepted != positive(it.was), Candidate: it.candidate}
			if mu.Lock(); o.Progress != nil && it.admitted {
				o.Progress()
			}
			mu.Unlock()
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return outcomes, nil
}
