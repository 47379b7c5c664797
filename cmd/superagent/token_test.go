package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

var (
	writing   = githubtest.Grants{"contents": githubtest.Write, "issues": githubtest.Write, "pull_requests": githubtest.Write}
	readingCI = githubtest.Grants{"actions": githubtest.Read, "statuses": githubtest.Read}
)

// privateWorld has a private repository whose CI passes once fixed.txt says so.
func privateWorld(t *testing.T, script llmtest.Script) *e2e.World {
	repo := githubtest.RepoConfig{Private: true, Files: map[string]string{".github/workflows/ci.yml": "on: [push]\n"}}
	w := e2e.New(t, e2e.Options{Repo: repo, Script: script})
	w.Repo.Owner().AddMembers(w.Tern)
	w.Configure("pull_requests: {checks_wait: 10s}")
	w.Repo.OnCI(func(_ context.Context, run githubtest.CIRun) {
		check := githubtest.Check{Conclusion: "failure", Log: "FAIL: the kiln is still cold"}
		if text, _ := run.Repo.File(run.SHA, "fixed.txt"); text == "fixed\n" {
			check = githubtest.Check{Conclusion: "success"}
		}
		if run.Event == githubtest.Pushed {
			_ = run.Repo.SetCheck(run.SHA, check) // a check that is missing fails the test by itself
		}
	})
	return w
}

func useFineGrained(t *testing.T, w *e2e.World) *githubtest.Token {
	token := e2e.Must(w.Tern.FineGrainedToken(w.Repo.Owner(), writing, w.Repo))(t)
	w.Env = append(w.Env, "GITHUB_TOKEN="+token.String())
	return token
}

func grant(t *testing.T, token *githubtest.Token, grants githubtest.Grants) {
	if err := token.Grant(grants); err != nil {
		t.Fatal(err)
	}
}

// awaitReady waits until the one pull request is out of draft.
func awaitReady(t *testing.T, w *e2e.World) *githubtest.Pull {
	t.Helper()
	e2e.Await(t, "a pull request that is ready", func() bool {
		pulls := w.Repo.Pulls()
		return len(pulls) == 1 && !pulls[0].Draft()
	})
	return w.Repo.Pulls()[0]
}

func TestEachKindOfTokenDeliversOnAPrivateRepository(t *testing.T) {
	t.Parallel()
	for name, signIn := range map[string]func(*testing.T, *e2e.World) *githubtest.User{
		"classic": func(_ *testing.T, w *e2e.World) *githubtest.User {
			w.Env = append(w.Env, "GITHUB_TOKEN="+w.Tern.ClassicToken("repo").String())
			return w.Tern
		},
		"fine-grained": func(t *testing.T, w *e2e.World) *githubtest.User {
			grant(t, useFineGrained(t, w), readingCI)
			return w.Tern
		},
		"App": func(t *testing.T, w *e2e.World) *githubtest.User {
			app := e2e.Must(w.GitHub.AddApp(githubtest.AppConfig{Slug: "kiln-agent"}))(t)
			app.Install(w.Repo)
			w.Write("app.pem", string(app.PrivateKey()))
			w.Env = append(w.Env, "GITHUB_TOKEN=")
			w.Configure(fmt.Sprintf("github: {app: {id: %d, private_key_file: app.pem}}", app.ID()))
			return app.Bot()
		},
		"single sign-on": func(t *testing.T, w *e2e.World) *githubtest.User {
			w.Repo.Owner().RequireSSO()
			token := w.Tern.ClassicToken("repo")
			w.Env = append(w.Env, "GITHUB_TOKEN="+token.String())
			if output, status := w.Exec("doctor"); status == 0 || !strings.Contains(output, "/orgs/acme/sso?authorization_request=") {
				t.Errorf("before the token is authorized, doctor exits with %d:\n%s", status, output)
			}
			token.Authorize(w.Repo.Owner())
			return w.Tern
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := privateWorld(t, llmtest.Roles(e2e.Router(), llmtest.Sequence(
				llmtest.Shell("echo almost > fixed.txt && git add . && git commit -qm 'Try it'"),
				llmtest.Ready("It is fixed.", "Fix it", "The fix."),
				llmtest.Shell("echo fixed > fixed.txt && git commit -qam 'Fix it'"),
				llmtest.Ready("It is fixed.", "Fix it", "The fix."),
			)))
			agent := signIn(t, w)
			if output, status := w.Exec("doctor"); status != 0 {
				t.Fatalf("doctor exits with %d:\n%s", status, output)
			}
			w.Run()
			issue, request := w.Ask("/superagent fix it")
			pull := awaitReady(t, w)
			if diff := e2e.Must(pull.Diff())(t); !strings.Contains(diff, "+fixed") || !w.ModelSaw("the kiln is still cold") {
				t.Errorf("it was marked ready without the failed check's log leading to a fix:\n%s", diff)
			}
			e2e.Await(t, "the result", func() bool { return len(issue.CommentsBy(agent)) > 0 })
			if said := issue.CommentsBy(agent); len(said) != 1 || !strings.Contains(said[0].Body(), pull.URL()) || len(request.Reactions()) == 0 {
				t.Errorf("%d comments and %d reactions; the first comment is:\n%s", len(said), len(request.Reactions()), said[0].Body())
			}
		})
	}
}

func TestCase35_FineGrainedTokenThatCannotReadCI(t *testing.T) {
	t.Parallel()
	for name, resume := range map[string]func(*testing.T, *e2e.World, *githubtest.Issue){
		"reply": func(_ *testing.T, w *e2e.World, issue *githubtest.Issue) {
			issue.Comment(w.Mira, "@tern the token has them now")
		},
		"retry": func(t *testing.T, w *e2e.World, _ *githubtest.Issue) {
			if output, status := w.Exec("retry", w.Tickets()[0].ID); status != 0 {
				t.Fatalf("retry exits with %d:\n%s", status, output)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := privateWorld(t, llmtest.Roles(e2e.Router(), llmtest.Sequence(
				llmtest.Shell("echo fixed > fixed.txt && git add . && git commit -qm 'Fix it'"),
				llmtest.Ready("It is fixed.", "Fix it", "The fix."),
				llmtest.Ready("It is fixed.", "Fix it", "The fix."),
			)))
			token := useFineGrained(t, w)
			output, status := w.Exec("doctor")
			if status == 0 || !strings.Contains(output, "Actions: read and Commit statuses: read") || strings.Contains(output, "Checks") {
				t.Errorf("doctor exits with %d:\n%s", status, output)
			}
			w.Run()
			issue, _ := w.Ask("@tern fix it")
			if said := w.AwaitComments(issue, 1)[0].Body(); !strings.Contains(said, "403") || !w.Repo.Pulls()[0].Draft() {
				t.Fatalf("checks that can't be read were taken for passed:\n%s", said)
			}

			grant(t, token, readingCI)
			resume(t, w, issue)
			awaitReady(t, w)
		})
	}
}
