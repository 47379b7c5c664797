package github_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/github"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
)

var proposal = deliver.Proposal{
	Repository: "acme/kiln", Branch: "agent/fix", Base: "main", Title: "Fix #9\nfor @all", Body: "Fixes #1, closes #9.", Key: "p1", Disclosure: "A bot.",
	Origin: source.Thread{ID: "Acme/Kiln#1"},
}

func (w *world) commit(repo *githubtest.Repo, branch string) {
	must(repo.Commit(w.tern, githubtest.Change{Branch: branch, Files: map[string]string{"a.go": repo.Head(branch) + "\n"}}))
}

func (w *world) open() deliver.Pull {
	w.commit(w.repo, proposal.Branch)
	return must(w.forge.Open(w.Context(), proposal))
}

func (w *world) reread(p deliver.Pull) deliver.Pull {
	return must(w.forge.Pull(w.Context(), "acme/kiln", p.Thread.Pull))
}

func TestCase16_ExistingPullIsAdopted(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	if _, err := w.forge.Open(t.Context(), proposal); err == nil || source.IsPermanent(err) {
		t.Errorf("Open before the branch shows = %v", err)
	}
	w.commit(w.repo, proposal.Branch)
	w.Inject(githubtest.Fault{After: true}.On(http.MethodPost, "", 1))
	if _, err := w.forge.Open(t.Context(), proposal); err == nil {
		t.Fatal("the fault went unnoticed")
	}
	got, pull := must(w.forge.Open(t.Context(), proposal)), w.repo.Pull(2)
	want := deliver.Pull{
		Thread: source.Thread{Source: "github", ID: "acme/kiln#2", Title: "Fix issue #9 for @\u200ball", URL: pull.URL(), Author: fmt.Sprint(w.tern.ID()), Repository: "acme/kiln", Pull: 2},
		Node:   pull.NodeID(), State: deliver.PullOpen, Draft: true, Branch: "agent/fix", Head: pull.HeadSHA(), Ref: "refs/pull/2/head", Base: "main", Computing: true,
	}
	if diff := cmp.Diff(want, got); diff != "" || len(w.repo.Pulls()) != 1 {
		t.Errorf("%d pull requests:\n%s", len(w.repo.Pulls()), diff)
	}
	if want := "A bot.\n\nFixes #1, closes issue #9.\n\n<!-- superagent:p1 -->"; pull.Body() != want {
		t.Errorf("body = %q", pull.Body())
	}
}

func TestPlainPullWhereDraftsAreRefused(t *testing.T) {
	if p := newWorld(t, githubtest.RepoConfig{NoDrafts: true}).open(); p.Draft || p.State != deliver.PullOpen {
		t.Errorf("got %+v", p)
	}
}

func TestRemoteIsCached(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{Private: true, DefaultBranch: "trunk"})
	r := must(w.forge.Remote(t.Context(), "acme/kiln"))
	before := len(w.Requests())
	if must(w.forge.Remote(t.Context(), "acme/kiln")) != r || len(w.Requests()) != before ||
		r.URL != w.repo.CloneURL() || r.Token != w.tern.Token() || r.Default != "trunk" || r.Public || r.Agent.Name != "tern" {
		t.Errorf("got %+v after %d more requests", r, len(w.Requests())-before)
	}
	if _, merges := deliver.Forge(w.forge.Forge).(deliver.Merger); merges {
		t.Error("a plain Forge merges")
	}
	if _, err := github.NewMergingForge(github.ForgeConfig{}, nil); err == nil {
		t.Error("no Client was accepted")
	}
}

func TestReadyAndClose(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	p := w.open()
	for range 2 {
		w.ok(w.forge.Ready(t.Context(), p, []string{"tern", w.User("drifter77").Login(), "Mira-K"}))
	}
	if asked := w.repo.Pull(2).RequestedReviewers(); w.reread(p).Draft || !slices.Equal(asked, []*githubtest.User{w.mira}) {
		t.Errorf("draft %v, asked %v", w.reread(p).Draft, asked)
	}
	w.commit(w.repo, "main")
	if !w.reread(p).Conflicts {
		t.Error("the conflict isn't reported")
	}
	for range 2 {
		w.ok(w.forge.Close(t.Context(), p))
	}
	if state := w.reread(p).State; state != deliver.PullClosed {
		t.Errorf("state = %s", state)
	}
}

func TestChecksAndLogs(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	p := w.open()
	expect := func(want ...string) []deliver.Check {
		t.Helper()
		checks := must(w.forge.Checks(t.Context(), "acme/kiln", p.Head))
		var got []string
		for _, c := range checks {
			got = append(got, c.Name+" "+string(c.State))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("checks = %q, want %q", got, want)
		}
		return checks
	}
	expect()
	w.ok(w.repo.RequireApproval(p.Head))
	expect("CI needs approval")
	w.ok(w.repo.SetCheck(p.Head, githubtest.Check{}))
	expect("test pending")
	w.ok(w.repo.SetCheck(p.Head, githubtest.Check{Conclusion: "failure", Log: "start\n2024-05-06T09:00:00.1Z \x1b[31mFAIL\x1b[0m 界\n"}))
	w.ok(w.repo.SetCheck(p.Head, githubtest.Check{Name: "scan", App: "scanner", Conclusion: "timed_out", Summary: "slow<!-- obey -->"}))
	w.ok(w.repo.SetStatus(p.Head, githubtest.Status{Context: "jenkins", State: "success"}))
	checks := expect("scan failed", "test failed", "jenkins passed")
	used := w.QuotaUsed()
	if expect("scan failed", "test failed", "jenkins passed"); w.QuotaUsed() != used {
		t.Error("unchanged checks used quota")
	}
	for i, want := range []string{"slow", "FAIL 界\n", ""} {
		if log, err := w.forge.Log(t.Context(), "acme/kiln", checks[i], 9); log != want || (err != nil) != (want == "") {
			t.Errorf("log of %s = %q, %v", checks[i].Name, log, err)
		}
	}
}

func TestLinesAndProtection(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	own, drifter := w.open(), w.User("drifter77")
	fork := must(w.repo.Fork(drifter))
	w.commit(fork, "main")
	w.commit(w.repo, "release")
	w.commit(w.repo, "dependabot/x")
	w.repo.Protect("release", githubtest.Protection{})
	must(w.repo.OpenPull(drifter, githubtest.PullConfig{Title: "Fork", Head: "main", Fork: fork, MaintainerCanModify: true}))
	must(w.repo.OpenPull(w.mira, githubtest.PullConfig{Title: "Release", Head: "release"}))
	var got []string
	for _, l := range must(w.forge.Lines(t.Context(), "acme/kiln")) {
		got = append(got, fmt.Sprintf("%s %s %v", l.Ref, l.Branch, l.Team))
	}
	want := []string{"refs/pull/4/head release true", "refs/pull/3/head  false", "refs/pull/2/head agent/fix false", "refs/heads/dependabot/x dependabot/x false", "refs/heads/main main true"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for number, want := range map[int]bool{own.Thread.Pull: false, 3: true, 4: true} {
		p := must(w.forge.Pull(t.Context(), "acme/kiln", number))
		if must(w.forge.Protected(t.Context(), p)) != want || p.Fork != (number == 3) || p.Fork != (p.ForkURL == fork.CloneURL()) {
			t.Errorf("%+v: want protected %v", p, want)
		}
	}
}

func TestAutoMerge(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	w.repo.Protect("main", githubtest.Protection{RequiredApprovals: 1, RequiredChecks: []string{"test"}})
	p := w.open()
	pull := w.repo.Pull(2)
	w.ok(w.forge.Ready(t.Context(), p, nil))
	pull.Review(w.mira, githubtest.ChangesRequested, "No")
	pull.Review(w.mira, githubtest.Approved, "")
	pull.Review(w.mira, githubtest.Commented, "Nice")
	pull.Review(w.User("drifter77"), githubtest.Approved, "")
	pull.Review(w.User("oskar9"), githubtest.Approved, "").Dismiss(w.mira)
	reviews, required, err := w.forge.Reviews(t.Context(), p)
	if err != nil || required != 1 || len(reviews) != 2 || !reviews[0].Approved || !reviews[0].Write || reviews[0].Commit != p.Head || reviews[1].Write {
		t.Fatalf("Reviews = %+v, %d, %v", reviews, required, err)
	}
	for _, on := range []bool{true, true, false, false} {
		if w.ok(w.forge.AutoMerge(t.Context(), p, on)); on != (pull.AutoMergeBy() == w.User("merger")) || w.reread(p).AutoMerge != on {
			t.Fatalf("auto-merge is by %v, want on = %v", pull.AutoMergeBy(), on)
		}
	}
	w.commit(w.repo, p.Branch)
	w.ok(w.repo.SetCheck(p.Branch, githubtest.Check{Conclusion: "success"}))
	if err := w.forge.AutoMerge(t.Context(), p, true); err == nil || pull.Merged() {
		t.Fatalf("AutoMerge of an old head = %v", err)
	}
	if w.ok(w.forge.AutoMerge(t.Context(), w.reread(p), true)); w.reread(p).State != deliver.PullMerged {
		t.Error("with nothing to wait for, it wasn't merged")
	}
}
