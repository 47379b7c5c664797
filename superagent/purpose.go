package superagent

import (
	"slices"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// purpose is what becomes of the message of a ready report. Other reports have none.
type purpose int

const (
	answer       purpose = iota + 1 // it is the result, and goes out now
	announcement                    // it goes out when checks pass
	interim                         // it goes out now, and the earlier announcement stands
	unsaid                          // it is about a fix that nobody asked for
)

// purposeOf returns what a ready report's message is for, and who gets it. head
// is the commit that came with it, and inFlight says that this or an earlier one
// has yet to pass its checks.
func (x *tx) purposeOf(r *turn, t *ticket.Ticket, message, head string, inFlight bool) (purpose, []*ticket.Subscription) {
	w, to := &t.Work, owed(t)
	switch {
	case aside(t):
		return unsaid, nil
	case !inFlight, w.Announced && w.Result == "" && (head == "" || len(to) == 0):
		return answer, to
	case w.Result == "":
		return announcement, to
	}
	askers, byOperator := x.askedSince(r, t)
	switch {
	case message == "", len(askers) == 0 && !byOperator:
		return unsaid, nil
	case head == "" && len(askers) > 0 && message != w.Result:
		return interim, askers
	}
	return announcement, to
}

// aside reports whether the worker was called to its pull request while its
// question still waits for the answer.
func aside(t *ticket.Ticket) bool {
	return t.Status == ticket.Question && t.Turn.Aside && t.Work.Open()
}

// askedSince returns the Threads that await the Work's Result and where the
// worker has read a person's word since it wrote that.
func (x *tx) askedSince(r *turn, t *ticket.Ticket) (askers []*ticket.Subscription, byOperator bool) {
	for _, in := range read(x, x.e.cfg.Store.Inputs, store.InputQuery{Ticket: t.ID, Page: store.Page{After: t.Work.ResultAt, Before: r.cursor + 1}}) {
		switch s := t.Subscription(in.Thread); {
		case !in.Wakes, in.Kind == ticket.Notice, in.Actor.Kind == source.Bot:
		case s == nil:
			byOperator = true
		case s.Owed && !slices.Contains(askers, s):
			askers = append(askers, s)
		}
	}
	return askers, byOperator
}
