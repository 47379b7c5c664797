package store

import (
	"cmp"
	"slices"

	"github.com/superagent/superagent/policy"
)

// Resolve returns p with the State's pins, and with the members of each chat in
// AllowChats added to its allow list.
func (s State) Resolve(p policy.Policy) policy.Policy {
	given := p.Sources
	p.Sources = make(map[string]policy.Access, len(given))
	for name, a := range given {
		a.Pins = map[string]string{}
		for _, pin := range s.Pins {
			if pin.Source == name && pin.ID != "" {
				a.Pins[pin.Login] = pin.ID
			}
		}
		for _, r := range s.Rosters {
			if r.Source == name && slices.Contains(a.AllowChats, r.Chat) {
				a.Allow = slices.Concat(a.Allow, r.Members)
				for _, id := range r.Members { // where accounts have logins, only a pin matches an id
					a.Pins[id] = cmp.Or(a.Pins[id], id)
				}
			}
		}
		p.Sources[name] = a
	}
	return p
}
