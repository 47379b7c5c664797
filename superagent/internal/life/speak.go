package life

import (
	"cmp"
	"slices"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// maxPeople is how many logins are remembered on one Thread.
const maxPeople = 50

// thread returns the ticket's tie to a Thread, or nil.
func (r *record) thread(key source.ThreadKey) *thread {
	i := slices.IndexFunc(r.Threads, func(t thread) bool { return t.key() == key })
	if i < 0 {
		return nil
	}
	return &r.Threads[i]
}

// owns reports whether a Thread is the ticket's own, rather than one that it only follows.
func (r *record) owns(key source.ThreadKey) bool {
	t := r.thread(key)
	return t != nil && !t.ContextOnly
}

// subscribe ties the ticket to a Thread. A full tie is never weakened to one for context.
func (r *record) subscribe(to source.Thread, contextOnly bool) *thread {
	if r.thread(to.Key()) == nil {
		r.Threads = append(r.Threads, thread{Subscription: ticket.Subscription{Thread: to, ContextOnly: true}})
	}
	t := r.thread(to.Key())
	t.ContextOnly = t.ContextOnly && contextOnly
	return t
}

func (t *thread) key() source.ThreadKey { return t.Thread.Key() }

func (t *thread) owe(d debt) { t.Owed = max(t.Owed, d) }

// remember notes that someone has spoken here, and so may be mentioned.
func (t *thread) remember(who source.Actor) {
	if who.Login != "" && len(t.People) < maxPeople {
		t.People = including(t.People, who.Login)
	}
}

// asker returns the Thread that hears the ticket's questions and failures:
// where a person last spoke to it, or else where it began.
func (r *record) asker() *thread {
	return cmp.Or(r.thread(r.Asker), r.thread(r.Mandate.Thread.Key()))
}

// owed returns the Threads that await the ticket's result.
func (r *record) owed() []*thread {
	var list []*thread
	for i := range r.Threads {
		if r.Threads[i].Owed != nothing {
			list = append(list, &r.Threads[i])
		}
	}
	return list
}

// silenced reports whether a team rule keeps the ticket from writing to a
// Thread. A person who speaks to it there is answered all the same.
func (r *record) silenced(t *thread) bool {
	return r.Mandate.Silent() && t.key() == r.Mandate.Thread.Key() && t.key() != r.Asker
}

// address returns m as the ticket's Message on one of its Threads.
func (r *record) address(t *thread, m deliver.Message) deliver.Message {
	m.Ticket = r.ID
	m.Thread = t.Thread
	m.ReplyTo = t.Ref
	m.Mentions = slices.Clone(t.People)
	if m.Link == t.Thread.URL {
		m.Link = "" // they are reading it there
	}
	return m
}

func (t *thread) draft(m deliver.Message, announces bool) deliver.Draft {
	return deliver.Draft{Kind: m.Kind, Text: m.Text, Chat: t.Thread.Chat != "", Announces: announces, Previous: t.Said}
}

// tell says m on one of the ticket's Threads. A Result pays what is owed there.
func (s *step) tell(t *thread, m deliver.Message) {
	m = s.address(t, m)
	announces := m.Kind == deliver.Result && m.Link != ""
	if announces && t.Owed == anAnswer {
		t.Said = "" // whatever its words, the link is new here
	}
	if m.Kind == deliver.Result {
		t.Owed = nothing
	}
	if m.Kind != deliver.Notice {
		s.Inbox.Askers = without(s.Inbox.Askers, t.key())
	}
	if s.silenced(t) {
		s.emit(Withhold{m, deliver.Objection{Rule: deliver.RuleSilent, Reason: "The matched rule asks to leave this thread alone."}})
		return
	}
	draft := t.draft(m, announces)
	s.emit(Say{Message: s.withLessons(m, draft), Draft: draft})
	t.Said = m.Text
}

// answer sends the ticket's result to each Thread that awaits it.
func (s *step) answer(m deliver.Message) {
	m.Kind = deliver.Result
	owed := s.owed()
	for _, t := range owed {
		s.tell(t, m)
	}
	if len(owed) == 0 && m.Text != "" {
		s.emit(Withhold{s.address(s.asker(), m), deliver.Objection{Rule: deliver.RuleUnasked, Reason: "Nobody is waiting for an answer."}})
	}
}

// excuse says in one sentence why nothing was done, on each Thread that awaits
// a result and matches. It reports whether there was one.
func (s *step) excuse(kind deliver.Kind, why string, match func(*thread) bool) bool {
	told := false
	for _, t := range s.owed() {
		if match(t) {
			s.tell(t, deliver.Message{Kind: kind, Text: s.reason(why)})
			told = true
		}
	}
	return told
}

// reason returns a worker's account of why it did nothing, as one sentence.
func (s *step) reason(why string) string { return cmp.Or(deliver.FirstSentence(why), s.Words.Dropped) }

// settleDebts stops owing anyone a result, since none is on its way. Whoever
// asked outright and has heard nothing is pointed to the pull request.
func (s *step) settleDebts() {
	for _, t := range s.owed() {
		if t.Owed == anAnswer {
			s.tell(t, deliver.Message{Kind: deliver.Result, Text: s.Words.Ready, Link: s.Branch.link()})
		}
		t.Owed = nothing
	}
}

// halt leaves the ticket for a person, and tells them once what to do. The
// operator sees b's Message, which may say more than text does.
func (s *step) halt(b block, text string) {
	b.Message = cmp.Or(b.Message, text)
	s.Worker = worker{Phase: stuck, Block: b}
	s.Question = ""
	s.Reported = ""
	s.note("Needs a person (%s): %s", b.Status, text)
	s.tell(s.asker(), deliver.Message{Kind: deliver.Failure, Text: text, Link: s.Branch.link()})
}
