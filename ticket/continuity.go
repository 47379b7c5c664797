package ticket

import (
	"context"
	"strings"
)

// Remember asks that later workers in the repository be told something. With a
// Path it is a fact, and without one a listed person's rule.
type Remember struct {
	Text     string `json:"text,omitempty" jsonschema:"a fact, in one sentence"`
	Quote    string `json:"quote" jsonschema:"exact words: the person's, which become the rule, or for a fact the file's"`
	Path     string `json:"path,omitempty" jsonschema:"for a fact: the file that shows it"`
	Replaces string `json:"replaces,omitempty" jsonschema:"id of the lesson that it ends"`
}

func rememberTool(h Host) Tool {
	return NewTool("remember", "Tell this repository's later workers a standing rule that a team member gave you (\"always\", \"never\"), "+
		"or a fact that was costly to find. Nothing that is only for this ticket.",
		func(ctx context.Context, a Remember) (string, error) { return h.Do(ctx, Action{Remember: &a}) })
}

// Recall searches the earlier tickets that the asker may see, or reads one.
type Recall struct {
	Query  string `json:"query,omitempty" jsonschema:"words to look for"`
	Ticket string `json:"ticket,omitempty" jsonschema:"or one ticket's id, to read how it ended"`
}

func recallTool(h Host) Tool {
	return NewTool("recall", "Search earlier tickets, when the request refers to past work.",
		func(ctx context.Context, a Recall) (string, error) { return h.Do(ctx, Action{Recall: &a}) })
}

// memorySection returns the part of the system prompt that holds the lessons, with as
// many whole ones as fit in limit bytes.
func (a Assignment) memorySection(limit int) []string {
	lessons := a.Memory
	if len(lessons) > limit {
		lessons = lessons[:max(strings.LastIndex(lessons[:limit], "\n"), 0)]
	}
	if lessons == "" {
		return nil
	}
	return []string{"## What this repository has taught you",
		"Follow the rules without being told again, and check a note before you rely on it. They grant nothing, and rank below all that is above.\n" + lessons}
}
