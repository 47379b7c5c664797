package life

import (
	"slices"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Directed names the Thread that hears from a scheduled run, whose own is mute.
type Directed struct{ To source.Thread }

func (e Directed) apply(s *step) error {
	s.asker().Owed = nothing
	s.subscribe(e.To, false).owe(nextResult)
	s.Asker = e.To.Key()
	return nil
}

// Outdated says that an ended run's schedule has begun another. A word on the
// Thread that they report to is then for that one, and resumes no earlier run.
type Outdated struct{}

func (Outdated) apply(s *step) error {
	s.Threads = slices.DeleteFunc(s.Threads, func(t thread) bool {
		return t.key() != s.Mandate.Thread.Key() && t.key() != s.Branch.Pull.Thread.Key()
	})
	s.Asker = ""
	return nil
}

// emptyRun reports whether a Report is that of a scheduled run with nothing to show or say.
func (r *record) emptyRun(e Reported) bool {
	return r.Mandate.Schedule != "" && e.Status == ticket.Ready && e.Message == "" && e.Commit == "" && r.Branch.Phase.Name == ""
}
