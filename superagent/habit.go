package superagent

import (
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// A repository's deliver.Habit is stored as the Setting habitPrefix+name: when
// marking a draft ready last started a check there, or habitNever.
const (
	habitPrefix = "ready "
	habitNever  = "never"
	// habitLife is how long one such check is remembered. It may run only for
	// some paths, so a pull request without it proves nothing.
	habitLife = 30 * day
)

// habit returns what the host has seen of a repository's CI.
func (x *tx) habit(repository string) deliver.Habit {
	seen := x.e.agenda.setting(habitPrefix + repository)
	switch last, err := time.Parse(time.RFC3339, seen); {
	case seen == habitNever:
		return deliver.RunsOnDrafts
	case err == nil && x.now.Sub(last) < habitLife:
		return deliver.WaitsForReady
	}
	return deliver.Untried
}

// learnHabit notes whether marking the ticket's draft ready has started checks,
// once they have or their time is up.
func (x *tx) learnHabit(t *ticket.Ticket, ci deliver.CI) {
	w := &t.Work
	keep := func(seen string) {
		x.change.Settings = append(x.change.Settings, store.Setting{Key: habitPrefix + t.Repository, Value: seen})
	}
	switch {
	case w.Marked.IsZero():
		return
	case ci.StartedSince(w.Checks):
		keep(x.now.Format(time.RFC3339))
	case x.now.Sub(w.Marked) < x.e.cfg.Timing.ChecksAppear:
		return
	case len(w.Checks) > 0 && x.habit(t.Repository) == deliver.Untried:
		keep(habitNever)
	}
	w.Marked = time.Time{}
}
