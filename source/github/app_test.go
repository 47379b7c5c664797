package github_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
)

func TestAppWorksInEachInstallation(t *testing.T) {
	w := newWorld(t)
	w.SetTime(time.Now()) // tokens are renewed by the local clock
	app := must(w.AddApp(githubtest.AppConfig{Slug: "kiln-agent"}))
	var issues []*githubtest.Issue
	w.config.Repositories = []string{"acme/bare", "acme/a", "acme/b", "other/c"}
	for i, name := range w.config.Repositories {
		repo := must(w.CreateRepo(githubtest.RepoConfig{Name: name, Private: true, Writers: []*githubtest.User{w.mira}}))
		if i > 0 {
			app.Install(repo)
			issues = append(issues, repo.OpenIssue(w.mira, "Crash", ""))
		}
	}
	w.Advance(time.Minute)
	told := make(chan string, 100)
	w.config.Client = w.client(github.ClientConfig{APIURL: w.EnterpriseURL(), App: &github.AppConfig{
		ID: app.ID(), PrivateKey: app.PrivateKey(), Repositories: w.config.Repositories, OnToken: func(token string) { told <- token },
	}})
	stop := w.run()
	ask := func() {
		for _, issue := range issues {
			var n int
			w.locked(func() { n = len(w.triggers) })
			issue.Label(w.mira, "superagent") // which needs GraphQL, whose path names no repository
			issue.Comment(w.mira, "@kiln-agent look")
			w.until("requests", func() bool { return len(w.triggers) == n+2 && w.triggers[n].Addressed && w.triggers[n+1].Addressed })
			issue.Unlabel(w.mira, "superagent")
		}
		w.Advance(time.Second)
	}
	if ask(); len(app.Tokens()) != 2 {
		t.Errorf("%d tokens were issued for two installations", len(app.Tokens()))
	}
	for _, token := range app.Tokens() {
		w.RevokeToken(token)
	}
	ask()
	stop()

	if err := w.health["acme/bare"]; err == nil || !strings.Contains(source.Explain(err), "Install the App on acme/bare") {
		t.Errorf("without an installation: %v", err)
	}
	self := must(w.config.Client.Self(t.Context()))
	if self.Kind != source.Bot || !strings.HasPrefix(self.Email, fmt.Sprint(app.Bot().ID(), "+kiln-agent[bot]@users.noreply.")) {
		t.Errorf("the App is %+v", self)
	}
	close(told)
	var known []string
	for token := range told {
		known = append(known, token)
	}
	for _, x := range w.Requests() {
		if token := strings.TrimPrefix(x.RequestHeader.Get("Authorization"), "Bearer "); strings.HasPrefix(token, "ghs_") && !slices.Contains(known, token) {
			t.Fatal("a token was used that OnToken was not given")
		}
	}
}

func TestAppWithWrongCredentials(t *testing.T) {
	w := newWorld(t)
	app := must(w.AddApp(githubtest.AppConfig{Slug: "kiln-agent"}))
	cfg := github.AppConfig{ID: app.ID() + 1, PrivateKey: app.PrivateKey(), Repositories: w.config.Repositories}
	w.config.Client = w.client(github.ClientConfig{App: &cfg})
	if err := w.source().Run(t.Context(), "", w); !source.IsPermanent(err) || !strings.Contains(source.Explain(err), "id and private key") {
		t.Errorf("with another App's id: %v", err)
	}
	cfg.PrivateKey = cfg.PrivateKey[:200]
	if _, err := github.NewClient(github.ClientConfig{App: &cfg}); err == nil || !strings.Contains(source.Explain(err), ".pem") {
		t.Errorf("with part of a key: %v", err)
	}
}
