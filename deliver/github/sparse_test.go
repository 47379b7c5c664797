package github_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
)

const checkRuns = "/repos/*/*/commits/*/check-runs"

func TestTokenThatCannotReadCheckRuns(t *testing.T) {
	w := newWorld(t, githubtest.RepoConfig{})
	p := w.open()
	w.Inject(githubtest.Forbidden().On("", checkRuns, 0))
	w.ok(w.repo.SetCheck(p.Head, githubtest.Check{Conclusion: "failure", Log: "FAIL TestKiln"}))
	checks := must(w.forge.Checks(t.Context(), "acme/kiln", p.Head))
	if len(checks) != 1 || checks[0].State != deliver.CheckFailed || !strings.Contains(must(w.forge.Log(t.Context(), "acme/kiln", checks[0], 999)), "FAIL TestKiln") {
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
