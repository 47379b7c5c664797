package github

import (
	"regexp"

	"github.com/superagent/superagent/source/forge"
)

// Name is the name of the [Source].
const Name = "github"

// service is how messages name GitHub.
const service = "GitHub"

var loginPattern = regexp.MustCompile(`^[A-Za-z0-9][\w-]*(?:\[bot\])?$`)

// Repositories and posts are named as on every forge.
type (
	// Repo names a repository.
	Repo = forge.Repo
	// Ref names one post in a Thread.
	Ref = forge.Ref
	// RefKind says what a [Ref] names.
	RefKind = forge.RefKind
)

// The kinds of Ref.
const (
	IssueRef   = forge.IssueRef
	CommentRef = forge.CommentRef
	InlineRef  = forge.InlineRef
	ReviewRef  = forge.ReviewRef
)

// ParseRepo reads "owner/name".
func ParseRepo(s string) (Repo, error) { return forge.ParseRepo(s) }

// ParseThreadID reads "owner/name#12".
func ParseThreadID(id string) (Repo, int, error) { return forge.ParseThreadID(id) }

// ParseRef is the inverse of Ref.String.
func ParseRef(s string) (Ref, error) { return forge.ParseRef(s) }
