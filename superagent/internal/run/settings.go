package run

import (
	"cmp"

	"github.com/superagent/superagent/prompts"
)

// prompts returns the team's prompts, with the repository's own sections in their place.
func (r Repository) prompts(team prompts.Set) prompts.Set {
	if r.Prompts == nil {
		return team
	}
	own := r.Prompts()
	return prompts.Set{
		Communication: cmp.Or(own.Communication, team.Communication),
		Scope:         cmp.Or(own.Scope, team.Scope),
		Delivery:      cmp.Or(own.Delivery, team.Delivery),
		Stop:          cmp.Or(own.Stop, team.Stop),
		Router:        cmp.Or(own.Router, team.Router),
		Worker:        cmp.Or(own.Worker, team.Worker),
	}
}

// baseRef returns the ref at which new work starts.
func (r Repository) baseRef() string {
	if r.Base == "" {
		return "HEAD"
	}
	return branchRef(r.Base)
}
