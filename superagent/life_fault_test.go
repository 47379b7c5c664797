package superagent_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

func TestInterruptedWorkerContinuesWithItsTranscriptAndANote(t *testing.T) {
	for _, jobs := range []bool{false, true} {
		lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
			r := l.open("a")
			l.remark("a", "recorded")
			l.must(r.Record(r.ctx, ticket.Entry{Role: ticket.RoleInput, Text: "so far", Input: r.read()[0].Seq}))
			if jobs {
				r.park()
			} else {
				l.remark("a", "only seen")
				r.read()
			}
			l.restart()
			r = l.turn(r.Ticket)
			lifeWant(t, "told", []bool{r.told("check it before you repeat"), r.told("recorded"), r.told("only seen")}, []bool{true, false, !jobs})
			transcript, err := r.Transcript(r.ctx)
			if err != nil || len(transcript) != 1 || transcript[0].Text != "so far" || r.Turn != 2 {
				t.Errorf("turn %d: %+v, %v", r.Turn, transcript, err)
			}
		})
	}
}

func TestShutdownIsNoFailureOfAWorker(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		const workers = 16
		for n := range workers {
			l.open(fmt.Sprint("thread-", n))
		}
		for range 20 {
			if l.restart(); len(l.running()) != workers {
				t.Fatalf("%d of %d workers went on at once; the others wait as if they had failed", len(l.running()), workers)
			}
		}
	})
}

// lifeDialogue asks one question, and ends once it has the answer.
var lifeDialogue = ticket.ExecutorFunc(func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
	if lifeHas(a.Inputs, "the first") {
		return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Done."})
	}
	return h.Report(ctx, ticket.Report{Status: ticket.Question, Message: "Which one?"})
})

func TestFaultAtAnyCommitLosesAndRepeatsNothing(t *testing.T) {
	for name, c := range map[string]struct{ applies, crash, unreadable bool }{
		"refused":                     {},
		"failing after taking effect": {applies: true},
		"the same, and unreadable":    {applies: true, unreadable: true},
		"a crash before":              {crash: true},
		"a crash after":               {applies: true, crash: true, unreadable: true},
	} {
		for at, reached := int32(1), true; reached; at++ {
			t.Run(fmt.Sprint(name, " ", at), func(t *testing.T) {
				lifeTest(t, superagent.Config{Executor: lifeDialogue}, func(t *testing.T, l *life) {
					var commits atomic.Int32
					fault := func(store.Change) (bool, error) {
						if n := commits.Add(1); n == at || n > at && c.crash {
							return n == at && c.applies, errLifeFault
						}
						return true, nil
					}
					for _, m := range []source.Trigger{st.Mention("a", st.Asker, "fix it"), st.Remark("a", st.Asker, "the first")} {
						if commits.Load() < at {
							l.db.fail(fault, c.unreadable)
						}
						l.Chat.Post(m)
						l.sleep(10 * time.Second)
						if c.crash {
							l.Shutdown()
						}
						if l.db.fail(nil, false); c.crash {
							l.restart()
						}
						l.sleep(10 * time.Minute)
					}
					reached = commits.Load() >= at
					lifeWant(t, "said", l.said(""), []deliver.Kind{deliver.Question, deliver.Result})
					lifeWant(t, "tickets and reactions", []int{len(l.Tickets()), len(l.Chat.Reactions(""))}, []int{1, 2})
					s := l.status()
					lifeWant(t, "left over", len(s.Stages)+s.Queued+s.Unsent+s.Stuck+s.Working+len(s.Problems), 0)
				})
			})
		}
	}
}

func TestStopWhoseCommitSeemedToFailStillEndsTheWorker(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		r := l.open("a")
		l.db.fail(func(store.Change) (bool, error) { return true, errLifeFault }, true)
		if l.Stop(t.Context(), r.Ticket) == nil {
			t.Error("an unknown outcome was reported as a success")
		}
		l.db.fail(nil, false)
		l.sleep(time.Minute)
		lifeWant(t, "works", l.works(r.Ticket), false)
	})
}

type lifeBrokenSource struct {
	name string
	run  func() error
	runs *atomic.Int32
}

func (s lifeBrokenSource) Name() string { return s.name }

func (s lifeBrokenSource) Run(context.Context, string, source.Sink) error {
	s.runs.Add(1)
	return s.run()
}

func TestFailingSourceOrServiceStopsNothingElse(t *testing.T) {
	var runs atomic.Int32
	cfg := superagent.Config{
		Sources: []source.Source{
			lifeBrokenSource{"fails", func() error { return errLifeFault }, &runs},
			lifeBrokenSource{"panics", func() error { panic("source") }, &runs},
			lifeBrokenSource{"returns", func() error { return nil }, &runs},
			lifeBrokenSource{"says cancelled", func() error { return context.Canceled }, &runs},
		},
		Services: []superagent.Service{{Name: "service", Run: func(context.Context, *superagent.Engine) error { panic("service") }}},
	}
	lifeTest(t, cfg, func(t *testing.T, l *life) {
		l.open("a").report(ticket.Ready, "Done.")
		lifeWant(t, "said", l.said("a"), []deliver.Kind{deliver.Result})
		l.sleep(time.Hour)
		lifeWant(t, "problems", l.problems(), []string{"fails", "panics", "returns", "says cancelled", "service"})
		if each := runs.Load() / 4; each < 10 || each > 30 {
			t.Errorf("each was started %d times in an hour", each)
		}
	})
}

func TestFailingChannelStopsNoOther(t *testing.T) {
	for name, send := range map[string]deliver.ChannelFunc{
		"fails": func(context.Context, deliver.Message) (deliver.Receipt, error) {
			return deliver.Receipt{}, source.Temporary(errLifeFault, 0)
		},
		"panics": func(context.Context, deliver.Message) (deliver.Receipt, error) { panic("channel") },
		"hangs": func(ctx context.Context, _ deliver.Message) (deliver.Receipt, error) {
			<-ctx.Done()
			return deliver.Receipt{}, ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			other := st.NewChat("other")
			cfg := superagent.Config{Executor: lifeDialogue, Sources: []source.Source{other}, Channels: map[string]deliver.Channel{"other": send}}
			lifeTest(t, cfg, func(t *testing.T, l *life) {
				l.Config.Policy.Sources["other"] = l.Config.Policy.Sources[st.ChatName]
				l.restart()
				other.Post(lifeFlood(40, 40)...)
				l.sleep(time.Second)
				l.ask("a", "fix it")
				lifeWant(t, "said", l.said("a"), []deliver.Kind{deliver.Question})
				s := l.status()
				lifeWant(t, "kept for later or for the operator", s.Unsent+s.Stuck, 40)
			})
		})
	}
}

func TestBadBytesInAReceiptDoNotLoop(t *testing.T) {
	send := deliver.ChannelFunc(func(context.Context, deliver.Message) (deliver.Receipt, error) {
		return deliver.Receipt{Ref: "\xff", URL: "\xff"}, nil
	})
	lifeTest(t, superagent.Config{Executor: lifeDialogue, Channels: map[string]deliver.Channel{st.ChatName: send}}, func(t *testing.T, l *life) {
		l.ask("a", "fix it")
		s := l.status()
		lifeWant(t, "left over", s.Unsent+s.Stuck+len(s.Problems), 0)
	})
}

func TestPanickingExecutorFailsOnlyItsTicket(t *testing.T) {
	executor := ticket.ExecutorFunc(func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
		if a.Mandate.Request == "panic" {
			panic("executor")
		}
		return lifeDialogue(ctx, a, h)
	})
	lifeTest(t, superagent.Config{Executor: executor, Slots: 1}, func(t *testing.T, l *life) {
		l.post(st.Mention("a", st.Asker, "panic"), st.Mention("b", st.Asker, "fix it"))
		l.sleep(time.Minute)
		lifeWant(t, "stages", l.status().Stages, map[ticket.Stage]int{ticket.StageFailed: 1, ticket.StageQuestion: 1})
	})
}

type lifeChecker struct {
	ticket.Executor
	able *atomic.Bool
}

func (c lifeChecker) Check(context.Context) error {
	if !c.able.Load() {
		return source.Permanent(errLifeFault, "Install it.")
	}
	return nil
}

func TestTicketsStayQueuedWhileTheExecutorCannotWork(t *testing.T) {
	var able atomic.Bool
	lifeTest(t, superagent.Config{Executor: lifeChecker{lifeDialogue, &able}}, func(t *testing.T, l *life) {
		id := l.ask("a", "fix it").Ticket
		l.sleep(time.Hour)
		lifeWant(t, "stage", l.ticket(id).Stage(), ticket.StageQueued)
		lifeWant(t, "problems", l.problems(), []string{"workers"})
		able.Store(true)
		l.sleep(5 * time.Minute)
		lifeWant(t, "stage", l.ticket(id).Stage(), ticket.StageQuestion)
	})
}

func TestNoGoroutineOutlivesRun(t *testing.T) {
	lifeTest(t, superagent.Config{}, func(t *testing.T, l *life) {
		l.Shutdown()
		synctest.Wait()
		before := goleak.IgnoreCurrent()
		l.restart()
		l.open("working")
		l.open("parked").park()
		l.Chat.Fail(func(deliver.Message) (bool, error) { time.Sleep(time.Second); return true, nil })
		l.open("sending").report(ticket.Ready, "Done.")
		l.slow(time.Minute)
		l.ask("assessing", "fix it")
		l.Shutdown()
		synctest.Wait()
		goleak.VerifyNone(t, before)
	})
}
