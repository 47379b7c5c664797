package life

import (
	"fmt"
	"slices"

	"github.com/superagent/superagent/ticket"
)

// lineage ties together the tickets that have had one directory and one
// conversation, each under a Mandate of its own.
type lineage struct {
	// Predecessors are those before this one, oldest first.
	Predecessors []string `json:"predecessors,omitzero"`
	// Successor is the one after. A ticket that has one never resumes.
	Successor string `json:"successor,omitzero"`
}

// resumption lasts from the follow-up that resumed a ticket to the end of that
// turn, unless someone speaks again.
type resumption struct {
	Input int64 `json:"input"`
	// From is how the ticket had ended.
	From ticket.End `json:"from"`
}

// Predecessors returns the tickets whose transcripts come before this one's,
// oldest first.
func (s *State) Predecessors() []string { return s.record.Lineage.Predecessors }

// Directory returns the id that names the ticket's directory, or nothing once a
// successor has that.
func (s *State) Directory() string {
	switch l := s.record.Lineage; {
	case l.Successor != "":
		return ""
	case len(l.Predecessors) > 0:
		return l.Predecessors[0]
	}
	return s.ID()
}

// MayPrecede reports whether a new ticket can go on where this one ended.
func (s *State) MayPrecede(next Request) bool {
	r := &s.record
	return r.resumable() && r.Repository == next.Repository && r.Mandate.Thread.Key() == next.Mandate.Thread.Key()
}

// succeed has a new ticket take over from one that [State.MayPrecede] it.
func (s *step) succeed(before *record) {
	s.Lineage.Predecessors = append(slices.Clone(before.Lineage.Predecessors), before.ID)
	s.Branch.From = before.Branch.From
	s.Recapped = before.Recapped
	s.Forked = before.Forked
	s.Private = before.Private
	for _, t := range before.Threads {
		s.subscribe(t.Thread, t.ContextOnly)
	}
	s.note("Took over the directory and the transcript of ticket %s.", before.ID)
	s.inform(fmt.Sprintf("The follow-up that you handed back is now your Mandate, as ticket %s. What came before was ticket %s, whose Mandate is over. Go on from what you know.", s.ID, before.ID))
}

// Succeeded says that a new ticket has taken over from this one.
type Succeeded struct{ By string }

func (e Succeeded) apply(s *step) error {
	if !s.resumable() {
		return ErrNotAllowed
	}
	s.Lineage.Successor = e.By
	s.note("Ticket %s took over the directory and the transcript.", e.By)
	return nil
}

// GaveBack says that the worker has handed a follow-up back. If the ticket resumed
// for that alone, it ends again at once, which saves the worker a step and frees
// the directory for a successor.
type GaveBack struct{ Input ticket.Input }

func (e GaveBack) apply(s *step) error {
	s.note("Handed back the follow-up from %s.", e.Input.Actor)
	askedOutright := func(t *thread) bool { return t.Owed == anAnswer }
	if s.Resumed.Input != e.Input.Seq || s.Branch.Phase.Name != "" || slices.ContainsFunc(s.owed(), askedOutright) {
		return nil
	}
	s.takeAll()
	s.Branch.From = s.Branch.Head // the directory has been brought into step
	s.end(s.Resumed.From)
	return nil
}
