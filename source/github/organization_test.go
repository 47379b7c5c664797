package github_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
)

func TestAnAppWatchesAllThatItIsInstalledOn(t *testing.T) {
	w := newWorld(t)
	w.SetTime(time.Now()) // tokens are renewed by the local clock
	app := must(w.AddApp(githubtest.AppConfig{Slug: "kiln-agent"}))
	var repos []*githubtest.Repo
	for _, owner := range []string{"glazeworks", "mira-k"} {
		for i := range 7 {
			repos = append(repos, must(w.CreateRepo(githubtest.RepoConfig{Name: fmt.Sprint(owner, "/r", i), Empty: true, Private: true})))
		}
	}
	app.Install(repos...)
	repos[0].Archive()
	w.config.Repositories = []string{"Glazeworks/*", "mira-k/*"}
	client := w.client(github.ClientConfig{MaxWait: time.Second, App: &github.AppConfig{ID: app.ID(), PrivateKey: app.PrivateKey(), Repositories: w.config.Repositories}})
	w.config.Client = client
	hub := w.source()
	if err := hub.List(t.Context()); err != nil || len(hub.Repositories()) != 13 || !slices.Contains(hub.Repositories(), "Glazeworks/r1") {
		t.Fatalf("found %v: %v", hub.Repositories(), err)
	}
	private := must(client.Private(t.Context(), []github.Repo{{Owner: "glazeworks", Name: "r1"}, {Owner: "mira-k", Name: "r1"}, {Owner: "mira-k", Name: "gone"}}))
	if len(private) != 2 {
		t.Errorf("private: %v", private)
	}

	w.Inject(githubtest.Fault{Path: "/repos/glazeworks/*", Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}}})
	_, _, err := client.REST().Repositories.Get(t.Context(), "glazeworks", "r1")
	if fault, _ := source.FaultOf(github.Classify("", err)); fault.RetryAfter < time.Minute {
		t.Errorf("the limited installation: %v", err)
	}
	if _, _, err := client.REST().Repositories.Get(t.Context(), "mira-k", "r1"); err != nil {
		t.Errorf("the other one: %v", err)
	}
}
