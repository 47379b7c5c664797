package acp_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/ticket"
)

func TestAnAgentHasItsLessonsToolsAndTimer(t *testing.T) {
	r := newRig(t, "")
	a := ticket.Assignment{
		Ticket: "T1", Turn: 1, Memory: "- m1: Use table tests.",
		Mandate: policy.Mandate{Strength: policy.Explicit, Request: `do:tool remember {"quote":"Use tabs."}
do:tool recall {"query":"kiln"}
do:tool report {"status":"waiting","after":"2h"}`},
	}
	r.succeeds(r.executor().Run(t.Context(), a, r))
	inOrder(t, r.read("log"), "Use table tests.", "remember: the thread (error: false)", "recall: the thread (error: false)")
	if diff := cmp.Diff([]ticket.Report{{Status: ticket.Waiting, After: "2h"}}, r.reports); diff != "" {
		t.Error(diff)
	}
}
