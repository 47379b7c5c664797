package superagent_test

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

const (
	glazeRepo   = "acme/glaze"
	glazeRecipe = "two parts feldspar"
	// findRecipe prints how many files of the ticket's directories hold the recipe.
	findRecipe = `echo "copies: $(grep -rl 'two parts felds.ar' .. | wc -l)"`
)

// withGlaze starts a world whose public repository has a private submodule.
func withGlaze(t *testing.T, config func(*superagent.Config)) (*pullWorld, *githubtest.Repo) {
	w := pullStart(t, pullOptions{config: config})
	glaze := pullMust(w.hub.CreateRepo(githubtest.RepoConfig{
		Name: glazeRepo, Private: true, Files: map[string]string{"recipe.txt": glazeRecipe + "\n"}, Writers: []*githubtest.User{w.tern, w.mira},
	}))(t)
	w.commit(w.mira, "main", ".gitmodules", "[submodule \"glaze\"]\n\tpath = glaze\n\turl = ../glaze.git")
	remote := pullMust(url.Parse(w.repo.CloneURL()))(t)
	remote.User = url.UserPassword("mira-k", w.mira.Token())
	dir := t.TempDir()
	pullGit(t, dir, "clone", "-q", remote.String(), ".")
	pullGit(t, dir, "update-index", "--add", "--cacheinfo", "160000,"+glaze.Head("main")+",glaze")
	pullGit(t, dir, "commit", "-qm", "Add the glaze")
	pullGit(t, dir, "push", "-q")
	return w, glaze
}

func TestAPublicRepositoryGetsNoPrivateSubmodule(t *testing.T) {
	w, glaze := withGlaze(t, func(c *superagent.Config) {
		c.Repositories = append(c.Repositories, superagent.Repository{Name: glazeRepo})
	})
	link := glaze.OpenIssue(w.mira, "The recipe", glazeRecipe).URL()
	w.ask()
	w.do(llmtest.Shell(findRecipe), llmtest.Call("read_thread", llmtest.Args{"link": link}), llmtest.Report("ready", "I can't."))
	w.rest(1, ticket.StageEnded)
	for _, want := range []string{"copies: 0", "only if the operator names that in repositories[].read", link + ": it is outside"} {
		w.reads(want)
	}
	if w.saw(glazeRecipe) {
		t.Error("the worker read the recipe")
	}
}

func TestCase64_ReadOpensARepositoryButNeverToAFork(t *testing.T) {
	w, glaze := withGlaze(t, func(c *superagent.Config) { c.Repositories[0].Read = []string{glazeRepo} })
	glaze.OpenIssue(w.mira, "It crazes", "On cooling.")
	readIssue := llmtest.Call("read_thread", llmtest.Args{"link": glazeRepo + "#1"})

	w.forkPull(w.drifter, "mine", "test.sh", true).Comment(w.mira, "@tern run the tests")
	w.do(llmtest.Shell(findRecipe), readIssue, llmtest.Report("ready", "They pass."))
	w.rest(1, ticket.StageEnded)
	for _, want := range []string{"copies: 0", "gets no private submodule", "acme/glaze#1 couldn't be read: it is private"} {
		w.reads(want)
	}
	if w.saw("On cooling.") {
		t.Error("the fork's worker read the private issue")
	}

	w.ask()
	w.do(llmtest.Shell(findRecipe), readIssue, llmtest.Report("ready", "It is the glaze."))
	for _, want := range []string{"copies: 2", "On cooling.", "The repository acme/glaze is yours to read"} {
		w.reads(want)
	}
}

func TestCase67_WhatAChatReaches(t *testing.T) {
	var shown []eval.Candidate
	router := eval.EvaluatorFunc(func(_ context.Context, c eval.Candidate) (eval.Assessment, error) {
		shown = append(shown, c)
		name := strings.TrimPrefix(c.Last().Text, "fix ")
		return eval.Assessment{Decision: eval.Accept, Title: "Secret plans for " + name, Repository: name}, nil
	})
	worldTest(t, worldOptions{config: func(c *superagent.Config) {
		c.Evaluator = router
		c.Repositories = append(c.Repositories,
			superagent.Repository{Name: "vault", URL: "https://git.example/vault.git", Private: true},
			superagent.Repository{Name: "ledger", URL: "/srv/ledger.git"},
			superagent.Repository{Name: "site", URL: "git@git.example:site.git"})
	}}, func(t *testing.T, w *world) {
		for i, tt := range []struct {
			scope, paired, asks string
			reaches             []string
		}{
			{"team", "", "vault", []string{"vault", "ledger"}},
			{source.ScopeDirect, "", "site", []string{"vault", "ledger"}},
			{"team", "ledger", "vault", []string{"ledger"}},
			{"team", "site", "site", []string{"site"}},
			{source.ScopeOtherChats, "", "vault", nil},
		} {
			m := st.Mention(fmt.Sprint(i), st.Asker, "fix "+tt.asks)
			m.Scope = tt.scope
			m.Thread.Chat = fmt.Sprint("chat ", i)
			m.Thread.Repository = tt.paired
			accepted := w.Decide(m).Fate == store.Accepted
			c := shown[len(shown)-1]
			if !slices.Equal(c.Repositories, tt.reaches) || accepted != slices.Contains(tt.reaches, tt.asks) {
				t.Errorf("%+v: the router was shown %q, and accepted is %v", tt, c.Repositories, accepted)
			}
			if len(c.Tickets) > 0 {
				t.Errorf("%+v: the router was shown %+v", tt, c.Tickets)
			}
		}
	})
}
