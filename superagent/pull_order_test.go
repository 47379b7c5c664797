package superagent_test

import (
	"context"
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

// interruptedForge calls during while the answer to Open is on its way.
type interruptedForge struct {
	deliver.Forge
	during func()
}

func (f interruptedForge) Open(ctx context.Context, p deliver.Proposal) (deliver.Pull, error) {
	pull, err := f.Forge.Open(ctx, p)
	if f.during(); ctx.Err() != nil {
		return deliver.Pull{}, ctx.Err()
	}
	return pull, err
}

func TestPullThatIsOpenedDuringAStopIsOnItsTicket(t *testing.T) {
	var w *pullWorld
	started := make(chan struct{})
	w = pullStart(t, pullOptions{config: func(c *superagent.Config) {
		c.Forge = interruptedForge{c.Forge, func() {
			<-started
			if err := w.Stop(t.Context(), w.ticket().ID); err != nil {
				t.Error(err)
			}
		}}
	}})
	close(started)
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	w.rest(1, ticket.StageEnded)
	w.Shutdown()
	if got := w.ticket(); got.End != ticket.Stopped || got.Work.Pull.URL != w.repo.Pulls()[0].URL() || !got.Work.Due.IsZero() {
		t.Errorf("it ended as %s, with %+v", got.End, got.Work)
	}
	w.said(issue)
}

func TestPullChecksThatAreRunAgainHoursLaterHaveNotHung(t *testing.T) {
	for status, stage := range map[string]ticket.Stage{"blocked": ticket.StageBlocked, "question": ticket.StageQuestion} {
		t.Run(status, func(t *testing.T) {
			w := pullStart(t, pullOptions{ci: true})
			issue := w.ask()
			w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
			pull := w.checking(1)
			w.check(pull, "failure")
			w.do(llmtest.Report(status, "The runner is down."))
			w.rest(2, stage)
			w.age(2 * deliver.ChecksHang)
			w.check(pull, "")
			issue.Comment(w.mira, "I started them again.")
			w.do(llmtest.Report("dropped", "Nothing to do."))
			w.checking(3)
			w.looks()
			w.check(pull, "success")
			w.rest(3, ticket.StageReview)
			w.said(issue, "The runner is down.", "It is warm now.")
		})
	}
}

func TestPullExplicitFollowUpThatIsDroppedWhileChecksRunGetsItsSentence(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	issue.Comment(w.mira, "@tern warm the lid too")
	w.do(llmtest.Report("dropped", "There is no lid. I looked."))
	w.checking(2)
	w.check(pull, "success")
	w.rest(2, ticket.StageReview)
	w.said(issue, "There is no lid.", "It is warm now.\n\n"+pull.URL())

	pull.Review(w.hub.User("linty"), githubtest.Commented, "Name the unit.")
	w.do(pullCommit("unit.txt", "celsius"), pullReady("I named the unit."))
	w.checking(3)
	pull.Comment(w.mira, "@tern shut the door too")
	w.do(llmtest.Report("dropped", "It is shut already."))
	w.checking(4)
	w.check(pull, "success")
	w.rest(4, ticket.StageReview)
	w.said(pull.Issue, "It is shut already.")

	// What is dropped here is the bot's review, and the request has its answer coming.
	pull.Comment(w.mira, "@tern hotter")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.checking(5)
	pull.Review(w.hub.User("linty"), githubtest.Commented, "Too hot.")
	w.do(llmtest.Report("dropped", "The bot is wrong."))
	w.checking(6)
	w.check(pull, "success")
	w.rest(6, ticket.StageReview)
	w.said(pull.Issue, "It is shut already.", "It is hot now.")
}

// GitHub finds out only a while after each push whether it conflicts.
func TestPullConflictThatShowsLateStillGetsThreeFixes(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue, pull := w.announced()
	w.commit(w.oskar, "", "heat.txt", "tepid")
	for i := range deliver.MaxFixes {
		w.do(pullCommit("other.txt", strings.Repeat("x", i+1)))
		pull.SetComputing(true)
		w.do(pullReady("Resolved."))
		w.until("the push", func() bool { return w.ticket().Work.Pushes == 2+i })
		w.looks()
		pull.SetComputing(false)
	}
	w.until("a message or a fourth fix", func() bool { got := w.ticket(); return got.Stuck() || got.Turn.Number > 1+deliver.MaxFixes })
	pull.SetComputing(true) // as after each commit to the base
	w.looks()
	w.phase(ticket.Checking)
	w.rest(1+deliver.MaxFixes, ticket.StageBlocked)
	w.said(issue, "It is warm now.", "conflicts with its base branch")
}

func TestPullReviewsDuringAPushAreReadTogetherAndOutlastASquash(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	pushing, reviewed := make(chan struct{}, 8), make(chan struct{})
	w.repo.BeforePush(func(githubtest.Push) error {
		pushing <- struct{}{}
		select {
		case <-reviewed:
		case <-t.Context().Done():
		}
		return nil
	})
	pull.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.until("the push", func() bool { return len(pushing) > 0 })
	pull.Review(w.hub.User("linty"), githubtest.Commented, "Name the unit.")
	pull.Review(w.oskar, githubtest.Commented, "Shut the door.")
	w.stored(source.Reviewed, 2)
	close(reviewed)
	if w.reads("Shut the door."); !w.saw("Name the unit.") {
		t.Error("the reviews came apart")
	}
	w.do(pullCommit("door.txt", "shut"))
	pullOK(t, pull.Squash(w.mira))
	w.do(pullReady("It is hot and shut."), pullReady("It is shut."))
	w.rest(4, ticket.StageReview)
	next := w.pull()
	if commits := pullMust(next.Commits())(t); next.Number() == pull.Number() || len(commits) != 1 {
		t.Errorf("#%d has %+v", next.Number(), commits)
	}
	w.has(next.HeadSHA(), "door.txt", "shut")
	w.said(pull.Issue, "It is shut.\n\n"+next.URL())
}
