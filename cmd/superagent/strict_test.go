package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/ticket"
)

const signOffAdvice = "Add a commit that says: I hereby add my Signed-off-by."

// strictCI reports a strict repository's checks on a pull request. The
// sign-off check asks that the newest commit be signed off.
func strictCI(t *testing.T, run githubtest.CIRun) {
	conclusion := func(ok bool, otherwise string) string {
		if ok {
			return "success"
		}
		return otherwise
	}
	commits, err := run.Repo.Log(run.SHA)
	if err != nil {
		t.Error(err)
		return
	}
	for _, err := range []error{
		run.Repo.SetStatus(run.SHA, githubtest.Status{Context: "tide", Description: "Not mergeable. Needs approved, lgtm labels."}),
		run.Repo.SetCheck(run.SHA, githubtest.Check{Name: "test", Conclusion: "success"}),
		run.Repo.SetCheck(run.SHA, githubtest.Check{
			Name: "DCO", App: "dco", Summary: signOffAdvice, Conclusion: conclusion(strings.Contains(commits[0].Message, "Signed-off-by"), "action_required"),
		}),
	} {
		if err != nil {
			t.Error(err)
		}
	}
}

// Cases 85, 86, 88, 89, 90, 91 and 92 together.
func TestPullRequestLandsInAStrictRepository(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), llmtest.Sequence(
		llmtest.Shell("echo warm > heat.txt && git add . && git commit -qm 'Warm it'"), llmtest.Ready("The kiln is hotter.", "Heat the kiln", "Fixes #1"),
		llmtest.Shell("git commit -q --amend -s --no-edit"), llmtest.Report("ready", ""), // which the rules forbid
		llmtest.Shell("git reset -q --soft HEAD@{1} && git commit -qs --allow-empty -m 'Sign off'"), llmtest.Report("ready", ""),
		llmtest.Ready("", "fix: heat the kiln", ""),
		llmtest.Shell("echo hot > heat.txt && git commit -qsam 'Heat it'"), llmtest.Report("ready", "It is hot now."),
	))})
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sh := func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir, cmd.Env = w.Dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	e2e.Must(w.Repo.Commit(w.Oskar, githubtest.Change{Branch: "develop", Files: map[string]string{"next.txt": "next"}}))(t)
	must(w.Repo.SetCheck("develop", githubtest.Check{Name: "links", App: "lychee", Conclusion: "failure"}))
	w.Repo.AddRuleset(githubtest.Ruleset{SignedCommits: true, NoForcePushes: true, BranchName: "^(main|develop|bot/.*)$"})
	w.Repo.AddRuleset(githubtest.Ruleset{Branches: []string{"develop"}, RequiredApprovals: 1, RequiredChecks: []string{"test", "title", "DCO", "tide"}})
	w.Repo.OnCI(func(_ context.Context, run githubtest.CIRun) {
		if run.Pull != nil && run.Event != githubtest.MarkedReady {
			strictCI(t, run)
		}
	})
	w.Configure("repositories: [{name: acme/kiln, base: develop}]\npull_requests: {checks_wait: 1h}")

	// doctor names the keys, and with them it is content.
	output, status := w.Exec("doctor")
	if status == 0 || !strings.Contains(output, "pull_requests.signing_key_file") || !strings.Contains(output, "pull_requests.branch_prefix") {
		t.Fatalf("doctor exits with %d:\n%s", status, output)
	}
	public := sh("ssh-keygen -q -t ed25519 -N '' -f id_ed25519; cat id_ed25519.pub")
	w.Tern.AddSigningKey(public)
	w.Configure("pull_requests: {signing_key_file: id_ed25519, branch_prefix: bot/}")
	if output, status = w.Exec("doctor"); status != 0 || !strings.Contains(output, "signed commits; no force pushes") {
		t.Fatalf("doctor exits with %d:\n%s", status, output)
	}

	daemon := w.Run()
	await := func(turn int, phase ticket.Phase) (k ticket.Ticket) {
		t.Helper()
		e2e.Await(t, fmt.Sprint(phase, " after turn ", turn), func() bool {
			if all := w.Tickets(); len(all) > 0 {
				k = all[0]
			}
			return k.Turn.Number == turn && !k.Turn.Running && k.Work.Phase == phase
		})
		return k
	}
	issue, _ := w.Ask("@tern make it hotter")
	pull := w.Repo.Pull(await(2, ticket.Checking).Work.Pull.Pull)
	if !w.ModelSaw(signOffAdvice) || !w.ModelSaw("block force pushes") {
		t.Error("the worker didn't get the sign-off check's instructions, or the rule")
	}

	// The title check and the flaky one fail together, so one turn sees both.
	daemon.Kill()
	setChecks := func(title string) {
		must(w.Repo.SetCheck(pull.HeadSHA(), githubtest.Check{Name: "links", App: "lychee", Conclusion: "failure"}))
		must(w.Repo.SetCheck(pull.HeadSHA(), githubtest.Check{Name: "title", Conclusion: title, Log: "A title starts with its type."}))
	}
	setChecks("failure")
	daemon = w.Run()
	e2e.Await(t, "the new title", func() bool { return pull.Title() == "fix: heat the kiln" })
	setChecks("success")
	await(3, ticket.Confirming)
	daemon.Kill()
	w.Configure("pull_requests: {checks_wait: 1ms}") // cuts short the wait for checks that skip drafts
	w.Run()
	said := w.AwaitComments(issue, 1)[0].Body()
	if !strings.Contains(said, "The kiln is hotter.") || !strings.Contains(said, "here and on the base branch: links.") || pull.Draft() || pull.BaseBranch() != "develop" {
		t.Errorf("for %s, it said:\n%s", pull.BaseBranch(), said)
	}

	// A review gets its fix, with credit on the new commit alone.
	pull.Review(w.Oskar, githubtest.ChangesRequested, "Hotter, please.")
	await(4, ticket.InReview)
	w.AwaitComments(pull.Issue, 1)
	commits := e2e.Must(pull.Commits())(t)
	if len(commits) != 3 || !strings.Contains(commits[0].Message, "Co-authored-by: oskar9") || len(issue.CommentsBy(w.Tern)) != 1 {
		t.Errorf("%d comments on the issue, and the commits %+v", len(issue.CommentsBy(w.Tern)), commits)
	}
	w.Write("signers", commits[0].AuthorEmail+" "+public)
	sh("git clone -q " + w.Repo.CloneURL() + " clone")
	for _, c := range commits {
		sh("git -C clone -c gpg.ssh.allowedSignersFile=" + filepath.Join(w.Dir, "signers") + " verify-commit " + c.SHA)
	}

	// While the gate stays pending, looks at the pull request cost no quota.
	e2e.Await(t, "two looks that cost no quota", func() bool {
		looks := 0
		for _, x := range w.GitHub.Requests() {
			switch {
			case x.Charged:
				looks = 0
			case strings.HasSuffix(x.Path, fmt.Sprint("/pulls/", pull.Number())):
				looks++
			}
		}
		return looks >= 3
	})
}
