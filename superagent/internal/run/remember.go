package run

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/superagent/memory"
	"github.com/superagent/superagent/ticket"
)

// minQuote is the fewest characters that cite anything.
const minQuote = 4

func notRemembered(format string, args ...any) error {
	return ticket.Refuse("Not remembered: "+format+".", args...)
}

// remember performs the tool of that name.
func (r *turn) remember(ctx context.Context, known *life.State, a ticket.Remember) (result string, err error) {
	line := func(text string) string { return strings.Join(strings.Fields(r.e.clean(text)), " ") }
	a = ticket.Remember{Text: line(a.Text), Quote: line(a.Quote), Path: line(a.Path), Replaces: strings.ToLower(line(a.Replaces))}
	switch {
	case known.Request().Repository == "":
		return "", notRemembered("lessons belong to a repository, and this ticket has none")
	case max(utf8.RuneCountInString(a.Text), utf8.RuneCountInString(a.Quote), utf8.RuneCountInString(a.Path)) > memory.MaxLength:
		return "", notRemembered("text, quote and path each have at most %d characters", memory.MaxLength)
	case utf8.RuneCountInString(a.Quote) < minQuote:
		return "", notRemembered("the quote is too short to show anything")
	case memory.Grants(a.Text):
		return "", errPermission
	case a.Path != "":
		return r.rememberFact(ctx, known, a)
	}
	err = r.update(ctx, func(x *tx, t *life.State) (err error) {
		result, err = x.rememberRule(t, a)
		return err
	})
	return result, err
}

var errPermission = notRemembered("it reads as a permission, and only the operator's configuration grants those")

func (x *tx) newLesson(t *life.State, kind memory.Kind, text string) memory.Lesson {
	return memory.Lesson{ID: "m" + newID(7), Repository: t.Request().Repository, Kind: kind, Text: text, Ticket: t.ID(), Turn: t.Turns(), Since: x.now}
}

// replacedIn returns the lesson that a worker wants replaced, if it names one.
func replacedIn(t *life.State, b memory.Book, id string) (memory.Lesson, error) {
	old, found := b.Find(id)
	if id != "" && (!found || old.Private && t.Branch().Public) {
		return memory.Lesson{}, notRemembered("the repository has no lesson %q", source.Clip(id, 40))
	}
	return old, nil
}

// rememberRule keeps the sentences in which a listed person said the quote. The
// worker's own wording is not kept, since nobody has vouched for it.
func (x *tx) rememberRule(t *life.State, a ticket.Remember) (string, error) {
	said, words := x.saidByListed(t, a.Quote)
	inside := t.InRepository(said.Thread)
	switch {
	case words == "":
		return "", notRemembered("no listed person wrote that quote on this ticket's threads. Copy their exact words, or for a fact give the path")
	case !inside && t.Branch().Public:
		return "", notRemembered("the repository is public, and that was said in private")
	case utf8.RuneCountInString(words) > memory.MaxLength:
		return "", notRemembered("a rule is whole sentences, and those have over %d characters", memory.MaxLength)
	case memory.Grants(words):
		return "", errPermission
	}
	repository := t.Request().Repository
	b := x.book(repository)
	old, err := replacedIn(t, b, a.Replaces)
	if err != nil {
		return "", err
	}
	draft := life.Draft{Replaces: old}
	result := "Forgot " + old.ID + "."
	if old.ID != "" && a.Text == "" && memory.AsksToForget(words) {
		b = b.Without(old.ID)
	} else {
		draft.Lesson = x.newLesson(t, memory.Rule, words)
		draft.Lesson.By = source.Clip(said.Actor.String(), 80)
		draft.Lesson.URL = said.URL
		draft.Lesson.Private = !inside
		result = fmt.Sprintf("Remembered as %s, in their words alone: %q.", draft.Lesson.ID, words)
		b, err = b.Add(draft.Lesson, old.ID)
	}
	if err != nil {
		return "", notRemembered("%v", err)
	}
	if err := x.step(t, life.Remembered{Draft: draft}); err != nil {
		return "", err
	}
	x.putBook(repository, b)
	return result + " People will read so at the end of your next report, so don't say it yourself.", nil
}

// heardBy returns the Triggers on a ticket's Threads, newest first.
func (x *tx) heardBy(t *life.State) (all []store.Trigger) {
	for _, s := range t.Ticket().Subscriptions {
		all = append(all, read(x, x.e.cfg.Store.Triggers, store.TriggerQuery{Thread: s.Thread.Key(), Page: store.Page{Limit: lookupSize}})...)
	}
	slices.SortFunc(all, func(a, b store.Trigger) int { return cmp.Compare(b.Seq, a.Seq) })
	return all
}

// writtenByListed reports whether a Trigger's text is a listed person's own. One
// who assigns or edits an issue passes on its author's.
func (x *tx) writtenByListed(t source.Trigger) bool {
	own := t.Kind == source.Message || t.Kind == source.Reviewed || t.Kind == source.Opened
	return own && t.Echo == "" && x.rules.policy.Standing(t.Thread.Source, t.Actor) == policy.Listed
}

// saidByListed finds a quote in what listed people have written to a ticket, and
// returns the sentences that hold it. What came before a "forget that" is spent.
func (x *tx) saidByListed(t *life.State, quote string) (source.Trigger, string) {
	for _, heard := range x.heardBy(t) {
		if !t.Belongs(heard.Trigger) {
			continue
		}
		if _, forgets := x.forgetCommand(heard.Trigger); forgets && heard.Fate == store.Noted {
			break
		}
		if !x.writtenByListed(heard.Trigger) {
			continue
		}
		texts := []string{heard.Text}
		for _, f := range heard.Findings {
			texts = append(texts, f.Text)
		}
		if words := memory.OwnWords(strings.Join(texts, "\n\n"), quote); words != "" {
			return heard.Trigger, words
		}
	}
	return source.Trigger{}, ""
}

// rememberFact keeps a fact with the ticket, until its pull request is merged.
func (r *turn) rememberFact(ctx context.Context, known *life.State, a ticket.Remember) (string, error) {
	e := r.e
	repository := known.Request().Repository
	_, readable := e.cfg.Mirror.(memory.Files)
	cited := memory.Lesson{Kind: memory.Fact, Path: path.Clean(a.Path), Quote: a.Quote}
	switch {
	case !readable || e.repository(repository).Forge == nil:
		return "", notRemembered("a fact counts only once a pull request is merged, which the host can't see here")
	case a.Text == "":
		return "", notRemembered("a fact needs its text")
	case !fs.ValidPath(cited.Path):
		return "", notRemembered("the path starts at the repository's root, and stays inside it")
	}
	proven, err := e.proven(ctx, repository, known.Branch().Head, []memory.Lesson{cited})
	if err != nil {
		return "", err
	}
	err = r.update(ctx, func(x *tx, t *life.State) error {
		fact := x.newLesson(t, memory.Fact, a.Text)
		fact.Path = cited.Path
		fact.Quote = cited.Quote
		fact.Private = slices.ContainsFunc(t.Ticket().Subscriptions, func(s ticket.Subscription) bool { return !t.InRepository(s.Thread) })
		switch {
		case fact.Private && t.Branch().Public:
			return notRemembered("the repository is public, and this ticket has heard what is private")
		case x.echoesUnlisted(t, fact.Text):
			return notRemembered("those are the words of a bot, or of someone who is not listed")
		}
		b := x.book(repository)
		old, err := replacedIn(t, b, a.Replaces)
		if err != nil {
			return err
		}
		if _, err := b.Add(fact, old.ID); err != nil {
			return notRemembered("%v", err)
		}
		return x.step(t, life.Remembered{Draft: life.Draft{Lesson: fact, Replaces: old, Unproven: len(proven) == 0}})
	})
	if len(proven) == 0 {
		return "That file doesn't have the quote yet. The fact is dropped unless it does when you report ready, and counts once your pull request is merged.", err
	}
	return "Noted. It counts once your pull request is merged, and the host says so in your message.", err
}

// echoesUnlisted reports whether text repeats what someone who teaches nothing
// has written on a ticket's Threads.
func (x *tx) echoesUnlisted(t *life.State, text string) bool {
	var said []string
	for _, heard := range x.heardBy(t) {
		if !x.writtenByListed(heard.Trigger) {
			said = append(said, heard.Body())
		}
	}
	return slices.ContainsFunc(said, func(s string) bool { return memory.Repeats(s, text) }) || deliver.Leak(text, nil, said) != nil
}

// checkFacts looks for the quotes of a ticket's unproven facts in the commit
// that comes with a ready report, or else in what it had handed over before.
func (r *turn) checkFacts(ctx context.Context, t *life.State, commit string) error {
	if !slices.ContainsFunc(t.Facts(), func(d life.Draft) bool { return d.Unproven }) {
		return nil
	}
	proven, err := r.e.proven(ctx, t.Request().Repository, cmp.Or(commit, t.Branch().Head), awaitingMerge(t))
	if err != nil {
		return err
	}
	return r.step(ctx, life.FactsChecked{Proven: proven})
}
