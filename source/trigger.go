// Package source defines how events enter Superagent. A [Source] watches one
// service and hands over [Trigger] values, each on a [Thread] and from an
// [Actor]. Ids, kinds, Threads and scopes are trusted. All text is not.
package source

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// ActorKind says what sort of account acted.
type ActorKind string

// The kinds of actor.
const (
	Person ActorKind = "person"
	Bot    ActorKind = "bot"
	CI     ActorKind = "ci"
	Ghost  ActorKind = "ghost" // a deleted account
	Agent  ActorKind = "agent" // the agent itself
)

// Actor is whoever caused an event, as its Source reports them. Identities
// never map across Sources.
type Actor struct {
	// ID is stable: it survives a rename and is never reused.
	ID string `json:"id"`
	// Kind defaults to Person.
	Kind ActorKind `json:"kind,omitempty"`
	// Login is set where lists name people by a unique handle that can change
	// hands, as on GitHub. Without it, lists are matched against ID.
	Login string `json:"login,omitempty"`
	// Name is for display and carries no authority.
	Name string `json:"name,omitempty"`
	// Email is the address under which commits may credit this person.
	Email string `json:"email,omitempty"`
	// Member marks someone who may steer tickets: one with write access to the
	// repository, or a member of a configured chat. If the Source has the method
	// MayWrite, as GitHub's does, this is a hint and the engine asks that.
	Member bool `json:"member,omitempty"`
	// Own marks the account that the agent writes through. On an operator's
	// own token that is also a person who may ask; see [Trigger.Echo].
	Own bool `json:"own,omitempty"`
}

// String returns the best name there is for the actor.
func (a Actor) String() string {
	for _, s := range []string{a.Login, a.Name, a.ID} {
		if s != "" {
			return s
		}
	}
	return "unknown"
}

// ThreadKey names a Thread across all Sources, as "source:id".
type ThreadKey string

// Key returns the key of the Thread id in the named Source.
func Key(source, id string) ThreadKey { return ThreadKey(source + ":" + id) }

// Split returns the Source's name and the Thread's id.
func (k ThreadKey) Split() (source, id string) {
	source, id, _ = strings.Cut(string(k), ":")
	return source, id
}

// Thread is one conversation: an issue, a pull request, a topic or a reply
// tree.
type Thread struct {
	// Source is the Source's name. The engine fills it in.
	Source string `json:"source,omitempty"`
	// ID is unique within the Source, such as "acme/kiln#12".
	ID string `json:"id"`
	// Title is for the operator. It may have been edited since any request
	// was made, so it is never shown to a model.
	Title string `json:"title,omitempty"`
	URL   string `json:"url,omitempty"`
	// Author is the id of the Actor who started the Thread.
	Author string `json:"author,omitempty"`
	// Repository is where the Thread lives or, for a chat, the repository
	// that the configuration pairs with it.
	Repository string `json:"repository,omitempty"`
	// Chat is the id of the chat that holds the Thread, and is empty for a
	// repository's own Threads. What is said in a chat is private to it.
	Chat string `json:"chat,omitempty"`
	// Pull is the pull request's number when the Thread is one.
	Pull int `json:"pull,omitempty"`
	// Mute marks a Thread that nothing can be posted to, such as a CI run.
	Mute bool `json:"mute,omitempty"`
}

// Key returns the Thread's name across all Sources.
func (t Thread) Key() ThreadKey { return Key(t.Source, t.ID) }

// Kind says what happened.
type Kind string

// The kinds of Trigger.
const (
	Message  Kind = "message"  // a comment or a chat message
	Opened   Kind = "opened"   // a new issue or pull request
	Edited   Kind = "edited"   // an edit that added the mention
	Assigned Kind = "assigned" // the agent was assigned, or its label added
	Reviewed Kind = "reviewed" // one submitted review, with all its Findings
	Failure  Kind = "failure"  // CI failed on the default branch
)

// The admission rows that built-in Sources use. A configured chat's row is
// its id.
const (
	ScopeDefault    = "default"
	ScopeIssues     = "issues"
	ScopePulls      = "pulls"
	ScopeComments   = "comments"
	ScopeCI         = "ci"
	ScopeOtherChats = "other_chats"
	ScopeDirect     = "direct"
)

// Finding is one inline comment of a review.
type Finding struct {
	// ID names the inline thread: it is the Ref of the thread's first comment.
	ID   string `json:"id"`
	Path string `json:"path,omitempty"`
	// Line is the commented line, or the last of a range that begins at StartLine.
	Line      int `json:"line,omitempty"`
	StartLine int `json:"start_line,omitempty"`
	// Hunk is the part of the diff that the comment was made on. It ends at Line.
	Hunk string `json:"hunk,omitempty"`
	Text string `json:"text"`
}

// Trigger is one immutable event. Only ID, Thread.ID and Actor.ID are required.
type Trigger struct {
	// ID is unique within the Source. An ID received twice counts once.
	ID string `json:"id"`
	// Kind defaults to Message.
	Kind  Kind  `json:"kind,omitempty"`
	Actor Actor `json:"actor"`
	// Thread is where the Trigger is evaluated and answered.
	Thread Thread `json:"thread"`
	// Also lists the ids of other Threads of this Source that it belongs to. A
	// stop in a chat's main box lists those that it may be meant for.
	Also []string `json:"also,omitempty"`
	// Scope is the row of the admission table. It defaults to ScopeDefault.
	Scope string `json:"scope,omitempty"`
	// Addressed reports that the event speaks to the agent.
	Addressed bool `json:"addressed,omitempty"`
	// Text is what the Actor wrote, as a reader would see it. A mention of
	// the agent is one word that starts with "@".
	Text string `json:"text,omitempty"`
	// Findings are a review's inline comments.
	Findings []Finding `json:"findings,omitempty"`
	// Approved marks a review that approves.
	Approved bool `json:"approved,omitempty"`
	// Ref is the handle by which the Channel replies or reacts to the event.
	Ref string `json:"ref,omitempty"`
	// Echo is the delivery key found in a message from the agent's own
	// account. If the host recorded sending that key, the actor is the agent.
	Echo string `json:"echo,omitempty"`
	URL  string `json:"url,omitempty"`
	// Time is when it happened. It defaults to when it was received.
	Time time.Time `json:"time"`
}

// Validate reports a Trigger that can't be recorded.
func (t Trigger) Validate() error {
	switch {
	case t.ID == "":
		return errors.New("trigger has no ID")
	case t.Thread.ID == "":
		return errors.New("trigger " + t.ID + " has no Thread.ID")
	}
	return nil
}

// Threads returns the keys of every Thread that the Trigger belongs to.
func (t Trigger) Threads() []ThreadKey {
	keys := []ThreadKey{t.Thread.Key()}
	for _, id := range t.Also {
		keys = append(keys, Key(t.Thread.Source, id))
	}
	return keys
}

// Body returns the Text followed by each Finding.
func (t Trigger) Body() string {
	var b strings.Builder
	b.WriteString(t.Text)
	for _, f := range t.Findings {
		b.WriteString("\n\n" + f.String())
	}
	return strings.TrimSpace(b.String())
}

var stopCommand = regexp.MustCompile(`(?i)^(?:(?:(?:@\S+|/superagent)[\s,:，：]+)?stop|(?:@[\w\[\]-]+|@\S+\s|/superagent)?[\s,:，：]*停止)[\s.!。！]*(?:@\S+)?$`)

// emphasis matches the Markdown marks around a word or phrase, and the brackets
// around a mention.
var emphasis = regexp.MustCompile(`\*+|\b_+|_+\b|[()（）]`)

// IsStop reports whether the whole message tells the agent to stop. Emphasis
// makes no difference.
func (t Trigger) IsStop() bool {
	body := t.Text
	if body == "" && len(t.Findings) == 1 {
		body = t.Findings[0].Text
	}
	return t.Addressed && len(body) < 200 && stopCommand.MatchString(strings.TrimSpace(emphasis.ReplaceAllString(body, "")))
}
