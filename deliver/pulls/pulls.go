// Package pulls holds what a [deliver.Forge] may also implement so that pull
// requests land in repositories that have rules. The engine uses each where it
// finds it. Every method is safe to repeat and for concurrent use.
package pulls

import (
	"context"
	"errors"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
)

// Editor is a Forge that can change a pull request's title and body.
type Editor interface {
	// Edit gives a pull request the title and body of now, in place of those of
	// was. It leaves alone each that a person has edited, and says which those
	// are. With the same text in both, it only reads.
	Edit(ctx context.Context, p deliver.Pull, was, now deliver.Proposal) (Edited, error)
}

// Edited says which parts of a pull request a person has made their own.
type Edited struct {
	Title bool `json:"title,omitzero"`
	Body  bool `json:"body,omitzero"`
}

// IssueReader is a Forge that can tell how an issue was closed. Its Source
// should name a closed issue in source.Batch.Changed, so that work stops at once.
type IssueReader interface {
	// Closure returns the zero value for an issue that is open.
	Closure(ctx context.Context, issue source.Thread) (Closure, error)
}

// Closure is how an issue was closed.
type Closure struct {
	Time time.Time
	// By is zero if the Forge doesn't say.
	By         source.Actor
	NotPlanned bool
}

// Refresher is a Forge that keeps what Remote returns for a while.
type Refresher interface {
	// Refresh has the next call of Remote ask again. The engine calls it when git
	// was refused, as it is after a repository was renamed.
	Refresh(repository string)
}

// ErrNotYet is what a [deliver.Merger] returns for a pull request that can
// neither be merged now nor be left to merge by itself. The engine asks again at
// each look.
var ErrNotYet = errors.New("the pull request can't be merged yet")
