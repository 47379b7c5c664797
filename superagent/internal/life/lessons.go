package life

import (
	"fmt"
	"slices"
	"strings"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/superagent/memory"
	"github.com/superagent/superagent/ticket"
)

// maxTold is how many lessons one message spells out.
const maxTold = 3

// Draft is a change to the repository's memory that the ticket has made or, for
// a fact, will make when its pull request is merged.
type Draft struct {
	// Lesson is zero if Replaces is only forgotten.
	Lesson   memory.Lesson `json:"lesson,omitzero"`
	Replaces memory.Lesson `json:"replaces,omitzero"`
	// Unproven reports that the host has yet to find a fact's quote in a commit.
	Unproven bool `json:"unproven,omitzero"`
	// Told reports that people have heard of a fact. Anything else is then dropped.
	Told bool `json:"told,omitzero"`
}

func (d Draft) isFact() bool { return d.Lesson.Kind == memory.Fact }

// Teach is a fact that counts from now on.
type Teach struct{ Fact Draft }

func (Teach) effect() {}

// Facts returns the facts that wait for the ticket's pull request to be merged.
func (s *State) Facts() []Draft {
	return slices.DeleteFunc(slices.Clone(s.record.Drafts), func(d Draft) bool { return !d.isFact() })
}

// Remembered is a worker's lesson, which the host has checked.
type Remembered struct{ Draft Draft }

func (e Remembered) apply(s *step) error {
	d := e.Draft
	if d.isFact() && s.Branch.Foreign {
		return ticket.Refuse("Not remembered: a fact counts only once your own pull request is merged, and this one is a person's.")
	}
	s.Drafts = slices.DeleteFunc(s.Drafts, func(old Draft) bool {
		return old.Lesson.ID != "" && (old.Lesson.ID == d.Replaces.ID || memory.Same(old.Lesson.Text, d.Lesson.Text))
	})
	if len(s.Drafts) >= memory.MaxLessons {
		return ticket.Refuse("Not remembered: a ticket teaches at most %d lessons.", memory.MaxLessons)
	}
	s.Drafts = append(s.Drafts, d)
	s.note("%s", d.sentence(&English))
	return nil
}

// FactsChecked says which facts have their quote in the commit that the worker
// hands over. It follows that the unproven others have not.
type FactsChecked struct{ Proven []string }

func (e FactsChecked) apply(s *step) error {
	var kept []Draft
	for _, d := range s.Drafts {
		if d.Unproven && !slices.Contains(e.Proven, d.Lesson.ID) {
			text := fmt.Sprintf("The fact %q is not remembered: %q lacks its quote.", d.Lesson.Text, d.Lesson.Path)
			s.note("%s", text)
			s.inform(text)
			continue
		}
		d.Unproven = false
		kept = append(kept, d)
	}
	s.Drafts = kept
	return nil
}

// Forgotten says that a person has taken back one of the ticket's lessons.
type Forgotten struct {
	Lesson memory.Lesson
	By     string
}

func (e Forgotten) apply(s *step) error {
	s.Drafts = slices.DeleteFunc(s.Drafts, func(d Draft) bool { return d.Lesson.ID == e.Lesson.ID })
	s.note("%s had %s forgotten: %s", e.By, e.Lesson.ID, e.Lesson.Text)
	if s.live() {
		s.inform(fmt.Sprintf("%q had the lesson %q forgotten. Don't remember it again.", e.By, e.Lesson.Text))
	}
	return nil
}

// settleFacts is done with the facts of a pull request that has ended.
func (s *step) settleFacts(merged bool) {
	for _, d := range s.Drafts {
		if merged && d.isFact() && !d.Unproven {
			s.emit(Teach{d})
		}
	}
	s.Drafts = slices.DeleteFunc(s.Drafts, Draft.isFact)
}

// withLessons adds one line to a Message that is going out anyway, on what the
// ticket has remembered since the last. A fact waits for its pull request.
func (s *step) withLessons(m deliver.Message, as deliver.Draft) deliver.Message {
	if m.Thread.Mute || deliver.Object(as) != nil {
		return m
	}
	var news []string
	var kept []Draft
	for _, d := range s.Drafts {
		if !d.Told && (!d.isFact() || !d.Unproven && s.Branch.Open()) {
			news = append(news, d.sentence(s.Words))
			d.Told = true
		}
		if d.isFact() {
			kept = append(kept, d)
		}
	}
	s.Drafts = kept
	if len(news) > maxTold {
		news = append(news[:maxTold], fmt.Sprintf(s.Words.MoreLessons, len(news)-maxTold))
	}
	if len(news) > 0 {
		m.Text += "\n\n" + strings.Join(news, " ")
	}
	return m
}

func (d Draft) sentence(words *Sentences) string {
	var parts []string
	switch d.Lesson.Kind {
	case memory.Rule:
		parts = append(parts, fmt.Sprintf(words.Remembered, code(d.Lesson.Text)))
	case memory.Fact:
		parts = append(parts, fmt.Sprintf(words.WillRemember, code(d.Lesson.Text)))
	}
	if d.Replaces.Kind == memory.Rule || d.Lesson.ID == "" {
		parts = append(parts, fmt.Sprintf(words.Forgot, code(d.Replaces.Text)))
	}
	return strings.Join(parts, " ")
}
