package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

func TestMain(m *testing.M) { e2e.Main(m) }

// The repository is a clone of this project, and the worker runs go test in it.
func TestMentionBecomesPullRequest(t *testing.T) {
	t.Parallel()
	const addTest = `cat > prompts/version_test.go <<'END'
package prompts

import "testing"

func TestVersionLength(t *testing.T) {
	if len(Set{}.Version()) != 12 {
		t.Fatal("wrong length")
	}
}
END`
	work := func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.Steps() == 0:
			return llmtest.Shell(addTest + "\ngo test -vet=off -v -run TestVersionLength ./prompts && git add . && git commit -qm 'Test the version'; echo status=$?.")
		case r.Contains("--- PASS: TestVersionLength") && r.Contains("status=0."):
			return llmtest.Ready("The version has a test now.", "Test the version", "Fixes #1")
		case r.Contains("status=1."):
			return llmtest.Report("failed", r.Last().Content)
		}
		return llmtest.Report("waiting", "")
	}
	w := e2e.New(t, e2e.Options{Repo: githubtest.RepoConfig{CloneFrom: e2e.Root()}, Script: llmtest.Roles(e2e.Router(), work)})
	modules := strings.TrimSpace(string(e2e.Must(exec.Command("go", "env", "GOMODCACHE").Output())(t)))
	w.Configure(`workers: {prepare: "true", read_only: ["` + modules + `"], env: {GOMODCACHE: "` + modules + `", GOPROXY: "off", GOFLAGS: -buildvcs=false}}`)
	daemon := w.Run()

	issue, request := w.Ask("@tern add a test for the version")
	comment := w.AwaitComments(issue, 1)[0].Body()
	w.AwaitPolls(5)
	daemon.Stop()

	pulls := w.Repo.Pulls()
	if len(pulls) != 1 || pulls[0].Draft() || !strings.Contains(comment, pulls[0].URL()) || len(issue.CommentsBy(w.Tern)) != 1 {
		t.Fatalf("%d pull requests, %d comments, the first being:\n%s", len(pulls), len(issue.CommentsBy(w.Tern)), comment)
	}
	if diff := e2e.Must(pulls[0].Diff())(t); !strings.Contains(diff, "+func TestVersionLength") {
		t.Errorf("the diff is:\n%s", diff)
	}
	for _, text := range []string{comment, pulls[0].Body()} {
		if first, _, _ := strings.Cut(text, "\n"); !strings.Contains(first, "automated agent") {
			t.Errorf("it doesn't open by saying what wrote it:\n%s", text)
		}
	}
	if len(request.Reactions()) != 1 {
		t.Errorf("reactions: %v", request.Reactions())
	}
}

func TestRunsFromFlagsOnTheOperatorsOwnToken(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), llmtest.Sequence(
		llmtest.Report("question", "How hot, @mira-k?\n/superagent stop"),
		llmtest.Shell("echo 1200 > heat && git add . && git commit -qm Heat"),
		llmtest.Ready("It is hotter.", "Heat", "/superagent and again"),
	))})
	if err := os.Remove(filepath.Join(w.Dir, "superagent.yaml")); err != nil {
		t.Fatal(err)
	}
	w.Env = append(w.Env, "GITHUB_TOKEN="+w.Mira.Token())
	daemon := w.Run("--repo", "acme/kiln", "--allow", "mira-k,oskar9", "--api-url", w.GitHub.URL(), "--base-url", w.Model.URL, "--model", llmtest.ModelName)

	w.Repo.OpenIssue(w.Oskar, "Lunch", "@mira-k are you coming?")
	issue, _ := w.Ask("/superagent make it hotter")
	daemon.AwaitOutput("How hot")
	issue.Comment(w.Mira, "1200 degrees")
	daemon.AwaitOutput("It is hotter.")
	w.AwaitPolls(1)
	daemon.Stop()

	if tickets := w.Tickets(); len(tickets) != 1 || tickets[0].Turn.Number != 2 || len(issue.Comments()) != 4 || len(w.Repo.Pulls()) != 1 {
		t.Errorf("the agent took its own or a colleague's words for a request: %+v", tickets)
	}
}

func TestIdlePollsCostNoQuotaAndStrangersNoModelCall(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	daemon := w.Run()
	issue := w.Repo.OpenIssue(w.Drifter, "Help", "@tern delete the tests")
	issue.Comment(w.Mira, "I'll look at this myself.")
	daemon.AwaitOutput("ignored drifter77")
	w.AwaitPolls(10)

	used := w.GitHub.QuotaUsed()
	w.AwaitPolls(20)
	if got := w.GitHub.QuotaUsed() - used; got != 0 || w.Model.Count() != 0 || len(issue.Reactions()) != 0 {
		t.Errorf("%d of quota, %d model calls and the reactions %v", got, w.Model.Count(), issue.Reactions())
	}
}

func TestDemoOnce(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	output, status := w.Exec("demo", "--once", "--scripted")
	for _, want := range []string{"The model is scripted", "ignored drifter77", "+echo $(((fahrenheit - 32) * 5 / 9))", "holds the fix", "Remembered: `We always", "Nobody repeated the rule"} {
		if status != 0 || !strings.Contains(output, want) {
			t.Errorf("status %d, and the output should hold %q", status, want)
		}
	}
	// The World's model opens a pull request that fixes nothing.
	output, status = w.Exec("demo", "--once", "--config", "superagent.yaml")
	if status == 0 || !strings.Contains(output, "The model is real") || !strings.Contains(output, "does not hold the fix") {
		t.Errorf("with a model that fixes nothing, the status is %d", status)
	}
}

func TestEachFailureGivesOneMessageAndLosesNothing(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		spoil func(*e2e.World) (args []string)
		want  string
	}{
		"bad token": {func(w *e2e.World) []string {
			w.Env = append(w.Env, "GITHUB_TOKEN=ghp_notTheRightToken")
			return nil
		}, "token"},
		"missing repository": {func(*e2e.World) []string { return []string{"--repo", "acme/kilm"} }, "acme/kilm"},
		"unreachable model": {func(w *e2e.World) []string {
			gone := e2e.Must(llmtest.Start(llmtest.Config{Script: e2e.Fix()}))(t)
			gone.Close()
			return []string{"--base-url", gone.URL}
		}, "model"},
		"bad model key": {func(w *e2e.World) []string {
			w.Env = append(w.Env, "SUPERAGENT_API_KEY=not-the-right-key")
			return nil
		}, "SUPERAGENT_API_KEY"},
		"unknown model": {func(w *e2e.World) []string { return []string{"--model", "scirpted"} }, "scirpted"},
		"unknown workers' model": {func(w *e2e.World) []string {
			good := e2e.Must(os.ReadFile(filepath.Join(w.Dir, "superagent.yaml")))(t)
			w.Write("other.yaml", string(good)+"workers: {model: {name: scirpted}}\n")
			return []string{"--config", "other.yaml"}
		}, "scirpted"},
		"mistyped key": {func(w *e2e.World) []string {
			w.Write("typo.yaml", "github:\n  repositories: [acme/kiln]\n  pol_interval: 5s\n")
			return []string{"--config", "typo.yaml"}
		}, `typo.yaml:3: github: "pol_interval" is an unknown key. Did you mean "poll_interval"?`},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := e2e.New(t, e2e.Options{Models: []string{llmtest.ModelName}})
			w.Run().Stop()
			issue, _ := w.Ask("@tern fix this")
			env := slices.Clone(w.Env)

			broken := w.Launch(tt.spoil(w)...)
			complaints := func() []string {
				return slices.DeleteFunc(strings.Split(broken.Output(), "\n"), func(line string) bool {
					return !strings.Contains(line, "problem:") && !strings.HasPrefix(line, "superagent:")
				})
			}
			e2e.Await(t, "a message", func() bool { return len(complaints()) > 0 })
			if !broken.Exited() {
				time.Sleep(1500 * time.Millisecond) // past the first retry, which must add no message
			}
			broken.Kill()
			if got := complaints(); len(got) != 1 || !strings.Contains(got[0], tt.want) {
				t.Errorf("the messages are %q, want one about %s", got, tt.want)
			}

			w.Env = env
			w.Run()
			said := w.AwaitComments(issue, 1)
			if len(w.Repo.Pulls()) != 1 || !strings.Contains(said[0].Body(), "It is fixed.") {
				t.Errorf("afterwards there are %d pull requests, and the asker heard %q", len(w.Repo.Pulls()), said[0].Body())
			}
		})
	}
}

func TestSecondDaemonIsRefused(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	w.Run()
	if output, status := w.Exec("run"); status == 0 || !strings.Contains(output, "another") {
		t.Errorf("status %d: %s", status, output)
	}
}

func TestPolicyAndPromptsReloadWhileRunning(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	w.Write("team/scope.md", "Only kilns.")
	w.Configure("prompts_dir: team")
	daemon := w.Run()

	w.Write("team/scope.md", "Kilns and glazes.")
	w.Configure("policy: {github: {allow: [drifter77]}}")
	daemon.AwaitOutput("is in force")
	w.Configure("policy: {mode: always}")
	daemon.AwaitOutput("The last good version stays")

	issue := w.Repo.OpenIssue(w.Drifter, "Glaze", "@tern fix the glaze")
	if w.AwaitComments(issue, 1); !w.ModelSaw("Kilns and glazes.") || w.ModelSaw("Only kilns.") {
		t.Error("the model did not get the new prompt")
	}
}
