package superagent_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/schedule"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

const (
	oneDay  = 24 * time.Hour
	oneWeek = 7 * oneDay
)

// Virtual time starts at midnight on Saturday, 1 January 2000. That year Berlin's
// clocks were moved on 26 March and 29 October.
var deps = schedule.Schedule{Name: "deps", Cron: "30 2 * * sun", Zone: "Europe/Berlin", Repository: st.Repository, Request: "Update the patch versions."}

// scheduled is a world with one schedule, the mode off and no router. If status
// is set, the worker reports it at once.
func scheduled(s schedule.Schedule, status ticket.Status) worldOptions {
	return worldOptions{config: func(c *superagent.Config) {
		c.Schedules = []schedule.Schedule{s}
		c.Policy.Mode = policy.Off
		c.Evaluator = eval.EvaluatorFunc(func(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
			if !c.StopOnly {
				panic("the router was asked")
			}
			return eval.Assessment{Decision: eval.Ignore}, nil
		})
		if status != "" {
			c.Executor = ticket.ExecutorFunc(func(ctx context.Context, _ ticket.Assignment, h ticket.Host) error {
				return h.Report(ctx, ticket.Report{Status: status})
			})
		}
	}}
}

func reportingTo(thread source.ThreadKey) schedule.Schedule {
	s := deps
	s.ReportTo = thread
	return s
}

func (w *world) schedule() schedule.Status {
	w.sleep(0)
	return pullMust(schedule.Read(w.t.Context(), w.Records()))(w.t)[0]
}

// toNextSlot lets the time pass until just after it.
func (w *world) toNextSlot() { w.sleep(time.Until(w.schedule().Due) + time.Second) }

// ran fails unless the runs began at these times, in UTC.
func (w *world) ran(want ...string) {
	w.t.Helper()
	w.sleep(0)
	var got []string
	for _, t := range w.Tickets() {
		got = append(got, t.Created.Format("01-02 15:04"))
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the runs began at %q, want %q\n%s", got, want, timelines(w.t, w.Agent))
	}
}

func TestAWeeklyScheduleAcrossBothChangesOfDaylightSaving(t *testing.T) {
	worldTest(t, scheduled(reportingTo("chat:c1"), ticket.Dropped), func(t *testing.T, w *world) {
		w.sleep(45 * oneWeek)
		var want []string
		for sunday := time.Date(2000, 1, 2, 0, 0, 0, 0, time.UTC); len(want) < 45; sunday = sunday.Add(oneWeek) {
			switch date := sunday.Format("01-02"); {
			case date == "03-26":
				want = append(want, date+" 01:00")
			case date > "03-26" && date <= "10-29":
				want = append(want, date+" 00:30")
			default:
				want = append(want, date+" 01:30")
			}
		}
		w.ran(want...)
		if sent := pullMust(w.Records().Messages(t.Context(), store.MessageQuery{State: deliver.Sent}))(t); len(sent) > 0 {
			t.Errorf("an empty run sent %+v", sent)
		}
		if s := w.schedule(); s.End != ticket.Abandoned || s.Ticket != w.ticket().ID || s.Due.Sub(s.Last) != oneWeek {
			t.Errorf("the status is %+v", s)
		}
	})
}

func TestMissedSlotsCollapseIntoOneRun(t *testing.T) {
	worldTest(t, scheduled(reportingTo("chat:c1"), ticket.Ready), func(t *testing.T, w *world) {
		w.toNextSlot()
		w.Shutdown()
		w.sleep(31 * oneDay)
		w.Restart()
		w.toNextSlot()
		w.ran("01-02 01:30", "02-02 01:30", "02-06 01:30")

		pullOK(t, w.Pause(t.Context()))
		w.sleep(2*oneWeek + time.Hour)
		pullOK(t, w.Resume(t.Context()))
		w.ran("01-02 01:30", "02-02 01:30", "02-06 01:30", "02-20 02:30")

		w.Shutdown()
		w.sleep(oneWeek)
		w.Config.Schedules[0].Cron = "0 12 1 * *" // new times have missed nothing
		w.Restart()
		w.toNextSlot()
		w.ran("01-02 01:30", "02-02 01:30", "02-06 01:30", "02-20 02:30", "03-01 11:00")
		if said := w.Chat.Messages("c1"); len(said) > 0 {
			t.Errorf("a run with nothing to say sent %+v", said)
		}
	})
}

func TestARestoreRepeatsNoRun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup")
	worldTest(t, scheduled(deps, ticket.Dropped), func(t *testing.T, w *world) {
		w.toNextSlot()
		pullOK(t, w.Config.Store.(store.Backuper).Backup(t.Context(), path))
		w.toNextSlot()
		w.Shutdown()
		backup := pullMust(sqlite.Open(t.Context(), path))(t)
		defer func() { w.Shutdown(); _ = backup.Close() }()
		w.Config.Store = backup
		w.Restart()
		w.sleep(oneWeek)
		w.ran("01-02 01:30", "01-16 01:30")
	})
}

// dyingStore stands for a process that is killed at a commit: the one that many
// from now fails, before or after it takes effect, and so does all else.
type dyingStore struct {
	store.Store
	left        atomic.Int64
	dead, after atomic.Bool
}

var errKilled = errors.New("killed")

func (s *dyingStore) Commit(ctx context.Context, c store.Change) error {
	if s.left.Add(-1) == 0 {
		s.dead.Store(true)
		if s.after.Load() {
			_ = s.Store.Commit(ctx, c)
		}
	}
	if s.dead.Load() {
		return errKilled
	}
	return s.Store.Commit(ctx, c)
}

func (s *dyingStore) State(ctx context.Context) (store.State, error) {
	if s.dead.Load() {
		return store.State{}, errKilled
	}
	return s.Store.State(ctx)
}

func TestAKillAtEachSlotNeitherLosesNorRepeatsARun(t *testing.T) {
	db := &dyingStore{}
	o := scheduled(deps, ticket.Dropped)
	configure := o.config
	o.config = func(c *superagent.Config) {
		configure(c)
		db.Store = pullMust(sqlite.Open(context.Background(), ":memory:"))(t)
		c.Store = db
	}
	worldTest(t, o, func(t *testing.T, w *world) {
		defer func() { w.Shutdown(); _ = db.Store.(*sqlite.Store).Close() }()
		var want []string
		for i := range int64(6) {
			due := w.schedule().Due
			want = append(want, due.Format("01-02 15:04"))
			w.sleep(time.Until(due) - time.Second)
			db.left.Store(1 + i/2)
			db.after.Store(i%2 == 1)
			w.sleep(2 * time.Second)
			w.Shutdown()
			if !db.dead.Swap(false) {
				t.Fatalf("slot %d had no commit to die at", i)
			}
			w.Restart()
			w.until("the run to end", func() bool { return w.schedule().Due.After(due) && w.schedule().End != "" })
		}
		w.ran(want...)
	})
}

func TestNoRunStartsWhileTheLastIsOpen(t *testing.T) {
	o := scheduled(deps, "")
	configure := o.config
	o.config = func(c *superagent.Config) {
		configure(c)
		c.Timing.PullPoll = time.Minute
	}
	worldTest(t, o, func(t *testing.T, w *world) {
		w.toNextSlot()
		w.do(func(_ context.Context, r *worldTurn) error { w.hear(r.Brief()); return nil }, commit("go.mod", "newer"), ready("Three modules are newer."))
		w.within(time.Hour, "the pull request", func() bool { return w.schedule().Stage == ticket.StageReview })
		w.toNextSlot()
		w.toNextSlot()
		w.set(w.pull().Thread, deliver.PullMerged)
		w.toNextSlot()
		w.ran("01-02 01:30", "01-23 01:30")
		if !w.saw("report \x60dropped\x60, and nobody is disturbed.\n\n" + deps.Request) {
			t.Error("the worker was not given the request")
		}

		w.Config.Schedules = nil
		w.Restart()
		w.do(commit("go.mod", "newest"), ready("One module is newer."))
		w.until("the push to be held", func() bool { return w.ticket().Hold == ticket.HoldMandate })
		if left := pullMust(schedule.Read(t.Context(), w.Records()))(t); len(left) > 0 {
			t.Errorf("still listed: %+v", left)
		}
	})
}

func TestRunsCountAsProactiveWork(t *testing.T) {
	hourly := deps
	hourly.Cron = "@hourly"
	worldTest(t, scheduled(hourly, ticket.Dropped), func(t *testing.T, w *world) {
		w.sleep(20 * time.Hour)
		if len(w.Tickets()) != superagent.DefaultProactiveTickets+1 || w.ticket().Hold != ticket.HoldProactive {
			t.Errorf("%d runs, and the last is %+v", len(w.Tickets()), w.ticket())
		}
	})
}

func TestOnlyTheNewestRunHearsTheThreadThatItReportsTo(t *testing.T) {
	issue := source.Thread{Source: st.ForgeName, ID: st.Repository + "#1"}
	worldTest(t, scheduled(reportingTo(issue.Key()), ""), func(t *testing.T, w *world) {
		issue = w.forge.OpenIssue(drifter, "The weekly report.")
		w.toNextSlot()
		w.do(ready("Two advisories."))
		w.toNextSlot()
		w.do(ready("One advisory."))
		w.forge.Comment(issue, mira, "Which?")
		w.do(ready("The one for glaze."))
		w.rest(2, ticket.StageEnded)
		w.said(issue, "Two advisories.", "One advisory.", "The one for glaze.")
		if first := w.Tickets()[0]; first.Turn.Number != 1 {
			t.Errorf("the first run was resumed: %+v", first)
		}
	})
}

func TestThreeFailuresInARowPauseASchedule(t *testing.T) {
	worldTest(t, scheduled(deps, ""), func(t *testing.T, w *world) {
		problems := func() []superagent.Problem { return pullMust(w.Status(t.Context()))(t).Problems }
		for _, status := range []ticket.Status{ticket.Failed, ticket.Dropped, ticket.Failed, ticket.Failed, ticket.Failed} {
			if w.schedule().Paused || len(problems()) > 0 {
				t.Fatalf("paused early: %+v", problems())
			}
			w.toNextSlot()
			w.do(report(status, "The registry is down."))
		}
		w.Restart()
		w.toNextSlot()
		w.toNextSlot()
		if p := problems(); len(w.Tickets()) != 5 || !w.schedule().Paused || len(p) != 1 || !strings.Contains(p[0].Error, "The registry is down.") {
			t.Fatalf("%d runs, and the problems %+v", len(w.Tickets()), p)
		}
		pullOK(t, w.Retry(t.Context(), w.ticket().ID))
		w.do(report(ticket.Dropped, ""))
		w.toNextSlot()
		if len(w.Tickets()) != 6 || len(problems()) > 0 {
			t.Errorf("%d runs, and the problems %+v", len(w.Tickets()), problems())
		}
	})
}

// sleeps has the worker end its turn with a timer, through the model's own tool.
func sleeps(after string) step {
	return func(ctx context.Context, r *worldTurn) error {
		report := ticket.Tools(r.Host, func(ticket.Report) { r.over = true })[0]
		_, err := report.Call(ctx, []byte(`{"status": "waiting", "after": "`+after+`"}`))
		return err
	}
}

func TestATimerWakesTheWorkerAcrossARestart(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		issue := w.ask()
		w.do(sleeps("2d"))
		w.Restart()
		w.sleep(2*oneDay - time.Minute)
		w.rest(1, ticket.StageIdle)
		w.sleep(time.Minute)
		w.told("Your timer is up")
		w.do(ready("It stayed warm."))
		w.rest(2, ticket.StageEnded)
		w.said(issue, "It stayed warm.")
	})
}
