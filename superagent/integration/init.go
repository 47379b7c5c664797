package integration

import (
	"context"
	"time"

	"github.com/superagent/superagent/source"
)

// Flag is a command-line flag of an Integration. With Set or Allow it replaces a
// key for run, doctor and replay. On init it answers the Question that names it.
type Flag struct {
	Name, Usage string
	// List lets it be repeated. Given such a flag, init asks only what it can't suggest.
	List bool
	// Set changes the Section before it is checked. values is never empty.
	Set func(s Section, values []string)
	// Allow has the values replace the service's allow list.
	Allow bool
}

// Interview is one run of the init command, as one Integration sees it. A change
// to the draft is undone if the answer that made it is refused.
type Interview interface {
	// Ask returns once an answer has been taken, and the draft loads with it.
	Ask(ctx context.Context, q Question) error
	// Flag returns what the named flag was given, with commas between its values.
	// "chat" is the choice of a chat, also when it was typed.
	Flag(name string) string
	// Set and SetList write one top-level key of the section. An empty value removes it.
	Set(key, value string)
	SetList(key string, values []string)
	// Allow writes the service's allow list.
	Allow(people []string)
	// Load returns the Section as it is drafted so far, and its Env.
	Load() (Section, Env, error)
	// Note prints a remark.
	Note(format string, args ...any)
	// Show prints lines as they are, such as a QR code.
	Show(text string)
	// KeepSecret saves a secret that the service has just issued, as a variable in
	// the file .env beside the configuration. Later look-ups find it in their Env.
	KeepSecret(variable, value string) error
}

// Question is one thing that init finds out.
type Question struct {
	Text, Suggestion string
	// Flag names the one that can give the answer instead.
	Flag string
	// Choices, if set, are printed and numbered before the question.
	Choices []string
	// Take checks an answer and writes it to the draft. After an error the
	// question is asked again.
	Take func(answer string) error
}

// LookupTime is how long init should wait for one call to a service.
const LookupTime = 30 * time.Second

// ChatService is a Section whose groups and people init can look up.
type ChatService interface {
	// Directory makes no request.
	Directory(env Env) (Directory, error)
}

// Directory finds chats and people in one chat service.
type Directory interface {
	// Chats lists those that the agent's app is in.
	Chats(ctx context.Context) ([]Group, error)
	// FindPeople returns everyone who has this name, e-mail address or id.
	FindPeople(ctx context.Context, query string) ([]source.Actor, error)
}

// Group is a group or channel that the agent's app was added to.
type Group struct{ ID, Name string }
