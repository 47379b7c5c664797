package run

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/superagent/memory"
)

// setting returns a Setting's value as the tx has left it.
func (x *tx) setting(key string) string {
	for _, s := range slices.Backward(x.change.Settings) {
		if s.Key == key {
			return s.Value
		}
	}
	return x.e.agenda.settings[key]
}

// book returns a repository's lessons.
func (x *tx) book(repository string) memory.Book {
	b, err := memory.Decode(x.setting(memory.SettingPrefix+repository), x.now)
	if err != nil {
		x.err = err
	}
	return b
}

func (x *tx) putBook(repository string, b memory.Book) {
	x.change.Settings = append(x.change.Settings, store.Setting{Key: memory.SettingPrefix + repository, Value: b.Encode()})
}

// teach has a merged ticket's fact count.
func (x *tx) teach(t *life.State, fact life.Draft) {
	l := fact.Lesson
	l.Since = x.now
	b, err := x.book(l.Repository).Add(l, fact.Replaces.ID)
	if err != nil { // other tickets have changed the Book since
		x.carryOut(t, life.Note{Text: fmt.Sprintf("The fact %s is not remembered: %v.", l.ID, err)})
		return
	}
	x.putBook(l.Repository, b)
}

// lessonsFor returns what a ticket's worker is told of its repository's memory.
func (e *Engine) lessonsFor(ctx context.Context, repository string, found *survey) (string, error) {
	e.mu.Lock()
	stored := e.agenda.settings[memory.SettingPrefix+repository]
	e.mu.Unlock()
	b, err := memory.Decode(stored, time.Now())
	if err != nil {
		return "", err
	}
	proven, err := e.proven(ctx, repository, found.Base.Commit, b)
	return slices.DeleteFunc(b, func(l memory.Lesson) bool {
		return l.Private && found.Public || l.Kind == memory.Fact && !slices.Contains(proven, l.ID)
	}).Prompt(), err
}

// proven returns the ids of those lessons that are facts whose quote a commit has.
func (e *Engine) proven(ctx context.Context, repository, commit string, lessons []memory.Lesson) (ids []string, err error) {
	byPath := map[string][]memory.Lesson{}
	var paths []string
	for _, l := range lessons {
		if l.Kind != memory.Fact {
			continue
		}
		if byPath[l.Path] == nil {
			paths = append(paths, l.Path)
		}
		byPath[l.Path] = append(byPath[l.Path], l)
	}
	files, ok := e.cfg.Mirror.(memory.Files)
	if !ok || len(paths) == 0 {
		return nil, nil
	}
	err = files.ReadFiles(ctx, repository, commit, paths, func(path, content string) {
		for _, l := range byPath[path] {
			if memory.Holds(content, l.Quote) {
				ids = append(ids, l.ID)
			}
		}
	})
	return ids, err
}

// Forget removes a lesson, or a fact that waits for its pull request.
func (e *Engine) Forget(ctx context.Context, id string) error {
	return e.update(ctx, func(x *tx) error {
		var known memory.Book
		for key, value := range e.agenda.settings {
			repository, isBook := strings.CutPrefix(key, memory.SettingPrefix)
			if isBook && strings.Contains(value, id) {
				known = append(known, x.book(repository)...)
			}
		}
		for _, t := range e.agenda.tickets {
			known = append(known, awaitingMerge(t)...)
		}
		l, ok := known.Find(id)
		if !ok {
			return fmt.Errorf("lesson %q: %w", id, ErrNotFound)
		}
		x.forget(l, life.Operator)
		return nil
	})
}

func awaitingMerge(t *life.State) (facts memory.Book) {
	for _, d := range t.Facts() {
		facts = append(facts, d.Lesson)
	}
	return facts
}

func (x *tx) forget(l memory.Lesson, by source.Actor) {
	x.putBook(l.Repository, x.book(l.Repository).Without(l.ID))
	x.inform(x.ticket(l.Ticket), life.Forgotten{Lesson: l, By: by.String()})
}

// forgetCommand reports whether a Trigger is a listed person's "forget that",
// and which lesson it names.
func (x *tx) forgetCommand(t source.Trigger) (id string, ok bool) {
	if x.rules.policy.Standing(t.Thread.Source, t.Actor) != policy.Listed || t.Kind == source.Assigned {
		return "", false
	}
	if t.Text == "" && len(t.Findings) == 1 {
		return memory.ForgetCommand(t.Findings[0].Text)
	}
	return memory.ForgetCommand(t.Text)
}

// obeyForget carries out a forgetCommand, and reports whether there was anything
// to forget. If not, the words mean something else. tickets are those on the
// Trigger's Threads.
func (x *tx) obeyForget(t source.Trigger, tickets []*life.State, h store.Handling) (store.Handling, bool) {
	id, ok := x.forgetCommand(t)
	if !ok {
		return h, false
	}
	tickets = slices.DeleteFunc(slices.Clone(tickets), func(target *life.State) bool { return !target.Belongs(t) })
	lessons := x.lastTaught(tickets, t.Time)
	if id != "" {
		lessons = x.named(id, t.Thread, tickets)
	}
	if len(lessons) == 0 {
		return h, false
	}
	var ids []string
	for _, l := range lessons {
		x.forget(l, t.Actor)
		ids = append(ids, l.ID)
	}
	x.react("", deliver.Done, t.Thread, t.Ref)
	h.Fate = store.Noted
	h.Ticket = lessons[0].Ticket
	h.Reason = "a listed person had the lesson " + strings.Join(ids, ", ") + " forgotten"
	return h, true
}

// lastTaught returns the lessons of the last turn in which any of the tickets
// remembered something. A rule that is newer than the command is not meant.
func (x *tx) lastTaught(tickets []*life.State, written time.Time) memory.Book {
	var taught memory.Book
	for _, t := range tickets {
		for _, l := range append(x.book(t.Request().Repository), awaitingMerge(t)...) {
			if l.Ticket == t.ID() && (l.Kind == memory.Fact || l.Since.Before(written.Add(clockSkew))) {
				taught = append(taught, l)
			}
		}
	}
	if len(taught) == 0 {
		return nil
	}
	last := slices.MaxFunc(taught, func(a, b memory.Lesson) int {
		if a.Ticket == b.Ticket {
			return a.Turn - b.Turn
		}
		return a.Since.Compare(b.Since)
	})
	return slices.DeleteFunc(taught, func(l memory.Lesson) bool { return l.Ticket != last.Ticket || l.Turn != last.Turn })
}

// named returns the lesson with an id, if it is of the Thread's repository or of its tickets'.
func (x *tx) named(id string, thread source.Thread, tickets []*life.State) memory.Book {
	known := x.book(thread.Repository)
	for _, t := range tickets {
		known = slices.Concat(known, x.book(t.Request().Repository), awaitingMerge(t))
	}
	if l, ok := known.Find(id); ok {
		return memory.Book{l}
	}
	return nil
}
