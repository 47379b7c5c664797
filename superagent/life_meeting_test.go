package superagent_test

import (
	"fmt"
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

// reportAll ends each running turn alike.
func (l *life) reportAll(status ticket.Status, message string) {
	for _, r := range l.running() {
		r.report(status, message)
	}
}

func TestThanksWakesOnePartOfASplitRequest(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.assess(lifeTwoParts)
		l.ask("a", "two things")
		l.reportAll(ticket.Ready, "Done.")
		l.ask("a", "@tern thanks a lot!")
		l.reportAll(ticket.Ready, "You're welcome.")
		lifeWant(t, "comments", len(l.said("a")), 3)

		l.remark("a", "Thanks. Use tabs.")
		lifeWant(t, "woken by more than thanks", len(l.running()), 2)
		l.reportAll(ticket.Question, "Shall I?")
		l.remark("a", "ok")
		lifeWant(t, "woken by an answer", len(l.running()), 2)
	})
}

func TestPartsThatFailAlikeSaySoOnce(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.assess(lifeTwoParts)
		l.ask("a", "two things")
		for told := 1; told <= 2; told++ {
			lifeWant(t, "workers", len(l.running()), 2)
			for _, r := range l.running() {
				r.end(source.Permanent(errLifeFault, ""))
			}
			lifeWant(t, "comments", len(l.said("a")), told)
			l.remark("a", "try again")
		}
	})
}

func TestApprovalThatAsksForSomethingWakesTheWorker(t *testing.T) {
	for text, wakes := range map[string]bool{"LGTM, thanks!": false, "LGTM. Rename the flag first.": true} {
		lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
			r := l.open("a")
			r.report(ticket.Blocked, "I need a review.")
			m := st.Remark("a", st.Asker, text)
			m.Kind, m.Approved = source.Reviewed, true
			l.post(m)
			lifeWant(t, "woken by "+text, l.works(r.Ticket), wakes)
		})
	}
}

func TestRequestAfterThanksIsNotDeclinedInSilence(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.assess(eval.Assessment{Decision: eval.Ignore})
		l.ask("a", "@tern thanks, now rewrite it in Rust")
		lifeWant(t, "said", l.said("a"), []deliver.Kind{deliver.Reply})
	})
}

func TestExplicitFollowUpIsNotDroppedInSilence(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.assess(lifeTwoParts)
		l.ask("a", "two things")
		l.reportAll(ticket.Ready, "Done.")
		l.ask("a", "@tern thanks, that helped")
		l.reportAll(ticket.Dropped, "Nothing to do.")
		l.remark("a", "I'll release this on Friday")
		l.reportAll(ticket.Dropped, "Nothing to do.")
		lifeWant(t, "comments while nobody asked", len(l.said("a")), 2)

		l.ask("a", "@tern cover the empty list too")
		l.reportAll(ticket.Dropped, "It is covered. I checked.")
		lifeWant(t, "comments once all have dropped it", len(l.said("a")), 3)

		l.ask("a", "@tern use tabs in part one")
		parts := l.running()
		parts[0].report(ticket.Ready, "Tabs it is.")
		parts[1].report(ticket.Dropped, "That is not my part.")
		lifeWant(t, "comments when one has answered", len(l.said("a")), 4)

		l.ask("a", "@tern write a changelog")
		l.assess(eval.Assessment{Decision: eval.Ignore, Reply: "That is out of scope."})
		for _, r := range l.running() {
			l.must(r.handBack()) // which ends a ticket that resumed for nothing else
			r.end(nil)
		}
		lifeWant(t, "comments when it was handed back", len(l.said("a")), 5)
	})
}

func TestStrangersAreHeldForTheNextTurn(t *testing.T) {
	for _, jobs := range []bool{false, true} {
		lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
			r := l.open("a")
			l.post(st.Remark("a", "drifter77", "me first"))
			lifeWant(t, "read in the running turn", r.read(), nil)
			l.post(st.Remark("a", "drifter77", "me too"))
			l.remark("a", "use tabs")
			if got := r.read(); len(got) != 1 || got[0].Text != "use tabs" {
				t.Errorf("with a follow-up came %+v", got)
			}
			l.must(r.Report(r.ctx, ticket.Report{Status: ticket.Question, Message: "Which one?"}))
			var next []ticket.Input
			if jobs {
				woken := r.park()
				l.remark("a", "the first")
				next = (<-woken).Inputs
			} else {
				r.end(nil)
				l.remark("a", "the first")
				r = l.turn(r.Ticket)
				next = r.Assignment.Inputs
			}
			if len(next) != 3 || next[0].Text != "me first" || next[1].Kind != ticket.Context {
				t.Errorf("the next turn got %+v", next)
			}
			r.report(ticket.Question, "Sure?")
			l.remark("a", "yes")
			lifeWant(t, "inputs of the turn after that", len(l.turn(r.Ticket).Assignment.Inputs), 1)
		})
	}
}

func TestAuthorOfAnotherThreadDoesNotAnswerTheQuestion(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		r.report(ticket.Question, "Which one?")
		m := st.Remark("b", "drifter77", "mine")
		m.Thread.Author, m.Also = "drifter77", []string{"a"}
		lifeWant(t, "fate", l.post(m).Fate, store.Noted)
	})
}

func TestWorkerThatResumesAfterRetentionIsToldThatItsRequestWasDealtWith(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		for _, age := range []time.Duration{time.Hour, superagent.DefaultRetention + time.Hour} {
			r.report(ticket.Ready, "Done.")
			l.sleep(age)
			l.remark("a", "why?")
			r = l.turn(r.Ticket)
			lifeWant(t, "told after "+age.String(), r.told("Don't start its request again"), age > time.Hour)
		}
	})
}

func TestStrangersAttachOnlySoManyThreads(t *testing.T) {
	cfg := lifeMode(policy.Auto)
	cfg.Policy.Sources = map[string]policy.Access{st.ChatName: {
		Allow: []string{st.Asker}, Admission: map[string]policy.Row{source.ScopeDefault: {UnlistedUnaddressed: policy.Inferred}},
	}}
	lifeTest(t, cfg, func(t *testing.T, l *life) {
		r := l.open("a")
		l.assess(eval.Assessment{Decision: eval.Attach, Ticket: r.Ticket})
		for i := range 40 {
			lifeWant(t, "fate", l.post(st.Remark(fmt.Sprint("s", i), "drifter77", "me too")).Fate, store.Attached)
		}
		lifeWant(t, "threads", len(l.ticket(r.Ticket).Subscriptions), 30)
		l.ask("b", "me too")
		r.read()
		r.report(ticket.Ready, "It was DNS.")
		lifeWant(t, "a listed person is still answered", l.said("b"), []deliver.Kind{deliver.Result})
	})
}

func TestAttachedRequestIsAcknowledgedWithASentence(t *testing.T) {
	lifeTest(t, superagent.Config{Acknowledge: superagent.Sentence}, func(t *testing.T, l *life) {
		r := l.open("a")
		l.assess(eval.Assessment{Decision: eval.Attach, Ticket: r.Ticket})
		l.ask("b", "me too")
		if said := l.Chat.Messages("b"); len(said) != 1 || !strings.Contains(said[0].Text, r.Title) {
			t.Errorf("said %+v", said)
		}
		r.read()
		l.must(r.handBack())
		lifeWant(t, "after it came back", l.said("b"), []deliver.Kind{deliver.Ack})
	})
}

func TestStrangersDoNotPileUpUnreadOnAnIdleTicket(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		r.report(ticket.Blocked, "I need the log.")
		for i := range 250 {
			l.Chat.Post(st.Remark("a", "drifter77", fmt.Sprint("me too ", i)))
		}
		l.remark("a", "here it is")
		l.turn(r.Ticket).report(ticket.Blocked, "I need another.")
		for i := range 250 {
			l.Chat.Post(st.Remark("a", "drifter77", fmt.Sprint("me again ", i)))
		}
		l.sleep(time.Second)
		unread, err := l.Records().Inputs(t.Context(), store.InputQuery{Ticket: r.Ticket, Unread: true})
		if l.must(err); len(unread) > 120 {
			t.Errorf("%d inputs are unread", len(unread))
		}
		l.remark("a", "here it is")
		r = l.turn(r.Ticket)
		lifeWant(t, "told the newest twenty", r.told("me again 230") && !r.told("me again 229"), true)
	})
}

func TestStopInOwnWordsIsHeardOnAFloodedThread(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		id := l.open("a").Ticket
		for i := range deliver.MaxPerHour {
			l.turn(id).report(ticket.Question, fmt.Sprintf("Question %d?", i))
			l.remark("a", "yes")
		}
		lifeWant(t, "fate of a request", l.ask("a", "@tern fix the docs").Fate, store.Refused)
		l.assess(eval.Assessment{Decision: eval.Stop})
		l.ask("a", "@tern enough, leave it")
		lifeWant(t, "end", l.ticket(id).End, ticket.Stopped)
	})
}

func TestExplicitRequestIsNotHeldByTheBudgetOfProactiveTickets(t *testing.T) {
	cfg := lifeMode(policy.Auto)
	cfg.Budgets.ProactiveTickets = 1
	lifeTest(t, cfg, func(t *testing.T, l *life) {
		l.remark("a", "flaky")
		held := l.remark("b", "flaky").Ticket
		l.remark("b", "it failed again")
		lifeWant(t, "works after a remark", l.works(held), false)
		l.ask("b", "@tern fix this now")
		lifeWant(t, "works after a request", l.works(held), true)
	})
}
