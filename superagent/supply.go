package superagent

import (
	"context"

	"github.com/superagent/superagent/ticket"
)

// supply fetches the submodules and Git LFS objects of a base and, if there is
// one, a head.
func (e *Engine) supply(ctx context.Context, remote ticket.Remote, base, head string) (ticket.Supplies, error) {
	supplier, ok := e.cfg.Mirror.(ticket.Supplier)
	if !ok {
		return ticket.Supplies{}, nil
	}
	return supplier.Supply(ctx, ticket.Supply{Remote: remote, Base: base, Head: head, Configured: func() (all []ticket.Remote) {
		for _, r := range e.cfg.Repositories {
			if remote, err := e.remote(ctx, r.Name); err == nil { // else it counts as a stranger's
				all = append(all, remote)
			}
		}
		return all
	}})
}
