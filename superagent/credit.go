package superagent

import (
	"cmp"
	"context"
	"slices"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// credit returns head with a trailer for each reviewer on the agent's commits.
func (d *delivery) credit(ctx context.Context, head string, agent ticket.Identity) (string, error) {
	w := d.t.Work
	if len(w.Reviewers) == 0 {
		return head, nil
	}
	c := ticket.Credit{Ticket: d.t.ID, Head: head, Base: cmp.Or(w.Kept, w.BaseCommit), Agent: agent}
	for _, who := range w.Reviewers {
		c.People = append(c.People, ticket.Identity{Name: who.String(), Email: who.Email})
	}
	return d.cfg.Mirror.Credit(ctx, d.t.Repository, c)
}

// noteReviewer records that the worker has read a person's review.
func noteReviewer(w *ticket.Work, who source.Actor) {
	if !among(w.Reviewers, who) && !w.Foreign && w.Pull.ID != "" && deliver.Creditable(who, w.Pull) {
		w.Reviewers = append(w.Reviewers, who)
	}
}

func among(people []source.Actor, who source.Actor) bool {
	return slices.ContainsFunc(people, func(p source.Actor) bool { return p.ID == who.ID })
}

// credited records that the branch was pushed with trailers for the first n
// reviewers. With someone else's commit on top, none could be written.
func (x *tx) credited(t *ticket.Ticket, n int) {
	w := &t.Work
	n = min(n, len(w.Reviewers))
	if w.Head == w.Kept {
		x.uncredited(t, w.Reviewers[min(w.Credited, n):n])
	} else {
		w.Uncredited = slices.DeleteFunc(w.Uncredited, func(who source.Actor) bool { return among(w.Reviewers[:n], who) })
	}
	w.Credited = n
}

// giveUpCredit records who goes uncredited, so that no push is tried for them.
func (x *tx) giveUpCredit(t *ticket.Ticket) {
	w := &t.Work
	x.uncredited(t, w.Reviewers[w.Credited:])
	w.Reviewers = w.Reviewers[:w.Credited]
}

func (x *tx) uncredited(t *ticket.Ticket, people []source.Actor) {
	for _, who := range people {
		if w := &t.Work; !among(w.Uncredited, who) {
			w.Uncredited = append(w.Uncredited, who)
			x.note(t, "%s reviewed, and went uncredited.", who)
		}
	}
}
