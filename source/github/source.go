package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// DefaultPollInterval is the pause between two polls of a repository.
const DefaultPollInterval = forge.DefaultPollInterval

// Config configures a [Source]. Client and Repositories are required.
type Config struct {
	Client *Client
	// Repositories are "owner/name", or "owner/*" for all of an owner's that the
	// token has access to. Threads spell them as they are spelled here.
	Repositories []string
	// PollInterval defaults to [DefaultPollInterval]. Above ten repositories, one
	// question about fifty of them at a time says which to poll. While a [Webhook] brings a repository's
	// events, it is twelve times as long.
	PollInterval time.Duration
	// Mention is a name, with or without "@", that addresses the agent as well
	// as the login of the token's account.
	Mention string
	// Label asks the agent to take an issue or pull request, as assigning it
	// does. It matches in any letter case, and defaults to [DefaultLabel].
	Label string
	// Shared reports whether the token's account, self, is also a person's own,
	// which it is when the allow list names it. Others who mention that login
	// then mean the person, so only the account's own mention of itself
	// addresses the agent, and assigning the account doesn't. Nil means that the
	// account is the agent's alone.
	Shared func(self source.Actor) bool
	// WantCI reports whether failures of CI on the default branch should be
	// looked for. It is asked as polling goes on. Nil means never.
	WantCI func() bool
	// Logger defaults to the Client's.
	Logger *slog.Logger
}

// Source polls repositories for issues, pull requests, comments and reviews.
// Its methods are safe for concurrent use.
type Source struct {
	client  *Client
	watcher *forge.Watcher
	mention string
	shared  func(source.Actor) bool
	wantCI  func() bool
	label   string
	log     *slog.Logger
	witness *forge.Witness
	// heads has the pull request of each head commit that a delivery showed.
	heads *lru.Cache[head, int]
	// writers has what MayWrite has learned.
	writers *lru.Cache[collaborator, writeAccess]
}

var (
	_ source.Source    = (*Source)(nil)
	_ source.Historian = (*Source)(nil)
	_ source.Linker    = (*Source)(nil)
	_ source.Directory = (*Source)(nil)
	_ source.Roster    = (*Source)(nil)
	_ source.Archive   = (*Source)(nil)
)

// NewSource checks cfg and returns a Source. It makes no request.
func NewSource(cfg Config) (*Source, error) {
	mention := strings.TrimPrefix(cfg.Mention, "@")
	switch {
	case cfg.Client == nil:
		return nil, errors.New("github: Config.Client is required")
	case mention != "" && !loginPattern.MatchString(mention):
		return nil, fmt.Errorf("github: %q can't be mentioned: use letters, digits and hyphens", cfg.Mention)
	}
	s := &Source{
		client: cfg.Client, mention: mention, shared: cfg.Shared, wantCI: cfg.WantCI,
		label: cmp.Or(strings.TrimSpace(cfg.Label), DefaultLabel), log: cmp.Or(cfg.Logger, cfg.Client.transport.log),
		witness: forge.NewWitness(),
	}
	s.heads, _ = lru.New[head, int](maxHeads) // the size is positive
	s.writers, _ = lru.New[collaborator, writeAccess](maxWriteAccess)
	var err error
	s.watcher, err = forge.NewWatcher(forge.WatcherConfig{
		Repositories: cfg.Repositories, Interval: cfg.PollInterval, Clock: &cfg.Client.transport.clock, Identify: s.identify, Open: s.openPoller,
		List: s.list, Glance: s.glance,
	})
	if err != nil {
		return nil, fmt.Errorf("github: %w", err)
	}
	return s, nil
}

// Name returns [Name].
func (s *Source) Name() string { return Name }

// Run polls each repository on its own until ctx ends, and then returns nil.
// A repository's failures go to the sink's Health under its name, and are
// retried with backoff. Run fails only if the token or the position is bad.
func (s *Source) Run(ctx context.Context, position string, sink source.Sink) error {
	var showing sync.WaitGroup
	defer showing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	showing.Go(func() { s.showWaits(ctx, sink) })
	return s.watcher.Run(ctx, position, sink)
}

func (s *Source) identify(ctx context.Context) error {
	_, err := s.client.identify(ctx)
	if Status(err) == http.StatusNotFound && s.client.login == "" && s.client.transport.app == nil {
		return source.Permanent(err, fixURL)
	}
	return err
}

func (s *Source) openPoller(ctx context.Context, repo Repo, from forge.Cursor) forge.Poller {
	s.survey(ctx, repo)
	p := newPoller(s, repo, from)
	return func(ctx context.Context, urgent bool) forge.Harvest {
		if urgent {
			p.hurry()
		}
		h := p.poll(ctx)
		return forge.Harvest{Triggers: h.triggers, Changed: h.changed, Cursor: h.cursor, Err: h.err, More: h.more, Stored: func() { p.commit(h) }}
	}
}

// Resolve returns the numeric id of the account that holds login today.
func (s *Source) Resolve(ctx context.Context, login string) (string, error) {
	const fix = "Correct the login in the configuration."
	if login = strings.TrimPrefix(login, "@"); !loginPattern.MatchString(login) {
		return "", source.Permanent(fmt.Errorf("%q is not a GitHub login", login), fix)
	}
	user, _, err := s.client.rest.Users.Get(ctx, url.PathEscape(login))
	if err = Classify("look up the GitHub account "+login, err); Absent(err) && !s.client.listsUsers(ctx) {
		return "", &source.Fault{Err: err, Fix: "The server looks up no accounts, so the login is pinned when it first speaks."}
	} else if Gone(err) {
		return "", source.Permanent(err, fix)
	} else if Status(err) == http.StatusUnauthorized {
		return "", &source.Fault{Err: err, Fix: fixToken} // no fault of the login's
	} else if err != nil {
		return "", err
	}
	return fmt.Sprint(user.GetID()), nil
}

// listsUsers reports false if the server can't look up even the token's own account.
func (c *Client) listsUsers(ctx context.Context) bool {
	self, err := c.Self(ctx)
	if err == nil {
		_, _, err = c.rest.Users.Get(ctx, url.PathEscape(self.Login))
	}
	return !Absent(Classify("", err))
}

// Past returns the Triggers of every repository since a time, oldest first. It
// includes failures of CI only if Config.WantCI says so.
func (s *Source) Past(ctx context.Context, since time.Time) ([]source.Trigger, error) {
	return s.watcher.Past(ctx, since)
}
