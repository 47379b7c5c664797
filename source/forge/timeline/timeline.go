// Package timeline is a whole Source for a forge that can list the issues that
// moved, and what happened on each. The forge's adapter is only a [Reader].
//
// Such a forge doesn't say who edited a post, so an edited post proves nothing:
// its text is withheld, and it addresses nobody.
package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// DefaultLabel is the label that asks the agent to take an issue.
const DefaultLabel = "superagent"

// Reader reads one forge. It is safe for concurrent use, and its errors are as
// source.Fault describes. Times are the forge's, in whole seconds.
type Reader interface {
	// Self returns the agent's account, with Own set. The other methods are
	// called after it has succeeded, and set Own on that account too.
	Self(ctx context.Context) (source.Actor, error)
	// Issues lists the issues and pull requests that were updated at or after
	// since. For the zero time, it lists the newest few hundred open ones.
	Issues(ctx context.Context, repo forge.Repo, since time.Time) ([]Issue, error)
	// Issue reads one issue or pull request.
	Issue(ctx context.Context, repo forge.Repo, number int) (Issue, error)
	// Events lists at least what happened on an issue at or after since.
	Events(ctx context.Context, repo forge.Repo, issue Issue, since time.Time) ([]Event, error)
}

// Post is something that somebody wrote or did.
type Post struct {
	Ref   forge.Ref
	Actor source.Actor
	URL   string
	// Body is Markdown, as it reads now.
	Body string
	// Time is when others could first see it. An Updated after that is an edit.
	Time, Updated time.Time
}

// Issue is an issue or a pull request. Its Updated moves with every Event, and
// with an edit of its title or body. Its Ref needn't be set.
type Issue struct {
	Post
	Number       int
	Title        string
	Pull, Closed bool
}

// Kind says what an [Event] is.
type Kind int

// The kinds of Event.
const (
	Other      Kind = iota // anything else that moves an issue
	Comment                // in the conversation
	Review                 // a submitted review, or a reply in an inline thread
	Label                  // the label Name was added or Removed
	Assignment             // the account with the id Name was assigned or Removed
)

// Event is one entry of an issue's timeline. The ID of its Ref is unique for its Kind.
type Event struct {
	Post
	Kind     Kind
	Name     string
	Removed  bool
	Approved bool
	Inline   []Inline
}

// Inline is a review's comment on a line. The Finding's Text needn't be set.
type Inline struct {
	Post
	Finding source.Finding
}

// Config configures a [Source]. Name, Reader and Repositories are required.
type Config struct {
	// Name is the Source's.
	Name   string
	Reader Reader
	// Repositories are "owner/name". Threads spell them as they are spelled here.
	Repositories []string
	// PollInterval is as in forge.WatcherConfig.
	PollInterval time.Duration
	// Clock is kept by the Reader's transport. Nil means the local one.
	Clock *forge.Clock
	// Label asks the agent to take an issue, as assigning it does. It matches in
	// any letter case, and defaults to [DefaultLabel].
	Label string
	// Shared reports whether the agent's account is also a person's own. Others
	// who mention or assign it then mean the person. Nil means that it is not.
	Shared func(self source.Actor) bool
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// Source polls repositories through a [Reader]. Its methods are safe for concurrent use.
type Source struct {
	cfg     Config
	watcher *forge.Watcher
	witness *forge.Witness
}

var (
	_ source.Source    = (*Source)(nil)
	_ source.Historian = (*Source)(nil)
	_ source.Archive   = (*Source)(nil)
)

// New checks cfg and returns a Source. It makes no request.
func New(cfg Config) (*Source, error) {
	if cfg.Name == "" || cfg.Reader == nil {
		return nil, errors.New("timeline: Config.Name and Config.Reader are required")
	}
	cfg.Clock = cmp.Or(cfg.Clock, &forge.Clock{})
	cfg.Label = cmp.Or(strings.TrimSpace(cfg.Label), DefaultLabel)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	s := &Source{cfg: cfg, witness: forge.NewWitness()}
	identify := func(ctx context.Context) error {
		_, err := cfg.Reader.Self(ctx)
		return err
	}
	var err error
	s.watcher, err = forge.NewWatcher(forge.WatcherConfig{
		Repositories: cfg.Repositories, Interval: cfg.PollInterval, Clock: cfg.Clock, Identify: identify, Open: s.openPoller,
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.Name, err)
	}
	return s, nil
}

// Name implements [source.Source].
func (s *Source) Name() string { return s.cfg.Name }

// Run implements [source.Source], as forge.Watcher's Run says.
func (s *Source) Run(ctx context.Context, position string, sink source.Sink) error {
	return s.watcher.Run(ctx, position, sink)
}

// Past implements [source.Archive].
func (s *Source) Past(ctx context.Context, since time.Time) ([]source.Trigger, error) {
	return s.watcher.Past(ctx, since)
}

// Watcher returns what a forge.Webhook needs.
func (s *Source) Watcher() *forge.Watcher { return s.watcher }

// Opened takes note of an issue's first wording, as a webhook's delivery gives it.
// It then counts as the author's, whatever moves the issue before it is polled.
func (s *Source) Opened(repo forge.Repo, issue Issue) {
	s.witness.See(repo.ThreadID(issue.Number), issue.Title, issue.Body, issue.Time)
}

// Thread returns an issue's.
func (s *Source) Thread(repo forge.Repo, issue Issue) source.Thread {
	t := source.Thread{
		Source: s.cfg.Name, ID: repo.ThreadID(issue.Number), Title: source.Visible(issue.Title), URL: issue.URL,
		Author: issue.Actor.ID, Repository: repo.Repository(),
	}
	if issue.Pull {
		t.Pull = issue.Number
	}
	return t
}

// echo returns the delivery key of a post by the agent's own account.
func (p Post) echo() string {
	if !p.Actor.Own {
		return ""
	}
	return forge.MarkedKey(p.Body)
}

func (p Post) edited() bool { return p.Updated.After(p.Time) }

func (i Issue) ref() forge.Ref { return forge.Ref{Kind: forge.IssueRef, ID: int64(i.Number)} }

// stood reports whether an opening post read at the second t as it does now. An
// edit in that very second shows only if the wording before it was seen.
func stood(seen forge.Testimony, t time.Time) bool {
	return seen.Since.Before(t) || seen.Since.Equal(t) && !seen.Changed
}
