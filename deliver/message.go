// Package deliver is how things leave Superagent. A [Channel] sends each
// [Message], and a [Forge] keeps pull requests. The attention and pull request
// rules are pure functions of plain values, so another agent can import them
// alone and ask: may this go out, and if not, why?
package deliver

import (
	"context"
	"time"

	"github.com/superagent/superagent/deliver/review"
	"github.com/superagent/superagent/source"
)

// Kind says why a Message exists. There are no other reasons to speak.
type Kind string

// The kinds of Message.
const (
	Seen     Kind = "seen"     // a reaction: the request or follow-up was received
	Done     Kind = "done"     // a reaction: the work was merged, or stopped as asked
	Ack      Kind = "ack"      // one sentence that names the work
	Result   Kind = "result"   // an answer, or a pull request's announcement
	Question Kind = "question" // one specific question
	Failure  Kind = "failure"  // what a person must do
	Reply    Kind = "reply"    // the router's answer to a direct question
	Finding  Kind = "finding"  // why a review finding is declined
	Notice   Kind = "notice"   // the host's own
	Quiet    Kind = "quiet"    // the host's notice that a Thread has had its messages for this hour
)

// Notifies reports whether a Message of this kind takes anyone's attention.
func (k Kind) Notifies() bool { return k != Seen && k != Done }

// State is how far a Message has come.
type State string

// The states.
const (
	Pending   State = "pending"   // to be sent
	Sent      State = "sent"      // delivered once
	Held      State = "held"      // kept back for good by Rule
	Cancelled State = "cancelled" // its ticket was stopped first
	Stuck     State = "stuck"     // refused for good or unverifiable: the operator's to look at
)

// Attachment is text that is too long to be a message.
type Attachment struct {
	// Name is a file name, such as "answer.md" or "change.patch".
	Name string `json:"name"`
	Text string `json:"text"`
}

// Message is one thing to say on one Thread. Stored Messages are the attention
// ledger: what was sent, and what was held back by which rule.
type Message struct {
	// Key is unique and unguessable: at most 40 letters and digits.
	Key string `json:"key"`
	// Seq orders Messages by creation. The Store assigns it.
	Seq int64 `json:"seq"`
	// Ticket is empty for a Message that belongs to none.
	Ticket string        `json:"ticket,omitempty"`
	Kind   Kind          `json:"kind"`
	Thread source.Thread `json:"thread"`
	// ReplyTo is the Ref of the message to react to or answer. For a Finding it
	// is the finding's id.
	ReplyTo string `json:"reply_to,omitempty"`
	// Text is Markdown, usually a model's, and already free of known secrets.
	// The Channel makes it inert in its own markup.
	Text string `json:"text,omitempty"`
	// Link is the host's own link to the result. The Channel puts it after Text.
	Link       string      `json:"link,omitempty"`
	Attachment *Attachment `json:"attachment,omitempty"`
	// Review makes the Message a code review, with Text as its body. It goes to
	// a [Reviewer], and never to a Channel.
	Review *review.Review `json:"review,omitempty"`
	// Disclosure is the line that says that an automated agent wrote this. A
	// Channel whose service doesn't mark bots itself opens with it.
	Disclosure string `json:"disclosure,omitempty"`
	// Mentions are the only logins that Text may ping.
	Mentions []string `json:"mentions,omitempty"`
	// Asker is the id of the person in a group chat who waits for this. The Channel
	// mentions them, since a chat's threads notify only those who took part.
	Asker string `json:"asker,omitempty"`

	State State `json:"state"`
	// Rule is the rule that holds the Message back, or that delayed it.
	Rule Rule `json:"rule,omitempty"`
	// Reason is the rule's explanation, or the last error.
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
	// Due is the earliest time of the next attempt.
	Due      time.Time `json:"due,omitzero"`
	Attempts int       `json:"attempts,omitempty"`
	// Unclear reports that an attempt may have taken effect.
	Unclear bool      `json:"unclear,omitempty"`
	SentAt  time.Time `json:"sent_at,omitzero"`
	Receipt Receipt   `json:"receipt,omitzero"`
}

// Receipt identifies a delivered Message in its service.
type Receipt struct {
	// Ref is what Trigger.Ref would be for it.
	Ref string `json:"ref,omitempty"`
	URL string `json:"url,omitempty"`
}

// Channel writes to one Source's Threads. It is safe for concurrent use. It
// may also implement [Finder] and [Reactor].
type Channel interface {
	// Send makes one attempt. An error that is a source.Fault means that
	// nothing was sent. After any other error the engine sends again only if a
	// Finder says that the Message isn't there.
	Send(ctx context.Context, m Message) (Receipt, error)
}

// ChannelFunc adapts a function to [Channel].
type ChannelFunc func(ctx context.Context, m Message) (Receipt, error)

// Send calls f.
func (f ChannelFunc) Send(ctx context.Context, m Message) (Receipt, error) { return f(ctx, m) }

// Finder is a Channel that can tell whether a Message went out.
type Finder interface {
	// Find looks for m's Key among the agent's own messages on its Thread.
	Find(ctx context.Context, m Message) (r Receipt, found bool, err error)
}

// Reactor is a Channel that can react without notifying anyone. Other Channels
// are never given Seen or Done.
type Reactor interface {
	// React marks the message m.ReplyTo. It is safe to repeat.
	React(ctx context.Context, m Message) error
}
