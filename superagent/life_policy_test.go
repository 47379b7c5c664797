package superagent_test

import (
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func TestPolicyChangeVoidsRunningEvaluations(t *testing.T) {
	lifeTest(t, lifeMode(policy.Auto), func(t *testing.T, l *life) {
		l.slow(time.Minute)
		id := l.remark("a", "flaky").ID
		l.amend(func(p *policy.Policy) { p.Mode = policy.Observe })
		l.sleep(time.Hour)
		lifeWant(t, "fate", l.trigger(id).Fate, store.Observed)
		lifeWant(t, "assessed", l.texts(), []string{"flaky", "flaky"})
	})
}

func TestWaitingTriggersMeetTodaysGate(t *testing.T) {
	cfg := lifeMode(policy.Observe)
	table := map[string]policy.Row{source.ScopeDefault: {UnlistedAddressed: policy.Inferred}}
	cfg.Policy.Sources = map[string]policy.Access{st.ChatName: {Allow: []string{"leaves", "demoted"}, Admission: table}}
	lifeTest(t, cfg, func(t *testing.T, l *life) {
		l.must(l.Pause(t.Context()))
		left := l.post(st.Remark("a", "leaves", "flaky")).ID
		demoted := l.post(st.Mention("b", "demoted", "fix it")).ID
		l.post(st.Mention("c", "joins", "one"), st.Mention("c", "joins", "two"))
		l.amend(func(p *policy.Policy) {
			p.Sources = map[string]policy.Access{st.ChatName: {Allow: []string{"joins"}, Admission: table}}
		})
		l.must(l.Resume(t.Context()))
		lifeWant(t, "fates", []store.Fate{l.trigger(left).Fate, l.trigger(demoted).Fate}, []store.Fate{store.Refused, store.Observed})
		lifeWant(t, "each explicit request has its ticket", len(l.Tickets()), 2)
	})
}

func TestPolicyChangeReachesAffectedTicketsAndCancelsNothing(t *testing.T) {
	lifeTest(t, lifeMode(policy.Auto), func(t *testing.T, l *life) {
		affected := l.turn(l.remark("a", "flaky").Ticket)
		l.assess(eval.Assessment{Decision: eval.Accept})
		other := l.open("b")
		l.amend(func(p *policy.Policy) { p.Rules = []policy.Rule{{Name: "flaky", Instruction: "Only quarantine them."}} })
		lifeWant(t, "told of the rule", lifeHas(affected.read(), "Only quarantine them."), true)
		l.amend(func(p *policy.Policy) { p.Mode = policy.Off })
		lifeWant(t, "told of its mandate", lifeHas(affected.read(), "no longer validates"), true)
		lifeWant(t, "the other ticket", other.read(), nil)
		lifeWant(t, "workers", len(l.running()), 2)
		lifeWant(t, "the rule in the mandate", l.ticket(affected.Ticket).Mandate.Rules[0].Instruction, "Fix flaky tests.")
	})
}

func TestPolicyChangeAcrossARestartReachesOnlyAffectedTickets(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.allow("U01STAYS", "U02LEAVES")
		stays, leaves := l.post(st.Mention("a", "U01STAYS", "fix a")).Ticket, l.post(st.Mention("b", "U02LEAVES", "fix b")).Ticket
		l.Config.Policy.Sources = map[string]policy.Access{st.ChatName: {Allow: []string{"U01STAYS"}}}
		l.restart()
		lifeWant(t, "told", []bool{l.turn(stays).told("policy changed"), l.turn(leaves).told("no longer validates")}, []bool{false, true})
	})
}

func TestEveryVersionIsStoredAndABadOneChangesNothing(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		l.allow(st.Asker, "oskar9")
		l.allow("oskar9", st.Asker)
		l.must(l.Apply(t.Context(), l.Config.Policy, prompts.Set{Communication: "Write like a pirate."}))
		good := l.status().Policy
		if l.Apply(t.Context(), policy.Policy{Mode: "eager"}, prompts.Set{}) == nil || l.status().Policy != good {
			t.Error("a bad policy came into force")
		}
		versions, err := l.Records().Versions(t.Context(), store.Page{})
		l.must(err)
		lifeWant(t, "versions", len(versions), 3)
		r.report(ticket.Question, "Which one?")
		l.remark("a", "the first")
		r = l.turn(r.Ticket)
		lifeWant(t, "has the new prompt", r.told("instructions changed") && strings.Contains(r.Prompt, "pirate"), true)
	})
}

func TestCase09_ListedLoginIsPinnedToItsID(t *testing.T) {
	for name, ids := range map[string]map[string]string{"resolved at start": {"mira-k": "501"}, "when first seen": nil} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
				s := &lifeSource{Chat: l.Chat, ids: ids}
				l.Config.Policy.Sources = map[string]policy.Access{st.ChatName: {Allow: []string{"Mira-K"}}}
				l.attend(s)
				mayAsk := func(id, login string) bool {
					m := st.Mention(id, id, "fix it")
					m.Actor.Login = login
					return l.post(m).Strength == policy.Explicit
				}
				if ids == nil {
					lifeWant(t, "at first", mayAsk("501", "mira-k"), true)
				}
				s.set(func() { s.ids = map[string]string{"mira-k": "999"} })
				for range 2 {
					lifeWant(t, "999 and 501 may ask", []bool{mayAsk("999", "mira-k"), mayAsk("501", "mira-new")}, []bool{false, true})
					l.restart()
				}
				l.allow()
				l.allow("mira-k")
				lifeWant(t, "999 may ask once the login is listed afresh", mayAsk("999", "mira-k"), true)
			})
		})
	}
}

func TestIdentitiesNeverMapAcrossSources(t *testing.T) {
	other := st.NewChat("other")
	lifeTest(t, superagent.Config{Sources: []source.Source{other}}, func(t *testing.T, l *life) {
		r := l.open("a")
		other.Post(st.Mention("a", st.Asker, "@tern stop"), st.Mention("a", st.Asker, "fix it"))
		lifeWant(t, "workers", len(l.running()), 1)
		lifeWant(t, "inputs", r.read(), nil)
	})
}

func TestChatMembersAreListedAtStartAndOnDemand(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		s := &lifeSource{Chat: l.Chat, members: []source.Actor{{ID: "ana"}}, err: errLifeFault}
		l.Config.Policy.Sources = map[string]policy.Access{st.ChatName: {AllowChats: []string{"team"}}}
		l.attend(s)
		mayAsk := func() []bool {
			return []bool{l.post(st.Mention("a", "ana", "fix")).Strength == policy.Explicit, l.post(st.Mention("b", "bo", "fix")).Strength == policy.Explicit}
		}
		lifeWant(t, "problems", l.problems(), []string{"chat allow list"})
		s.set(func() { s.err = nil })
		l.sleep(time.Minute)
		lifeWant(t, "once the failure has passed", mayAsk(), []bool{true, false})
		lifeWant(t, "problems", l.problems(), nil)

		s.set(func() { s.members = []source.Actor{{ID: "bo"}} })
		l.must(l.SyncMembers(t.Context()))
		lifeWant(t, "after a sync", mayAsk(), []bool{false, true})
		s.set(func() { s.err = errLifeFault })
		l.restart()
		lifeWant(t, "while the chat can't be read", mayAsk(), []bool{false, true})
	})
}
