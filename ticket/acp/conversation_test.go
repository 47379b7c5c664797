package acp_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

func TestAnAgentReviewsAPullRequest(t *testing.T) {
	r := newRig(t, "")
	a := ticket.Assignment{Ticket: "T1", Turn: 1, Mandate: policy.Mandate{
		Strength: policy.Explicit, Thread: source.Thread{Pull: 7},
		Request: `do:tool review {"summary":"One fault.","approve":true,"findings":[{"path":"a","quote":"b","problem":"c"}]}`,
	}}
	r.succeeds(r.executor().Run(t.Context(), a, r))
	want := []ticket.Report{{Status: ticket.Reviewed, Message: "One fault.", Findings: []ticket.Finding{{Path: "a", Quote: "b", Problem: "c"}}}}
	if diff := cmp.Diff(want, r.reports); diff != "" {
		t.Error(diff)
	}
}

func TestASuccessorsSessionIsGivenItsMandate(t *testing.T) {
	r := newRig(t, "able")
	r.succeeds(r.run("do:say Shall I?"))
	for i := range r.entries {
		r.entries[i].Ticket = "T1"
	}
	a := ticket.Assignment{Ticket: "T2", Directory: "T1", Turn: 1, Mandate: policy.Mandate{Strength: policy.Explicit, Request: ready, Offer: "Shall I?"}}
	r.succeeds(r.executor().Run(t.Context(), a, r))
	inOrder(t, r.read("log"), "Ticket T1", "loaded session", "Ticket T2", "> Shall I?", "Accepted.")
}
