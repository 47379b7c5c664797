package eval

import (
	"cmp"
	"slices"
)

// following returns an Assessment that names an ended ticket as one that accepts
// new work, whose worker is pointed to that ticket.
func (a Assessment) following(c Candidate) Assessment {
	named := func(t Summary) bool { return t.ID == a.Ticket }
	i := slices.IndexFunc(c.Ended, named)
	if i < 0 || slices.ContainsFunc(c.Tickets, named) || a.Decision != Accept && a.Decision != Attach {
		return a
	}
	a.Decision = Accept
	a.Note = "It refers to ticket " + a.Ticket + ", which recall shows. " + a.Note
	if slices.Contains(c.Repositories, c.Ended[i].Repository) {
		a.Repository = cmp.Or(a.Repository, c.Ended[i].Repository)
	}
	return a
}
