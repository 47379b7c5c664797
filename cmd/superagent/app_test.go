package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

func TestCase20_AppTokenExpiresDuringATicket(t *testing.T) {
	t.Parallel()
	// With GitHub's clock this far behind, the daemon takes each token to be due
	// for renewal after two seconds.
	var skew atomic.Int64
	skew.Store(int64(-59*time.Minute + 2*time.Second))
	var working atomic.Bool
	gate, fix := make(chan struct{}), e2e.Fix()
	release := sync.OnceFunc(func() { close(gate) })
	defer release()
	w := e2e.New(t, e2e.Options{
		GitHub: githubtest.Config{Now: func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }},
		Script: func(r llmtest.Request) llmtest.Reply {
			if r.Steps() == 1 {
				working.Store(true)
				<-gate
			}
			return fix(r)
		},
	})
	app := e2e.Must(w.GitHub.AddApp(githubtest.AppConfig{Slug: "kiln-agent"}))(t)
	// The work is in the second of two installations.
	repo := e2e.Must(w.GitHub.CreateRepo(githubtest.RepoConfig{Name: "other/oven", Private: true, Writers: []*githubtest.User{w.Mira}}))(t)
	app.Install(w.Repo, repo)
	w.Write("app.pem", "\ufeff"+strings.ReplaceAll(string(app.PrivateKey()), "\n", "\r\n"))
	w.Env = append(w.Env, "GITHUB_TOKEN=")
	w.Configure(fmt.Sprintf("github: {repositories: [acme/kiln, other/oven], app: {id: %d, private_key_file: app.pem}}", app.ID()))
	d := w.Run("--verbose")

	keyLine := strings.Split(string(app.PrivateKey()), "\n")[5]
	issue := repo.OpenIssue(w.Mira, "Cold", "@kiln-agent fix it. The log says "+app.Tokens()[0]+" and "+keyLine)
	e2e.Await(t, "the worker", working.Load)
	issued := len(app.Tokens())
	e2e.Await(t, "a renewal", func() bool { return len(app.Tokens()) > issued })
	if slices.ContainsFunc(w.GitHub.Requests(), func(x githubtest.Exchange) bool { return x.Status == http.StatusUnauthorized && x.ResponseBody != nil }) {
		t.Error("a token was renewed only after GitHub refused it")
	}
	skew.Add(int64(61 * time.Minute)) // every token so far has expired
	release()

	e2e.Await(t, "the result", func() bool { return len(issue.CommentsBy(app.Bot())) > 0 })
	pulls := repo.Pulls()
	if len(pulls) != 1 || pulls[0].Draft() {
		t.Fatalf("got %d pull requests, want one that is ready; the agent said %q", len(pulls), issue.CommentsBy(app.Bot())[0].Body())
	}
	commits := fmt.Sprint(e2e.Must(pulls[0].Commits())(t))
	if !strings.Contains(commits, fmt.Sprint(app.Bot().ID(), "+kiln-agent[bot]@users.noreply.")) {
		t.Errorf("the commits are not the App's: %s", commits)
	}
	for _, secret := range append(app.Tokens(), keyLine) {
		if w.ModelSaw(secret) || strings.Contains(d.Output(), secret) {
			t.Fatal("a token or part of the key was shown")
		}
	}
}

func TestAppKeyFromTheEnvironment(t *testing.T) {
	t.Parallel()
	w := e2e.New(t, e2e.Options{})
	app := e2e.Must(w.GitHub.AddApp(githubtest.AppConfig{Slug: "kiln-agent"}))(t)
	app.Install(w.Repo)
	w.Configure(fmt.Sprintf("github: {app: {id: %d}}", app.ID()))
	for value, want := range map[string]string{"": "GITHUB_APP_PRIVATE_KEY is not set", "app.pem": "not an RSA key"} {
		w.Env = append(w.Env, "GITHUB_APP_PRIVATE_KEY="+value)
		if output, status := w.Exec("run"); status == 0 || !strings.Contains(output, want) {
			t.Errorf("with %q: status %d, %s", value, status, output)
		}
	}
	w.Env = append(w.Env, "GITHUB_APP_PRIVATE_KEY="+strings.ReplaceAll(string(app.PrivateKey()), "\n", `\n`))
	if w.Run().Stop(); len(app.Tokens()) != 1 {
		t.Errorf("%d tokens were issued, want one", len(app.Tokens()))
	}
}
