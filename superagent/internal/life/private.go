package life

import (
	"cmp"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/privacy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/schedule"
	"github.com/superagent/superagent/ticket"
)

// maxPrivate is how many private words a worker may read of its own accord.
const maxPrivate = 200_000

// inRepository reports whether a Thread is one of a repository's own: an issue,
// a pull request or a CI run. A chat or an inbox is only paired with it.
func inRepository(thread source.Thread, repository string) bool {
	if thread.Chat != "" || repository == "" || !strings.EqualFold(thread.Repository, repository) {
		return false
	}
	name := HostedName(thread.Repository)
	named := strings.HasPrefix(thread.ID, name+"#") || strings.HasPrefix(thread.ID, name+"/")
	return thread.Pull != 0 || named && (thread.URL != "" || thread.Source == schedule.Source)
}

// InRepository reports whether a Thread is one of the ticket's repository's own.
func (s *State) InRepository(thread source.Thread) bool {
	return inRepository(thread, s.record.Repository)
}

// HostedName returns a repository's name as its forge spells it: without the
// "forge:" that tells it from another forge's.
func HostedName(repository string) string { return repository[strings.IndexByte(repository, ':')+1:] }

// Private is what a ticket has learned outside its repository, and must keep out
// of it. The zero Private objects to nothing.
type Private struct {
	privacy.Record
	repository string
	// home is the asking Thread, if it is private itself and may hear all of this.
	home source.ThreadKey
}

// Private returns what the ticket has been told and has read in private.
func (s *State) Private() Private {
	r := &s.record
	p := Private{Record: r.Private, repository: r.Repository}
	hasChat := slices.ContainsFunc(r.Threads, func(t thread) bool { return t.Thread.Chat != "" })
	if p.Covers(r.Mandate.Thread) && !hasChat {
		p.home = r.Mandate.Thread.Key()
	}
	return p
}

// Covers reports whether what is said on a Thread is private.
func (p Private) Covers(thread source.Thread) bool { return !inRepository(thread, p.repository) }

// On returns what must be kept off a Thread.
func (p Private) On(thread source.Thread) Private {
	if thread.Key() == p.home {
		return Private{}
	}
	return p
}

// AddPost adds who said what. The agent's own words are meant for people anywhere.
func (p *Private) AddPost(who source.Actor, text string) {
	if who.Kind != source.Agent && !who.Own {
		p.AddNames(who.ID, who.Name)
		p.AddText(text)
	}
}

// Leak returns an Objection if text would give any of it away.
func (p Private) Leak(text string) *deliver.Objection {
	return Leaked(p.Checker().Find(text, nil))
}

// Leaked returns the Objection to a private part of a text, if there is one.
func Leaked(part string) *deliver.Objection {
	if part == "" {
		return nil
	}
	return &deliver.Objection{Rule: deliver.RulePrivate, Reason: privacy.Reason(part)}
}

// Object returns why a Draft may not go out. A leak is looked for first, since
// text that is only too long still goes out, as an attachment.
func (p Private) Object(d deliver.Draft) *deliver.Objection {
	if d.Chat {
		return deliver.Object(d)
	}
	return cmp.Or(p.Leak(d.Text), deliver.Object(d))
}

// keepPrivate remembers posts that the worker is given, if their Thread is outside
// its repository. They are kept with the ticket, which outlasts any retention.
func (r *record) keepPrivate(thread source.Thread, posts ...source.Post) {
	p := Private{Record: r.Private, repository: r.Repository}
	if r.Repository == "" || !p.Covers(thread) {
		return
	}
	p.AddNames(thread.URL, thread.Chat)
	for _, post := range posts {
		p.AddPost(post.Actor, post.Text)
	}
	r.Private = p.Record
}

// Read is what the worker is about to read of a Thread. For a document, that is zero.
type Read struct {
	Thread source.Thread
	Posts  []source.Post
}

func (e Read) apply(s *step) error {
	if len(s.Private.Words) > maxPrivate && !inRepository(e.Thread, s.Repository) {
		return ticket.Refuse("A ticket reads at most %d words outside its repository.", maxPrivate)
	}
	s.keepPrivate(e.Thread, e.Posts...)
	return nil
}
