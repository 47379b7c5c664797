package forgetest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/forgetest"
)

// gitHubFacts checks what the adapter relies on and GitHub doesn't document.
// Against githubtest, it only shows that the test server assumes the same.
func gitHubFacts(t *testing.T, h forgetest.Harness, agent forgetest.Account) {
	remote := must(h.Forge.Remote(t.Context(), h.Repository))(t)
	base, branch, _ := forgetest.NewClone(t, remote).Propose("facts.txt")
	pull := must(h.Forge.Open(t.Context(), deliver.Proposal{Repository: h.Repository, Branch: branch, Base: base, Title: "Facts", Key: "facts"}))(t)
	defer func() { must(0, h.Forge.Close(t.Context(), pull))(t) }()
	number := pull.Thread.Pull
	updated := func(t *testing.T) time.Time {
		var issue struct {
			UpdatedAt time.Time `json:"updated_at"`
		}
		agent.Do(t, http.MethodGet, fmt.Sprint("/issues/", number), nil, &issue)
		return issue.UpdatedAt
	}
	// moves fails unless act moves the pull request in the feed of issues.
	moves := func(t *testing.T, act func()) {
		h.NextSecond()
		before := updated(t)
		h.NextSecond()
		act()
		for range 10 {
			if updated(t).After(before) {
				return
			}
			h.NextSecond()
		}
		t.Errorf("updated_at stayed at %s, so polling would miss this", before)
	}

	t.Run("ASubmittedReviewMovesItsPullRequest", func(t *testing.T) {
		moves(t, func() { h.Asker.Review(t, number, "A summary.", "facts.txt", 1, "A finding.") })
	})
	t.Run("SoDoesOneThatWasPending", func(t *testing.T) {
		var draft struct{ ID int64 }
		path := fmt.Sprintf("/pulls/%d/reviews", number)
		agent.Do(t, http.MethodPost, path, forgetest.JSON{"comments": []forgetest.JSON{{"path": "facts.txt", "line": 2, "body": "A draft."}}}, &draft)
		moves(t, func() {
			if b, ok := h.Asker.(backstage); ok {
				b.submit(number)
				return
			}
			agent.Do(t, http.MethodPost, fmt.Sprintf("%s/%d/events", path, draft.ID), forgetest.JSON{"event": "COMMENT"}, nil)
		})
	})
	t.Run("EventsNameTheirActor", func(t *testing.T) {
		moves(t, func() { h.Asker.Label(t, number, "facts") })
		type event struct {
			Event string
			Actor struct{ Login string }
		}
		var events []event
		agent.Do(t, http.MethodGet, fmt.Sprintf("/issues/%d/events", number), nil, &events)
		if !slices.ContainsFunc(events, func(e event) bool { return e.Event == "labeled" && e.Actor.Login == h.Asker.Login(t) }) {
			t.Errorf("the events are %+v", events)
		}
	})
	t.Run("NobodyElseCanBeGhost", func(t *testing.T) {
		if _, ok := h.Asker.(backstage); ok {
			t.Skip("only github.com can show this")
		}
		var ghost struct{ Name string }
		must(0, agent.Try(t.Context(), http.MethodGet, "/users/ghost", nil, &ghost))(t)
		if !strings.EqualFold(ghost.Name, "Deleted user") {
			t.Errorf("the account ghost is %q", ghost.Name)
		}
	})
	t.Run("WorkflowsNeedTheirScope", func(t *testing.T) {
		req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, agent.API+"/user", nil))(t)
		req.Header.Set("Authorization", "Bearer "+agent.Token)
		resp := must(http.DefaultClient.Do(req))(t) //nolint:bodyclose // on the next line
		defer resp.Body.Close()
		scopes := resp.Header.Get("X-OAuth-Scopes")
		if scopes == "" {
			t.Skip("this needs a classic token")
		}
		clone := forgetest.NewClone(t, remote)
		clone.Commit(".github/workflows/forgetest.yml", "on: workflow_dispatch\njobs: {idle: {runs-on: ubuntu-latest, steps: [{run: 'true'}]}}\n")
		_, err := clone.Try("push", "origin", "HEAD:refs/heads/"+branch+"-workflow")
		if (err == nil) != strings.Contains(scopes, "workflow") {
			t.Errorf("with the scopes %q, the push gave %v", scopes, err)
		}
	})
}
