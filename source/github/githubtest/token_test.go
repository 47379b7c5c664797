package githubtest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/github/githubtest"
)

func TestEachKindOfToken(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	acme := w.repo.Owner()
	acme.AddMembers(w.tern)
	writers := []*githubtest.User{w.tern}
	vault := must(w.CreateRepo(githubtest.RepoConfig{Name: "acme/vault", Private: true, Writers: writers}))
	foreign := must(w.CreateRepo(githubtest.RepoConfig{Name: "mira-k/diary", Private: true, Writers: writers}))
	fine := func(grants githubtest.Grants, repos ...*githubtest.Repo) *githubtest.Token {
		return must(w.tern.FineGrainedToken(acme, grants, repos...))
	}
	all := githubtest.Grants{"issues": githubtest.Write, "actions": githubtest.Read}
	for title, c := range map[string]struct {
		token *githubtest.Token
		repo  *githubtest.Repo
		want  [4]int // reading issues, opening one, reading runs, reading check runs
	}{
		"repo":                 {w.tern.ClassicToken("repo"), foreign, [4]int{200, 201, 200, 200}},
		"public_repo, private": {w.tern.ClassicToken("public_repo"), vault, [4]int{404, 404, 404, 404}},
		"public_repo, public":  {w.tern.ClassicToken("public_repo"), w.repo, [4]int{200, 201, 200, 200}},
		"no scope":             {w.tern.ClassicToken(), w.repo, [4]int{200, 404, 200, 200}},
		"fine-grained":         {fine(all), vault, [4]int{200, 201, 200, 403}},
		"read only":            {fine(githubtest.Grants{"issues": githubtest.Read}), vault, [4]int{200, 403, 403, 403}},
		"another owner":        {fine(all), foreign, [4]int{404, 404, 404, 404}},
		"not selected, public": {fine(all, vault), w.repo, [4]int{200, 403, 200, 200}},
	} {
		gh := w.client(c.token.String())
		owner, name, _ := strings.Cut(c.repo.Name(), "/")
		equal(t, title, [4]int{
			status(gh.Issues.ListByRepo(w.ctx, owner, name, nil)),
			status(gh.Issues.Create(w.ctx, owner, name, &github.IssueRequest{Title: github.String("Hot")})),
			status(gh.Actions.ListRepositoryWorkflowRuns(w.ctx, owner, name, nil)),
			status(gh.Checks.ListCheckRunsForRef(w.ctx, owner, name, "main", nil)),
		}, c.want)
	}
	if _, err := w.tern.FineGrainedToken(w.mira, all); err == nil {
		t.Error("a collaborator made a token for someone else's repositories")
	}
	if fine(all).Grant(githubtest.Grants{"checks": githubtest.Read}) == nil {
		t.Error("a fine-grained token was given Checks")
	}
}

func TestSingleSignOn(t *testing.T) {
	w := newWorld(t, githubtest.Config{})
	acme := w.repo.Owner()
	acme.AddMembers(w.tern)
	acme.RequireSSO()
	token := w.tern.ClassicToken("repo")
	_, resp, _ := w.client(token.String()).Repositories.Get(w.ctx, owner, name)
	equal(t, "status", resp.StatusCode, http.StatusForbidden)
	challenge, _, _ := strings.Cut(resp.Header.Get("X-GitHub-SSO"), "?")
	equal(t, "challenge", challenge, "required; url="+w.URL()+"/orgs/acme/sso")
	equal(t, "scopes", resp.Header.Get("X-OAuth-Scopes"), "repo")
	token.Authorize(acme)
	equal(t, "authorized", status(w.client(token.String()).Repositories.Get(w.ctx, owner, name)), http.StatusOK)
}
