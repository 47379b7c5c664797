package policy

import (
	"cmp"
	"slices"

	"github.com/superagent/superagent/source"
)

// Standing is what the Policy makes of a sender.
type Standing string

// The standings.
const (
	Listed    Standing = "listed person"
	Unlisted  Standing = "unlisted person"
	ListedBot Standing = "listed bot"
	OtherBot  Standing = "unlisted bot"
	Checks    Standing = "CI"
	Deleted   Standing = "deleted account"
	Itself    Standing = "the agent itself"
)

// IsPerson reports whether the sender is a person, listed or not.
func (s Standing) IsPerson() bool { return s == Listed || s == Unlisted }

// IsBot reports whether the sender is a bot, listed or not.
func (s Standing) IsBot() bool { return s == ListedBot || s == OtherBot }

// Standing places an actor of the named Source.
func (p Policy) Standing(sourceName string, who source.Actor) Standing {
	a := p.Sources[sourceName]
	kind := cmp.Or(who.Kind, source.Person)
	switch {
	case kind == source.Agent, who.Own && (kind != source.Person || !a.has(a.Allow, who)):
		return Itself
	case kind == source.CI:
		return Checks
	case kind == source.Ghost, who.ID == "":
		return Deleted
	case a.has(a.Bots, who):
		return ListedBot
	case kind != source.Person, a.has(a.ReviewBots, who):
		return OtherBot
	case a.has(a.Allow, who):
		return Listed
	}
	return Unlisted
}

// Verdict is the gate's answer.
type Verdict struct {
	// Strength is Ignore when the Trigger is not admitted.
	Strength Strength
	Standing Standing
	// Reason says why, for the operator.
	Reason string
}

// Admitted reports whether the Trigger may be assessed.
func (v Verdict) Admitted() bool { return v.Strength == Inferred || v.Strength == Explicit }

// Gate decides whether a Trigger may be assessed, and at what strength. It
// reads no text.
func (p Policy) Gate(t source.Trigger) Verdict {
	v := Verdict{Strength: Ignore, Standing: p.Standing(t.Thread.Source, t.Actor)}
	access, listening := p.Sources[t.Thread.Source]
	scope := cmp.Or(t.Scope, source.ScopeDefault)
	row := access.Admission[scope].withDefaults()
	cell := func(s Strength, who, name string) {
		v.Strength, v.Reason = s, who+" ("+scope+"."+name+" is "+string(s)+")"
	}
	switch {
	case !listening:
		v.Reason = "the policy has no entry for the source " + t.Thread.Source
	case v.Standing == Listed && t.Addressed:
		v.Strength, v.Reason = Explicit, "a listed person addressed the agent"
	case v.Standing == Listed:
		cell(row.ListedUnaddressed, "a listed person did not address the agent", "listed_unaddressed")
	case v.Standing == Unlisted && t.Addressed:
		cell(row.UnlistedAddressed, "the sender is not on the allow list", "unlisted_addressed")
	case v.Standing == Unlisted, v.Standing == Checks:
		cell(row.UnlistedUnaddressed, "the sender is not on the allow list and did not address the agent", "unlisted_unaddressed")
	case v.Standing == ListedBot:
		v.Strength, v.Reason = Inferred, "the sender is a listed bot"
	default:
		v.Reason = "never admitted: " + string(v.Standing)
	}
	if v.Strength == Inferred {
		switch {
		case p.EffectiveMode() == Off:
			v.Strength, v.Reason = Ignore, v.Reason+", but the mode is off"
		case !slices.ContainsFunc(p.Rules, func(r Rule) bool { return !r.Disabled }):
			v.Strength, v.Reason = Ignore, v.Reason+", but no rule is enabled"
		}
	}
	return v
}

// Wakes reports whether a person's message wakes the worker of a ticket on its
// Thread.
func (p Policy) Wakes(t source.Trigger) bool {
	switch p.Standing(t.Thread.Source, t.Actor) {
	case Listed:
		return true
	case Unlisted:
		return t.Actor.Member || p.Followups == Anyone
	default:
		return false
	}
}
