package superagent_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

func pullInline(body string) githubtest.Inline {
	return githubtest.Inline{Path: "heat.txt", Body: body}
}

func TestCase10_BotGetsThreeRoundsAcrossTicketsAndRestarts(t *testing.T) {
	w := pullStart(t, pullOptions{})
	bot := pullMust(w.hub.AddUser(githubtest.UserConfig{Login: "glazebot", Kind: githubtest.Bot, InlineLogin: "Glaze"}))(t)
	issue, pull := w.announced()
	review := func(n int) {
		pull.Review(bot, githubtest.Commented, fmt.Sprint("Run ", n), pullInline("Too cold."), pullInline("Far too cold."))
		w.stored(source.Reviewed, n)
	}
	for n := 1; n <= 2; n++ {
		review(n)
		w.do(llmtest.Report("ready", "@glazebot review it again"))
		w.rest(n+1, ticket.StageReview)
		w.Restart()
	}
	pullOK(t, w.Stop(t.Context(), w.ticket().ID))
	pull.Comment(w.mira, "@tern take this on again")
	w.do(llmtest.Report("ready", "I have it."))
	w.rest(1, ticket.StageReview)
	review(3)
	w.do(llmtest.Report("waiting", ""))
	w.rest(2, ticket.StageReview)
	review(4)
	review(5)
	w.rest(2, ticket.StageReview)
	w.said(pull.Issue, "I have it.", "glazebot still has findings after three rounds")
	w.said(issue, pull.URL())
	if rounds := pullMust(w.Records().Rounds(t.Context(), w.ticket().Work.Pull.Key()))(t); len(rounds) != 1 || rounds[0].Count != 5 || !slices.Contains(w.held(), deliver.RuleRounds) {
		t.Errorf("rounds %+v, held %q", rounds, w.held())
	}
}

func TestPullFindingsOfAReviewBotOnAnOrdinaryAccount(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue, pull := w.announced()
	found := pull.Review(w.hub.User("linty"), githubtest.Commented, "Two things.", pullInline("Too cold."), pullInline("Use kelvin.")).Comments()
	fixed, declined := found[0], found[1]
	w.do(pullFinding(fixed, "fixed", ""), pullFinding(declined, "declined", strings.Repeat("word ", 300)))
	w.reads("The reason has 300 words")
	w.do(pullFinding(declined, "declined", "Potters use Celsius, @acme/potters."), pullFinding(declined, "declined", "And I mean it."), llmtest.Report("waiting", ""))
	w.until("the declined finding to be resolved", declined.Thread().Resolved)
	if fixed.Thread().Resolved() {
		t.Fatal("a finding was resolved before its fix was pushed")
	}
	pull.Comment(w.mira, "Push the fix.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("Pushed."))
	w.rest(3, ticket.StageReview)
	replies := declined.Thread().Comments()[1:]
	if !fixed.Thread().Resolved() || len(fixed.Thread().Comments()) != 1 || len(replies) != 1 {
		t.Fatalf("resolved %v, with %d comments; the declined one has %d replies", fixed.Thread().Resolved(), len(fixed.Thread().Comments()), len(replies))
	}
	if body := replies[0].Body(); !strings.HasPrefix(body, pullDisclosure) || !strings.Contains(body, "Celsius") || strings.Contains(body, "@acme") {
		t.Errorf("the reply is %q", body)
	}
	if log := pullMust(pull.Commits())(t); strings.Contains(log[0].Message, "Co-authored-by") {
		t.Errorf("a bot was credited: %q", log[0].Message)
	}
	w.said(issue, pull.URL())
}

func pullTrailer(u *githubtest.User) string {
	return fmt.Sprintf("Co-authored-by: %s <%d+%[1]s@", u.Login(), u.ID())
}

func TestPullCreditsAReviewerWithoutChangingATree(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullCommit("fuel.txt", "wood"), pullReady("It is warm now."))
	w.rest(1, ticket.StageReview)
	pull := w.pull()
	before := pullMust(pull.Commits())(t)
	pull.Review(w.mira, githubtest.Approved, "")
	pull.Review(w.mira, githubtest.Approved, "LGTM")
	finding := pull.Review(w.oskar, githubtest.ChangesRequested, "", pullInline("Use kelvin.")).Comments()[0]
	w.do(pullFinding(finding, "declined", "Potters use Celsius."), llmtest.Report("ready", "I declined."))
	w.rest(2, ticket.StageReview)
	w.looks()
	after := pullMust(pull.Commits())(t)
	if !slices.EqualFunc(before, after, func(a, b githubtest.Commit) bool {
		return a.Tree == b.Tree && strings.Contains(b.Message, pullTrailer(w.oskar)) && strings.Count(b.Message, "Co-authored-by") == 1
	}) || finding.Thread().Resolved() {
		t.Fatalf("resolved %v; commits went from %+v to %+v", finding.Thread().Resolved(), before, after)
	}
	w.said(pull.Issue)

	// The directory has followed, and nothing below a person's commit is rewritten.
	theirs := w.commit(w.oskar, pull.HeadBranch(), "door.txt", "shut")
	pull.Review(w.mira, githubtest.Commented, "Hotter, please.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.rest(3, ticket.StageReview)
	last := pullMust(pull.Commits())(t)
	if len(last) != 4 || last[1].SHA != theirs || !strings.Contains(last[0].Message, pullTrailer(w.mira)) {
		t.Errorf("commits: %+v", last)
	}
	w.said(issue, pull.URL())
	w.said(pull.Issue, "It is hot now.")
}

// uncredited returns the reviewers of whom the timeline says so, in order.
func (w *pullWorld) uncredited() (logins []string) {
	for _, match := range regexp.MustCompile(`(\S+) reviewed, and went uncredited`).FindAllStringSubmatch(w.timeline(), -1) {
		logins = append(logins, match[1])
	}
	return logins
}

func TestPullRecordsWhoWentUncredited(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	theirs := w.commit(w.oskar, pull.HeadBranch(), "door.txt", "shut")
	pull.Review(w.mira, githubtest.Commented, "", pullInline("Why warm?"))
	w.do(llmtest.Report("ready", "Because clay cracks."))
	w.rest(2, ticket.StageReview)
	w.said(pull.Issue, "Because clay cracks.") // an inline question is not left unanswered

	pull.Review(w.oskar, githubtest.Commented, "Consider a thermostat.")
	w.reads("thermostat")
	pullOK(t, pull.Merge(w.mira))
	w.do(llmtest.Report("waiting", ""))
	w.rest(3, ticket.StageEnded)
	if got := w.uncredited(); !slices.Equal(got, []string{"mira-k", "oskar9"}) || w.repo.Head(pull.HeadBranch()) != theirs {
		t.Errorf("uncredited: %+v", got)
	}
}

func TestPullCreditThatIsRefusedHoldsNothingUp(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	w.repo.BeforePush(func(githubtest.Push) error { return fmt.Errorf("no force pushes") })
	pull.Review(w.oskar, githubtest.Commented, "", pullInline("Hm."))
	w.do(llmtest.Report("waiting", ""))
	w.rest(2, ticket.StageReview)
	w.looks()
	if w.said(pull.Issue); !slices.Equal(w.uncredited(), []string{"oskar9"}) {
		t.Errorf("uncredited: %+v", w.uncredited())
	}
}

func TestCase12_ReviewDraftedEarlyIsDeliveredOnceSubmitted(t *testing.T) {
	w := pullStart(t, pullOptions{})
	issue, pull := w.announced()
	review := pull.DraftReview(w.oskar, "Some thoughts.", pullInline("First thought."), pullInline("Second thought."))
	w.hub.Advance(30 * time.Minute)
	issue.Comment(w.drifter, "Any news?")
	w.stored(source.Message, 2)
	w.stored(source.Reviewed, 0)
	w.hub.Advance(10 * time.Minute)
	review.Submit(githubtest.Commented)
	if w.reads("First thought."); !w.saw("Second thought.") {
		t.Error("the comments came apart")
	}
	w.do(llmtest.Report("waiting", ""))
	w.rest(2, ticket.StageReview)
	w.stored(source.Reviewed, 1)
}

func TestPullAutoMergeIsGuardedAndWithdrawn(t *testing.T) {
	w := pullStart(t, pullOptions{merger: true, config: func(c *superagent.Config) { c.Timing.ChecksAppear = time.Millisecond }})
	_, pull := w.announced()
	w.repo.Protect("main", githubtest.Protection{RequiredApprovals: 1, RequiredChecks: []string{"signoff"}})
	off := func(when string) {
		t.Helper()
		if w.looks(); pull.AutoMergeBy() != nil || pull.Merged() {
			t.Fatal("auto-merge is on " + when)
		}
	}
	on := func() bool { return pull.AutoMergeBy() == w.hub.User("porter") }
	pull.Review(w.drifter, githubtest.Approved, "")
	pull.Review(w.hub.User("glaze[bot]"), githubtest.Approved, "")
	off("with approvals from a stranger and a bot")
	pull.Review(w.oskar, githubtest.Approved, "")
	w.until("auto-merge", on)

	w.repo.BeforePush(func(githubtest.Push) error {
		if on() {
			t.Error("a push came while auto-merge was on")
		}
		return nil
	})
	pull.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.rest(2, ticket.StageReview)
	off("for a tree that nobody approved")
	pull.Review(w.oskar, githubtest.Approved, "")
	w.until("auto-merge", on)
	w.commit(w.mira, pull.HeadBranch(), "long.txt", strings.Repeat("line\n", deliver.MaxMergeLines))
	w.until("its withdrawal", func() bool { return !on() })
	pull.Review(w.oskar, githubtest.Approved, "")
	off("for 200 lines")
}

func TestPullAutoMergeIsWithdrawnByAStop(t *testing.T) {
	// failing has a call fail once for each of applies, which says whether it takes effect.
	failing := func(applies ...bool) hook {
		var calls atomic.Int32
		return func(call func() error) error {
			n := int(calls.Add(1))
			switch {
			case n > len(applies):
				return call()
			case applies[n-1]:
				return errors.Join(call(), errLifeFault)
			}
			return errLifeFault
		}
	}
	for _, when := range []string{"running", "down"} {
		t.Run(when, func(t *testing.T) {
			worldTest(t, worldOptions{merger: true}, func(t *testing.T, w *world) {
				w.on("AutoMerge true", failing(false, true))
				w.on("AutoMerge false", failing(false))
				w.autoMerging()
				if w.looks(); when == "down" {
					w.Shutdown()
				}
				if pullOK(t, w.Stop(t.Context(), w.ticket().ID)); when == "down" {
					w.Restart()
				}
				w.until("its withdrawal", func() bool { return !w.pull().AutoMerge })
				w.finished()
			})
		})
	}
}

func TestPullIsMergedOnlyThroughAMergeAccount(t *testing.T) {
	for _, merger := range []bool{false, true} {
		t.Run(fmt.Sprint(merger), func(t *testing.T) {
			w := pullStart(t, pullOptions{merger: merger})
			_, pull := w.announced()
			if pull.Review(w.oskar, githubtest.Approved, ""); merger {
				w.rest(1, ticket.StageEnded)
			} else {
				w.looks()
			}
			if pull.Merged() != merger || pull.AutoMergeBy() != nil && !merger {
				t.Errorf("merged: %v", pull.Merged())
			}
		})
	}
}

func TestPullYieldsToTheSameChange(t *testing.T) {
	for name, happen := range map[string]func(w *pullWorld) (named string){
		"the base": func(w *pullWorld) string { w.commit(w.oskar, "", "heat.txt", "warm"); return "/tree/main" },
		"a branch": func(w *pullWorld) string { w.commit(w.oskar, "mine", "heat.txt", "warm"); return "/tree/mine" },
		"a member's pull request from a fork": func(w *pullWorld) string {
			return w.forkPull(w.oskar, "mine", "heat.txt", false).URL()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := pullStart(t, pullOptions{})
			issue, pull := w.announced()
			named := happen(w)
			if got := w.rest(1, ticket.StageEnded); got.End != ticket.Yielded || !pull.Closed() || pull.Merged() {
				t.Errorf("it ended as %s; closed: %v", got.End, pull.Closed())
			}
			w.said(pull.Issue, named+" already has this change")
			w.said(issue, pull.URL())
		})
	}
}

func TestPullDoesNotYieldToRelatedWorkOrStrangers(t *testing.T) {
	w := pullStart(t, pullOptions{})
	w.commit(w.oskar, "related", "heat.txt", "tepid")
	w.commit(w.hub.User("dependabot[bot]"), "dependabot/heat", "heat.txt", "warm")
	w.forkPull(w.drifter, "mine", "heat.txt", false)
	_, pull := w.announced()
	pullMust(w.repo.Commit(w.oskar, githubtest.Change{Branch: "trial", From: pull.HeadBranch(), Files: map[string]string{"try.txt": "x"}}))(t)
	from := len(w.hub.Requests())
	w.until("two more surveys", func() bool { return w.requests(from, "/branches") >= 2 })
	if w.looks(); pull.Closed() {
		t.Errorf("it yielded:\n%s", w.timeline())
	}
}
