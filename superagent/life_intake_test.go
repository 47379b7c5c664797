package superagent_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func TestTriggerReceivedTwiceCountsOnce(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		m := st.Mention("a", st.Asker, "fix it")
		m.ID, m.Ref = "same", "same"
		l.post(m, m)
		l.post(m)
		l.restart()
		l.post(m)
		lifeWant(t, "assessed", l.texts(), []string{"fix it"})
		lifeWant(t, "reactions", len(l.Chat.Reactions("")), 1)
	})
}

func TestPositionIsStoredWithItsTriggers(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.db.fail(func(store.Change) (bool, error) { return false, errLifeFault }, false)
		id := l.Chat.Post(st.Mention("a", st.Asker, "fix it"))[0].ID
		l.sleep(time.Minute)
		lifeWant(t, "problems", l.problems(), []string{"chat", "store"})
		l.Shutdown()
		l.db.fail(nil, false)
		l.restart()
		lifeWant(t, "fate", l.trigger(id).Fate, store.Accepted)
	})
}

func TestThreadIsEvaluatedInTimeOrderOneAtATime(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		at := func(text string, ago time.Duration) source.Trigger {
			m := st.Mention("a", st.Asker, text)
			m.Time = time.Now().Add(-ago)
			return m
		}
		l.slow(time.Second)
		l.post(at("fourth", time.Second), at("first", time.Hour), at("third", time.Minute))
		l.post(at("second", 2*time.Minute))
		lifeWant(t, "at first", l.texts(), []string{"first"})
		l.sleep(time.Minute)
		lifeWant(t, "in the end", l.texts(), []string{"first", "second", "third", "fourth"})
		lifeWant(t, "tickets on the thread", len(l.Tickets()), 4)
	})
}

func TestStopInABatchAppliesInTimeOrder(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		request := st.Mention("a", st.Asker, "fix it")
		request.Time = time.Now().Add(-time.Second)
		lifeWant(t, "fate", l.post(st.Mention("a", st.Asker, "**@tern** stop"), request).Fate, store.Withdrawn)
	})
}

func TestBadBytesAndTimesBlockNothing(t *testing.T) {
	const bad = "\xff"
	for name, spoil := range map[string]func(*source.Trigger){
		"ids": func(m *source.Trigger) { m.ID, m.Ref, m.Echo, m.Also = bad, bad, bad, []string{bad} },
		"actor": func(m *source.Trigger) {
			m.Actor = source.Actor{ID: bad, Login: bad, Name: bad, Email: bad}
		},
		"thread": func(m *source.Trigger) {
			m.Thread = source.Thread{ID: bad, Title: bad, URL: bad, Author: bad, Repository: bad, Chat: bad}
		},
		"rest": func(m *source.Trigger) {
			m.Kind, m.URL, m.Text, m.Findings = bad, bad, bad, []source.Finding{{ID: bad, Path: bad, Text: bad}}
		},
		"time": func(m *source.Trigger) { m.Time = time.Date(12000, 1, 1, 0, 0, 0, 0, time.UTC) },
	} {
		t.Run(name, func(t *testing.T) {
			open := map[string]policy.Access{st.ChatName: {Admission: map[string]policy.Row{source.ScopeDefault: {UnlistedAddressed: policy.Explicit}}}}
			lifeTest(t, superagent.Config{Policy: policy.Policy{Sources: open}}, func(t *testing.T, l *life) {
				m := st.Mention("a", st.Asker, "fix it")
				spoil(&m)
				l.post(m, st.Mention("b", st.Asker, "and this"))
				for _, r := range l.running() {
					l.must(r.Record(r.ctx, ticket.Entry{Role: bad, Tool: bad, Text: bad}))
					l.must(r.Notify(r.ctx, bad))
					l.must(r.Report(r.ctx, ticket.Report{Status: ticket.Ready, Message: "Done " + bad, Notes: bad}))
					r.end(nil)
				}
				lifeWant(t, "said", l.said(""), []deliver.Kind{deliver.Result, deliver.Result})
				lifeWant(t, "problems", l.problems(), nil)
			})
		})
	}
}

func TestTriggerWithoutAnIdentityIsSkippedAndShown(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		lifeWant(t, "fate", l.post(st.Mention("", st.Asker, "lost"), st.Mention("b", st.Asker, "fix it")).Fate, store.Accepted)
		lifeWant(t, "problems", l.problems(), []string{"chat events"})
	})
}

func TestGateRefusalsHaveAReasonAndCostNoModelCall(t *testing.T) {
	lifeTest(t, lifeMode(policy.Auto), func(t *testing.T, l *life) {
		for _, who := range []source.Actor{{ID: "drifter77"}, {ID: "b", Kind: source.Bot}, {Kind: source.Ghost}, {ID: st.Asker, Kind: source.Agent}, {ID: "ci", Kind: source.CI}} {
			m := st.Mention("a", "", "fix it")
			m.Actor = who
			if got := l.post(m); got.Fate != store.Refused || got.Reason == "" {
				t.Errorf("%+v: %+v", who, got.Handling)
			}
		}
		lifeWant(t, "model calls and reactions", len(l.candidates())+len(l.Chat.Reactions("")), 0)
	})
}

func TestModesDecideInferredCandidates(t *testing.T) {
	noRule := lifeMode(policy.Auto)
	noRule.Policy.Rules[0].Disabled = true
	for name, c := range map[string]struct {
		cfg            superagent.Config
		fate           store.Fate
		calls, tickets int
	}{
		"off":             {lifeMode(policy.Off), store.Refused, 0, 0},
		"observe":         {lifeMode(""), store.Observed, 1, 0},
		"auto":            {lifeMode(policy.Auto), store.Accepted, 1, 1},
		"no enabled rule": {noRule, store.Refused, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, c.cfg, func(t *testing.T, l *life) {
				lifeWant(t, "fate", l.remark("a", "this test is flaky").Fate, c.fate)
				lifeWant(t, "calls, tickets, output", []int{len(l.candidates()), len(l.running()), len(l.Chat.Reactions("")) + len(l.said(""))}, []int{c.calls, c.tickets, 0})
				lifeWant(t, "an explicit request", l.ask("b", "fix it").Fate, store.Accepted)
			})
		})
	}
}

func TestAutoNeedsAMatchedRuleWhoseTextReachesTheWorker(t *testing.T) {
	lifeTest(t, lifeMode(policy.Auto), func(t *testing.T, l *life) {
		if brief := l.turn(l.remark("a", "flaky again").Ticket).Brief(); !strings.Contains(brief, "Fix flaky tests.") {
			t.Errorf("brief: %s", brief)
		}
		l.assess(eval.Assessment{Decision: eval.Accept, Rules: map[string]bool{"invented": true}})
		lifeWant(t, "fate", l.remark("b", "lunch?").Fate, store.Ignored)
	})
}

func TestListedBotsAndCIAreOnlyEverInferred(t *testing.T) {
	cfg := lifeMode(policy.Auto)
	cfg.Policy.Sources = map[string]policy.Access{st.ChatName: {
		Bots: []string{"dependabot"}, Admission: map[string]policy.Row{source.ScopeCI: {UnlistedUnaddressed: policy.Inferred}},
	}}
	lifeTest(t, cfg, func(t *testing.T, l *life) {
		failure := source.Trigger{Kind: source.Failure, Scope: source.ScopeCI, Actor: source.Actor{ID: "ci", Kind: source.CI}, Thread: source.Thread{ID: "run", Mute: true}, Text: "red"}
		for _, m := range []source.Trigger{st.Mention("a", "dependabot", "bump it"), failure} {
			lifeWant(t, "strength", l.turn(l.post(m).Ticket).Mandate.Strength, policy.Inferred)
		}
	})
}

func TestSilentRuleLeavesTheThreadAloneUntilAPersonSpeaks(t *testing.T) {
	cfg := lifeMode(policy.Auto)
	cfg.Policy.Rules[0].Silent = true
	lifeTest(t, cfg, func(t *testing.T, l *life) {
		id := l.remark("a", "flaky again").Ticket
		l.turn(id).report(ticket.Ready, "It is a race.")
		lifeWant(t, "said", l.said("a"), nil)
		l.remark("a", "what did you find?")
		l.turn(id).report(ticket.Ready, "A race in the cache.")
		lifeWant(t, "said", l.said("a"), []deliver.Kind{deliver.Result})
	})
}

func TestInferredTriggersFormOneCandidateAfterExplicitOnes(t *testing.T) {
	lifeTest(t, lifeMode(policy.Observe), func(t *testing.T, l *life) {
		l.assess(eval.Assessment{Decision: eval.Ignore})
		l.post(st.Remark("a", st.Asker, "one"), st.Mention("a", st.Asker, "two"), st.Remark("a", st.Asker, "three"), st.Mention("a", st.Asker, "four"))
		lifeWant(t, "candidates", l.texts(), []string{"two", "four", "one+three"})
		lifeWant(t, "strength", l.candidates()[2].Strength, policy.Inferred)
	})
}

func TestThreadsAreAssessedInParallelExplicitFirst(t *testing.T) {
	cfg := lifeMode(policy.Observe)
	cfg.Assessments = 4
	lifeTest(t, cfg, func(t *testing.T, l *life) {
		l.slow(time.Minute)
		for i := range 10 {
			l.remark(strconv.Itoa(i), "chatter")
		}
		l.ask("b", "fix it")
		lifeWant(t, "being assessed", l.texts(), []string{"chatter", "chatter", "chatter", "fix it"})
	})
}

func TestRouterSeesTheThreadTheRulesAndOnlyVisibleTickets(t *testing.T) {
	lifeTest(t, lifeMode(policy.Off), func(t *testing.T, l *life) {
		private := st.Mention("p", st.Asker, "a private matter")
		private.Thread.Chat = "board"
		hidden, visible := l.post(private).Ticket, l.open("a").Ticket
		for i := range 50 {
			l.remark("b", fmt.Sprint("post ", i))
		}
		l.assess(eval.Assessment{Decision: eval.Attach, Ticket: hidden})
		lifeWant(t, "attaching to a ticket that wasn't shown", l.ask("b", "same as that").Fate, store.Ignored)
		c := l.candidates()[2]
		if len(c.Tickets) != 1 || c.Tickets[0].ID != visible || len(c.Rules) != 1 || len(c.History) > 30 || c.History[len(c.History)-1].Text != "post 49" {
			t.Errorf("the router saw %+v", c)
		}
		lifeWant(t, "said", l.said("b"), []deliver.Kind{deliver.Reply})
	})
}

func TestRequestIsSplitIntoAtMostFiveTicketsThatEachReadIt(t *testing.T) {
	for parts, tickets := range map[int]int{2: 2, 5: 5, 6: 1} {
		lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
			a := eval.Assessment{Decision: eval.Accept, Note: strings.Repeat("hint ", 40)}
			for i := range parts {
				a.Parts = append(a.Parts, eval.Part{Title: fmt.Sprint("part ", i)})
			}
			l.assess(a)
			l.ask("a", "do all of these")
			lifeWant(t, "workers", len(l.running()), tickets)
			for _, r := range l.running() {
				lifeWant(t, "request", r.Mandate.Request, "do all of these")
				lifeWant(t, "words of the note", eval.Words(r.Note), 30)
			}
		})
	}
}

func TestStatusQuestionAndDeclinedRequestGetAReply(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.open("a")
		l.route(func(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
			return eval.Assessment{Decision: eval.Ignore, Reply: "It is " + c.Tickets[0].Stage + "."}, nil
		})
		l.ask("b", "how is it going?")
		lifeWant(t, "reply", l.AwaitMessages("b", 1)[0].Text, "It is working.")
		l.assess(eval.Assessment{Decision: eval.Ignore})
		l.ask("c", "rewrite it in Rust")
		lifeWant(t, "with no reply from the router", l.said("c"), []deliver.Kind{deliver.Reply})
		lifeWant(t, "tickets", len(l.Tickets()), 1)
	})
}

func TestFailedAssessmentIsRetriedThenUnavailable(t *testing.T) {
	for name, router := range map[string]eval.EvaluatorFunc{
		"error": func(context.Context, eval.Candidate) (eval.Assessment, error) { return eval.Assessment{}, errLifeFault },
		"panic": func(context.Context, eval.Candidate) (eval.Assessment, error) { panic("router") },
		"nonsense": func(context.Context, eval.Candidate) (eval.Assessment, error) {
			return eval.Assessment{Decision: "yes"}, nil
		},
		"timeout": func(ctx context.Context, _ eval.Candidate) (eval.Assessment, error) {
			<-ctx.Done()
			return eval.Assessment{}, ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, lifeMode(policy.Auto), func(t *testing.T, l *life) {
				l.route(router)
				id := l.remark("a", "flaky").ID
				lifeWant(t, "calls before the backoff", len(l.candidates()), 1)
				for minutes := 0; minutes < 60 && l.trigger(id).Fate != store.Unavailable; minutes++ {
					l.sleep(time.Minute)
				}
				lifeWant(t, "problems", l.problems(), []string{"model"})
				l.sleep(time.Hour)
				got := l.trigger(id)
				if got.Fate != store.Unavailable || got.Decision == "" || len(l.candidates()) != 4 || len(l.said("")) > 0 {
					t.Errorf("after %d calls: %+v", len(l.candidates()), got.Handling)
				}
				lifeWant(t, "problems once nothing waits for the model", len(l.problems()), 0)
			})
		})
	}
}

func TestExplicitRequestWaitsForTheModelAndItsAskerIsToldOnce(t *testing.T) {
	lifeTest(t, lifeMode(policy.Observe), func(t *testing.T, l *life) {
		l.assess(eval.Assessment{})
		id := l.ask("a", "fix it").ID
		l.remark("a", "and mind the cache")
		l.sleep(10*time.Minute - time.Second)
		lifeWant(t, "before ten minutes", l.said("a"), nil)
		l.sleep(time.Second)
		lifeWant(t, "at ten minutes", l.said("a"), []deliver.Kind{deliver.Notice})
		l.restart()
		l.sleep(3 * time.Hour)
		lifeWant(t, "later", l.said("a"), []deliver.Kind{deliver.Notice})

		l.slow(0)
		l.ask("b", "another") // its success shows that the model is back
		if !l.turn(l.trigger(id).Ticket).told("mind the cache") {
			t.Error("what was said while the request waited didn't reach the worker")
		}
		lifeWant(t, "problems", l.problems(), nil)
	})
}

type lifeHangingHistory struct{ *st.Chat }

func (lifeHangingHistory) History(ctx context.Context, _ source.Thread, _ source.Window) ([]source.Post, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestUnreadableThreadDoesNotLoseTheRequest(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.attend(lifeHangingHistory{l.Chat})
		l.slow(time.Second)
		id := l.ask("a", "fix it").ID
		l.sleep(time.Hour)
		lifeWant(t, "fate", l.trigger(id).Fate, store.Accepted)
	})
}

func TestWaitingTriggersAreEachReadAFewTimes(t *testing.T) {
	const n = 400
	for name, threads := range map[string]int{"one thread": 1, "many threads": n} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
				l.attend(lifeNoHistory{l.Chat})
				l.assess(eval.Assessment{Decision: eval.Ignore})
				l.post(lifeFlood(n, threads)...)
				if len(l.candidates()) != n || l.db.rows > 5*n {
					t.Errorf("%d assessments read %d rows", len(l.candidates()), l.db.rows)
				}
			})
		})
	}
}

type lifeNoHistory struct{ *st.Chat }

func (lifeNoHistory) History(context.Context, source.Thread, source.Window) ([]source.Post, error) {
	return nil, nil
}

func lifeFlood(n, threads int) []source.Trigger {
	batch := make([]source.Trigger, n)
	for i := range batch {
		batch[i] = st.Mention(strconv.Itoa(i%threads), st.Asker, "thanks")
	}
	return batch
}

// BenchmarkBacklog takes one Batch of requests from intake to their answers. The
// time for each should not grow with their number.
func BenchmarkBacklog(b *testing.B) {
	for _, n := range []int{500, 2000, 8000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				answered := make(chan struct{}, n)
				a := st.Start(b, superagent.Config{Executor: ticket.ExecutorFunc(func(ctx context.Context, _ ticket.Assignment, h ticket.Host) error {
					return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Welcome."})
				})})
				a.Chat.Fail(func(deliver.Message) (bool, error) { answered <- struct{}{}; return false, nil })
				a.Chat.Post(lifeFlood(n, n)...)
				for range n {
					<-answered
				}
				a.Shutdown()
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/request")
		})
	}
}
