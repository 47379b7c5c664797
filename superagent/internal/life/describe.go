package life

import (
	"cmp"

	"github.com/superagent/superagent/deliver/pulls"
)

// Description is a pull request's title and body, as the worker wrote them.
type Description struct {
	Title string `json:"title,omitzero"`
	Body  string `json:"body,omitzero"`
}

// Written returns what the host last gave the pull request.
func (p Pull) Written() Description { return Description{p.Title, p.Body} }

// redescribe has the host give the open pull request a Report's title and body,
// once the commits that came with them are on it.
func (s *step) redescribe(e Reported) {
	pull := &s.Branch.Pull
	next := Description{
		Title: cmp.Or(e.Title, pull.Next.Title, pull.Title),
		Body:  cmp.Or(e.Body, pull.Next.Body, pull.Body),
	}
	switch {
	case next == pull.Written():
		pull.Next = Description{}
	case e.Private.Leak(next.Title+"\n"+next.Body) != nil:
		s.inform("Your new title and body were not applied, because they give away what was said in private.")
	default:
		pull.Next = next
	}
}

// Described says that the host has done what it can to apply Pull.Next.
type Described struct {
	Edited pulls.Edited
	// Refusal is why nothing could be changed.
	Refusal string
}

func (e Described) apply(s *step) error {
	b := &s.Branch
	next := b.Pull.Next
	b.Pull.Next = Description{}
	if e.Refusal != "" {
		s.note("The title and body could not be changed: %s", e.Refusal)
		s.inform("Your new title and body were not applied: " + e.Refusal)
		return nil
	}
	s.noteEdits(e.Edited)
	before := b.Pull.Written()
	if !e.Edited.Title {
		b.Pull.Title = next.Title
	}
	if !e.Edited.Body {
		b.Pull.Body = next.Body
	}
	if b.Pull.Written() != before {
		s.note("Updated the pull request's description.")
		b.Phase.Since = s.Now
		b.Phase.Edited = true
	}
	return nil
}

// noteEdits tells the worker, once, which parts are no longer its own to change.
func (s *step) noteEdits(edited pulls.Edited) {
	known := &s.Branch.Pull.Edited
	if edited.Title && !known.Title {
		s.inform("A person has edited the pull request's title, so it stays as it is, whatever `title` you report.")
	}
	if edited.Body && !known.Body {
		s.inform("A person has edited the pull request's body, so it stays as it is, whatever `body` you report.")
	}
	*known = edited
}
