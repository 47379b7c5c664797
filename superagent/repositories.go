package superagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	// branchPrefix starts the name of every branch that the agent makes.
	branchPrefix = "superagent/"
	// gitTimeout bounds one round of fetching and pushing, a first clone included.
	gitTimeout = time.Hour
)

func branchRef(name string) string { return "refs/heads/" + name }

func (e *Engine) repository(name string) (Repository, bool) {
	i := slices.IndexFunc(e.cfg.Repositories, func(r Repository) bool { return r.Name == name })
	if i < 0 {
		return Repository{}, false
	}
	return e.cfg.Repositories[i], true
}

// hosted reports whether the Forge has the repository, and so its pull requests.
func (e *Engine) hosted(name string) bool {
	r, ok := e.repository(name)
	return ok && r.URL == ""
}

func (e *Engine) remote(ctx context.Context, name string) (ticket.Remote, error) {
	r, ok := e.repository(name)
	switch {
	case !ok:
		return ticket.Remote{}, source.Permanent(fmt.Errorf("repository %s is not configured", name), "Configure it again, or stop the ticket.")
	case r.URL != "":
		return ticket.Remote{Name: name, URL: r.URL, Agent: ticket.Identity{Name: "Superagent", Email: "superagent@localhost"}}, nil
	}
	remote, err := e.cfg.Forge.Remote(ctx, name)
	remote.Name = name
	e.cfg.Secrets.Add(remote.Token)
	return remote, err
}

// reachable returns the repositories that work asked for on a Thread may go to.
// A repository's Thread keeps to it. Any other may also use the private ones.
func (e *Engine) reachable(ctx context.Context, thread source.Thread) (names []string, err error) {
	for _, r := range e.cfg.Repositories {
		switch {
		case r.Name == thread.Repository:
			names = append(names, r.Name)
		case thread.Chat != "" || thread.Repository == "":
			remote, failure := e.remote(ctx, r.Name)
			if failure == nil && !remote.Public {
				names = append(names, r.Name)
			} else if !source.IsPermanent(failure) {
				err = cmp.Or(err, failure)
			}
		}
	}
	return names, err
}

// fetch brings a repository's mirror up to date, as of since at least.
func (e *Engine) fetch(ctx context.Context, name string, since time.Time, refs ...string) (ticket.Remote, error) {
	remote, err := e.remote(ctx, name)
	if err != nil {
		return remote, err
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	return remote, e.cfg.Mirror.Fetch(ctx, remote, since, refs...)
}

// prefetch warms a mirror while the request that may need it is assessed. mu
// is held.
func (e *Engine) prefetch(name string) {
	if _, ok := e.repository(name); ok {
		e.start(job{fetching, name}, func(ctx context.Context) error {
			_ = e.guard(func() error { // the ticket's own fetch reports any failure
				_, err := e.fetch(ctx, name, time.Now())
				return err
			})
			return nil
		})
	}
}

// survey is how a ticket's repository stands when a turn begins.
type survey struct {
	remote ticket.Remote
	base   ticket.Snapshot
	// pull is the pull request that the ticket has, or was asked on.
	pull *deliver.Pull
	// tip is the head of the ticket's branch on the remote, if it is there.
	tip string
}

func (e *Engine) survey(ctx context.Context, t *ticket.Ticket) (s *survey, err error) {
	s = &survey{}
	w := t.Work
	number := origin(t).Pull
	if w.Branch != "" {
		number = w.Pull.Pull
	}
	baseRef, tipRef := "HEAD", ""
	if w.Branch != "" {
		baseRef = branchRef(w.Base)
		if w.Pushed && !w.Foreign {
			tipRef = branchRef(w.Branch)
		}
	}
	var extra []string
	if number > 0 && e.hosted(t.Repository) {
		pull, err := e.cfg.Forge.Pull(ctx, t.Repository, number)
		if err != nil {
			return nil, err
		}
		if s.pull = &pull; pull.State != deliver.PullOpen {
			baseRef, tipRef = "HEAD", ""
		} else if baseRef = branchRef(pull.Base); w.Foreign || w.Branch == "" {
			tipRef, extra = pull.Ref, []string{pull.Ref}
		}
	}
	since := time.Now()
	if t.Turn.Number == 0 && since.Sub(t.Mandate.Time) < time.Minute {
		since = earliest(t.Mandate.Time, t.Created) // the prefetch will do
	}
	if s.remote, err = e.fetch(ctx, t.Repository, since, extra...); err != nil {
		return nil, err
	}
	if s.base, err = e.cfg.Mirror.Snapshot(ctx, t.Repository, baseRef); err != nil {
		return nil, err
	}
	if tipRef != "" {
		s.tip, err = e.tip(ctx, t.Repository, tipRef)
	}
	return s, err
}

// tip returns the commit that a ref has in the mirror, or nothing if it is gone.
func (e *Engine) tip(ctx context.Context, repository, ref string) (string, error) {
	s, err := e.cfg.Mirror.Snapshot(ctx, repository, ref)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return s.Commit, err
}

// checkout brings the ticket's Work into line with a survey, and returns what
// its directory should hold. The ticket may have ended.
func (x *tx) checkout(t *ticket.Ticket, s *survey) *ticket.Checkout {
	w := &t.Work
	open := s.pull != nil && s.pull.State == deliver.PullOpen
	switch {
	case w.Branch == "":
	case s.pull != nil && !open:
		if x.closed(t, *s.pull); !t.Live() {
			return nil
		}
	case w.Pushed && s.tip == "" && s.pull == nil:
		x.leaveBranch(t) // it was merged by hand, and deleted
	case s.tip != "" && s.tip != w.Head:
		x.adopt(t, s.tip)
	}
	if w.Branch == "" {
		before := *w
		*w = ticket.Work{Series: before.Series, Branch: branchPrefix + t.ID, Head: s.base.Commit}
		if w.Series > 0 {
			w.Branch += fmt.Sprintf("-%d", w.Series+1)
		}
		if open && s.tip != "" {
			w.Branch, w.Pull, w.Head, w.Kept, w.Foreign, w.Pushed = s.pull.Branch, s.pull.Thread, s.tip, s.tip, true, true
		} else if before.Pushed {
			x.input(t, ticket.Input{Kind: ticket.Notice, Text: "Your earlier branch is finished with. You are on a new one, from the base branch as it is today."})
		}
		w.From = cmp.Or(before.From, w.Head)
	}
	w.Base, w.BaseCommit, w.Public = s.base.Branch, s.base.Commit, s.remote.Public
	return &ticket.Checkout{
		Repository: t.Repository, Mirror: s.base.Path, Branch: w.Branch, Head: w.Head, From: w.From,
		Base: w.Base, BaseCommit: w.BaseCommit, Agent: s.remote.Agent, Instructions: x.e.clean(s.base.Instructions),
	}
}

// adopt takes in what someone else pushed to the ticket's branch.
func (x *tx) adopt(t *ticket.Ticket, tip string) {
	w := &t.Work
	w.Head, w.Kept, w.Pushed, w.Since = tip, tip, true, x.now
	x.note(t, "Someone else moved the branch to %.12s.", tip)
	x.input(t, ticket.Input{Kind: ticket.Notice, Text: "Someone else pushed to your branch. Your directory now has their commits; keep them."})
}

// leaveBranch is done with the ticket's branch. Its next turn starts a new one.
func (x *tx) leaveBranch(t *ticket.Ticket) {
	w := &t.Work
	if !w.Foreign {
		w.Series++
	}
	w.Branch, w.Phase, w.Proposed, w.Due, w.Stalled = "", "", "", time.Time{}, false
	if holdsPush(t.Hold) {
		t.Hold = ""
	}
}
