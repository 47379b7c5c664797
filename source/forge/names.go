package forge

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/superagent/superagent/source"
)

var (
	repoPattern   = regexp.MustCompile(`^(?:([a-z][a-z0-9_-]*):)?([A-Za-z0-9][\w.-]*)/(\.*[\w-][\w.-]*)$`)
	markerPattern = regexp.MustCompile(`(?:^|\n)<!-- superagent:([A-Za-z0-9]{1,64}) -->\s*$`)
)

// Repo names a repository.
type Repo struct {
	Owner, Name string
	// Forge is the name of its Source, set only where another forge has a
	// repository of the same owner and name.
	Forge string
}

// ParseRepo reads "owner/name" or "forge:owner/name".
func ParseRepo(s string) (Repo, error) {
	m := repoPattern.FindStringSubmatch(s)
	if m == nil {
		return Repo{}, source.Permanent(fmt.Errorf("%q is not a repository's name", s), "Write it as owner/name.")
	}
	return Repo{Forge: m[1], Owner: m[2], Name: m[3]}, nil
}

// ParseWatched is ParseRepo, but also reads "owner/*", which is all that an owner has.
func ParseWatched(s string) (Repo, error) {
	owner, all := strings.CutSuffix(s, "/*")
	repo, err := ParseRepo(owner + "/all")
	if all && err == nil {
		return repo.pattern(), nil
	}
	return ParseRepo(s)
}

// IsPattern reports whether r stands for all that its owner has.
func (r Repo) IsPattern() bool { return r.Name == "*" }

func (r Repo) pattern() Repo { return Repo{Owner: r.Owner, Name: "*"} }

func (r Repo) is(other Repo) bool {
	return strings.EqualFold(r.Name, other.Name) && strings.EqualFold(r.Owner, other.Owner)
}

// String returns "owner/name".
func (r Repo) String() string { return r.Owner + "/" + r.Name }

// Repository returns the name by which the engine and Threads know it.
func (r Repo) Repository() string {
	if r.Forge == "" {
		return r.String()
	}
	return r.Forge + ":" + r.String()
}

// ThreadID returns the id of an issue's or pull request's Thread.
func (r Repo) ThreadID(number int) string { return r.String() + "#" + strconv.Itoa(number) }

// Key is the same for every spelling of the name.
func (r Repo) Key() string { return strings.ToLower(r.String()) }

// ParseThreadID reads "owner/name#12".
func ParseThreadID(id string) (Repo, int, error) {
	name, digits, _ := strings.Cut(id, "#")
	repo, repoErr := ParseRepo(name)
	number, err := strconv.Atoi(digits)
	if repoErr != nil || err != nil || number <= 0 {
		return Repo{}, 0, source.Permanent(fmt.Errorf("%q is not an issue or pull request", id), "")
	}
	return repo, number, nil
}

// RefKind says what a [Ref] names.
type RefKind string

// The kinds of Ref.
const (
	IssueRef   RefKind = "issue"   // the opening post of an issue or pull request, by its number
	CommentRef RefKind = "comment" // a comment in the conversation
	InlineRef  RefKind = "inline"  // a comment on a line of a pull request
	ReviewRef  RefKind = "review"  // a review's summary
)

// Ref names one post in a Thread. Its String is the Ref of a Trigger, a Post or
// a Receipt, and the ID of a Finding.
type Ref struct {
	Kind RefKind
	ID   int64
}

// String returns a text such as "comment:42".
func (r Ref) String() string { return string(r.Kind) + ":" + strconv.FormatInt(r.ID, 10) }

// ParseRef is the inverse of [Ref.String].
func ParseRef(s string) (Ref, error) {
	kind, digits, _ := strings.Cut(s, ":")
	if id, err := strconv.ParseInt(digits, 10, 64); err == nil && id > 0 {
		switch k := RefKind(kind); k {
		case IssueRef, CommentRef, InlineRef, ReviewRef:
			return Ref{k, id}, nil
		}
	}
	return Ref{}, source.Permanent(fmt.Errorf("%q names no post", s), "")
}

// Marker returns the hidden last line that carries a delivery key.
func Marker(key string) string { return "<!-- superagent:" + key + " -->" }

// MarkedKey returns the key of the [Marker] that ends body, or "". It means
// something only in a post by the agent's own account.
func MarkedKey(body string) string {
	if m := markerPattern.FindStringSubmatch(body); m != nil {
		return m[1]
	}
	return ""
}

var botBranches = []string{"dependabot/", "renovate/", "copilot/", "gh-readonly-queue/", "superagent/"}

// BotBranch reports whether a well-known bot's name starts a branch's. A forge
// doesn't say who pushed a branch, only that they had write access.
func BotBranch(name string) bool {
	return slices.ContainsFunc(botBranches, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
