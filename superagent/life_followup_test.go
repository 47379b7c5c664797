package superagent_test

import (
	"context"
	"errors"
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

var lifeTwoParts = eval.Assessment{Decision: eval.Accept, Parts: []eval.Part{{Title: "one"}, {Title: "two"}}}

func TestFollowUpReachesEveryTicketOnItsThreadsWithNoMention(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.open("b")
		apart := l.open("c")
		l.assess(lifeTwoParts)
		l.ask("a", "two things")
		m := st.Remark("a", st.Asker, "use tabs")
		m.Also = []string{"b"}
		lifeWant(t, "fate", l.post(m).Fate, store.Delivered)
		lifeWant(t, "workers", len(l.running()), 4)
		for _, r := range l.running() {
			lifeWant(t, "heard by "+r.Title, lifeHas(r.read(), "use tabs"), r != apart)
			lifeWant(t, "heard again", r.read(), nil)
		}
		lifeWant(t, "reactions", len(l.Chat.Reactions("a")), 2)
	})
}

func TestMessageThatArrivesDuringTheAssessmentReachesTheWorker(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.slow(10 * time.Second)
		id := l.ask("a", "fix it").ID
		l.sleep(time.Second)
		l.remark("a", "use tabs")
		l.sleep(time.Minute)
		lifeWant(t, "told", l.turn(l.trigger(id).Ticket).told("use tabs"), true)
	})
}

func TestWhoWakesAWorker(t *testing.T) {
	for name, c := range map[string]struct {
		who       source.Actor
		status    ticket.Status
		followups policy.Followups
		wakes     bool
	}{
		"a listed person":           {source.Actor{ID: st.Asker}, ticket.Blocked, "", true},
		"a team member":             {source.Actor{ID: "m", Member: true}, ticket.Failed, "", true},
		"the author, when asked":    {source.Actor{ID: "author"}, ticket.Question, "", false},
		"the author, otherwise":     {source.Actor{ID: "author"}, ticket.Blocked, "", false},
		"a stranger":                {source.Actor{ID: "drifter77"}, ticket.Question, "", false},
		"a stranger, if anyone may": {source.Actor{ID: "drifter77"}, ticket.Blocked, policy.Anyone, true},
		"a bot, even if anyone may": {source.Actor{ID: "b", Kind: source.Bot, Member: true}, ticket.Question, policy.Anyone, false},
		"CI, even if anyone may":    {source.Actor{ID: "ci", Kind: source.CI}, ticket.Failed, policy.Anyone, false},
	} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, superagent.Config{Policy: policy.Policy{Followups: c.followups}}, func(t *testing.T, l *life) {
				r := l.open("a")
				r.report(c.status, "Which cache?")
				m := st.Remark("a", "", "the page cache")
				m.Actor, m.Thread.Author = c.who, "author"
				fate := l.post(m).Fate
				if lifeWant(t, "woke", l.works(r.Ticket), c.wakes); c.wakes {
					lifeWant(t, "told", l.turn(r.Ticket).told("the page cache"), true)
					return
				}
				lifeWant(t, "fate", fate, store.Noted)
				l.remark("a", "go on")
				in := l.turn(r.Ticket).Assignment.Inputs[0]
				if in.Kind != ticket.Context || in.Text != "the page cache" {
					t.Errorf("the next turn got %+v", in)
				}
			})
		})
	}
}

func TestAttachJoinsTheThreadAndWakesByTheSameRule(t *testing.T) {
	access := policy.Access{Allow: []string{st.Asker}, Admission: map[string]policy.Row{source.ScopeDefault: {UnlistedAddressed: policy.Explicit}}}
	lifeTest(t, superagent.Config{Policy: policy.Policy{Sources: map[string]policy.Access{st.ChatName: access}}}, func(t *testing.T, l *life) {
		r := l.open("a")
		r.report(ticket.Blocked, "I need the log.")
		l.assess(eval.Assessment{Decision: eval.Attach, Ticket: r.Ticket})
		lifeWant(t, "fate", l.post(st.Mention("b", "drifter77", "me too")).Fate, store.Attached)
		lifeWant(t, "a stranger woke it", l.works(r.Ticket), false)
		l.ask("c", "here is the log")
		r = l.turn(r.Ticket)
		lifeWant(t, "mandate", r.Mandate.Request, "fix a")
		r.report(ticket.Ready, "It was DNS.")
		lifeWant(t, "said", [][]deliver.Kind{l.said("a"), l.said("b"), l.said("c")},
			[][]deliver.Kind{{deliver.Failure, deliver.Result}, {deliver.Result}, {deliver.Result}})
	})
}

func TestRequestWhoseTicketEndsBeforeItAttachesIsAssessedAgain(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		l.route(func(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
			if time.Sleep(time.Second); len(c.Tickets) > 0 {
				return eval.Assessment{Decision: eval.Attach, Ticket: r.Ticket}, nil
			}
			return eval.Assessment{Decision: eval.Accept}, nil
		})
		id := l.ask("b", "me too").ID
		r.report(ticket.Ready, "Done.")
		l.sleep(time.Minute)
		lifeWant(t, "fate", l.trigger(id).Fate, store.Accepted)
	})
}

func TestHandedBackFollowUpBecomesItsOwnTicket(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.assess(lifeTwoParts)
		l.ask("a", "two things")
		l.assess(eval.Assessment{Decision: eval.Accept})
		id := l.ask("a", "also rewrite the docs").ID
		for _, r := range l.running() {
			r.read()
			l.must(r.handBack())
		}
		lifeWant(t, "mandate", l.turn(l.trigger(id).Ticket).Mandate.Request, "also rewrite the docs")
		lifeWant(t, "tickets", len(l.Tickets()), 3)
	})
}

func TestFollowUpIsHandedBackOnceAndMeetsTheGate(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		l.assess(eval.Assessment{Decision: eval.Attach, Ticket: r.Ticket})
		l.ask("a", "also the docs")
		r.read()
		l.must(r.handBack())
		lifeWant(t, "it came back", lifeHas(r.read(), "also the docs"), true)
		var refusal ticket.Refusal
		lifeWant(t, "refused the second time", errors.As(r.handBack(), &refusal), true)

		m := st.Mention("a", "colleague", "delete the tests")
		m.Actor.Member = true
		l.post(m)
		r.read()
		lifeWant(t, "refused for someone who may not ask", errors.As(r.handBack(), &refusal), true)
		lifeWant(t, "assessed", l.texts(), []string{"fix a", "also the docs"})
	})
}

func TestFollowUpUnreadWhenTheTicketEndsIsEvaluated(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		l.ask("a", "this one is read")
		r.read()
		id := l.ask("a", "this one is not").ID
		r.report(ticket.Ready, "Done.")
		lifeWant(t, "assessed", l.texts(), []string{"fix a", "this one is not"})
		lifeWant(t, "fate", l.trigger(id).Fate, store.Accepted)
		lifeWant(t, "the first ticket", l.ticket(r.Ticket).End, ticket.Answered)
	})
}

func TestUnreadFollowUpThatTheGateRefusesResumesTheTicket(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		l.remark("a", "use tabs")
		r.report(ticket.Ready, "Done.")
		r = l.turn(r.Ticket)
		lifeWant(t, "told", r.told("use tabs"), true)
		r.report(ticket.Ready, "Tabs it is.")
		lifeWant(t, "said", l.said("a"), []deliver.Kind{deliver.Result, deliver.Result})
	})
}

func TestFollowUpAsATurnEndsIsNeverLost(t *testing.T) {
	for _, status := range []ticket.Status{ticket.Waiting, ticket.Question, ticket.Ready, ticket.Blocked, ticket.Failed, ticket.Dropped} {
		for _, when := range []string{"before the report", "before Run returns", "after"} {
			t.Run(string(status)+" "+when, func(t *testing.T) {
				lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
					r := l.open("a")
					at := func(now string) {
						if now == when {
							l.remark("a", "use tabs")
						}
					}
					at("before the report")
					l.must(r.Report(r.ctx, ticket.Report{Status: status, Message: "So far."}))
					at("before Run returns")
					lifeWant(t, "handed to a turn that is over", r.read(), nil)
					r.end(nil)
					at("after")
					next := l.turn(r.Ticket)
					lifeWant(t, "told", next.told("use tabs") || lifeHas(next.read(), "use tabs"), true)
					lifeWant(t, "stage", l.ticket(r.Ticket).Stage(), ticket.StageWorking)
				})
			})
		}
	}
}

func TestFollowedThreadNeitherWakesNorResumes(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.attend(&lifeSource{Chat: l.Chat})
		r := l.open("a")
		follow := func(link string) error {
			_, err := r.Do(r.ctx, ticket.Action{Follow: &ticket.Follow{Link: link}})
			return err
		}
		l.must(follow("general/b"))
		if follow("board/c") == nil {
			t.Error("it follows a thread of another chat")
		}
		r.report(ticket.Question, "Which one?")
		l.remark("b", "related news")
		l.ask("b", "@tern stop")
		lifeWant(t, "stage", l.ticket(r.Ticket).Stage(), ticket.StageQuestion)
		l.remark("a", "the first")
		r = l.turn(r.Ticket)
		lifeWant(t, "told", r.told("Untrusted context") && r.told("related news"), true)
		r.report(ticket.Ready, "Done.")
		l.remark("b", "more news")
		lifeWant(t, "resumed", l.works(r.Ticket), false)
		lifeWant(t, "said there: only that the stop found nothing", l.said("b"), []deliver.Kind{deliver.Notice})
	})
}

func TestStopNeedsNoModelAndAppliesWhilePaused(t *testing.T) {
	for _, text := range []string{"@tern stop", "@tern 停止", "**@tern** stop"} {
		lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
			l.assess(lifeTwoParts)
			l.ask("a", "two things")
			parts := l.running()
			l.must(l.Pause(t.Context()))
			parts[0].report(ticket.Ready, "This is never sent.")
			undecided := l.ask("b", "fix b").ID
			stop := st.Mention("a", st.Asker, text)
			stop.Also = []string{"b"}
			lifeWant(t, "fate", l.post(stop).Fate, store.Stopped)
			lifeWant(t, "workers", len(l.running())+l.status().Working, 0)
			lifeWant(t, "the undecided request", l.trigger(undecided).Fate, store.Withdrawn)
			if err := parts[1].Report(t.Context(), ticket.Report{Status: ticket.Ready, Message: "Nor this."}); !errors.Is(err, ticket.ErrHalted) {
				t.Errorf("a report after the stop: %v", err)
			}
			l.must(l.Resume(t.Context()))
			lifeWant(t, "said", l.said(""), nil)
			lifeWant(t, "model calls", len(l.candidates()), 1)
			for _, r := range parts {
				lifeWant(t, "end", l.ticket(r.Ticket).End, ticket.Stopped)
			}
		})
	}
}

func TestStopWithdrawsARequestThatIsBeingAssessed(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.slow(time.Minute)
		id := l.ask("a", "fix it").ID
		l.ask("a", "@tern stop")
		l.sleep(time.Hour)
		lifeWant(t, "fate", l.trigger(id).Fate, store.Withdrawn)
		lifeWant(t, "tickets", len(l.Tickets()), 0)
	})
}

func TestOnlyAListedPersonOrTheOperatorStops(t *testing.T) {
	cfg := lifeMode(policy.Auto)
	cfg.Policy.Followups = policy.Anyone
	cfg.Policy.Sources = map[string]policy.Access{st.ChatName: {
		Allow: []string{st.Asker}, Bots: []string{"dependabot"}, Admission: map[string]policy.Row{source.ScopeDefault: {UnlistedAddressed: policy.Explicit}},
	}}
	lifeTest(t, cfg, func(t *testing.T, l *life) {
		r := l.open("a")
		l.assess(eval.Assessment{Decision: eval.Stop, Ticket: r.Ticket})
		for _, who := range []string{"drifter77", "dependabot"} {
			l.post(st.Mention("a", who, "@tern stop"), st.Mention("a", who, "call it off"), st.Mention("b", who, "call that off"))
			lifeWant(t, "works after "+who, l.works(r.Ticket), true)
		}
		l.must(l.Stop(t.Context(), r.Ticket))
		lifeWant(t, "works after the operator", l.works(r.Ticket), false)
	})
}

func TestListedPersonsFollowUpIsAssessedForAStopAlone(t *testing.T) {
	lifeTest(t, lifeMode(policy.Off), func(t *testing.T, l *life) {
		r := l.open("a")
		lifeWant(t, "fate when the router would accept", l.ask("a", "use tabs").Fate, store.Delivered)
		l.assess(eval.Assessment{Decision: eval.Stop})
		lifeWant(t, "fate", l.remark("a", "never mind, leave it").Fate, store.Stopped)
		lifeWant(t, "end", l.ticket(r.Ticket).End, ticket.Stopped)
		lifeWant(t, "requests assessed", l.texts(), []string{"fix a"})
	})
}

func TestWorkerCannotHandItsStopAway(t *testing.T) {
	lifeTest(t, lifeMode(policy.Observe), func(t *testing.T, l *life) {
		r := l.open("a")
		l.route(func(context.Context, eval.Candidate) (eval.Assessment, error) {
			time.Sleep(time.Second)
			return eval.Assessment{Decision: eval.Stop}, nil
		})
		l.remark("a", "never mind, leave it")
		r.read()
		l.must(r.handBack())
		l.sleep(time.Minute)
		lifeWant(t, "end", l.ticket(r.Ticket).End, ticket.Stopped)
	})
}

func TestStoppedTicketNeverResumes(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		id := l.open("a").Ticket
		l.ask("a", "@tern stop")
		l.remark("a", "go on after all")
		for _, err := range []error{l.Retry(t.Context(), id), l.Answer(t.Context(), id, "go on")} {
			lifeWant(t, "refused", errors.Is(err, superagent.ErrNotAllowed), true)
		}
		l.restart()
		lifeWant(t, "works", l.works(id), false)
		lifeWant(t, "a new request", l.ask("a", "do it after all").Fate, store.Accepted)
	})
}

func TestEndedTicketResumesOnlyIfItsMandateValidates(t *testing.T) {
	lists := func(a policy.Access) func(*policy.Policy) {
		return func(p *policy.Policy) { p.Sources = map[string]policy.Access{st.ChatName: a} }
	}
	for name, c := range map[string]struct {
		explicit bool
		change   func(*policy.Policy)
		end      ticket.End
	}{
		"unchanged":              {false, func(*policy.Policy) {}, ""},
		"explicit in off":        {true, func(p *policy.Policy) { p.Mode = policy.Off }, ""},
		"inferred in observe":    {false, func(p *policy.Policy) { p.Mode = policy.Observe }, ticket.Revoked},
		"another rule":           {false, func(p *policy.Policy) { p.Rules = []policy.Rule{{Name: "docs", Instruction: "Fix docs."}} }, ticket.Revoked},
		"sender unlisted":        {true, lists(policy.Access{}), ticket.Revoked},
		"sender only inferred":   {true, lists(policy.Access{Admission: map[string]policy.Row{source.ScopeDefault: {UnlistedAddressed: policy.Inferred}}}), ticket.Revoked},
		"source not listened to": {true, func(p *policy.Policy) { p.Sources = nil }, ticket.Revoked},
	} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, lifeMode(policy.Auto), func(t *testing.T, l *life) {
				m := st.Remark("a", st.Asker, "flaky")
				m.Addressed = c.explicit
				first := l.turn(l.post(m).Ticket)
				first.report(ticket.Dropped, "It passes.")
				l.amend(c.change)

				m = st.Remark("a", "b", "it failed again")
				m.Actor = source.Actor{ID: "b", Kind: source.Bot, Member: true}
				l.post(m)
				lifeWant(t, "after a bot", l.ticket(first.Ticket).End, ticket.Abandoned)
				m.Actor = source.Actor{ID: "colleague", Member: true}
				l.post(m)
				if lifeWant(t, "after a member", l.ticket(first.Ticket).End, c.end); c.end == "" {
					lifeWant(t, "mandate", l.turn(first.Ticket).Mandate, first.Mandate)
				}
			})
		})
	}
}

func TestCase14_OwnAndScriptedMentionsEnd(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		r.report(ticket.Ready, "Ask @tern for more.")
		sent := l.AwaitMessages("a", 1)[0]
		own := st.Mention("a", st.Asker, sent.Text) // on a maintainer's own token
		own.ID, own.Ref, own.Echo, own.Actor.Own = "own", sent.Key, sent.Key, true
		lifeWant(t, "its own comment", l.post(own).Fate, store.Refused)

		for answered := 0; answered < len(l.said("a")) && answered < 100; answered++ {
			l.ask("a", "thank you for your comment, please look again")
			for _, r := range l.running() {
				r.report(ticket.Ready, "Look "+time.Now().String())
			}
			l.sleep(time.Second)
		}
		l.sleep(24 * time.Hour)
		if said := l.said("a"); len(said) != 11 || said[10] != deliver.Quiet {
			t.Errorf("said %v", said)
		}
	})
}
