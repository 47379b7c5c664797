package superagent_test

import (
	"errors"
	"strconv"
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

func TestEachReportHasItsEffect(t *testing.T) {
	for status, c := range map[ticket.Status]struct {
		stage ticket.Stage
		said  []deliver.Kind
	}{
		ticket.Progress: {ticket.StageWorking, nil},
		ticket.Waiting:  {ticket.StageIdle, nil},
		ticket.Question: {ticket.StageQuestion, []deliver.Kind{deliver.Question}},
		ticket.Ready:    {ticket.StageEnded, []deliver.Kind{deliver.Result}},
		ticket.Blocked:  {ticket.StageBlocked, []deliver.Kind{deliver.Failure}},
		ticket.Failed:   {ticket.StageFailed, []deliver.Kind{deliver.Failure}},
		ticket.Dropped:  {ticket.StageEnded, []deliver.Kind{deliver.Result}},
	} {
		t.Run(string(status), func(t *testing.T) {
			lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
				r := l.open("a")
				report := ticket.Report{Status: status, Message: "One sentence."}
				l.must(r.Report(r.ctx, report))
				lifeWant(t, "a second report is accepted", r.Report(r.ctx, report) == nil, status == ticket.Progress)
				if status != ticket.Progress {
					r.park()
				}
				l.sleep(time.Minute)
				lifeWant(t, "stage", l.ticket(r.Ticket).Stage(), c.stage)
				lifeWant(t, "said", l.said("a"), c.said)
				lifeWant(t, "holds a slot", l.status().Working == 1, status == ticket.Progress)
			})
		})
	}
}

func TestDroppedIsSilentUnlessSomeoneAsked(t *testing.T) {
	lifeTest(t, lifeMode(policy.Auto), func(t *testing.T, l *life) {
		l.turn(l.remark("a", "flaky").Ticket).report(ticket.Dropped, "It passes.")
		lifeWant(t, "said", l.said("a"), nil)
		l.open("b").report(ticket.Dropped, "It passes. I ran it a thousand times.")
		lifeWant(t, "sentence", l.AwaitMessages("b", 1)[0].Text, "It passes.")
	})
}

func TestRetryAndTheOperatorsAnswerWakeATicket(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		lifeWant(t, "retrying a working ticket", errors.Is(l.Retry(t.Context(), r.Ticket), superagent.ErrNotAllowed), true)
		lifeWant(t, "retrying no ticket", errors.Is(l.Retry(t.Context(), "none"), superagent.ErrNotFound), true)
		for _, status := range []ticket.Status{ticket.Blocked, ticket.Failed, ticket.Dropped} {
			r.report(status, "It is "+string(status)+".")
			l.sleep(24 * time.Hour)
			lifeWant(t, "works by itself", l.works(r.Ticket), false)
			l.must(l.Retry(t.Context(), r.Ticket))
			r = l.turn(r.Ticket)
		}
		r.report(ticket.Question, "Which one?")
		l.must(l.Answer(t.Context(), r.Ticket, "the first"))
		lifeWant(t, "told", l.turn(r.Ticket).told("the first"), true)
	})
}

func TestHangingTurnIsNudgedOnceThenFailed(t *testing.T) {
	for name, end := range map[string]func(*lifeTurn){
		"no report":           func(r *lifeTurn) { r.end(nil) },
		"waiting for nothing": func(r *lifeTurn) { r.report(ticket.Waiting, "") },
		"talking on": func(r *lifeTurn) {
			r.l.must(r.Report(r.ctx, ticket.Report{Status: ticket.Waiting}))
			lifeSpend(r, eval.Usage{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
				r := l.open("a")
				end(r)
				r = l.turn(r.Ticket)
				lifeWant(t, "nudged", r.told("nobody has heard from you"), true)
				end(r)
				l.sleep(time.Hour)
				lifeWant(t, "stage", l.ticket(r.Ticket).Stage(), ticket.StageFailed)
				lifeWant(t, "said", l.said("a"), []deliver.Kind{deliver.Failure})
			})
		})
	}
}

func TestSixteenRunAtOnceAndAFollowUpGetsThrough(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		first, second := l.open("a"), l.open("b")
		first.report(ticket.Question, "Which one?")
		second.report(ticket.Question, "Which one?")
		l.post(lifeFlood(20, 20)...)
		lifeWant(t, "stages", l.status().Stages, map[ticket.Stage]int{ticket.StageWorking: 16, ticket.StageQueued: 4, ticket.StageQuestion: 2})
		l.remark("a", "the first")
		l.remark("b", "the second")
		lifeWant(t, "work", []bool{l.works(first.Ticket), l.works(second.Ticket)}, []bool{true, false})
		lifeWant(t, "workers", len(l.running()), 17)
		l.turn(first.Ticket).report(ticket.Ready, "Done.")
		l.turn(second.Ticket).report(ticket.Ready, "Done.")
		lifeWant(t, "workers once the reserved slot is free", len(l.running()), 16)
	})
}

func TestWakingBeatsStartingButTakesNoReservedSlot(t *testing.T) {
	lifeTest(t, superagent.Config{Slots: 1}, func(t *testing.T, l *life) {
		parked := l.open("a")
		next := parked.park()
		busy := l.open("b")
		queued := l.ask("c", "fix c").Ticket
		l.sleep(time.Second)
		l.must(parked.Notify(parked.ctx, "Job 1 ended."))
		l.sleep(time.Second)
		lifeWant(t, "a job took the reserved slot", len(next), 0)
		busy.report(ticket.Ready, "Done.")
		if a := <-next; a.Turn != 2 || !lifeHas(a.Inputs, "Job 1 ended.") {
			t.Errorf("next turn: %+v", a)
		}
		lifeWant(t, "the new ticket works", l.works(queued), false)
	})
}

func TestFollowUpWakesAWorkerThatWaitsForJobs(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		next := r.park()
		l.sleep(29 * time.Minute)
		l.remark("a", "use tabs")
		lifeWant(t, "told", lifeHas((<-next).Inputs, "use tabs"), true)
		r.park()
		l.sleep(29 * time.Minute)
		lifeWant(t, "its jobs got 30 minutes anew", r.ctx.Err() == nil, true)
		l.ask("a", "@tern stop")
		lifeWant(t, "workers after a stop", len(l.running()), 0)
	})
}

func TestJobsGetThirtyMinutesAndTheWorkerIsTold(t *testing.T) {
	for _, paused := range []bool{false, true} {
		t.Run("paused "+strconv.FormatBool(paused), func(t *testing.T) {
			lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
				r := l.open("a")
				r.park()
				if paused {
					l.must(l.Pause(t.Context()))
					l.must(r.Notify(r.ctx, "One of two jobs ended."))
				}
				l.sleep(30*time.Minute - time.Second)
				lifeWant(t, "killed early", r.ctx.Err() != nil, false)
				l.sleep(time.Second)
				lifeWant(t, "killed", r.ctx.Err() != nil, true)
				lifeWant(t, "status", l.ticket(r.Ticket).Status, ticket.Waiting)
				l.must(l.Resume(t.Context()))
				lifeWant(t, "told", l.turn(r.Ticket).told("were killed"), true)
				lifeWant(t, "said", l.said("a"), nil)
			})
		})
	}
}

func TestPassingFailureIsRetriedThreeTimes(t *testing.T) {
	for name, c := range map[string]struct {
		err   error
		turns int
	}{"passing": {errLifeFault, 4}, "permanent": {source.Permanent(errLifeFault, ""), 1}} {
		t.Run(name, func(t *testing.T) {
			lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
				id := l.open("a").Ticket
				l.remark("a", "use tabs")
				for l.turn(id).read(); l.works(id) && l.ticket(id).Turn.Number < 10; l.sleep(time.Minute) {
					r := l.turn(id)
					lifeWant(t, "has the follow-up again", r.told("use tabs"), r.Turn > 1)
					r.end(c.err)
				}
				got := l.ticket(id)
				if got.Stage() != ticket.StageFailed || got.Turn.Number != c.turns || got.Message != errLifeFault.Error() {
					t.Errorf("ticket: %+v", got)
				}
				lifeWant(t, "said", l.said("a"), []deliver.Kind{deliver.Failure})
			})
		})
	}
}

func TestPauseHoldsEvaluationsStartsAndMessagesAcrossARestart(t *testing.T) {
	lifeTest(t, superagent.Config{Slots: 1}, func(t *testing.T, l *life) {
		r := l.open("a")
		l.ask("b", "fix b")
		l.must(l.Pause(t.Context()))
		r.report(ticket.Ready, "Done.")
		l.restart()
		lifeWant(t, "fate", l.ask("c", "fix c").Fate, store.Queued)
		l.sleep(time.Hour)
		progress := func() []int {
			return []int{len(l.candidates()), len(l.running()), len(l.said("")), len(l.Chat.Reactions(""))}
		}
		lifeWant(t, "assessments, workers, messages, reactions", progress(), []int{2, 0, 0, 2})
		l.must(l.Resume(t.Context()))
		l.sleep(0)
		lifeWant(t, "after resume", progress(), []int{3, 1, 1, 3})
	})
}

// lifeSpend makes model calls until the host ends the turn, and counts them.
func lifeSpend(r *lifeTurn, u eval.Usage) (calls int) {
	for calls = 1; r.Spend(r.ctx, u) == nil && calls < 100; {
		calls++
	}
	return calls
}

func TestRunningOutOfStepsIsBlocked(t *testing.T) {
	lifeTest(t, superagent.Config{Budgets: superagent.Budgets{TurnSteps: 5}}, func(t *testing.T, l *life) {
		r := l.open("a")
		lifeWant(t, "calls allowed", lifeSpend(r, eval.Usage{Input: 1})-1, 5)
		l.sleep(time.Hour)
		lifeWant(t, "stage", l.ticket(r.Ticket).Stage(), ticket.StageBlocked)
		lifeWant(t, "works", l.works(r.Ticket), false)
		lifeWant(t, "said", l.said("a"), []deliver.Kind{deliver.Failure})
		l.remark("a", "go on")
		lifeWant(t, "calls allowed in the next turn", lifeSpend(l.turn(r.Ticket), eval.Usage{Input: 1})-1, 5)
	})
}

func TestTicketTokenBudgetHoldsUntilAListedPersonRenewsIt(t *testing.T) {
	lifeTest(t, superagent.Config{Budgets: superagent.Budgets{TicketTokens: 10_000}}, func(t *testing.T, l *life) {
		r := l.open("a")
		lifeWant(t, "calls of unmeasured size", lifeSpend(r, eval.Usage{}), 3)
		m := st.Remark("a", "colleague", "use tabs")
		m.Actor.Member = true
		l.post(m)
		l.restart()
		l.sleep(48 * time.Hour)
		lifeWant(t, "hold", l.ticket(r.Ticket).Hold, ticket.HoldTicketTokens)
		lifeWant(t, "said", l.said("a"), []deliver.Kind{deliver.Failure})
		l.remark("a", "go on")
		r = l.turn(r.Ticket)
		lifeWant(t, "told", r.told("use tabs"), true)
		lifeWant(t, "calls", lifeSpend(r, eval.Usage{Output: 5000}), 2)
		l.sleep(0)
		l.must(l.Retry(t.Context(), r.Ticket))
		lifeWant(t, "works after a retry", l.works(r.Ticket), true)
	})
}

func TestDailyTokenBudgetHoldsWorkersAndEvaluationsForADay(t *testing.T) {
	lifeTest(t, superagent.Config{Budgets: superagent.Budgets{DailyTokens: 100_000}}, func(t *testing.T, l *life) {
		r := l.open("a")
		if l.status().Tokens == 0 {
			t.Error("an assessment of unmeasured size cost nothing")
		}
		lifeSpend(r, eval.Usage{Input: 60_000})
		id := l.ask("b", "fix b").ID
		l.restart()
		l.sleep(23 * time.Hour)
		lifeWant(t, "hold", l.ticket(r.Ticket).Hold, ticket.HoldDailyTokens)
		lifeWant(t, "fate", l.trigger(id).Fate, store.Queued)
		lifeWant(t, "problems", l.problems(), []string{"budget"})
		l.sleep(time.Hour)
		lifeWant(t, "workers", len(l.running()), 2)
		lifeWant(t, "problems", l.problems(), nil)
	})
}

func TestProactiveTicketsPerDayAreHeldNotLost(t *testing.T) {
	cfg := lifeMode(policy.Auto)
	cfg.Budgets.ProactiveTickets = 1
	lifeTest(t, cfg, func(t *testing.T, l *life) {
		l.remark("a", "flaky")
		held, released := l.remark("b", "flaky").Ticket, l.remark("c", "flaky").Ticket
		l.open("d")
		l.must(l.Retry(t.Context(), released))
		l.sleep(23 * time.Hour)
		lifeWant(t, "hold", l.ticket(held).Hold, ticket.HoldProactive)
		lifeWant(t, "stages", l.status().Stages, map[ticket.Stage]int{ticket.StageWorking: 3, ticket.StageBlocked: 1})
		l.sleep(time.Hour)
		lifeWant(t, "works the next day", l.works(held), true)
	})
}
