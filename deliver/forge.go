package deliver

import (
	"context"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// Forge hosts repositories and their pull requests. Every method is safe to
// repeat and for concurrent use, and reads are expected to be cheap while
// nothing changes. A Forge may also implement [LogReader], [Resolver],
// [Surveyor], [Merger] and the interfaces of package pulls.
type Forge interface {
	// Remote says how to reach a repository, with a token that is good now.
	Remote(ctx context.Context, repository string) (ticket.Remote, error)
	// Open opens a draft pull request, or a plain one where drafts can't be
	// had. If the branch already has an open one, it returns that.
	Open(ctx context.Context, p Proposal) (Pull, error)
	// Pull reads a pull request.
	Pull(ctx context.Context, repository string, number int) (Pull, error)
	// Checks returns the latest result of each check on a commit.
	Checks(ctx context.Context, repository, commit string) ([]Check, error)
	// Ready takes a pull request out of draft, and asks for reviews. With
	// errors.ErrUnsupported it stays a draft, and is announced as it is.
	Ready(ctx context.Context, p Pull, reviewers []string) error
	// Close closes a pull request without merging it.
	Close(ctx context.Context, p Pull) error
}

// Proposal is a pull request to open.
type Proposal struct {
	Repository   string
	Branch, Base string
	// Title and Body are a model's text, which the Forge makes inert.
	Title, Body string
	// Key and Disclosure are as in [Message].
	Key, Disclosure string
	// Origin is the repository's own Thread that asked, or zero. The body
	// refers to it, and may close no other issue.
	Origin source.Thread
	// Mentions are the only logins that the text may ping.
	Mentions []string
}

// PullState says whether a pull request is still open.
type PullState string

// The states of a pull request.
const (
	PullOpen   PullState = "open"
	PullMerged PullState = "merged"
	PullClosed PullState = "closed"
)

// Pull is a pull request as it stands.
type Pull struct {
	// Thread has the pull request's repository, number, URL and author.
	Thread source.Thread
	// Node is the Forge's own handle for it.
	Node  string
	State PullState
	Draft bool
	// Branch and Head are its branch and that branch's commit. Ref is the ref
	// of the base repository from which Head can be fetched.
	Branch, Head, Ref string
	Base              string
	// Fork reports that Branch is in another repository, whose git URL is
	// ForkURL if it still exists and lets maintainers push.
	Fork    bool
	ForkURL string
	// Conflicts reports that it is known not to merge cleanly.
	Conflicts bool
	// Computing reports that the Forge has yet to find that out, as it has for a
	// while after either branch moves.
	Computing bool
	AutoMerge bool
}

// CheckState is where one check stands.
type CheckState string

// The states of a check.
const (
	CheckPending  CheckState = "pending"
	CheckPassed   CheckState = "passed"
	CheckSkipped  CheckState = "skipped"
	CheckFailed   CheckState = "failed"
	CheckApproval CheckState = "needs approval"
	// CheckUnseen stands for checks that may exist, and that can't be read.
	CheckUnseen CheckState = "unseen"
)

// Check is a check run or a commit status.
type Check struct {
	// ID is the Forge's handle for the check's log.
	ID    string
	Name  string
	State CheckState
	// Summary is the check's own short account, which is untrusted.
	Summary string
	URL     string
}

// LogReader is a Forge that can read CI logs.
type LogReader interface {
	// Log returns at most limit bytes from the end of a check's log, or an
	// error that says why it can't be read.
	Log(ctx context.Context, repository string, c Check, limit int) (string, error)
}

// Resolver is a Forge whose inline review threads can be resolved.
type Resolver interface {
	// Resolve resolves the threads of the findings with these ids. One that is
	// gone or already resolved is skipped.
	Resolve(ctx context.Context, p Pull, findings []string) error
}

// Line is a line of work in a repository: a branch, or a pull request's head.
type Line struct {
	// Ref is the full ref to fetch, and Head its commit.
	Ref, Head string
	// Branch is empty for a pull request from a fork.
	Branch string
	// Pull is the open pull request's number, and Base its target.
	Pull int
	Base string
	URL  string
	// Team reports that it is a team member's, not a bot's or a stranger's.
	Team bool
}

// Surveyor is a Forge that can tell about branches.
type Surveyor interface {
	// Lines lists the open pull requests, and the branches that have none.
	Lines(ctx context.Context, repository string) ([]Line, error)
	// Protected reports whether p's own branch, in whichever repository holds
	// it, is a default or protected one. Without a Surveyor, the host assumes
	// that a person's branch is.
	Protected(ctx context.Context, p Pull) (bool, error)
}

// Review is one reviewer's standing verdict on a pull request.
type Review struct {
	Reviewer source.Actor
	// Approved is false when the reviewer asks for changes.
	Approved bool
	// Write reports that the reviewer has write access.
	Write bool
	// Commit is what was reviewed. The host fills in its Tree.
	Commit, Tree string
}

// Merger is a Forge with a separate account for merging.
type Merger interface {
	// Reviews returns each reviewer's latest verdict, and how many approvals
	// the base branch requires.
	Reviews(ctx context.Context, p Pull) (reviews []Review, required int, err error)
	// AutoMerge turns auto-merge on, for p.Head only, or off.
	AutoMerge(ctx context.Context, p Pull, on bool) error
}
