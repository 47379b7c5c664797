package run

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// survey is how a ticket's repository stands when a turn begins.
type survey struct {
	life.Survey
	agent ticket.Identity
	// supplies are those of the base and the tip.
	supplies ticket.Supplies
	// onDefault reports that the base is the one at which new work starts.
	onDefault bool
	// defaultHead is the default branch's commit, if it has one.
	defaultHead string
}

func (e *Engine) survey(ctx context.Context, t *life.State) (*survey, error) {
	request := t.Request()
	name := request.Repository
	pull, err := e.surveyPull(ctx, t)
	if err != nil {
		return nil, err
	}
	usual := e.repository(name).baseRef()
	baseRef, tipRef := surveyRefs(t.Branch(), pull, usual)
	since := time.Now()
	if t.Turns() == 0 && since.Sub(request.Mandate.Time) < time.Minute {
		since = life.Earliest(request.Mandate.Time, request.Created) // the prefetch will do
	}
	remote, err := e.fetch(ctx, name, since, tipRef)
	if err != nil {
		return nil, err
	}
	s := &survey{Survey: life.Survey{Pull: pull, Public: remote.Public}, agent: remote.Agent, onDefault: baseRef == usual}
	s.Edited = e.edited(ctx, t, pull)
	s.Base, err = e.base(ctx, name, baseRef)
	if err != nil {
		return nil, err
	}
	s.defaultHead = s.Base.Commit
	if baseRef != "HEAD" {
		head, err := e.cfg.Mirror.Snapshot(ctx, name, "HEAD")
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		s.defaultHead = head.Commit
	}
	s.Rewritten, err = e.baseRewritten(ctx, t, s.Base.Commit)
	if err == nil && tipRef != "" {
		s.Tip, err = e.tip(ctx, name, tipRef)
	}
	if err != nil {
		return nil, err
	}
	s.Recap, err = e.recap(ctx, t, s.Tip)
	if err != nil {
		return nil, err
	}
	reach := e.reachOf(t)
	reach.fork = reach.fork || pull != nil && pull.Fork
	s.supplies, err = e.supply(ctx, reach, remote, s.Base.Commit, s.Tip)
	e.supplyReadable(ctx, reach, &s.supplies)
	if err != nil || pull == nil {
		return s, err
	}
	lags, err := e.lags(ctx, t, *pull, s.Tip)
	if lags {
		s.Tip = t.Branch().Head
	}
	return s, err
}

// surveyPull reads the pull request that the ticket has or was asked on, if any.
func (e *Engine) surveyPull(ctx context.Context, t *life.State) (*deliver.Pull, error) {
	repository := e.repository(t.Request().Repository)
	number := t.Request().Origin().Pull
	if b := t.Branch(); b.Name != "" || number == 0 { // people may have reopened the one that it had
		number = b.Pull.Thread.Pull
	}
	if number == 0 || repository.Forge == nil {
		return nil, nil
	}
	pull, err := repository.Forge.Pull(ctx, repository.Name, number)
	pull.Thread = e.pullThread(t, pull.Thread)
	return &pull, err
}

// surveyRefs returns the refs of the base and, if it is on the remote, the branch.
func surveyRefs(b life.Branch, pull *deliver.Pull, usual string) (base, tip string) {
	switch {
	case pull != nil && pull.State == deliver.PullOpen:
		return branchRef(pull.Base), headRef(pull.Branch, *pull)
	case pull != nil, b.Name == "":
		return usual, ""
	case (b.Pushed || b.Attempt.Commit != "") && !b.Foreign:
		return branchRef(b.Base), branchRef(b.Name)
	}
	return branchRef(b.Base), ""
}

// complete adds to a survey, which may be nil, what the Store knows.
func (x *tx) complete(t *life.State, s *survey) *life.Survey {
	if s == nil {
		return nil
	}
	if s.Pull != nil {
		onPull := x.tickets(store.TicketQuery{Threads: []source.ThreadKey{s.Pull.Thread.Key()}})
		s.Others = slices.DeleteFunc(onPull, func(other *life.State) bool { return other == t })
	}
	return &s.Survey
}

// checkout returns what the ticket's directory should hold, if it has one.
func (e *Engine) checkout(t *life.State, s *survey) *ticket.Checkout {
	if s == nil {
		return nil
	}
	repository := e.repository(t.Request().Repository)
	b := t.Branch()
	return &ticket.Checkout{
		Repository: repository.Name, Mirror: s.Base.Path, Branch: b.Name, Head: b.Head, From: b.From,
		Base: b.Base, BaseCommit: b.BaseCommit, Agent: s.agent,
		Pull: b.Pull.Thread.Pull, BranchOnly: repository.Forge == nil, Guidance: s.Base.Guidance, Protected: s.Base.Protected,
		Supplies: s.supplies, Default: s.defaultHead, Trusted: s.onDefault && b.Head == s.Base.Commit,
	}
}
