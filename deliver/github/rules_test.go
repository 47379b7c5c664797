package github_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
)

func TestCase87_UnreadableChecksAreUnseen(t *testing.T) {
	w, _, forge, head := privateForge(t, githubtest.Grants{"actions": githubtest.Read, "statuses": githubtest.Read, "pull_requests": githubtest.Read})
	expect := func(want deliver.CheckState) {
		t.Helper()
		checks := must(forge.Checks(t.Context(), "acme/kiln", head))
		if got := checks[len(checks)-1]; got.Name != "other Apps' checks" || got.State != want {
			t.Errorf("got %+v, want the last to be %s", checks, want)
		}
	}
	w.ok(w.repo.SetCheck(head, githubtest.Check{Conclusion: "success"}))
	w.ok(w.repo.SetStatus(head, githubtest.Status{Context: "tide"}))
	expect(deliver.CheckUnseen) // the gate keeps the overall result pending
	w.ok(w.repo.SetCheck(head, githubtest.Check{App: "buildkite", Name: "build", Conclusion: "failure"}))
	expect(deliver.CheckFailed)
	w.Inject(githubtest.Forbidden().On("", "/graphql", 0))
	expect(deliver.CheckUnseen)
}

func TestCase89_InstructionsMakeACheckFail(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	head := w.open().Head
	w.ok(w.repo.SetCheck(head, githubtest.Check{Name: "preview", Status: "waiting"}))
	w.ok(w.repo.SetCheck(head, githubtest.Check{App: "dco", Name: "DCO", Conclusion: "action_required", Summary: "Add Signed-off-by."}))
	checks := must(w.forge.Checks(t.Context(), "acme/kiln", head))
	if len(checks) != 2 || checks[0].State != deliver.CheckFailed || checks[0].Summary != "Add Signed-off-by." || !pulls.IsGate(checks[1]) {
		t.Errorf("got %+v", checks)
	}
}

func TestCase88_EditSparesWhatAPersonWrote(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	p, pull, was := w.open(), w.repo.Pull(2), proposal
	edit := func(title, body string, want pulls.Edited) {
		t.Helper()
		now := was
		now.Title, now.Body = title, body
		for range 2 {
			if got := must(w.forge.Edit(t.Context(), p, was, now)); got != want {
				t.Fatalf("%s: got %+v", title, got)
			}
		}
		if (pull.Title() == title) == want.Title || strings.Contains(pull.Body(), body) == want.Body {
			t.Fatalf("%s: it reads %q\n%s", title, pull.Title(), pull.Body())
		}
		was = now
	}
	edit("fix: one", "First.\nOf two.", pulls.Edited{})
	pull.Edit(w.User("rabbit[bot]"), strings.ReplaceAll(pull.Body(), "\n", "\r\n")+"\r\n\r\nA summary.")
	pull.Retitle(w.mira, "Mine")
	edit("fix: two", "Second.", pulls.Edited{Title: true})
	if body := pull.Body(); !strings.HasSuffix(body, "A summary.") || strings.Contains(body, "First.") {
		t.Errorf("the body is %q", body)
	}
	pull.Edit(w.mira, pull.Body()+"\n\nMy note.")
	edit("fix: three", "Third.", pulls.Edited{Title: true, Body: true})
}

func TestCase91_RulesAreRead(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	p := w.open()
	w.repo.AddRuleset(githubtest.Ruleset{NoForcePushes: true, SignedCommits: true, BranchName: "^agent/", CommitMessage: "^fix"})
	w.repo.AddRuleset(githubtest.Ruleset{Branches: []string{"main"}, RequiredChecks: []string{"test"}, MergeQueue: true})
	want := pulls.Rules{
		NoForce: true, Signed: true,
		Names: []pulls.Pattern{{Operator: pulls.Matches, Text: "^agent/"}}, Messages: []pulls.Pattern{{Operator: pulls.Matches, Text: "^fix"}},
	}
	if diff := cmp.Diff(want, must(w.forge.Rules(t.Context(), "acme/kiln", "agent/unborn"))); diff != "" {
		t.Error(diff)
	}
	want.Checks, want.NoPush, want.Queue = []string{"test"}, true, true
	if diff := cmp.Diff(want, must(w.forge.Rules(t.Context(), "acme/kiln", "main"))); diff != "" {
		t.Error(diff)
	}
	used := w.QuotaUsed()
	must(w.forge.Rules(t.Context(), "acme/kiln", "main"))
	must(w.forge.Rules(t.Context(), "acme/kiln", "agent/unborn"))
	if w.QuotaUsed() != used {
		t.Error("unchanged rules used quota")
	}
	if must(w.forge.Protected(t.Context(), p)) {
		t.Error("a ruleset that allows pushes protects the branch")
	}
	w.repo.AddRuleset(githubtest.Ruleset{RequiredApprovals: 1})
	if !must(w.forge.Protected(t.Context(), p)) {
		t.Error("a ruleset that asks for pull requests doesn't protect the branch")
	}
}

func TestCase93_CommitThatIsNotThereYet(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	head := w.open().Head
	w.Inject(githubtest.Fault{Status: 422, Message: "No commit found for SHA: " + head}.On("", "/repos/*/*/commits/*/check-runs", 1))
	if _, err := w.forge.Checks(t.Context(), "acme/kiln", head); err == nil || source.IsPermanent(err) {
		t.Errorf("Checks = %v", err)
	}
}

func TestCase96_MergeWithAutoMergeOff(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	w.repo.AllowAutoMerge(false)
	w.repo.AddRuleset(githubtest.Ruleset{Branches: []string{"main"}, RequiredApprovals: 1})
	p, pull := w.open(), w.repo.Pull(2)
	pull.MarkReady(w.mira)
	if err := w.forge.AutoMerge(t.Context(), p, true); !errors.Is(err, pulls.ErrNotYet) {
		t.Errorf("before the approval: %v", err)
	}
	pull.Review(w.mira, githubtest.Approved, "")
	w.ok(w.forge.AutoMerge(t.Context(), p, true))
	if !pull.Merged() {
		t.Error("it wasn't merged")
	}
}

func TestCase96_AutoMergeEndsInTheQueue(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	w.repo.AddRuleset(githubtest.Ruleset{Branches: []string{"main"}, RequiredChecks: []string{"test"}, MergeQueue: true})
	p, pull := w.open(), w.repo.Pull(2)
	pull.MarkReady(w.mira)
	w.reread(p)
	if used := w.QuotaUsed(); w.reread(p).AutoMerge || w.QuotaUsed() != used {
		t.Error("waiting for review counts as auto-merge, or uses quota")
	}
	w.ok(w.forge.AutoMerge(t.Context(), p, true))
	w.ok(w.repo.SetCheck(p.Head, githubtest.Check{Conclusion: "success"}))
	for _, on := range []bool{true, false, true} {
		if pull.Queued() != on {
			w.ok(w.forge.AutoMerge(t.Context(), p, on))
		}
		if pull.Queued() != on || w.reread(p).AutoMerge != on {
			t.Fatalf("queued is %v, want %v", pull.Queued(), on)
		}
	}
	w.ok(w.repo.RunMergeQueue())
	if !pull.Merged() {
		t.Error("the queue didn't merge it")
	}
}

func TestCase97_BodyRefersToItsIssueOnce(t *testing.T) {
	for body, want := range map[string]bool{"Fixes #1": false, "Closes ACME/kiln#1.": false, "Part of it.": true, "<!-- Fixes #1 -->": true} {
		t.Run(body, func(t *testing.T) {
			w, p := newWorld(t, githubtest.RepoConfig{}), proposal
			p.Body = body
			w.commit(w.repo, p.Branch)
			must(w.forge.Open(t.Context(), p))
			if got := w.repo.Pull(2).Body(); strings.Contains(got, "Refs #1") != want {
				t.Errorf("the body is %q", got)
			}
		})
	}
}
