// Package memory holds what a repository has taught its workers, and the rules
// by which a lesson is taken. The engine is its only writer: see
// superagent.Engine.Forget. [Read] lists the lessons of any Store.
package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/store"
)

// Limits on a repository's memory.
const (
	// MaxLessons is how many lessons a repository has.
	MaxLessons = 40
	// MaxLength is how many characters a lesson's Text has, and its Quote.
	MaxLength = 300
	// FactLife is how long a [Fact] counts.
	FactLife = 28 * 24 * time.Hour
)

// Kind says on whose word a Lesson stands.
type Kind string

// The kinds.
const (
	// Rule is a listed person's own words. It stays until it is forgotten.
	Rule Kind = "rule"
	// Fact is a worker's. It counts from the merge of that ticket's pull request,
	// for [FactLife], and only while the base has its Quote.
	Fact Kind = "fact"
)

// Lesson is one thing that a repository's workers are told. It grants nothing.
type Lesson struct {
	ID         string `json:"id"`
	Repository string `json:"repository"`
	Kind       Kind   `json:"kind"`
	Text       string `json:"text"`
	// By and URL are who wrote a Rule, and where.
	By  string `json:"by,omitempty"`
	URL string `json:"url,omitempty"`
	// Path and Quote are what a Fact cites.
	Path  string `json:"path,omitempty"`
	Quote string `json:"quote,omitempty"`
	// Ticket and Turn are the work in which it was remembered.
	Ticket string `json:"ticket"`
	Turn   int    `json:"turn"`
	// Since is when it began to count.
	Since time.Time `json:"since"`
	// Private reports that it may come from outside the repository, such as from
	// a chat. It is left out while the repository is public.
	Private bool `json:"private,omitempty"`
}

// Lapsed reports whether the Lesson is a Fact that has had its time.
func (l Lesson) Lapsed(now time.Time) bool { return l.Kind == Fact && now.Sub(l.Since) >= FactLife }

// Files is a ticket.Mirror that can read files. Facts need one.
type Files interface {
	// ReadFiles calls visit with each of the paths that is a file in the commit.
	// A large file may be cut.
	ReadFiles(ctx context.Context, repository, commit string, paths []string, visit func(path, content string)) error
}

// Book is one repository's lessons, oldest first.
type Book []Lesson

// SettingPrefix and a repository's name make the key of the
// store.Setting that holds its Book.
const SettingPrefix = "memory "

// Decode returns the lessons in a Setting's value that have not lapsed.
func Decode(value string, now time.Time) (Book, error) {
	if value == "" {
		return nil, nil
	}
	var b Book
	if err := json.Unmarshal([]byte(value), &b); err != nil {
		return nil, fmt.Errorf("read a repository's memory: %w", err)
	}
	return slices.DeleteFunc(b, func(l Lesson) bool { return l.Lapsed(now) }), nil
}

// Encode returns the Book as a Setting's value.
func (b Book) Encode() string {
	if len(b) == 0 {
		return ""
	}
	text, _ := json.Marshal(b) // plain values always encode
	return string(text)
}

// Read returns the lessons of a repository or, if that is empty, of all. They
// are in the order of their repositories, and then newest first.
func Read(ctx context.Context, records store.Reader, repository string) ([]Lesson, error) {
	state, err := records.State(ctx)
	if err != nil {
		return nil, err
	}
	all := []Lesson{}
	for _, s := range state.Settings {
		name, isBook := strings.CutPrefix(s.Key, SettingPrefix)
		if !isBook || repository != "" && !strings.EqualFold(name, repository) {
			continue
		}
		b, err := Decode(s.Value, time.Now())
		if err != nil {
			return nil, err
		}
		slices.Reverse(b)
		all = append(all, b...)
	}
	slices.SortStableFunc(all, func(a, b Lesson) int { return cmp.Compare(a.Repository, b.Repository) })
	return all, nil
}

// Find returns the Lesson with an id, if there is one.
func (b Book) Find(id string) (Lesson, bool) {
	i := slices.IndexFunc(b, func(l Lesson) bool { return l.ID == id })
	if i < 0 {
		return Lesson{}, false
	}
	return b[i], true
}

// Without returns the Book less the Lesson with an id.
func (b Book) Without(id string) Book {
	return slices.DeleteFunc(slices.Clone(b), func(l Lesson) bool { return l.ID == id })
}

// Add returns the Book with l, in place of the Lesson with the id replaces and
// of any Fact that reads the same. Its error is written for a worker.
func (b Book) Add(l Lesson, replaces string) (Book, error) {
	if old, _ := b.Find(replaces); old.Kind == Rule && l.Kind == Fact {
		return nil, fmt.Errorf("%s is a person's rule, which no fact replaces", replaces)
	}
	b = slices.DeleteFunc(b.Without(replaces), func(old Lesson) bool { return old.Kind == Fact && Same(old.Text, l.Text) })
	if i := slices.IndexFunc(b, func(old Lesson) bool { return Same(old.Text, l.Text) }); i >= 0 {
		return nil, fmt.Errorf("%s already says this", b[i].ID)
	}
	if len(b) >= MaxLessons {
		return nil, fmt.Errorf("the repository has its %d lessons; name the least useful in replaces", MaxLessons)
	}
	return append(b, l), nil
}

// Prompt returns the lessons as a worker reads them: one a line, rules first.
func (b Book) Prompt() string {
	var rules, facts []string
	for _, l := range b {
		if l.Kind == Rule {
			rules = append(rules, fmt.Sprintf("- %s, a rule from %q: %q", l.ID, l.By, l.Text))
		} else {
			facts = append(facts, fmt.Sprintf("- %s, a worker's note on %q: %q", l.ID, l.Path, l.Text))
		}
	}
	return strings.Join(append(rules, facts...), "\n")
}
