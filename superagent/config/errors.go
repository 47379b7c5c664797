package config

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/superagent/superagent/source"
)

// Error is one mistake in a configuration. It never holds a secret.
type Error struct {
	// File is empty for text given to [Parse].
	File string
	// Line counts from 1. It is 0 when the mistake is on no line of the file.
	Line int
	// Key is the setting's full name, such as "policy.rules[0].name".
	Key     string
	Problem string
	// Fix says what to do about it.
	Fix string
}

// Error returns "file:line: key: problem. Fix".
func (e *Error) Error() string {
	var b strings.Builder
	switch {
	case e.Line > 0 && e.File != "":
		fmt.Fprintf(&b, "%s:%d: ", e.File, e.Line)
	case e.Line > 0:
		fmt.Fprintf(&b, "line %d: ", e.Line)
	case e.File != "":
		b.WriteString(e.File + ": ")
	}
	if e.Key != "" {
		b.WriteString(e.Key + ": ")
	}
	return b.String() + e.Problem + ". " + e.Fix
}

// errorAt places a mistake on the line of key, or of its nearest parent that
// the file has.
func (o origin) errorAt(key, problem, fix string) *Error {
	e := &Error{File: o.name, Key: key, Problem: problem, Fix: fix}
	for key != "" && e.Line == 0 {
		e.Line = o.lines[key]
		key = key[:max(strings.LastIndexAny(key, ".["), 0)]
	}
	return e
}

// shown quotes a value for a message, unless it may be a secret in the wrong
// place.
func shown(value string) string {
	if looksSecret(value) || urlPassword.MatchString(value) {
		return "the value"
	}
	return fmt.Sprintf("%q", source.Clip(value, 80))
}

// suggest returns the fix for a word that is none of choices: the nearest one,
// or else all of them.
func suggest(word string, choices []string) string {
	if near := nearest(word, choices); near != "" {
		return fmt.Sprintf("Did you mean %q?", near)
	}
	return "Use one of: " + strings.Join(choices, ", ") + "."
}

// nearest returns the choice that word is probably a slip for, or "".
func nearest(word string, choices []string) string {
	word = strings.ToLower(source.Clip(word, 80))
	var typo, partial string
	best := min(len(word)/3, 3) + 1
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(choice)); d <= best && d < len(choice)-1 {
			typo, best = choice, d-1
		}
		if len(word) >= 4 && (strings.HasPrefix(choice, word) || strings.HasPrefix(word, choice)) {
			partial = cmp.Or(partial, choice)
		}
	}
	return cmp.Or(typo, partial)
}
