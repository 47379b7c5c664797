package githubtest_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/source/github/githubtest/contract"
)

var (
	servedMu sync.Mutex
	served   []githubtest.Exchange
)

// TestMain fails a full run that left a route untried, and so unchecked against the contract.
func TestMain(m *testing.M) {
	code := m.Run()
	partial := false
	flag.Visit(func(f *flag.Flag) {
		partial = partial || f.Name == "test.run" || f.Name == "test.skip" || f.Name == "test.list"
	})
	if routes := githubtest.UnservedRoutes(served); code == 0 && !partial && len(routes) > 0 {
		fmt.Println("no test reaches:", strings.Join(routes, ", "))
		code = 1
	}
	os.Exit(code)
}

const owner, name = "acme", "kiln"

var start = time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)

// world is a server at a stopped clock, with one repository that tern and mira write to.
type world struct {
	*githubtest.Server
	t                   *testing.T
	ctx                 context.Context
	repo                *githubtest.Repo
	tern, mira, drifter *githubtest.User
	gh                  *github.Client // acts as tern
}

func newWorld(t *testing.T, cfg githubtest.Config) *world {
	t.Helper()
	w := newUncheckedWorld(t, cfg)
	contract.Watch(t, w.Server)
	t.Cleanup(func() {
		servedMu.Lock()
		defer servedMu.Unlock()
		served = append(served, w.Requests()...)
	})
	return w
}

// newUncheckedWorld is for tests that break the contract on purpose.
func newUncheckedWorld(t *testing.T, cfg githubtest.Config) *world {
	t.Helper()
	s := must(githubtest.New(cfg))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(func() {
		cancel()
		check(s.Close())
	})
	s.SetTime(start)
	w := &world{Server: s, t: t, ctx: ctx, tern: s.User("tern"), drifter: s.User("drifter77")}
	w.mira = must(s.AddUser(githubtest.UserConfig{Login: "mira-k", ID: 501}))
	w.repo = must(s.CreateRepo(githubtest.RepoConfig{
		Name: owner + "/" + name, Writers: []*githubtest.User{w.tern, w.mira},
		Files: map[string]string{"kiln.txt": "one\ntwo\n", ".github/workflows/ci.yml": "on: push\n"},
	}))
	w.gh = w.client(w.tern.Token())
	return w
}

func (w *world) client(token string) *github.Client {
	c := github.NewClient(&http.Client{Transport: &http.Transport{DisableKeepAlives: true}})
	if token != "" {
		c = c.WithAuthToken(token)
	}
	c.BaseURL = must(url.Parse(w.URL() + "/"))
	return c
}

// pull has tern change the second line of kiln.txt on a branch, and open a pull request.
func (w *world) pull(branch string) *githubtest.Pull {
	w.commit(w.tern, branch, "one\n"+branch+"\n")
	return must(w.repo.OpenPull(w.tern, githubtest.PullConfig{Title: "Fix", Head: branch}))
}

func (w *world) commit(author *githubtest.User, branch, content string) string {
	return must(w.repo.Commit(author, githubtest.Change{Branch: branch, Files: map[string]string{"kiln.txt": content}}))
}

// send makes a request that go-github has no method for.
func (w *world) send(method, path string, body, out any) (*github.Response, error) {
	return w.gh.Do(w.ctx, must(w.gh.NewRequest(method, path, body)), out)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func got[T any](v T, _ *github.Response, err error) T { return must(v, err) }

func status[T any](_ T, resp *github.Response, err error) int {
	if resp == nil {
		panic(errors.Join(errors.New("no response"), err))
	}
	return resp.StatusCode
}

func failed[T any](_ T, _ *github.Response, err error) error { return err }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one with %q", err, text)
	}
}

func pluck[T, U any](items []T, f func(T) U) (out []U) {
	for _, item := range items {
		out = append(out, f(item))
	}
	return out
}

func say(body string) *github.IssueComment { return &github.IssueComment{Body: &body} }
