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
	"github.com/superagent/superagent/store"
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
	// supplies are those of the base and the tip.
	supplies ticket.Supplies
	// onDefault reports that base was asked for as the default branch.
	onDefault bool
	// uprooted reports that base has dropped the commit at which the branch starts.
	uprooted bool
}

func (e *Engine) survey(ctx context.Context, t *ticket.Ticket) (s *survey, err error) {
	s = &survey{}
	w := t.Work
	number := origin(t).Pull
	if w.Branch != "" || number == 0 { // people may have reopened the one that it had
		number = w.Pull.Pull
	}
	baseRef, tipRef := "HEAD", ""
	if w.Branch != "" {
		baseRef = branchRef(w.Base)
		if (w.Pushed || w.Attempt.Commit != "") && !w.Foreign {
			tipRef = branchRef(w.Branch)
		}
	}
	var extra []string
	if number > 0 && e.hosted(t.Repository) {
		pull, err := e.cfg.Forge.Pull(ctx, t.Repository, number)
		if err != nil {
			return nil, err
		}
		pull.Thread = e.cleanThread(pull.Thread)
		if s.pull = &pull; pull.State != deliver.PullOpen {
			baseRef, tipRef = "HEAD", ""
		} else {
			baseRef = branchRef(pull.Base)
			tipRef, extra = headRef(pull.Branch, pull)
		}
	}
	since := time.Now()
	if t.Turn.Number == 0 && since.Sub(t.Mandate.Time) < time.Minute {
		since = earliest(t.Mandate.Time, t.Created) // the prefetch will do
	}
	if s.remote, err = e.fetch(ctx, t.Repository, since, extra...); err != nil {
		return nil, err
	}
	if s.base, err = e.base(ctx, t.Repository, baseRef); err != nil {
		return nil, err
	}
	if s.uprooted, err = e.uprooted(ctx, t, s.base.Commit); err != nil {
		return nil, err
	}
	if s.onDefault = baseRef == "HEAD"; tipRef != "" {
		if s.tip, err = e.tip(ctx, t.Repository, tipRef); err != nil {
			return nil, err
		}
	}
	if s.supplies, err = e.supply(ctx, s.remote, s.base.Commit, s.tip); err != nil || tipRef == "" || s.pull == nil || w.Branch == "" {
		return s, err
	}
	lags, err := e.lags(ctx, t, *s.pull, s.tip)
	if lags {
		s.tip = w.Head
	}
	return s, err
}

// headRef returns the ref that holds a branch's head, and what has to be
// fetched for it beside the repository's branches.
func headRef(branch string, pull deliver.Pull) (ref string, extra []string) {
	if pull.Fork {
		return pull.Ref, []string{pull.Ref}
	}
	return branchRef(branch), nil
}

// lags reports whether a fork's tip may only be behind the host's own push: the
// Forge copies it a while later. If it was in fact rewound, the lease shows that.
func (e *Engine) lags(ctx context.Context, t *ticket.Ticket, pull deliver.Pull, tip string) (bool, error) {
	if !pull.Fork || tip == "" || tip == t.Work.Head || t.Work.Pushes == 0 {
		return false, nil
	}
	return e.cfg.Mirror.Ancestor(ctx, t.Repository, tip, t.Work.Head)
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
	case s.uprooted:
		x.replant(t, s.base)
	}
	if w.Branch == "" {
		before := *w
		*w = ticket.Work{Series: before.Series, Uncredited: before.Uncredited, Branch: branchPrefix + t.ID, Head: s.base.Commit}
		if w.Series > 0 {
			w.Branch += fmt.Sprintf("-%d", w.Series+1)
		}
		if open && s.tip != "" {
			w.Branch, w.Pull, w.Head, w.Kept, w.Foreign, w.Pushed = s.pull.Branch, s.pull.Thread, s.tip, s.tip, true, true
			x.inherit(t, before, *s.pull)
		} else if before.Pushed {
			x.input(t, ticket.Input{Kind: ticket.Notice, Text: "Your earlier branch is finished with. You are on a new one, from the base branch as it is today."})
		}
		w.From = cmp.Or(before.From, w.Head)
	}
	w.Base, w.BaseCommit, w.Public = s.base.Branch, s.base.Commit, s.remote.Public
	return &ticket.Checkout{
		Repository: t.Repository, Mirror: s.base.Path, Branch: w.Branch, Head: w.Head, From: w.From,
		Base: w.Base, BaseCommit: w.BaseCommit, Agent: s.remote.Agent,
		Pull: w.Pull.Pull, BranchOnly: !x.e.hosted(t.Repository), Guidance: s.base.Guidance, Protected: s.base.Protected,
		Supplies: s.supplies, Trusted: s.onDefault && w.Head == s.base.Commit,
	}
}

// inherit makes a pull request the ticket's own, if the agent opened it and no
// other ticket follows it. before is the Work that the ticket had.
func (x *tx) inherit(t *ticket.Ticket, before ticket.Work, pull deliver.Pull) {
	var last *ticket.Work
	for _, other := range x.tickets(store.TicketQuery{Threads: []source.ThreadKey{pull.Thread.Key()}}) {
		switch theirs := &other.Work; {
		case other.ID == t.ID && !before.Foreign && before.Pull.Key() == pull.Thread.Key():
			last = &before
		case other.ID == t.ID, theirs.Foreign, theirs.Pull.Key() != pull.Thread.Key():
		case other.Live() && theirs.Open():
			return
		default:
			last = theirs
		}
	}
	if last == nil {
		return
	}
	w := &t.Work
	if last.Head == w.Head {
		w.Kept = last.Kept
	}
	w.Former, w.Reviewers, w.Credited = slices.Clone(last.Former), slices.Clone(last.Reviewers), last.Credited
	w.Foreign, w.Inherited, w.Readied, w.Announced, w.Phase, w.Since = false, true, !pull.Draft, !pull.Draft, ticket.InReview, x.now
	if pull.Draft {
		w.Phase = ticket.Checking
	}
	x.note(t, "Took over %s.", cmp.Or(pull.Thread.URL, pull.Thread.ID))
}

// maxFormer is how many of a branch's earlier heads are remembered.
const maxFormer = 64

// withFormer adds to a branch's earlier heads.
func withFormer(former []string, heads ...string) []string {
	former = slices.Compact(append(former, heads...))
	return slices.DeleteFunc(former[max(len(former)-maxFormer, 0):], func(head string) bool { return head == "" })
}

// adopt takes in that the ticket's branch is at tip on the remote: by a push of
// the host's whose outcome it never learned, or by someone else's. Commits that
// waited to be pushed then go back to the worker.
func (x *tx) adopt(t *ticket.Ticket, tip string) {
	w := &t.Work
	if tip == w.Attempt.Commit {
		x.landed(t)
		return
	}
	w.Former = withFormer(w.Former, w.From, w.Head)
	w.Head, w.Kept, w.Pushed, w.Since, w.Attempt = tip, tip, true, x.now, ticket.Attempt{}
	w.Marked = time.Time{}
	x.note(t, "Someone else moved the branch to %.12s.", tip)
	// Whether the directory can follow is known only there, so neither notice says that it did.
	x.input(t, ticket.Input{Kind: ticket.Notice, Text: fmt.Sprintf("Someone else moved your branch to %.12s. Keep what they added, and leave out what they removed. "+
		"If your directory couldn't be moved there, a separate notice says what to do.", tip)})
	if w.Proposed != "" {
		w.Proposed, w.Bounced = "", true
		x.giveToWorker(t, "Your commits were not pushed, because the branch moved first. Check that they are on top of it and still right, then report ready again.")
	}
}

// leaveBranch is done with the ticket's branch. Its next turn starts a new one.
func (x *tx) leaveBranch(t *ticket.Ticket) {
	w := &t.Work
	if !w.Foreign {
		w.Series++
	}
	w.Branch, w.Phase, w.Proposed, w.Due, w.Stalled = "", "", "", time.Time{}, false
	w.Attempt = ticket.Attempt{}
	if holdsPush(t.Hold) {
		t.Hold = ""
	}
}
