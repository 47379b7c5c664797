package superagent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// The worker's two ways to take back its last commit.
func reset(_ context.Context, r *worldTurn) error {
	*r.dir = (*r.dir)[:len(*r.dir)-1]
	return nil
}

func revert(_ context.Context, r *worldTurn) error {
	before := r.w.forge.Files((*r.dir)[len(*r.dir)-2].hash)
	r.dir.commit(r.w.forge, st.Files{"heat.txt": before["heat.txt"]})
	return nil
}

func TestCase51_WithdrawnCommitIsNeverPushed(t *testing.T) {
	rejected := source.Permanent(errors.New("the branch is frozen"), "")
	for name, tt := range map[string]struct {
		open    bool // the ticket has a pull request already
		failure error
		undo    step
		status  ticket.Status
	}{
		"reset, ready":                      {false, rejected, reset, ticket.Ready},
		"reset, dropped":                    {false, rejected, reset, ticket.Dropped},
		"reverted, ready":                   {false, rejected, revert, ticket.Ready},
		"reverted, dropped":                 {false, rejected, revert, ticket.Dropped},
		"in review, reset, ready":           {true, rejected, reset, ticket.Ready},
		"in review, reset, dropped":         {true, rejected, reset, ticket.Dropped},
		"in review, reverted, dropped":      {true, rejected, revert, ticket.Dropped},
		"outage, reset, ready":              {false, errLifeFault, reset, ticket.Ready},
		"outage, in review, reset, dropped": {true, errLifeFault, reset, ticket.Dropped},
	} {
		t.Run(name, func(t *testing.T) {
			worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
				var issue source.Thread
				if tt.open {
					issue, _ = w.announced()
					w.forge.Comment(issue, mira, "Hotter.")
				} else {
					issue = w.ask()
				}
				w.on("Push", func(func() error) error { return tt.failure })
				w.do(commit("heat.txt", "scorching"), ready("It is scorching now."))
				w.sleep(10 * time.Second)
				w.forge.Comment(issue, mira, "@tern undo that.")
				w.told("undo that.")
				w.on("Push", func(push func() error) error {
					t.Error("something was pushed after the commit was withdrawn")
					return push()
				})
				w.do(tt.undo, report(tt.status, "I undid it."))
				w.sleep(time.Hour)
				w.Restart()
				w.sleep(time.Hour)

				var want []string
				if tt.open {
					want = append(want, "It is warm now.")
					w.has("heat.txt", "warm")
					w.rest(3, ticket.StageReview)
				} else {
					lifeWant(t, "pull requests", len(w.forge.Pulls()), 0)
					w.rest(2, ticket.StageEnded)
				}
				if source.IsPermanent(tt.failure) {
					want = append(want, "frozen")
				}
				w.said(issue, append(want, "I undid it.")...)
			})
		})
	}
}

func TestCase52_AutoMergeIsWithdrawnBeforeATurn(t *testing.T) {
	const objection = "Wait, this is wrong."
	for name, object := range map[string]func(w *world, issue, pull source.Thread){
		"on the pull request": func(w *world, _, pull source.Thread) { w.forge.Comment(pull, mira, objection) },
		"on the issue":        func(w *world, issue, _ source.Thread) { w.forge.Comment(issue, mira, objection) },
		"in a bot's review":   func(w *world, _, pull source.Thread) { w.forge.Review(pull, linty, objection) },
		"by the operator":     func(w *world, _, _ source.Thread) { pullOK(w.t, w.Answer(w.t.Context(), w.ticket().ID, objection)) },
		"while the agent is down": func(w *world, _, pull source.Thread) {
			w.Shutdown()
			w.forge.Comment(pull, mira, objection)
			w.Restart()
		},
		"while the forge fails": func(w *world, _, pull source.Thread) {
			back := time.Now().Add(10 * time.Second)
			w.on("AutoMerge false", func(withdraw func() error) error {
				if time.Now().Before(back) {
					return errLifeFault
				}
				return withdraw()
			})
			w.forge.Comment(pull, mira, objection)
		},
	} {
		t.Run(name, func(t *testing.T) {
			worldTest(t, worldOptions{merger: true, config: forbidAutoMergeInTurns(t)}, func(t *testing.T, w *world) {
				issue, pull := w.autoMerging()
				object(w, issue, pull)
				w.told(objection)
				w.forge.SetCheck(w.pull().Head, "signoff", deliver.CheckPassed, "")
				w.sleep(10 * time.Minute)
				if w.pull().State != deliver.PullOpen {
					t.Fatal("it was merged during the turn")
				}
				w.do(commit("heat.txt", "hot"), ready("It is hot now."))
				w.sleep(deliver.ChecksAppear) // for the required check
				w.rest(2, ticket.StageReview)
				w.looks()
				w.has("heat.txt", "hot")
				if got := w.pull(); got.AutoMerge || got.State != deliver.PullOpen {
					t.Errorf("with a change that nobody approved, the pull request is %+v", got)
				}
			})
		})
	}
}

// forbidAutoMergeInTurns fails the test if a turn begins while auto-merge is on.
func forbidAutoMergeInTurns(t *testing.T) func(*superagent.Config) {
	return func(c *superagent.Config) {
		forge, worker := c.Forge, c.Executor
		c.Executor = ticket.ExecutorFunc(func(ctx context.Context, a ticket.Assignment, h ticket.Host) error {
			const number = 2 // the issue is the first
			if pull, _ := forge.Pull(ctx, st.Repository, number); pull.AutoMerge {
				t.Errorf("turn %d began with auto-merge on", a.Turn)
			}
			return worker.Run(ctx, a, h)
		})
	}
}

// away restarts the engine without its repository for a while, then with it.
func (w *world) away(meanwhile func()) {
	w.t.Helper()
	problems := func() string { return fmt.Sprint(pullMust(w.Status(w.t.Context()))(w.t).Problems) }
	configured := w.Config.Repositories
	w.Config.Repositories = nil
	w.Restart()
	meanwhile()
	w.sleep(30 * time.Minute)
	if !strings.Contains(problems(), st.Repository) {
		w.t.Errorf("no problem names the missing repository: %s", problems())
	}
	w.Config.Repositories = configured
	w.Restart()
	w.sleep(6 * time.Minute)
	lifeWant(w.t, "problems once it is back", problems(), "[]")
}

func TestCase53_TicketOutlastsAStartWithoutItsRepository(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *world){
		"waiting for checks": func(_ *testing.T, w *world) {
			issue, _ := w.pushed()
			w.check(deliver.CheckPending)
			w.away(func() { w.check(deliver.CheckPassed) })
			w.rest(1, ticket.StageReview)
			w.said(issue, "It is warm now.")
		},
		"in review": func(t *testing.T, w *world) {
			issue, pull := w.green("heat.txt")
			w.rest(1, ticket.StageReview)
			w.away(func() { w.set(pull, deliver.PullMerged) })
			lifeWant(t, "end", w.rest(1, ticket.StageEnded).End, ticket.Merged)
			w.said(issue, "It is warm now.")
		},
		"waiting to push": func(_ *testing.T, w *world) {
			w.on("Push", func(func() error) error { return errLifeFault })
			issue := w.ask()
			w.do(commit("heat.txt", "warm"), ready("It is warm now."))
			w.away(func() { w.on("Push", nil) })
			w.rest(1, ticket.StageReview)
			w.has("heat.txt", "warm")
			w.said(issue, "It is warm now.")
		},
		"answered meanwhile": func(_ *testing.T, w *world) {
			issue := w.ask()
			w.do(report(ticket.Question, "How warm?"))
			w.rest(1, ticket.StageQuestion)
			w.away(func() { w.forge.Comment(issue, mira, "Just warm.") })
			w.do(ready("It is that already."))
			w.rest(2, ticket.StageEnded)
			w.said(issue, "How warm?", "It is that already.")
		},
	} {
		t.Run(name, func(t *testing.T) { worldTest(t, worldOptions{ci: true}, test) })
	}
}

func TestCase54_EventOlderThanTheRequestWakesNothing(t *testing.T) {
	for name, tt := range map[string]struct {
		kind  source.Kind
		early bool // it is listed while the worker is in its turn
		steps []step
		stage ticket.Stage
	}{
		"the issue, during the turn":      {source.Opened, true, []step{ready("Done.")}, ticket.StageEnded},
		"the issue, after the answer":     {source.Opened, false, []step{ready("Done.")}, ticket.StageEnded},
		"the issue, in review":            {source.Opened, false, []step{commit("heat.txt", "warm"), ready("Done.")}, ticket.StageReview},
		"the issue, with a question open": {source.Opened, false, []step{report(ticket.Question, "Done?")}, ticket.StageQuestion},
		"a comment, after the answer":     {source.Message, false, []step{ready("Done.")}, ticket.StageEnded},
		"a comment, while blocked":        {source.Message, false, []step{report(ticket.Blocked, "Done for.")}, ticket.StageBlocked},
	} {
		t.Run(name, func(t *testing.T) {
			worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
				issue := source.Thread{ID: st.Repository + "#70", Repository: st.Repository, Author: mira.ID}
				older := source.Trigger{Kind: tt.kind, Thread: issue, Actor: mira, Text: "The kiln is cold.", Time: time.Now()}
				w.sleep(2 * time.Second)
				w.forge.Comment(issue, mira, "@tern warm it")
				w.rest(1, ticket.StageWorking)
				if tt.early {
					w.forge.Threads.Post(older)
					synctest.Wait()
				}
				w.do(tt.steps...)
				if !tt.early {
					w.sleep(time.Minute)
					w.forge.Threads.Post(older)
				}
				w.sleep(time.Hour)
				w.rest(1, tt.stage)
				w.said(issue, "Done")
				lifeWant(t, "tickets", len(w.Tickets()), 1)
			})
		})
	}
}

// sourcelessForge leaves Thread.Source empty, for the engine to fill in.
type sourcelessForge struct{ deliver.Forge }

func (f sourcelessForge) Open(ctx context.Context, p deliver.Proposal) (deliver.Pull, error) {
	pull, err := f.Forge.Open(ctx, p)
	pull.Thread.Source = ""
	return pull, err
}

func (f sourcelessForge) Pull(ctx context.Context, repository string, number int) (deliver.Pull, error) {
	pull, err := f.Forge.Pull(ctx, repository, number)
	pull.Thread.Source = ""
	return pull, err
}

func TestCase61_ForgeMayLeaveTheSourceEmpty(t *testing.T) {
	options := worldOptions{config: func(c *superagent.Config) { c.Forge = sourcelessForge{c.Forge} }}
	asks := map[string]func(*world){
		"an issue": func(w *world) { w.ask() },
		"a chat": func(w *world) {
			m := st.Mention("c", st.Asker, "warm it")
			m.Thread.Repository = st.Repository
			w.Decide(m)
		},
	}
	sequels := map[string]func(*world, source.Thread){
		"a follow-up": func(w *world, pull source.Thread) {
			w.forge.Comment(pull, mira, "Hotter.")
			w.do(commit("heat.txt", "hot"), ready("It is hot now."))
			w.rest(2, ticket.StageReview)
			w.has("heat.txt", "hot")
			w.said(pull, "It is hot now.")
		},
		"a bot's review": func(w *world, pull source.Thread) {
			w.forge.Review(pull, linty, "Name the unit.")
			w.told("Name the unit.")
		},
		"a stop": func(w *world, pull source.Thread) {
			w.forge.Comment(pull, mira, "@tern stop")
			lifeWant(w.t, "end", w.rest(1, ticket.StageEnded).End, ticket.Stopped)
		},
	}
	for from, ask := range asks {
		for name, sequel := range sequels {
			t.Run("from "+from+", "+name, func(t *testing.T) {
				worldTest(t, options, func(t *testing.T, w *world) {
					ask(w)
					w.do(commit("heat.txt", "warm"), ready("It is warm now."))
					w.rest(1, ticket.StageReview)
					sequel(w, w.pull().Thread)
					lifeWant(t, "tickets", len(w.Tickets()), 1)
				})
			})
		}
	}
}
