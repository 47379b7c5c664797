package deliver_test

import (
	"testing"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
)

func TestJudge(t *testing.T) {
	checks := func(states ...deliver.CheckState) (c deliver.CI) {
		for _, s := range states {
			c.Checks = append(c.Checks, deliver.Check{State: s})
		}
		return c
	}
	tests := []struct {
		ci            deliver.CI
		waited, grace time.Duration
		want          deliver.Outlook
	}{
		{checks(), 0, 0, deliver.Green},
		{checks(), 59 * time.Second, time.Minute, deliver.Wait},
		{checks(), time.Minute, time.Minute, deliver.Green},
		{checks(deliver.CheckPassed, deliver.CheckSkipped), 0, 0, deliver.Green},
		{checks(deliver.CheckPending, deliver.CheckFailed), 0, time.Minute, deliver.Red},
		{checks(deliver.CheckPassed, deliver.CheckPending), 59 * time.Minute, 0, deliver.Wait},
		{checks(deliver.CheckPending), time.Hour, 0, deliver.Hung},
		{checks(deliver.CheckPending, deliver.CheckApproval), 0, 0, deliver.NeedsApproval},
	}
	for _, tt := range tests {
		if got := tt.ci.Judge(tt.waited, tt.grace); got != tt.want {
			t.Errorf("%+v after %s: got %s, want %s", tt.ci.Checks, tt.waited, got, tt.want)
		}
	}
}

func TestMissingAndSkipsDrafts(t *testing.T) {
	lint, test := deliver.Check{Name: "lint", State: deliver.CheckPassed}, deliver.Check{Name: "test", State: deliver.CheckSkipped}
	tests := []struct {
		ci             deliver.CI
		missing, skips bool
	}{
		{deliver.CI{}, false, false},
		{deliver.CI{Workflows: true}, true, true},
		{deliver.CI{Checks: []deliver.Check{lint}, Earlier: []string{"lint", "test"}}, true, true},
		{deliver.CI{Checks: []deliver.Check{lint}, Base: []deliver.Check{lint, test}}, true, true},
		{deliver.CI{Workflows: true, Checks: []deliver.Check{lint}, Base: []deliver.Check{lint}}, false, false},
		{deliver.CI{Workflows: true, Checks: []deliver.Check{lint, test}}, false, true},
		{deliver.CI{Workflows: true, OnReady: true, Checks: []deliver.Check{lint}}, false, true},
	}
	for _, tt := range tests {
		if tt.ci.Missing() != tt.missing || tt.ci.SkipsDrafts(deliver.RunsOnDrafts) != tt.skips {
			t.Errorf("%+v: missing %v, skips drafts %v", tt.ci, tt.ci.Missing(), tt.ci.SkipsDrafts(deliver.RunsOnDrafts))
		}
	}
	none, some := deliver.CI{}, deliver.CI{Checks: []deliver.Check{lint}}
	if none.SkipsDrafts(deliver.Untried) || !some.SkipsDrafts(deliver.Untried) || !none.SkipsDrafts(deliver.WaitsForReady) {
		t.Error("the repository's habit is not heeded")
	}
}

func TestMayMerge(t *testing.T) {
	mergeable := func() deliver.Merge {
		return deliver.Merge{
			Pull: deliver.Pull{State: deliver.PullOpen, Thread: source.Thread{Author: "agent"}}, Own: true, Tree: "t", Lines: 199,
			Reviews: []deliver.Review{{Reviewer: source.Actor{ID: "1", Kind: source.Person}, Approved: true, Write: true, Tree: "t"}},
		}
	}
	if err := deliver.MayMerge(mergeable()); err != nil {
		t.Fatal(err)
	}
	for name, spoil := range map[string]func(*deliver.Merge){
		"200 lines":        func(m *deliver.Merge) { m.Lines = 200 },
		"a person's":       func(m *deliver.Merge) { m.Own = false },
		"a draft":          func(m *deliver.Merge) { m.Pull.Draft = true },
		"no approval":      func(m *deliver.Merge) { m.Reviews = nil },
		"two required":     func(m *deliver.Merge) { m.Required = 2 },
		"an older tree":    func(m *deliver.Merge) { m.Reviews[0].Tree = "old" },
		"no write access":  func(m *deliver.Merge) { m.Reviews[0].Write = false },
		"a bot's approval": func(m *deliver.Merge) { m.Reviews[0].Reviewer.Kind = source.Bot },
		"changes requested": func(m *deliver.Merge) {
			m.Reviews = append(m.Reviews, deliver.Review{Reviewer: source.Actor{ID: "2", Kind: source.Person}, Write: true})
		},
	} {
		m := mergeable()
		if spoil(&m); deliver.MayMerge(m) == nil {
			t.Errorf("%s may merge", name)
		}
	}
}
