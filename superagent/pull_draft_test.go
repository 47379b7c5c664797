package superagent_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/superagent/superagent/source/github/githubtest"
	"github.com/superagent/superagent/ticket"
)

func TestPullIsAnnouncedAsADraftWithoutGraphQL(t *testing.T) {
	w := pullStart(t, pullOptions{})
	w.hub.Inject(githubtest.Fault{Path: "/graphql", Status: http.StatusNotImplemented})
	if _, pull := w.announced(); !pull.Draft() || !strings.Contains(w.timeline(), "stays a draft") {
		t.Errorf("draft %v after:\n%s", pull.Draft(), w.timeline())
	}
}

// green takes a new request to a draft whose one check passes, and returns once
// that is marked ready.
func (w *pullWorld) green(file string) (*githubtest.Issue, *githubtest.Pull) {
	w.t.Helper()
	issue := w.ask()
	w.do(pullCommit(file, "warm"), pullReady("It is warm now."))
	pull := w.checking(1)
	w.check(pull, "success")
	w.until("the draft to be marked ready", func() bool { return w.ticket().Work.Readied })
	return issue, pull
}

// outside reports as a CI service does that builds neither drafts nor the base.
func (w *pullWorld) outside(p *githubtest.Pull, state string) {
	w.t.Helper()
	pullOK(w.t, w.repo.SetStatus(p.HeadSHA(), githubtest.Status{Context: "pipeline", State: state, Description: "the glaze ran"}))
}

func (w *pullWorld) phase(want ticket.Phase) {
	w.t.Helper()
	if got := w.ticket().Work.Phase; got != want {
		w.t.Fatalf("the phase is %q, want %q\n%s", got, want, w.timeline())
	}
}

func TestPullWaitsForOutsideCIThatStartsOnlyOnReady(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true, fresh: true})
	issue, pull := w.green("heat.txt")
	w.phase(ticket.Confirming)
	w.outside(pull, "failure")
	w.do(pullCommit("heat.txt", "hot"), pullReady("Fixed."))
	w.check(w.checking(2), "success")
	w.looks()
	w.said(issue) // the check that failed has yet to appear again
	w.outside(pull, "success")
	w.rest(2, ticket.StageReview)
	w.said(issue, "It is warm now.")

	w.green("fuel.txt")
	w.phase(ticket.Confirming)
}

func TestPullWaitsAgainOnlyWhileReadyMayStartChecks(t *testing.T) {
	w := pullStart(t, pullOptions{ci: true, fresh: true})
	w.green("heat.txt")
	w.age(w.Config.Timing.ChecksAppear)
	w.rest(1, ticket.StageReview)

	_, pull := w.green("fuel.txt")
	w.phase(ticket.InReview)

	// The team adds such a service, and only one pull request is caught out.
	w.outside(pull, "success")
	w.until("the host to notice", func() bool { return w.ticket().Work.Marked.IsZero() })
	w.green("door.txt")
	w.phase(ticket.Confirming)
}
