package superagent_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// forkPull opens a pull request from a fork, with "warm" in a new file.
func (w *pullWorld) forkPull(who *githubtest.User, branch, file string, editable bool) *githubtest.Pull {
	fork := pullMust(w.repo.Fork(who))(w.t)
	pullMust(fork.Commit(who, githubtest.Change{Branch: branch, Files: map[string]string{file: "warm\n"}}))(w.t)
	return pullMust(w.repo.OpenPull(who, githubtest.PullConfig{Title: "Mine", Head: branch, Fork: fork, MaintainerCanModify: editable}))(w.t)
}

// pullGit runs git as a person would, in a folder of the test's.
func pullGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=Oskar", "-c", "user.email=oskar@example.com"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// clone returns oskar9's own checkout of a branch.
func (w *pullWorld) clone(branch string) string {
	dir := w.t.TempDir()
	pullGit(w.t, dir, "clone", "-qb", branch, strings.Replace(w.repo.CloneURL(), "://", "://x:"+w.oskar.Token()+"@", 1), ".")
	return dir
}

func TestCase19_PushBetweenFetchAndPushSurvives(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	var race sync.Once
	w.repo.BeforePush(func(githubtest.Push) (err error) {
		race.Do(func() {
			_, err = w.repo.Commit(w.oskar, githubtest.Change{Branch: pull.HeadBranch(), Files: map[string]string{"door.txt": "shut"}})
		})
		return err
	})
	pull.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.reads("Your commits were not pushed")
	w.do(llmtest.Shell("git branch mine && git reset -q --hard HEAD~2"), pullCommit("heat.txt", "hotter"), pullReady("I dropped theirs."))
	w.reads("which someone else pushed")
	w.do(llmtest.Shell("git reset -q --hard mine"), pullReady("I rebased."))
	w.rest(3, ticket.StageReview)
	w.has(pull.HeadSHA(), "door.txt", "shut")
	w.has(pull.HeadSHA(), "heat.txt", "hot")
	w.said(pull.Issue, "It is hot now.")
}

func TestCase19_AmendThatConflictsSurvives(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	pull.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"))
	theirs := pullMust(w.repo.Commit(w.oskar, githubtest.Change{Branch: pull.HeadBranch(), Amend: true, Files: map[string]string{"heat.txt": "tepid\n"}}))(t)
	w.do(pullReady("It is hot now."))
	if w.reads("couldn't be moved onto it"); w.saw("now has their commits") || w.saw("now sit on top") {
		t.Error("the worker was told that the move succeeded")
	}
	w.do(pullReady("Force it."), llmtest.Shell("git reset -q --hard "+theirs), pullCommit("heat.txt", "tepid-then-hot"), pullReady("Merged by hand."))
	w.rest(3, ticket.StageReview)
	if log := pullMust(pull.Commits())(t); len(log) != 2 || log[1].SHA != theirs {
		t.Errorf("commits: %+v", log)
	}
}

func TestCase19_CommitsThatAPersonRemovedStayRemoved(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	pull.Comment(w.mira, "Add fuel.")
	w.do(pullCommit("fuel.txt", "petrol"), pullReady("Added."))
	w.rest(2, ticket.StageReview)
	removed := pull.HeadSHA()
	pullGit(t, w.clone(pull.HeadBranch()), "push", "-qf", "origin", "HEAD~1:"+pull.HeadBranch())

	pull.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.rest(3, ticket.StageReview)
	w.has(pull.HeadSHA(), "heat.txt", "hot")
	w.has(pull.HeadSHA(), "fuel.txt", "")

	pull.Comment(w.mira, "Anything else?")
	w.do(llmtest.Shell("git merge -q --no-edit "+removed), pullReady("I brought it back."))
	w.reads(fmt.Sprintf("Someone took commit %.12s off your branch", removed))
}

func TestPullPushWhoseAnswerWasLostIsNotTakenForAPersons(t *testing.T) {
	db := newLifeStore(t)
	w := pullStart(t, pullOptions{config: func(c *superagent.Config) { c.Store, c.Timing.RetryDelay = db, time.Hour }})
	_, pull := w.announced()
	before := pull.HeadSHA()
	var failed atomic.Bool // the ticket was stored after the push took effect
	db.fail(func(c store.Change) (bool, error) {
		if len(c.Tickets) > 0 && pull.HeadSHA() != before {
			failed.Store(true)
		}
		return true, nil
	}, false)
	w.hub.Inject(githubtest.Fault{After: true, Status: 502}.On("POST", "/*/*/git-receive-pack", 1))
	pull.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.until("the push to fail", failed.Load)
	db.fail(nil, false)
	w.has(pull.HeadSHA(), "heat.txt", "hot")
	w.Restart()

	pull.Review(w.oskar, githubtest.Commented, "Add fuel.")
	w.do(pullCommit("fuel.txt", "wood"), pullReady("It is hot, and has fuel."))
	w.rest(3, ticket.StageReview)
	log := pullMust(pull.Commits())(t)
	if strings.Contains(w.timeline(), "Someone else") || w.saw("Someone else") || len(log) != 3 || !strings.Contains(log[2].Message, pullTrailer(w.oskar)) {
		t.Errorf("commits: %+v\n%s", log, w.timeline())
	}
}

func TestPullRejectedPushKeepsItsWorkAndShowsItsCause(t *testing.T) {
	w := pullStart(t, pullOptions{})
	w.repo.BeforePush(func(githubtest.Push) error { return errors.New("commits must be signed") })
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	blocked := w.rest(1, ticket.StageBlocked)
	if w.said(issue, "commits must be signed"); !strings.Contains(blocked.Message, "commits must be signed") {
		t.Errorf("the operator sees %q", blocked.Message)
	}
	w.repo.BeforePush(nil)
	w.Restart()
	pullOK(t, w.Retry(t.Context(), blocked.ID))
	w.rest(1, ticket.StageReview)
	pull := w.pull()
	w.said(issue, "signed", "It is warm now.")

	// A merge is noticed while a push is blocked, and the commits get a new branch.
	w.repo.BeforePush(func(githubtest.Push) error { return errors.New("frozen") })
	pull.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.rest(2, ticket.StageBlocked)
	pullOK(t, pull.Squash(w.mira))
	w.reads("merged before your newest commits were pushed")
	w.repo.BeforePush(nil)
	w.do(pullReady("It is hot now."))
	w.rest(3, ticket.StageReview)
	if w.has(w.pull().HeadSHA(), "heat.txt", "hot"); w.pull() == pull || len(pullMust(w.pull().Commits())(t)) != 1 {
		t.Errorf("the commits have no pull request of their own:\n%s", w.timeline())
	}
}

func TestPullThatIsClosedWhileItsPushIsHeldEndsTheTicket(t *testing.T) {
	w := pullStart(t, pullOptions{})
	_, pull := w.announced()
	pull.Comment(w.mira, "Hotter.")
	w.do(pullCommit("heat.txt", "hot"))
	pullOK(t, w.Apply(t.Context(), policy.Policy{Sources: map[string]policy.Access{"github": {Allow: []string{"oskar9"}}}}, w.Prompts()))
	w.do(pullReady("It is hot now."))
	if got := w.rest(2, ticket.StageBlocked); got.Hold != ticket.HoldMandate {
		t.Fatalf("the hold is %q", got.Hold)
	}
	w.looks()
	w.has(pull.HeadSHA(), "heat.txt", "warm")
	pull.Close(w.oskar)
	w.rest(2, ticket.StageEnded)
}

func TestPullFollowUpDuringARejectedPushStillWakesTheWorker(t *testing.T) {
	w := pullStart(t, pullOptions{})
	pushing, answer := make(chan struct{}, 8), make(chan struct{})
	w.repo.BeforePush(func(githubtest.Push) error {
		pushing <- struct{}{}
		select {
		case <-answer:
		case <-t.Context().Done():
		}
		return errors.New("frozen")
	})
	issue := w.ask()
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	w.until("the push", func() bool { return len(pushing) > 0 })
	issue.Comment(w.mira, "Use wood.")
	w.stored(source.Message, 2)
	close(answer)
	w.reads("Use wood.")
	w.do(llmtest.Report("waiting", ""))
	w.rest(2, ticket.StageBlocked)
	w.said(issue, "frozen")
}

func TestPullOfAPersonOnlyMovesForward(t *testing.T) {
	w := pullStart(t, pullOptions{merger: true})
	theirs := w.commit(w.oskar, "mine", "heat.txt", "warm")
	pull := pullMust(w.repo.OpenPull(w.oskar, githubtest.PullConfig{Title: "Mine", Head: "mine", Draft: true}))(t)
	pull.Comment(w.mira, "@tern add fuel")
	w.do(llmtest.Shell("git commit -q --amend -m Mine"), pullReady("Reworded."))
	w.reads("which someone else pushed")
	w.do(llmtest.Shell("git reset -q --hard "+theirs), pullCommit("fuel.txt", "wood"), pullReady("It has fuel."))
	w.rest(1, ticket.StageEnded)
	w.said(pull.Issue, "It has fuel.")
	if log := pullMust(pull.Commits())(t); len(log) != 2 || log[1].SHA != theirs || !pull.Draft() || len(w.repo.Branches()) != 2 {
		t.Errorf("commits %+v, draft %v, branches %v", log, pull.Draft(), w.repo.Branches())
	}
}

func TestPullOnAProtectedBranchGetsAPatchThatApplies(t *testing.T) {
	w := pullStart(t, pullOptions{})
	theirs := w.commit(w.oskar, "release", "menu.txt", "caf\xe9\r")
	w.repo.Protect("release", githubtest.Protection{})
	pull := pullMust(w.repo.OpenPull(w.oskar, githubtest.PullConfig{Title: "Release", Head: "release"}))(t)
	pull.Comment(w.mira, "@tern add tea")
	w.do(llmtest.Shell(`printf 'th\351\r\n' >> menu.txt && git commit -qam 'Add tea'`), pullReady("Tea is added."))
	w.rest(1, ticket.StageEnded)
	w.said(pull.Issue, "attached as a patch")

	_, patch, _ := strings.Cut(pull.CommentsBy(w.tern)[0].Body(), "```diff\n")
	patch, _, _ = strings.Cut(patch, "\n```")
	dir := w.clone("release")
	pullOK(t, os.WriteFile(filepath.Join(dir, "change.patch"), []byte(patch+"\n"), 0o600))
	pullGit(t, dir, "apply", "change.patch")
	if got := string(pullMust(os.ReadFile(filepath.Join(dir, "menu.txt")))(t)); got != "caf\xe9\r\nth\xe9\r\n" || pull.HeadSHA() != theirs {
		t.Errorf("the patch gives %q", got)
	}
}

func TestCase18_ForkCommitsReachNoBranchOfTheBase(t *testing.T) {
	w := pullStart(t, pullOptions{})
	main := w.repo.Head("main")
	pull := w.forkPull(w.drifter, "main", "theirs.txt", true)
	theirs := pull.HeadSHA()
	pull.Comment(w.mira, "@tern add fuel")
	w.do(llmtest.Shell("cp theirs.txt fuel.txt && git add . && git commit -qm Fuel"), pullReady("It has fuel."))
	w.rest(1, ticket.StageEnded)
	w.said(pull.Issue, "+++ b/fuel.txt\n@@ -0,0 +1 @@\n+warm")

	// The mirror now holds them, where another ticket's worker can find them.
	w.ask()
	w.do(pullCommit("heat.txt", "warm"), llmtest.Shell("git merge -q --no-edit "+theirs), pullReady("It is warm now."))
	w.reads(fmt.Sprintf("Commit %.12s comes from a fork", theirs))
	if got := w.repo.Branches(); len(got) != 1 || got["main"] != main || pull.HeadSHA() != theirs {
		t.Errorf("branches: %v", got)
	}
}

func TestPullFromAForkThatAllowsEditsIsPushedThere(t *testing.T) {
	w := pullStart(t, pullOptions{})
	pull := w.forkPull(w.drifter, "mine", "heat.txt", true)
	pull.Comment(w.mira, "@tern add fuel")
	w.do(pullCommit("fuel.txt", "wood"), pullReady("It has fuel."))
	w.rest(1, ticket.StageEnded)
	w.has(pull.HeadSHA(), "fuel.txt", "wood")
	if w.said(pull.Issue, "It has fuel."); len(w.repo.Branches()) != 1 {
		t.Errorf("branches: %v", w.repo.Branches())
	}
}

func TestPullInAPlainRepositoryIsABranch(t *testing.T) {
	dir := t.TempDir()
	pullGit(t, dir, "init", "-qb", "trunk")
	pullGit(t, dir, "commit", "-q", "--allow-empty", "-m", "Start")
	w := pullStart(t, pullOptions{config: func(c *superagent.Config) { c.Repositories[0].URL = dir }})
	w.askInChat("warm it")
	w.do(pullCommit("heat.txt", "warm"), pullReady("It is warm now."))
	branch := w.rest(1, ticket.StageEnded).Work.Branch
	w.Post(superagenttest.Remark("c", superagenttest.Asker, "hotter"))
	w.do(pullCommit("heat.txt", "hot"), pullReady("It is hot now."))
	w.rest(2, ticket.StageEnded)
	got := w.Chat.Messages("c")
	if len(got) != 2 || got[1].Text != "It is hot now.\n\nThe change is on the branch `"+branch+"`." || pullGit(t, dir, "show", branch+":heat.txt") != "hot" {
		t.Errorf("messages: %+v", got)
	}
}
