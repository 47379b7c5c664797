package superagent_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// other reports a further check on the newest pull request.
func (w *world) other(name string, state deliver.CheckState) {
	w.forge.SetCheck(w.pull().Head, name, state, "The log of "+name+".")
}

// readyWith is a ready report that the test fills in.
func readyWith(change func(*ticket.Report)) step {
	return func(ctx context.Context, r *worldTurn) error {
		rep := ticket.Report{Status: ticket.Ready}
		if r.dir.head() != r.Checkout.Head {
			rep.Bundle = r.dir.head()
		}
		change(&rep)
		err := r.Report(ctx, rep)
		r.over = err == nil
		return err
	}
}

func TestCase85_GatesHoldNoAnnouncement(t *testing.T) {
	for name, tt := range map[string]struct {
		state deliver.CheckState
		says  string
	}{
		"tide":          {deliver.CheckPending, "It is warm now.\n\nhttps"},
		"policy/team/a": {deliver.CheckFailed, "It is warm now.\n\nhttps"},
		"Require label": {deliver.CheckFailed, "These checks wait for a person: Require label."},
	} {
		t.Run(name, func(t *testing.T) {
			ignoring := func(c *superagent.Config) { c.IgnoreChecks = []string{"policy/*"} }
			worldTest(t, worldOptions{ci: true, merger: true, config: ignoring}, func(t *testing.T, w *world) {
				w.forge.Require("test", name)
				issue, pull := w.pushed()
				w.other(name, tt.state)
				w.check(deliver.CheckPassed)
				w.rest(1, ticket.StageReview)
				pullOK(t, w.forge.Approve(pull, oskar))
				w.sleep(2 * time.Hour)
				w.said(issue, tt.says)
				if p := w.pull(); p.Draft || p.AutoMerge {
					t.Errorf("it is a draft, or is to be merged past its gate: %+v", p)
				}
				w.rest(1, ticket.StageReview)
			})
		})
	}
}

func TestCase85_UnknownGateIsNamedAfterTenMinutes(t *testing.T) {
	for _, why := range []string{"", "required", "on the base"} {
		t.Run(why, func(t *testing.T) {
			worldTest(t, worldOptions{ci: true, fresh: true}, func(t *testing.T, w *world) {
				issue, _ := w.pushed()
				switch why {
				case "required":
					w.forge.Require("sentinel")
				case "on the base":
					w.forge.SetCheck(w.ticket().Work.BaseCommit, "sentinel", deliver.CheckPassed, "")
				}
				w.other("sentinel", deliver.CheckPending)
				w.check(deliver.CheckPending)
				w.sleep(20 * time.Minute)
				w.check(deliver.CheckPassed)
				w.sleep(5 * time.Minute)
				w.Restart()
				w.sleep(4 * time.Minute)
				w.said(issue)
				w.sleep(3 * time.Minute)
				if why == "" {
					w.said(issue, "It is warm now.\n\nThese checks haven't finished: sentinel.")
					return
				}
				w.said(issue)
				w.other("sentinel", deliver.CheckPassed)
				w.sleep(2 * time.Minute)
				w.said(issue, "It is warm now.\n\nhttps")
			})
		})
	}
}

func TestRequiredCheckThatNeverStartsIsNamed(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		w.forge.Require("e2e")
		issue, _ := w.pushed()
		w.check(deliver.CheckPassed)
		w.sleep(3 * time.Minute)
		w.said(issue, "haven't finished: e2e.")
	})
}

func TestCase86_FailureOnTheBaseCostsOneTurn(t *testing.T) {
	for name, answer := range map[string][]step{
		"ready":   {ready("Not mine.")},
		"blocked": {report(ticket.Blocked, "Not mine.")},
		"dropped": {report(ticket.Dropped, "Not mine.")},
		"silence": {leave},
		"a try":   {commit("links.txt", "mended"), ready("")},
	} {
		t.Run(name, func(t *testing.T) {
			worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
				issue, _ := w.pushed()
				w.forge.SetCheck(w.ticket().Work.BaseCommit, "links", deliver.CheckFailed, "")
				w.other("links", deliver.CheckFailed)
				w.told(`fail on the base branch too: ["links"]`)
				w.do(answer...)
				w.checking(2)
				w.other("links", deliver.CheckFailed)
				w.check(deliver.CheckPassed)
				w.sleep(time.Hour)
				w.rest(2, ticket.StageReview)
				w.said(issue, "It is warm now.\n\nThese checks fail, here and on the base branch: links.")
			})
		})
	}
}

func TestCase86_OwnFailureIsStillFixed(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue, _ := w.pushed()
		w.forge.SetCheck(w.ticket().Work.BaseCommit, "links", deliver.CheckFailed, "")
		w.other("links", deliver.CheckFailed)
		w.do(report(ticket.Dropped, "Not mine."))
		w.checking(2)
		w.check(deliver.CheckFailed)
		w.told("TestGlaze: too cold")
		w.do(report(ticket.Blocked, "The glaze is out of stock."))
		w.rest(3, ticket.StageBlocked)
		w.said(issue, "out of stock")
	})
}

func TestCase87_UnseenChecksAreSaidToBe(t *testing.T) {
	worldTest(t, worldOptions{ci: true, merger: true}, func(t *testing.T, w *world) {
		issue, pull := w.pushed()
		w.other("other Apps' checks", deliver.CheckUnseen)
		w.check(deliver.CheckPassed)
		w.rest(1, ticket.StageReview)
		pullOK(t, w.forge.Approve(pull, oskar))
		w.looks()
		w.said(issue, "I couldn't see other Apps' checks.")
		lifeWant(t, "the state", w.pull().State, deliver.PullOpen)
	})
}

func TestCase88_TitleCheckGetsANewTitle(t *testing.T) {
	worldTest(t, worldOptions{ci: true}, func(t *testing.T, w *world) {
		issue, _ := w.pushed()
		w.check(deliver.CheckPassed)
		w.other("title", deliver.CheckFailed)
		w.do(readyWith(func(r *ticket.Report) { r.Title = "fix: warm the kiln" }))
		w.checking(2)
		w.sleep(30 * time.Second) // the old failure stands until the check has run again
		w.other("title", deliver.CheckPassed)
		w.rest(2, ticket.StageReview)
		w.said(issue, "It is warm now.")
		if p := w.pull(); p.Title != "fix: warm the kiln" || p.Body != "It was cold." {
			t.Errorf("it reads %q, %q", p.Title, p.Body)
		}
	})
}

func TestCase88_DescriptionFollowsTheChange(t *testing.T) {
	worldTest(t, worldOptions{}, func(t *testing.T, w *world) {
		_, pull := w.announced()
		describe := func(text string) step {
			return readyWith(func(r *ticket.Report) { r.Message, r.Title, r.Body = text, text, text })
		}
		reads := func(title, body string) {
			t.Helper()
			if p := w.pull(); p.Title != title || p.Body != body {
				t.Fatalf("it reads %q, %q", p.Title, p.Body)
			}
		}
		w.forge.Comment(pull, mira, "Take half of it out.")
		w.on("Push", func(func() error) error { return errors.New("down") })
		w.do(commit("heat.txt", "tepid"), describe("Half."))
		w.sleep(time.Minute)
		reads("Warm the kiln", "It was cold.")
		w.on("Push", nil)
		w.sleep(2 * time.Minute)
		reads("Half.", "Half.")

		pullOK(t, w.forge.Retitle(pull, "Mine"))
		w.forge.Comment(pull, mira, "Say more.")
		w.told("A person has edited the pull request's title")
		w.do(describe("More."))
		w.rest(3, ticket.StageReview)
		reads("Mine", "More.")
	})
}

func TestCase90_BaseIsChecked(t *testing.T) {
	worldTest(t, worldOptions{config: onDevelop}, func(t *testing.T, w *world) {
		stable := w.forge.Push("stable", st.Files{"version.txt": "1"})
		w.forge.Push("develop", st.Files{"next.txt": "next"})
		onto := func(base string) step {
			return readyWith(func(r *ticket.Report) { r.Message, r.Base = "Ported to "+base+".", base })
		}
		issue := w.ask()
		w.do(commit("heat.txt", "warm"), onto("stabel"))
		w.told(`no branch "stabel"`)
		w.do(onto("stable"))
		lifeWant(t, "pull requests", len(w.forge.Pulls()), 0)
		w.do(func(_ context.Context, r *worldTurn) error {
			*r.dir = directory{{hash: stable}}
			return nil
		}, commit("heat.txt", "warm"), onto("stable"))
		w.rest(1, ticket.StageReview)
		lifeWant(t, "the base", w.pull().Base, "stable")
		w.has("next.txt", "")

		w.forge.Comment(issue, mira, "And to main.")
		w.do(commit("heat.txt", "hot"), onto("main"))
		w.told("its base can't change")
	})
}

func TestMissingBaseIsNamedToTheAsker(t *testing.T) {
	worldTest(t, worldOptions{config: onDevelop}, func(t *testing.T, w *world) {
		issue := w.ask()
		w.sleep(time.Minute)
		w.said(issue, "I couldn't get the repository: `acme/kiln has no branch develop")
		if text := w.ticket().Message; !strings.Contains(text, "correct the repository's base") {
			t.Errorf("the operator reads %q", text)
		}
	})
}
