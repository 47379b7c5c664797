package life

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// StragglerPatience is how long an announcement waits, once all else is green,
// for checks that aren't required and that the base branch doesn't have.
const StragglerPatience = 10 * time.Minute

// Evidence is what the host has read of a pull request's checks.
type Evidence struct {
	CI deliver.CI
	// Required names the checks that the base branch's rules ask for, and Ignored
	// has the team's patterns for those that hold nothing up.
	Required, Ignored []string
}

// Judgement is what the checks amount to.
type Judgement struct {
	// CI has only the checks that count towards the Outlook.
	CI      deliver.CI
	Outlook deliver.Outlook
	// Straggling reports that nothing but stragglers is left to wait for.
	Straggling bool
	// Spotless reports that no check was left out to get there.
	Spotless bool
	// OnBase names the checks that fail here and on the base branch.
	OnBase []string
	// Unfinished, Gates and Unseen name the checks that haven't ended or begun,
	// the gates that failed, and what could not be read.
	Unfinished, Gates, Unseen []string
}

// Judge sorts the checks on the branch's head into those that hold the
// announcement, those that it has to name, and the rest.
func (s *State) Judge(e Evidence, now time.Time, t Timing) Judgement {
	b := s.record.Branch
	j := e.sort(b.Pull.FailOnBase)
	for _, name := range e.Required {
		if !has(e.CI.Checks, name) && !e.holdsNothing(deliver.Check{Name: name}) && len(j.Unseen) == 0 {
			j.Unfinished = append(j.Unfinished, name)
		}
	}
	waited := now.Sub(b.Phase.Since)
	var grace time.Duration
	if b.Phase.Name == ticket.Confirming || b.Phase.Name == ticket.Checking && (j.CI.Missing() || len(j.Unfinished) > 0) {
		grace = t.ChecksAppear
	}

	rest := j.CI
	rest.Checks = slices.DeleteFunc(slices.Clone(rest.Checks), e.straggles)
	j.Straggling = len(rest.Checks) < len(j.CI.Checks) && len(rest.In(deliver.CheckPassed)) > 0 && rest.Judge(0, 0) == deliver.Green
	if since := b.Phase.Straggling; j.Straggling && !since.IsZero() && now.Sub(since) >= StragglerPatience {
		j.Unfinished = append(j.Unfinished, namesOf(j.CI.In(deliver.CheckPending))...)
		j.CI = rest
	}

	j.Outlook = j.CI.Judge(waited, grace)
	if j.Outlook == deliver.Red && b.Phase.Edited && waited < t.ChecksAppear {
		j.Outlook = deliver.Wait // a check of the old title may be about to run again
	}
	j.Spotless = !slices.ContainsFunc(e.CI.Checks, func(c deliver.Check) bool { return !passed(c) })
	return j
}

// sort leaves out the checks that hold nothing up. told names those that the
// worker has heard to fail on the base too.
func (e Evidence) sort(told []string) Judgement {
	j := Judgement{CI: e.CI}
	j.CI.Checks = nil
	j.CI.Base = slices.DeleteFunc(slices.Clone(e.CI.Base), func(c deliver.Check) bool { return e.holdsNothing(c) || c.State == deliver.CheckUnseen })
	j.CI.Earlier = slices.DeleteFunc(slices.Clone(e.CI.Earlier), func(name string) bool { return has(e.CI.Checks, name) })
	base := deliver.CI{Checks: e.CI.Base}
	for _, c := range e.CI.Checks {
		failed := c.State == deliver.CheckFailed
		switch {
		case c.State == deliver.CheckUnseen:
			j.Unseen = append(j.Unseen, c.Name)
		case e.ignores(c.Name):
		case !passed(c) && pulls.IsGate(c):
			if c.State != deliver.CheckPending {
				j.Gates = append(j.Gates, c.Name)
			}
		case failed && slices.Contains(told, c.Name) && !has(base.In(deliver.CheckPassed), c.Name):
			j.OnBase = append(j.OnBase, c.Name)
		case failed && has(base.In(deliver.CheckFailed), c.Name):
			j.OnBase = append(j.OnBase, c.Name)
			j.CI.Checks = append(j.CI.Checks, c)
		default:
			j.CI.Checks = append(j.CI.Checks, c)
		}
	}
	j.CI.Base = slices.DeleteFunc(j.CI.Base, func(c deliver.Check) bool { return has(e.CI.Checks, c.Name) })
	return j
}

func (e Evidence) ignores(name string) bool {
	return slices.ContainsFunc(e.Ignored, func(pattern string) bool { return pulls.Named(pattern, name) })
}

func (e Evidence) holdsNothing(c deliver.Check) bool { return e.ignores(c.Name) || pulls.IsGate(c) }

// straggles reports whether a check that still runs may be a gate that the host doesn't know.
func (e Evidence) straggles(c deliver.Check) bool {
	return c.State == deliver.CheckPending && !slices.Contains(e.Required, c.Name) && !has(e.CI.Base, c.Name)
}

func passed(c deliver.Check) bool {
	return c.State == deliver.CheckPassed || c.State == deliver.CheckSkipped
}

func has(checks []deliver.Check, name string) bool {
	return slices.ContainsFunc(checks, func(c deliver.Check) bool { return c.Name == name })
}

func namesOf(checks []deliver.Check) (names []string) {
	for _, c := range checks {
		names = append(names, c.Name)
	}
	return names
}

func listed(names []string) string { return source.Clip(strings.Join(names, ", "), 200) }

func (j Judgement) names(state deliver.CheckState) string { return listed(namesOf(j.CI.In(state))) }

// caveat returns what an announcement must say, lest it imply that all checks passed.
func (j Judgement) caveat(words *Sentences) string {
	var sentences []string
	add := func(format string, names []string) {
		if len(names) > 0 {
			sentences = append(sentences, fmt.Sprintf(format, listed(names)))
		}
	}
	add(words.OnBase, j.OnBase)
	add(words.Unfinished, j.Unfinished)
	add(words.Gates, j.Gates)
	add(words.Unseen, j.Unseen)
	return strings.Join(sentences, " ")
}

// announce sends the result, with the host's caveat after the worker's words.
func (s *step) announce(m deliver.Message, caveat string) {
	first := len(s.effects)
	s.answer(m)
	for i, effect := range s.effects[first:] {
		if say, ok := effect.(Say); ok {
			say.Caveat = caveat
			s.effects[first+i] = say
		}
	}
}

// fixChecks sends failing checks to the worker. Those that fail on the base too
// go there once, and use up no fix.
func (s *step) fixChecks(e Looked) {
	b := &s.Branch
	failed := namesOf(e.CI.In(deliver.CheckFailed))
	own := slices.DeleteFunc(slices.Clone(failed), func(name string) bool { return slices.Contains(e.OnBase, name) })
	var text string
	if len(own) > 0 {
		b.Repair.Fixes++
		s.note("Checks failed (%s): fix %d of %d.", listed(failed), b.Repair.Fixes, deliver.MaxFixes)
		text = "Checks fail on your pull request. Fix them, commit and report ready, or report blocked if the cause is not your change. " +
			"A `title` or `body` in your report replaces the pull request's. "
	} else {
		s.note("Checks failed here and on %s (%s).", b.Base, listed(failed))
	}
	if len(own) < len(failed) {
		text += fmt.Sprintf("These checks fail on the base branch too: %q. Unless your change adds to that or was meant to cure it, leave them "+
			"and report ready: people will be told, and you won't be asked again. ", e.OnBase)
	}
	for _, name := range e.OnBase {
		b.Pull.FailOnBase = including(b.Pull.FailOnBase, name)
	}
	s.askForFix(text + "read_ci_logs has more of each log.\n\n" + e.Logs)
	b.Repair.Optional = len(own) == 0
}

// mayLeaveFix reports whether the worker was shown only failures that the base
// has too, so that whatever else it does, the pull request goes on.
func (r *record) mayLeaveFix() bool {
	return r.Branch.Phase.Name == ticket.Fixing && r.Branch.Repair.Optional
}
