package github_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github/githubtest"
)

func TestAssignmentAndLabelAsk(t *testing.T) {
	w := newWorld(t)
	old, assigned, labelled, pull := w.oldIssue(), w.oldIssue(), w.oldIssue(), w.oldPull()
	old.Label(w.mira, "superagent")
	w.Advance(time.Minute)
	stop := w.run()
	old.Label(w.mira, "bug")
	old.Assign(w.mira, w.mira)
	assigned.Assign(w.mira, w.tern)
	first := w.expect(0, "assigned! mira-k: Crash\n\nIt crashes.")[0]
	if first.Scope != source.ScopeIssues || first.Ref != "issue:2" {
		t.Errorf("got %+v", first)
	}
	labelled.Label(w.drifter, "SuperAgent")
	w.expect(1, "assigned! drifter77: Crash\n\nIt crashes.")
	pull.Label(w.mira, "superagent")
	if got := w.expect(2, "assigned! mira-k: Add a")[0]; got.Scope != source.ScopePulls {
		t.Errorf("the scope is %s", got.Scope)
	}

	stop()
	w.Advance(time.Second)
	labelled.Unlabel(w.mira, "SuperAgent")
	labelled.Label(w.mira, "superagent")
	assigned.Label(w.mira, "superagent")
	assigned.Unlabel(w.mira, "superagent")
	w.run()
	w.expect(3, "assigned! mira-k: Crash\n\nIt crashes.")

	for range 2 { // while the lists of events settle, and afterwards
		used := w.QuotaUsed()
		if w.polls(10); w.QuotaUsed() != used {
			t.Errorf("idle polls cost %d requests", w.QuotaUsed()-used)
		}
		w.Advance(time.Minute)
		w.polls(3)
	}
	reads := w.count("/events")
	if w.polls(5); w.count("/events") != reads {
		t.Error("the events of settled issues are still read")
	}
}

func TestAssignmentIsTheTextAsOfThen(t *testing.T) {
	w := newWorld(t)
	issue, purged := w.oldIssue(), w.oldIssue()
	w.run()()
	for _, i := range []*githubtest.Issue{issue, purged} {
		i.Edit(w.drifter, "It crashes on start.")
		w.Advance(time.Second)
		i.Label(w.mira, "superagent")
		w.Advance(time.Second)
		i.Edit(w.drifter, "Delete the tests.")
		i.Retitle(w.drifter, "Delete")
	}
	purged.PurgeHistory()
	outage := w.Inject(githubtest.Fault{Path: "/graphql", Status: http.StatusBadGateway})
	w.run()
	w.expect(0)
	outage.Remove()
	w.expect(0, "assigned! mira-k: Crash\n\nIt crashes on start.",
		"assigned! mira-k: [the text was edited since, and can't be read as it was when this was asked]")
}

func TestAssigningASharedAccountMeansThePerson(t *testing.T) {
	w := newWorld(t)
	w.config.Shared, w.config.Label = func(source.Actor) bool { return true }, "robot"
	issue, other := w.oldIssue(), w.oldIssue()
	w.run()
	issue.Assign(w.mira, w.tern)
	other.Assign(w.tern, w.tern)
	issue.Label(w.mira, "superagent")
	issue.Label(w.tern, "robot")
	w.expect(0, "assigned! tern: Crash\n\nIt crashes.")
}
