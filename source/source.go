package source

import (
	"context"
	"time"
)

// Source watches one service. It only reads; a deliver.Channel writes.
//
// A Source may also implement [Historian], [Lookback], [Linker], [Directory],
// [Roster] and attach.Source.
type Source interface {
	// Name is unique among an engine's Sources and never changes: positions,
	// lists and Threads are stored under it. It holds no colon.
	Name() string
	// Run hands events to sink until ctx ends, and returns once its
	// goroutines have stopped. position is the last one stored; when it is
	// empty, this is a first start, which begins at now. If Run returns early,
	// the engine shows the error and calls it again after a pause.
	Run(ctx context.Context, position string, sink Sink) error
}

// Batch is what a Source hands over in one transaction.
type Batch struct {
	// Triggers are taken in time order, and as given where times are equal.
	// Some may have been handed over before.
	Triggers []Trigger
	// Position is where to continue after a restart. Empty leaves it as it is.
	Position string
	// Changed lists the ids of Threads whose state moved without a Trigger,
	// such as a pull request that was merged or an issue that was closed. It is
	// only a hint to look now.
	Changed []string
	// Recalled lists the ids of Triggers whose messages were taken back. A request
	// among them is stopped. Unknown ids, and repeats, are harmless.
	Recalled []string
}

// Sink receives what a Source finds. It is safe for concurrent use.
type Sink interface {
	// Put stores a Batch, and returns once it is durable. It never waits for a
	// model. After an error the Position is not stored, and the Source must not
	// acknowledge the events or move past them.
	Put(ctx context.Context, b Batch) error
	// Health reports that one part of the Source, such as a repository or the
	// connection, is failing, or with a nil error that it works.
	Health(part string, err error)
}

// Post is one message in a Thread's history.
type Post struct {
	// Ref matches Trigger.Ref for the same message.
	Ref   string    `json:"ref,omitempty"`
	Actor Actor     `json:"actor"`
	Time  time.Time `json:"time"`
	// Text is what a reader would see. A first post starts with its title.
	Text string `json:"text"`
	// Withheld reports that the text was edited after the time asked for and
	// the earlier text can't be had. Text then leaves out the edited part.
	Withheld bool `json:"withheld,omitempty"`
}

// Window selects part of a Thread's history.
type Window struct {
	// AsOf is when the request was made. A post older than that reads as it
	// did then, or is Withheld. Later posts are included as they are. Zero
	// means now.
	AsOf time.Time
	// Limit keeps the first post and the newest Limit-1. Zero means 50.
	Limit int
}

// Historian is a Source that can read a Thread back. For any other Source,
// history is the Triggers that were stored.
type Historian interface {
	// History returns the Thread's posts, oldest first.
	History(ctx context.Context, t Thread, w Window) ([]Post, error)
}

// Lookback is a Source of chats, where people spread one request over several
// messages that each start a Thread.
type Lookback interface {
	// Earlier returns up to limit posts, oldest first, that a reader of the chat
	// sees just above the request, and that are not part of its Thread.
	Earlier(ctx context.Context, request Trigger, limit int) ([]Post, error)
}

// Linked is what a link leads to: a Thread, or a document or attachment.
type Linked struct {
	// Thread is set when the link names one.
	Thread *Thread
	// Text is the content of a document or attachment.
	Text string
}

// Linker is a Source that can open links to its own service.
type Linker interface {
	// Open resolves a URL or a short reference such as "#12" that appeared in
	// the Thread from. It returns [ErrUnknownLink] for another service's link,
	// and an error that says why for one that it can't or mayn't read. It
	// never returns a document from outside from's chat or repository.
	Open(ctx context.Context, from Thread, link string) (Linked, error)
}

// Directory is a Source whose lists name people by login.
type Directory interface {
	// Resolve returns the stable id of the account that holds login today.
	Resolve(ctx context.Context, login string) (id string, err error)
}

// Roster is a Source that can list a chat's members.
type Roster interface {
	// Members returns the people in the chat.
	Members(ctx context.Context, chat string) ([]Actor, error)
}

// Archive is a Source that can list past events, for a replay.
type Archive interface {
	// Past returns the Triggers since the given time, oldest first.
	Past(ctx context.Context, since time.Time) ([]Trigger, error)
}
