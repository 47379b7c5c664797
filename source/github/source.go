package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/source"
)

// DefaultPollInterval is the pause between two polls of a repository.
const DefaultPollInterval = 5 * time.Second

// reposPerInterval is how many repositories are polled at the full rate. With
// more, the pause grows so that the number of requests a minute doesn't.
const reposPerInterval = 10

// Config configures a [Source]. Client and Repositories are required.
type Config struct {
	Client *Client
	// Repositories are "owner/name". Threads spell them as they are spelled here.
	Repositories []string
	// PollInterval defaults to [DefaultPollInterval]. Above ten repositories it
	// is stretched in proportion. While a [Webhook] brings a repository's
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
	client   *Client
	repos    []Repo
	interval time.Duration
	mention  string
	shared   func(source.Actor) bool
	wantCI   func() bool
	label    string
	log      *slog.Logger
	created  time.Time
	witness  *witness

	mu   sync.Mutex
	live *session // while Run polls
}

var (
	_ source.Source    = (*Source)(nil)
	_ source.Historian = (*Source)(nil)
	_ source.Linker    = (*Source)(nil)
	_ source.Directory = (*Source)(nil)
	_ source.Archive   = (*Source)(nil)
)

// NewSource checks cfg and returns a Source. It makes no request.
func NewSource(cfg Config) (*Source, error) {
	mention := strings.TrimPrefix(cfg.Mention, "@")
	switch {
	case cfg.Client == nil:
		return nil, errors.New("github: Config.Client is required")
	case len(cfg.Repositories) == 0:
		return nil, errors.New("github: name at least one repository, as owner/name")
	case cfg.PollInterval < 0:
		return nil, fmt.Errorf("github: the poll interval %s is negative", cfg.PollInterval)
	case mention != "" && !loginPattern.MatchString(mention):
		return nil, fmt.Errorf("github: %q can't be mentioned: use letters, digits and hyphens", cfg.Mention)
	}
	s := &Source{
		client: cfg.Client, mention: mention, shared: cfg.Shared, wantCI: cfg.WantCI,
		label: cmp.Or(strings.TrimSpace(cfg.Label), DefaultLabel), log: cmp.Or(cfg.Logger, cfg.Client.transport.log),
		created: time.Now(), witness: newWitness(),
	}
	for _, name := range cfg.Repositories {
		repo, err := ParseRepo(name)
		if err != nil {
			return nil, fmt.Errorf("github: %w", err)
		}
		if _, listed := s.configured(repo); !listed {
			s.repos = append(s.repos, repo)
		}
	}
	s.interval = cmp.Or(cfg.PollInterval, DefaultPollInterval) * time.Duration(max(len(s.repos), reposPerInterval)) / reposPerInterval
	return s, nil
}

// configured returns a repository as the configuration spells it.
func (s *Source) configured(repo Repo) (Repo, bool) {
	if i := slices.IndexFunc(s.repos, func(r Repo) bool { return r.key() == repo.key() }); i >= 0 {
		return s.repos[i], true
	}
	return repo, false
}

// Name returns [Name].
func (s *Source) Name() string { return Name }

// Run polls each repository on its own until ctx ends, and then returns nil.
// A repository's failures go to the sink's Health under its name, and are
// retried with backoff. Run fails only if the token or the position is bad.
func (s *Source) Run(ctx context.Context, position string, sink source.Sink) error {
	err := s.run(ctx, position, sink)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being told to stop is no failure
	}
	return err
}

func (s *Source) run(ctx context.Context, position string, sink source.Sink) error {
	book, err := openLedger(position, sink)
	if err != nil {
		return err
	}
	if err := s.begin(ctx, book, sink); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	live, leave := s.admit(ctx, book)
	defer leave()
	for i, repo := range s.repos {
		group.Go(func() error {
			// Spread over the interval, so that requests don't come in bursts.
			w := live.watches[repo]
			asked := w.pause(ctx, s.interval*time.Duration(i)/time.Duration(len(s.repos)), true)
			return s.watch(ctx, repo, book, w, asked)
		})
	}
	return group.Wait()
}

// begin checks the token, and stores a start for each repository that has none:
// the moment at which the Source was made, however long it took to get here. A
// token that is refused stores it too, so what is asked meanwhile isn't lost.
func (s *Source) begin(ctx context.Context, book *ledger, sink source.Sink) error {
	for pause := s.interval; ; pause = min(2*pause, maxBackoff*s.interval) {
		_, err := s.client.identify(ctx)
		if Status(err) == http.StatusNotFound && s.client.login == "" && s.client.transport.app == nil {
			return source.Permanent(err, fixURL)
		}
		if source.IsPermanent(err) {
			return errors.Join(err, book.start(ctx, s.repos, s.client.transport.at(s.created)))
		}
		if err == nil {
			err = book.start(ctx, s.repos, s.client.transport.at(s.created))
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		for _, repo := range s.repos {
			sink.Health(repo.String(), err)
		}
		if !sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// watch polls one repository. asked is set when a delivery waits for the next poll.
func (s *Source) watch(ctx context.Context, repo Repo, book *ledger, w *watch, asked *wanted) error {
	s.survey(ctx, repo)
	p := newPoller(s, repo, book.cursor(repo))
	for reported, last, eager := false, "", 0; ctx.Err() == nil; eager-- {
		if asked != nil {
			eager = eagerPolls
			p.hurry()
		}
		found := p.poll(ctx)
		err := book.put(ctx, repo, found)
		if err != nil {
			found.fail(err)
		} else {
			p.commit(found)
		}
		if asked != nil {
			asked.err, asked.partial = err, found.err != nil
			close(asked.done)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		state := ""
		if found.err != nil {
			state = found.err.Error()
		}
		if !reported || state != last {
			reported, last = true, state
			book.sink.Health(repo.String(), found.err)
		}
		if Status(found.err) == http.StatusUnauthorized {
			return found.err
		}
		asked = w.pause(ctx, s.interval, eager > 0 || found.err != nil)
	}
	return ctx.Err()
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
	if _, err := s.client.Self(ctx); err != nil {
		return nil, err
	}
	var all []source.Trigger
	for _, repo := range s.repos {
		found := newPoller(s, repo, cursor{Start: since, Runs: since}).poll(ctx)
		if found.err != nil {
			return nil, found.err
		}
		all = append(all, found.triggers...)
	}
	sortByTime(all)
	return all, nil
}

func sortByTime(triggers []source.Trigger) {
	slices.SortStableFunc(triggers, func(a, b source.Trigger) int { return a.Time.Compare(b.Time) })
}
