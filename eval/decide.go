package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
)

// Limits on what an Assessment may ask for.
const (
	MaxParts     = 5
	MaxNoteWords = 30
	maxTitle     = 120
	maxReason    = 1000
)

// Decision is the host's ruling on a Candidate.
type Decision struct {
	Outcome  Outcome         `json:"outcome"`
	Strength policy.Strength `json:"strength"`
	// Gated reports that the gate refused, so no model was asked.
	Gated bool `json:"gated,omitempty"`
	// WouldAccept marks an Ignore that would have been an Accept in auto mode.
	WouldAccept bool `json:"would_accept,omitempty"`
	// Overruled reports that the host refused what the Assessment proposed.
	Overruled bool `json:"overruled,omitempty"`
	// Mandate is set for an Accept.
	Mandate *policy.Mandate `json:"mandate,omitempty"`
	// Parts has one entry for each ticket to open, or that would be opened.
	Parts []Part `json:"parts,omitempty"`
	// Elsewhere are the parts that belong in a repository which the Thread may not use.
	Elsewhere []Part `json:"elsewhere,omitempty"`
	// Tickets are those to attach to or to stop.
	Tickets []string `json:"tickets,omitempty"`
	// Rules names the enabled rules that matched.
	Rules []string `json:"rules,omitempty"`
	Note  string   `json:"note,omitempty"`
	// Reply is set only when the asker is to be answered.
	Reply  string `json:"reply,omitempty"`
	Reason string `json:"reason"`
	// Version is that of the Policy that was applied.
	Version string `json:"version"`
	Usage   Usage  `json:"usage"`
}

// Decide runs the gate, one assessment and the check. The Evaluator is not
// called for what the gate refuses. When it fails, the Decision is Unavailable
// and the error says why.
func Decide(ctx context.Context, p policy.Policy, e Evaluator, c Candidate) (Decision, error) {
	if len(c.Triggers) == 0 {
		return Decision{}, errors.New("eval: the candidate has no trigger")
	}
	c, refusal := Admit(p, c)
	if refusal != "" {
		return Decision{Outcome: Ignore, Strength: policy.Ignore, Gated: true, Reason: refusal, Version: p.Version()}, nil
	}
	a, err := e.Assess(ctx, c)
	if err == nil {
		err = a.Validate()
	}
	if err != nil {
		return Decision{Outcome: Unavailable, Strength: c.Strength, Reason: source.Explain(err), Version: p.Version(), Usage: a.Usage}, err
	}
	return Check(p, c, a), nil
}

// Admit passes a Candidate through the gate. It returns the Candidate with
// only its admitted Triggers, at the strength of the weakest and with the
// enabled rules, or the reason why none was admitted.
func Admit(p policy.Policy, c Candidate) (admitted Candidate, refusal string) {
	all := c.Triggers
	c.Triggers, c.Strength, c.Rules = nil, policy.Explicit, p.Enabled()
	refusal = "there is no trigger"
	for _, t := range all {
		t = t.Normalized(nil)
		switch v := p.Gate(t); {
		case c.StopOnly && v.Standing != policy.Listed:
			refusal = "only a listed person stops a ticket"
		case !c.StopOnly && !v.Admitted():
			refusal = v.Reason
		default:
			c.Triggers = append(c.Triggers, t)
			if v.Strength != policy.Explicit {
				c.Strength = policy.Inferred
			}
		}
	}
	if len(c.Triggers) > 0 {
		refusal = ""
	}
	return c, refusal
}

// Validate reports an Assessment whose decision a model can't give.
func (a Assessment) Validate() error {
	if !slices.Contains([]Outcome{Accept, Attach, Stop, Ignore}, a.Decision) {
		return fmt.Errorf("the assessment's decision is %q, not accept, attach, stop or ignore", source.Clip(string(a.Decision), 40))
	}
	return nil
}

// Check holds an Assessment against the gate and the policy. Whatever it says,
// it can't raise the strength, use a ticket or repository that it wasn't
// shown, or act on inferred work outside auto mode.
func Check(p policy.Policy, c Candidate, a Assessment) Decision {
	c, refusal := Admit(p, c)
	d := Decision{Outcome: Ignore, Strength: c.Strength, Reason: line(a.Reason, maxReason), Version: p.Version(), Usage: a.Usage}
	if refusal != "" {
		d.Strength, d.Gated, d.Reason = policy.Ignore, true, refusal
		return d
	}
	a = a.following(c)
	var err error
	switch {
	case a.Decision == Stop:
		err = d.stop(p, c, a)
	case c.StopOnly:
	case a.Decision == Attach:
		err = d.attach(p, c, a)
	case a.Decision == Accept:
		err = d.accept(p, c, a)
	case c.Strength == policy.Explicit:
		d.Reply = strings.TrimSpace(a.Reply)
	}
	if err != nil {
		d.Outcome, d.Overruled, d.Parts, d.Reason = Ignore, true, nil, err.Error()
	}
	d.Reason = cmp.Or(d.Reason, "the assessment said "+string(a.Decision))
	return d
}

func (d *Decision) stop(p policy.Policy, c Candidate, a Assessment) error {
	for _, t := range c.Triggers {
		if p.Standing(t.Thread.Source, t.Actor) != policy.Listed {
			return errors.New("only a listed person stops a ticket")
		}
	}
	if !c.StopOnly && c.Strength == policy.Inferred && p.EffectiveMode() != policy.Auto {
		return errors.New("an inferred candidate changes nothing in observe mode")
	}
	for _, t := range c.Tickets {
		if t.ID == a.Ticket || a.Ticket == "" && t.Here {
			d.Tickets = append(d.Tickets, t.ID)
		}
	}
	if len(d.Tickets) == 0 {
		return errors.New("the assessment named no open ticket to stop")
	}
	d.Outcome = Stop
	return nil
}

func (d *Decision) attach(p policy.Policy, c Candidate, a Assessment) error {
	if !slices.ContainsFunc(c.Tickets, func(t Summary) bool { return t.ID == a.Ticket }) {
		return errors.New("the assessment named a ticket that it wasn't shown")
	}
	if c.Strength == policy.Inferred && p.EffectiveMode() != policy.Auto {
		return errors.New("an inferred candidate changes nothing in observe mode")
	}
	d.Outcome, d.Tickets = Attach, []string{a.Ticket}
	return nil
}

func (d *Decision) accept(p policy.Policy, c Candidate, a Assessment) error {
	var matched []policy.Rule
	for _, r := range c.Rules {
		if a.Rules[r.Name] {
			matched, d.Rules = append(matched, r), append(d.Rules, r.Name)
		}
	}
	if c.Strength == policy.Inferred && len(matched) == 0 {
		return errors.New("no enabled rule matches")
	}
	parts := a.Parts
	if len(parts) == 0 || len(parts) > MaxParts { // too many parts: one ticket has them all, so none is lost
		parts = []Part{{Title: a.Title}}
	}
	home := c.Last().Thread.Repository
	allowed := append([]string{home}, c.Repositories...)
	if home == "" && len(c.Repositories) == 1 {
		home = c.Repositories[0]
	}
	for _, part := range parts {
		name := cmp.Or(part.Repository, a.Repository, home)
		i := slices.IndexFunc(allowed, func(r string) bool { return strings.EqualFold(r, name) })
		part.Title = cmp.Or(line(part.Title, maxTitle), line(a.Title, maxTitle), line(c.Last().Body(), maxTitle))
		list := &d.Elsewhere
		part.Repository = line(name, maxTitle)
		if i >= 0 {
			list = &d.Parts
			part.Repository = allowed[i]
		}
		if !slices.Contains(*list, part) {
			*list = append(*list, part)
		}
	}
	if len(d.Parts) == 0 {
		return errors.New("the assessment named a repository that this thread may not use")
	}
	d.Note = CutWords(line(a.Note, maxReason), MaxNoteWords)
	if c.Strength == policy.Inferred && p.EffectiveMode() != policy.Auto {
		d.WouldAccept = true
		return nil
	}
	m, err := p.Grant(c.Triggers, c.Strength, matched)
	if err != nil {
		return err
	}
	m.Offer = c.Offer
	d.Outcome, d.Mandate = Accept, &m
	return nil
}

// line makes model text one visible line of at most n bytes.
func line(s string, n int) string {
	return source.Clip(strings.Join(strings.Fields(source.Visible(s)), " "), n)
}
