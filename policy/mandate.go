package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
)

// Mandate is what an accepted request grants. It never changes: wider scope
// is a new ticket.
type Mandate struct {
	// Request is the text as it was written.
	Request string `json:"request"`
	// Offer is the agent's own message that the request replies to, if any.
	Offer    string   `json:"offer,omitempty"`
	Strength Strength `json:"strength"`
	// Rules are the team's rules that matched, as they read then.
	Rules  []Rule        `json:"rules,omitempty"`
	Sender source.Actor  `json:"sender"`
	Thread source.Thread `json:"thread"`
	// Schedule names the schedule that asked, if no person or event did.
	Schedule string `json:"schedule,omitempty"`
	// Scope and Addressed are how the request met the gate.
	Scope     string `json:"scope"`
	Addressed bool   `json:"addressed,omitempty"`
	// Trigger, Ref and URL identify the request in its Source.
	Trigger string    `json:"trigger"`
	Ref     string    `json:"ref,omitempty"`
	URL     string    `json:"url,omitempty"`
	Time    time.Time `json:"time"`
	// Version is that of the Policy that granted it.
	Version string `json:"version"`
}

// Grant returns the Mandate for a request made of one or more Triggers, the
// last of which gives the sender. It fails unless the Policy allows that work
// today.
func (p Policy) Grant(triggers []source.Trigger, strength Strength, matched []Rule) (Mandate, error) {
	if len(triggers) == 0 {
		return Mandate{}, errors.New("there is no request")
	}
	texts := make([]string, len(triggers))
	for i, t := range triggers {
		texts[i] = t.Body()
	}
	t := triggers[len(triggers)-1]
	m := Mandate{
		Request: strings.Join(texts, "\n\n"), Strength: strength, Rules: slices.Clone(matched),
		Sender: t.Actor, Thread: t.Thread, Scope: t.Scope, Addressed: t.Addressed,
		Trigger: t.ID, Ref: t.Ref, URL: t.URL, Time: t.Time, Version: p.Version(),
	}
	if err := p.Revalidate(m); err != nil {
		return Mandate{}, err
	}
	return m, nil
}

// Revalidate reports why the Mandate would not be granted today, or nil if it
// would: the Source is still listened to, the sender is still admitted at that
// strength, and for inferred work the mode is auto and a matched rule enabled.
// A schedule's Mandate stands for as long as the schedule does.
func (p Policy) Revalidate(m Mandate) error {
	v := p.Gate(source.Trigger{Actor: m.Sender, Thread: m.Thread, Scope: m.Scope, Addressed: m.Addressed})
	switch {
	case m.Schedule != "" && slices.Contains(p.Schedules, m.Schedule):
		return nil
	case m.Schedule != "":
		return fmt.Errorf("the schedule %s is no longer configured", m.Schedule)
	case m.Strength != Explicit && m.Strength != Inferred:
		return fmt.Errorf("%q is not a strength that grants work", m.Strength)
	case !v.Admitted(), m.Strength == Explicit && v.Strength != Explicit:
		return fmt.Errorf("%s is not admitted for %s work: %s", m.Sender, m.Strength, v.Reason)
	case m.Strength == Explicit:
		return nil
	case p.EffectiveMode() != Auto:
		return fmt.Errorf("the mode is %s, and inferred work needs auto", p.EffectiveMode())
	}
	for _, r := range p.Enabled() {
		if slices.ContainsFunc(m.Rules, func(matched Rule) bool { return matched.Name == r.Name }) {
			return nil
		}
	}
	return errors.New("no enabled rule covers this work")
}

// Silent reports whether a matched rule asks that unrequested work leave its
// Thread alone.
func (m Mandate) Silent() bool {
	return m.Strength == Inferred && slices.ContainsFunc(m.Rules, func(r Rule) bool { return r.Silent })
}

// Reviewers returns the people whom the matched rules name as reviewers.
func (m Mandate) Reviewers() []string {
	var names []string
	for _, r := range m.Rules {
		names = append(names, r.Reviewers...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
