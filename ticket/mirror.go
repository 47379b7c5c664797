package ticket

import (
	"context"
	"errors"
	"time"

	"github.com/superagent/superagent/source/dialect"
)

// Identity is a name and address in git.
type Identity struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

// Remote is a repository as the host reaches it. Workers never see one.
type Remote struct {
	// Name is how tickets and Threads name the repository, such as "acme/kiln".
	Name string
	// URL is where git fetches and pushes. It holds no credential.
	URL string
	// User and Token are for HTTP basic authentication, if Token is set.
	User, Token string
	// Default is the default branch. Empty means whatever the remote's HEAD is.
	Default string
	// Public reports that anyone can read the repository.
	Public bool
	// Agent is who the agent commits as.
	Agent Identity
}

// Snapshot is what the host knows of one commit in its mirror.
type Snapshot struct {
	Commit string
	Tree   string
	// Branch is the branch's name, when a branch or HEAD was asked for.
	Branch string
	// Path is the bare mirror on the host, from which a clone borrows objects.
	Path string
	// Guidance is what the commit tells its contributors.
	Guidance Guidance
	// Protected are examples of the CI configuration and code owners whose change
	// Import refuses, if it does. A folder's path ends in "/".
	Protected []string
	// Workflows reports that the commit has CI workflow files, and OnReady
	// that one of them starts when a draft is marked ready.
	Workflows, OnReady bool
}

// Guidance is what a repository tells those who work in it.
type Guidance struct {
	// Instructions is the root's AGENTS.md, or else its CLAUDE.md, or else
	// .github/copilot-instructions.md.
	Instructions Document `json:"instructions,omitzero"`
	// Template is the pull request template.
	Template Document `json:"template,omitzero"`
	// Others are the paths of CONTRIBUTING, of further templates, and of the
	// instruction files of single folders.
	Others []string `json:"others,omitempty"`
}

// Document is a file of a repository, without what a reader wouldn't see.
type Document struct {
	Path string `json:"path"`
	Text string `json:"text"`
	// Partial reports that the file was too large to be read to its end.
	Partial bool `json:"partial,omitempty"`
}

// Checkout tells a workspace what its directory should hold.
type Checkout struct {
	Repository string `json:"repository"`
	// Mirror is the path of the bare repository to borrow objects from.
	Mirror string `json:"mirror"`
	// Branch is the branch to be on, and Head its commit as the host has it.
	Branch string `json:"branch"`
	Head   string `json:"head"`
	// From is the commit of the worker's own history that Head stands for.
	// When Head is not in the directory's history, the worker's commits after
	// From are moved onto it.
	From string `json:"from"`
	// Base is the branch that the work merges into, and BaseCommit its head.
	Base       string   `json:"base"`
	BaseCommit string   `json:"base_commit"`
	Agent      Identity `json:"agent"`
	// Pull is the number of the pull request whose branch this is, if it has one.
	Pull int `json:"pull,omitempty"`
	// BranchOnly reports a plain git remote, which has no pull requests.
	BranchOnly bool `json:"branch_only,omitempty"`
	// Guidance and Protected are those of the base's [Snapshot].
	Guidance  Guidance `json:"guidance,omitzero"`
	Protected []string `json:"protected,omitempty"`
	// Supplies are the submodules and Git LFS objects.
	Supplies Supplies `json:"supplies,omitzero"`
	// Default is the default branch's head, whose set-up script is the one that counts.
	Default string `json:"default,omitempty"`
	// Trusted reports that Head is the default branch's, so that what its build
	// leaves in caches may be given to later tickets.
	Trusted bool `json:"trusted,omitempty"`
}

// Import describes a worker's bundle that is to be checked into the mirror.
type Import struct {
	Ticket string
	// Bundle is the file's path. Its content is untrusted.
	Bundle string
	// Known are commits that people already have. Only what they don't reach
	// is the worker's, and is checked.
	Known []string
	// Former are earlier heads of the branch. A commit that they reach and Known
	// doesn't was taken off it by someone, and is refused. So is one that the
	// mirror has only from a pull request, such as a fork's.
	Former []string
	// Dialect adds its CI configuration and its pull requests' refs to the known ones.
	Dialect dialect.Dialect
	// CheckMessage, if set, may refuse each new commit's message.
	CheckMessage func(message string) error
	// CheckText, if set, may refuse each changed path and the text of each new
	// version of a file, which may come in pieces. held reports whether Known has a
	// part of that text already.
	CheckText func(text string, held func(part string) bool) error
}

// Push describes one update of one branch.
type Push struct {
	Branch, Commit string
	// Lease is the commit that the branch must be at, or empty if it must not
	// exist. A branch that is already at Commit is a success.
	Lease string
	// URL is a fork to push to, in place of the Remote's own.
	URL string
}

// Credit describes a rewrite that adds Co-authored-by trailers.
type Credit struct {
	Ticket string
	// Head's commits are rewritten, down to the first that Base reaches or
	// that Agent is not the author of.
	Head, Base string
	Agent      Identity
	People     []Identity
}

// Change is the difference that a branch makes to its base.
type Change struct {
	// Lines counts added and deleted lines, and is 0 only with no Files.
	Lines, Files int
	// Patch is the unified diff, for reading, and Cut reports that it reached the limit.
	Patch string
	Cut   bool
}

// ErrMoved is returned by [Mirror.Push] when the branch is not at the lease.
var ErrMoved = errors.New("someone else moved the branch")

// Mirror is the host's own copy of each repository. All git that the host runs
// is run here, never in a worker's directory. Commits are full hashes. Its
// errors never hold a token, and it is safe for concurrent use. Package
// workspace has the implementation.
type Mirror interface {
	// Fetch brings every branch and tag up to date, along with any other full refs
	// that are named, such as "refs/pull/7/head". It may do nothing if a like
	// fetch began after since.
	Fetch(ctx context.Context, r Remote, since time.Time, refs ...string) error
	// Snapshot reads a commit, a full ref or "HEAD" for the default branch.
	// For one that isn't there, the error is fs.ErrNotExist.
	Snapshot(ctx context.Context, repository, revision string) (Snapshot, error)
	// Import checks a bundle, keeps its commits for good and returns its head.
	// A bundle that breaks a rule gets a [Refusal], and leaves nothing behind.
	Import(ctx context.Context, repository string, i Import) (head string, err error)
	// Push updates a branch. A refusal by the remote is source.Permanent, with
	// the remote's reason.
	Push(ctx context.Context, r Remote, p Push) error
	// Credit returns the head after the rewrite. Trees stay identical, the same
	// input gives the same hashes, and nobody is credited twice or on a commit
	// of their own. Every push goes through it, so a Mirror may sign commits here.
	Credit(ctx context.Context, repository string, c Credit) (head string, err error)
	// Ancestor reports whether commit is reachable from head.
	Ancestor(ctx context.Context, repository, commit, head string) (bool, error)
	// Change compares head with its merge base with base. The Patch is at most
	// limit bytes.
	Change(ctx context.Context, repository, base, head string, limit int) (Change, error)
	// Patch returns that change as UTF-8 text that git apply takes, also after
	// its line ends were normalized. It is empty if it would exceed limit bytes.
	Patch(ctx context.Context, repository, base, head string, limit int) (string, error)
	// Contains reports whether other already holds all of the change that head
	// makes to base. Related work is not enough, and neither is a branch that
	// merely predates what head undoes.
	Contains(ctx context.Context, repository, base, head, other string) (bool, error)
}
