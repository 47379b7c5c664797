package github_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/github"
	"github.com/superagent/superagent/source"
	client "github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
)

const checkRuns = "/repos/*/*/commits/*/check-runs"

func TestTokenThatCannotReadCheckRuns(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	p := w.open()
	w.Inject(githubtest.Forbidden().On("", checkRuns, 0))
	w.ok(w.repo.SetCheck(p.Head, githubtest.Check{Conclusion: "failure", Log: "FAIL TestKiln"}))
	checks := must(w.forge.Checks(t.Context(), "acme/kiln", p.Head))
	if len(checks) != 2 || checks[0].State != deliver.CheckFailed || !strings.Contains(must(w.forge.Log(t.Context(), "acme/kiln", checks[0], 999)), "FAIL TestKiln") {
		t.Errorf("got %+v", checks)
	}
	w.ok(w.repo.SetCheck(p.Head, githubtest.Check{Conclusion: "success"}))
	if checks = must(w.forge.Checks(t.Context(), "acme/kiln", p.Head)); len(checks) != 1 || checks[0].State != deliver.CheckPassed {
		t.Errorf("got %+v", checks)
	}
}

func TestTokenThatCannotReadCIIsNotGreen(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	p := w.open()
	w.Inject(githubtest.Forbidden().On("", checkRuns, 0))
	w.Inject(githubtest.Forbidden().On("", "/repos/*/*/actions/runs", 0))
	if _, err := w.forge.Checks(t.Context(), "acme/kiln", p.Head); !source.IsPermanent(err) {
		t.Errorf("Checks = %v", err)
	}
}

func TestServerWithoutChecksOrGraphQL(t *testing.T) {
	for _, status := range []int{404, 501} {
		t.Run("", func(t *testing.T) {
			w := newWorld(t, githubtest.RepoConfig{})
			p := w.open()
			w.Inject(githubtest.Fault{Status: status}.On("", checkRuns, 1))
			if _, err := w.forge.Checks(t.Context(), "acme/kiln", p.Head); err == nil || source.IsPermanent(err) {
				t.Errorf("for one unknown commit, Checks = %v", err)
			}
			for _, path := range []string{checkRuns, "/repos/*/*/commits/*/status", "/repos/*/*/actions/runs", "/graphql"} {
				w.Inject(githubtest.Fault{Status: status, Path: path})
			}
			must(w.forge.Checks(t.Context(), "acme/kiln", p.Head))
			before := len(w.Requests())
			if checks := must(w.forge.Checks(t.Context(), "acme/kiln", p.Head)); len(checks) != 0 || len(w.Requests()) != before {
				t.Errorf("got %+v after %d more requests", checks, len(w.Requests())-before)
			}
			if err := w.forge.Ready(t.Context(), p, nil); !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("Ready = %v", err)
			}
		})
	}
}

// privateForge returns the Forge of a fine-grained token on a private repository.
func privateForge(t *testing.T, grants githubtest.Grants) (*world, *githubtest.Token, *github.Forge, string) {
	w := newWorld(t, githubtest.RepoConfig{Private: true})
	w.repo.Owner().AddMembers(w.tern)
	token := must(w.tern.FineGrainedToken(w.repo.Owner(), grants))
	c := must(client.NewClient(client.ClientConfig{APIURL: w.URL(), Token: token.String()}))
	return w, token, must(github.NewForge(github.ForgeConfig{Client: c})), w.open().Head
}

func TestCase35_GrantedPermissionWorksAtOnce(t *testing.T) {
	for _, order := range [][]string{{"actions", "statuses"}, {"statuses", "actions"}} {
		t.Run(order[0], func(t *testing.T) {
			w, token, forge, head := privateForge(t, nil)
			w.ok(w.repo.SetCheck(head, githubtest.Check{Conclusion: "failure"}))
			for _, permission := range order {
				_, err := forge.Checks(t.Context(), "acme/kiln", head)
				if f, _ := source.FaultOf(err); !f.Permanent || f.Fix != "Give the token Actions: read and Commit statuses: read." {
					t.Fatalf("without %s: %v, with the fix %q", permission, err, f.Fix)
				}
				w.ok(token.Grant(githubtest.Grants{permission: githubtest.Read}))
			}
			if checks := must(forge.Checks(t.Context(), "acme/kiln", head)); len(checks) != 2 || checks[0].State != deliver.CheckFailed {
				t.Errorf("got %+v", checks)
			}
		})
	}
}

func TestUnreadableCheckOfAnotherAppIsNotPassed(t *testing.T) {
	w, _, forge, head := privateForge(t, githubtest.Grants{"actions": githubtest.Read, "statuses": githubtest.Read, "pull_requests": githubtest.Read})
	w.ok(w.repo.SetCheck(head, githubtest.Check{Conclusion: "success"}))
	for _, c := range []struct {
		conclusion string
		want       deliver.Outlook
	}{{"", deliver.Wait}, {"failure", deliver.Red}, {"success", deliver.Green}} {
		w.ok(w.repo.SetCheck(head, githubtest.Check{App: "buildkite", Name: "build", Conclusion: c.conclusion}))
		ci := deliver.CI{Checks: must(forge.Checks(t.Context(), "acme/kiln", head))}
		if got := ci.Judge(0, 0); got != c.want {
			t.Errorf("with the conclusion %q: %s, from %+v", c.conclusion, got, ci.Checks)
		}
	}
	w.Inject(githubtest.Fault{Status: 502, Path: "/graphql"})
	if checks, err := forge.Checks(t.Context(), "acme/kiln", head); err == nil {
		t.Errorf("while the overall result can't be had: %+v", checks)
	}
}
