package life

import (
	"cmp"

	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/policy"
)

// IssueClosed says how the issue that asked was closed. It may be repeated.
type IssueClosed struct{ pulls.Closure }

func (e IssueClosed) apply(s *step) error {
	if e.Time.Before(s.Mandate.Time) || !e.Time.After(s.IssueClosed) {
		return nil // whoever asked knew of it, or the worker does
	}
	s.IssueClosed = e.Time
	who := cmp.Or(e.By.String(), "someone")
	if e.NotPlanned && s.Policy.Standing(s.Mandate.Thread.Source, e.By) == policy.Listed {
		return Stopped{By: who + ", who closed the issue as not planned"}.apply(s)
	}
	how := "closed"
	if e.NotPlanned {
		how = "closed as not planned"
	}
	s.note("The issue was %s by %s.", how, who)
	s.inform("The issue that asked was " + how + " by " + code(who) + ". Check whether your work is still wanted, and report dropped if it isn't.")
	return nil
}
