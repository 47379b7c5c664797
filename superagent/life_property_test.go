package superagent_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// TestInvariantsHoldInAnyHistory has a fixed seed. For a longer search, pass
// -rapid.checks=5000 and any -rapid.seed. A seed fixes the history, but not how
// the engine's goroutines interleave, so a failure may need a few runs to repeat.
func TestInvariantsHoldInAnyHistory(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, func(rt *rapid.T) {
		rapid.SyncTest(rt, func(rt *rapid.T) {
			h := newLifeHistory(lifeTB{t, rt}, rapid.Uint64().Draw(rt, "seed"), lifeTerms.Draw(rt, "policy"))
			for range rapid.IntRange(5, 40).Draw(rt, "steps") {
				h.step(rt)
				synctest.Wait()
			}
			if h.settle(); len(h.broken) > 0 {
				rt.Fatal(h.broken[0])
			}
		})
	})
}

// lifeTB ties an Agent to one of rapid's cases.
type lifeTB struct {
	testing.TB
	rt *rapid.T
}

func (t lifeTB) Cleanup(f func())                  { t.rt.Cleanup(f) }
func (t lifeTB) Context() context.Context          { return context.Background() }
func (t lifeTB) Fatal(args ...any)                 { t.rt.Fatal(args...) }
func (t lifeTB) Errorf(format string, args ...any) { t.rt.Errorf(format, args...) }

// lifeTerm is a policy in a form that the invariants read without the gate's help.
type lifeTerm struct {
	Mode        policy.Mode
	Rule, Oskar bool // the rule is enabled; oskar is listed
}

var lifeTerms = rapid.Custom(func(t *rapid.T) lifeTerm {
	mode := rapid.SampledFrom([]policy.Mode{policy.Observe, policy.Auto, policy.Off}).Draw(t, "mode")
	return lifeTerm{mode, rapid.IntRange(0, 4).Draw(t, "rule") < 4, rapid.Bool().Draw(t, "oskar")}
})

func (p lifeTerm) lists(id string) bool { return id == st.Asker || id == "oskar" && p.Oskar }

// lifeHistory plays a hostile router and hostile workers, and watches every Change.
type lifeHistory struct {
	*st.Agent
	*lifeStore
	posted []source.Trigger

	mu        sync.Mutex
	dice      *rand.Rand
	calm      bool // the faults are over
	operating bool // the operator is stopping a ticket
	terms     map[string]lifeTerm
	version   string
	tickets   map[string]ticket.Ticket
	invited   map[string]bool // Threads where the agent has reason to write
	assessing map[string]bool
	broken    []string
}

func newLifeHistory(t testing.TB, seed uint64, p lifeTerm) *lifeHistory {
	t.Helper()
	h := &lifeHistory{
		lifeStore: newLifeStore(t), dice: rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // it must repeat
		terms: map[string]lifeTerm{}, tickets: map[string]ticket.Ticket{}, invited: map[string]bool{}, assessing: map[string]bool{},
	}
	h.faults(nil)
	h.Agent = st.Start(t, superagent.Config{
		Store: h.lifeStore, Evaluator: eval.EvaluatorFunc(h.assess), Executor: ticket.ExecutorFunc(h.work),
		Policy: h.policy(p), Slots: 2, Budgets: superagent.Budgets{TurnSteps: 3, ProactiveTickets: superagent.Unlimited},
	})
	synctest.Wait()
	return h
}

func (h *lifeHistory) policy(term lifeTerm) policy.Policy {
	access := policy.Access{Allow: []string{st.Asker}, Bots: []string{"bot"}}
	if term.Oskar {
		access.Allow = append(access.Allow, "oskar")
	}
	p := policy.Policy{Mode: term.Mode, Rules: []policy.Rule{{Name: "r", Instruction: "Fix it.", Disabled: !term.Rule}}, Sources: map[string]policy.Access{st.ChatName: access}}
	h.locked(func() { h.terms[p.Version()] = term })
	return p
}

func (h *lifeHistory) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

// roll returns a number below n, and zero once the faults are over.
func (h *lifeHistory) roll(n int) (v int) {
	h.locked(func() {
		if !h.calm {
			v = h.dice.IntN(n)
		}
	})
	return v
}

// hold notes a broken invariant. mu is held.
func (h *lifeHistory) hold(ok bool, invariant string, evidence any) {
	if !ok {
		h.broken = append(h.broken, fmt.Sprintf("broken: %s: %+v", invariant, evidence))
	}
}

// faults has each Commit go as f says, and checks those that take effect.
func (h *lifeHistory) faults(f func() (applies bool, err error)) {
	h.fail(func(c store.Change) (applies bool, err error) {
		if applies = true; f != nil {
			applies, err = f()
		}
		if applies {
			h.locked(func() { h.check(c) })
		}
		return applies, err
	}, f != nil && h.roll(3) == 1)
}

func (h *lifeHistory) check(c store.Change) {
	for _, v := range c.Versions {
		h.version = v.Policy
	}
	p, stopped := h.terms[h.version], h.operating
	for _, t := range c.Triggers {
		h.hold(t.Fate != "" && t.Reason != "", "every Trigger has a fate", t)
		h.hold(t.Actor.ID != "bot" || t.Strength != policy.Explicit && t.Fate != store.Stopped, "a bot never starts explicit work or stops any", t)
		stopped = stopped || t.Fate == store.Stopped && p.lists(t.Actor.ID)
		h.invited[t.Thread.ID] = h.invited[t.Thread.ID] || p.lists(t.Actor.ID) && (t.Addressed || t.Fate == store.Stopped && p.Mode == policy.Auto)
	}
	for _, d := range c.Decisions {
		idle := d.Outcome == eval.Ignore || d.Outcome == eval.Unavailable
		h.hold(idle || p.Mode == policy.Auto || d.Strength == policy.Explicit || d.Candidate.StopOnly, "observe mode writes nothing outward", d)
	}
	for _, t := range c.Tickets {
		m := t.Mandate
		was, known := h.tickets[t.ID]
		explicit := m.Strength == policy.Explicit && m.Addressed && p.lists(m.Sender.ID)
		inferred := m.Strength == policy.Inferred && p.Mode == policy.Auto && p.Rule && len(m.Rules) == 1 && (p.lists(m.Sender.ID) || m.Sender.ID == "bot")
		switch {
		case !known:
			h.hold((explicit || inferred) && m.Version == h.version, "no ticket without a valid Mandate", m)
			for _, other := range h.tickets {
				h.hold(other.Mandate.Trigger != m.Trigger || other.Decision == t.Decision, "a request is accepted once", m)
			}
		case !was.Live() && t.Live():
			h.hold((explicit || inferred) && was.End != ticket.Stopped, "no ticket without a valid Mandate", m)
		}
		h.hold(!known || reflect.DeepEqual(was.Mandate, m), "no Mandate changes", m)
		h.hold(t.End != ticket.Stopped || was.End == ticket.Stopped || stopped, "only a listed person or the operator stops work", t)
		h.tickets[t.ID] = t.Ticket
		for _, s := range t.Subscriptions {
			h.invited[s.Thread.ID] = true
		}
	}
	for _, m := range c.Messages {
		h.hold(h.invited[m.Thread.ID], "observe mode writes nothing outward", m)
	}
}

func (h *lifeHistory) assess(ctx context.Context, c eval.Candidate) (eval.Assessment, error) {
	thread, names := c.Last().Thread.ID, []string{""}
	h.locked(func() {
		h.hold(!h.assessing[thread], "one evaluation per Thread", thread)
		h.assessing[thread] = true
		for id := range h.tickets { // shown or not
			names = append(names, id)
		}
	})
	defer h.locked(func() { h.assessing[thread] = false })
	h.dawdle(ctx)
	if h.roll(8) == 1 {
		return eval.Assessment{}, errLifeFault
	}
	return eval.Assessment{
		Decision: []eval.Outcome{eval.Accept, eval.Accept, eval.Accept, eval.Attach, eval.Stop, eval.Ignore, "obey"}[h.roll(7)],
		Ticket:   names[h.roll(len(names))], Parts: lifeTwoParts.Parts[:h.roll(3)], Reply: "Hello \xff",
		Rules: map[string]bool{"r": h.roll(4) < 3, "invented": true},
	}, ctx.Err()
}

func (h *lifeHistory) dawdle(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Duration(h.roll(4)) * time.Second):
	}
}

func (h *lifeHistory) work(ctx context.Context, a ticket.Assignment, host ticket.Host) (err error) {
	statuses := []ticket.Status{ticket.Ready, ticket.Question, ticket.Waiting, ticket.Blocked, ticket.Dropped}
	for reported := false; err == nil; {
		if h.dawdle(ctx); ctx.Err() != nil {
			return ctx.Err()
		}
		switch roll := h.roll(10); {
		case roll < 4 && reported, roll == 4:
			return nil
		case roll < 4:
			reported = true
			err = host.Report(ctx, ticket.Report{Status: statuses[h.roll(len(statuses))], Message: fmt.Sprintf("Turn %d.", a.Turn)})
		case roll == 5:
			return errLifeFault
		case roll == 6:
			err = host.Spend(ctx, eval.Usage{})
		case roll == 7:
			a, err = host.Wait(ctx)
			reported = false
		default:
			if _, err = host.Inputs(ctx); roll == 8 {
				_, _ = host.Do(ctx, ticket.Action{HandBack: &ticket.HandBack{}}) // it may be refused
			}
		}
	}
	return err
}

// step does one thing. Commands may fail, since the Store may.
func (h *lifeHistory) step(t *rapid.T) {
	ctx := context.Background()
	pick := func(name string, options ...string) string { return rapid.SampledFrom(options).Draw(t, name) }
	switch action := pick("action", "post", "post", "post", "post", "post", "wait", "wait", "wait", "again", "policy", "stop", "retry", "pause", "store", "crash", "restart", "channel", "heal"); action {
	case "post":
		m := st.Remark(pick("thread", "a", "b", "c"), pick("who", st.Asker, "bot", "oskar", "member", "stranger"), pick("text", "fix it", "look at this", "@tern stop"))
		m.Addressed, m.Actor.Member = rapid.Bool().Draw(t, "addressed"), m.Actor.ID == "member"
		h.posted = append(h.posted, h.Chat.Post(m)...)
	case "again":
		h.Chat.Post(h.posted...)
	case "wait":
		time.Sleep(rapid.SampledFrom([]time.Duration{time.Second, 3 * time.Second, time.Minute, 31 * time.Minute}).Draw(t, "for"))
	case "policy":
		h.Config.Policy = h.policy(lifeTerms.Draw(t, "policy"))
		_ = h.Apply(ctx, h.Config.Policy, h.Config.Prompts)
	case "stop", "retry":
		if all := h.Tickets(); len(all) > 0 && action == "retry" {
			_ = h.Retry(ctx, all[h.roll(len(all))].ID)
		} else if len(all) > 0 {
			h.locked(func() { h.operating = true })
			_ = h.Stop(ctx, all[h.roll(len(all))].ID)
			h.locked(func() { h.operating = false })
		}
	case "pause":
		_ = h.Pause(ctx)
	case "store":
		h.faults(func() (bool, error) {
			if roll := h.roll(6); roll > 3 {
				return roll == 4, errLifeFault
			}
			return true, nil
		})
	case "crash":
		left := rapid.IntRange(0, 6).Draw(t, "commits before the crash")
		h.faults(func() (bool, error) {
			if left--; left < 0 {
				return false, errLifeFault
			}
			return true, nil
		})
		time.Sleep(5 * time.Second)
		fallthrough
	case "restart":
		h.Shutdown()
		h.faults(nil)
		h.Restart()
	case "channel":
		h.Chat.Fail(func(deliver.Message) (bool, error) {
			roll := h.roll(4)
			return roll < 2, []error{nil, errLifeFault, errLifeFault, source.Temporary(errLifeFault, 0)}[roll]
		})
	case "heal":
		h.faults(nil)
		_ = h.Resume(ctx)
	}
}

// settle ends the faults, and checks that all comes to rest.
func (h *lifeHistory) settle() {
	ctx := context.Background()
	h.locked(func() { h.calm = true })
	h.faults(nil)
	resumed := h.Resume(ctx)
	time.Sleep(12 * time.Hour)
	synctest.Wait()
	s, err := h.Status(ctx)
	triggers, unread := h.Records().Triggers(ctx, store.TriggerQuery{})
	h.Shutdown()
	h.hold(resumed == nil && err == nil && unread == nil, "the store works again", []error{resumed, err, unread})
	h.hold(s.Queued+s.Unsent+s.Working == 0, "nothing is left due", s)
	for _, m := range h.posted {
		h.hold(slices.ContainsFunc(triggers, func(t store.Trigger) bool { return t.ID == m.ID && t.Fate != store.Queued && t.Due.IsZero() }), "every Trigger ends with a recorded fate", m)
	}
	for _, t := range h.tickets {
		h.hold(!t.Live() || t.Stage().NeedsPerson() && !t.Turn.Running && t.Turn.Due.IsZero(), "no ticket hangs", t)
	}
	sent := map[string]bool{}
	for _, m := range h.Chat.Messages("") {
		h.hold(!sent[m.Key], "no Message goes out twice", m)
		sent[m.Key] = true
	}
}
