package superagent_test

import (
	"testing"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/ticket"
)

// outside reports as a CI service does that builds neither drafts nor the base.
func (w *world) outside(state deliver.CheckState) {
	w.forge.SetCheck(w.pull().Head, "pipeline", state, "the glaze ran")
}

func TestPullWaitsForOutsideCIThatStartsOnlyOnReady(t *testing.T) {
	worldTest(t, worldOptions{ci: true, fresh: true}, func(t *testing.T, w *world) {
		issue, _ := w.green("heat.txt")
		w.phase(ticket.Confirming)
		w.outside(deliver.CheckFailed)
		w.do(commit("heat.txt", "hot"), ready("Fixed."))
		w.checking(2)
		w.check(deliver.CheckPassed)
		w.looks()
		w.said(issue) // the check that failed has yet to appear again
		w.outside(deliver.CheckPassed)
		w.rest(2, ticket.StageReview)
		w.said(issue, "It is warm now.")

		w.green("fuel.txt")
		w.phase(ticket.Confirming)
	})
}

func TestPullWaitsAgainOnlyWhileReadyMayStartChecks(t *testing.T) {
	worldTest(t, worldOptions{ci: true, fresh: true}, func(t *testing.T, w *world) {
		w.green("heat.txt")
		w.sleep(deliver.ChecksAppear)
		w.rest(1, ticket.StageReview)

		w.green("fuel.txt")
		w.phase(ticket.InReview)

		// The team adds such a service, and only one pull request is caught out.
		w.outside(deliver.CheckPassed)
		w.looks()
		w.green("door.txt")
		w.phase(ticket.Confirming)
	})
}
