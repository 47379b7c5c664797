package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// push puts the worker's commits, with their reviewers' credit, on the ticket's
// branch, and opens its pull request if it has none.
func (d *delivery) push(ctx context.Context) error {
	if err := d.stepWith(ctx, d.pushBegun); err != nil {
		return err
	}
	b := d.t.Branch()
	held := b.Phase.Proposal.Hold != ""
	switch {
	case held && b.Open():
		return d.look(ctx)
	case held:
		return nil
	case b.Open():
		return d.pushToPull(ctx)
	}
	if err := d.checkIssue(ctx); err != nil {
		return err
	}
	if err := d.checkBase(ctx); err != nil || !d.pushing() {
		return err
	}
	if err := d.pushBranch(ctx, deliver.Pull{}); err != nil || !d.pushing() || d.t.Branch().Proposed() != "" {
		return err
	}
	return d.openPull(ctx)
}

func (d *delivery) pushing() bool { return d.t.Branch().Phase.Name == ticket.Pushing }

func (d *delivery) pushBegun(x *tx) life.Event {
	var event life.PushBegun
	if d.Forge != nil {
		event.Key = newID(keyLength)
	}
	for _, other := range x.e.agenda.tickets {
		if b := other.Branch(); other.Unasked() && b.Pull.Key != "" && b.Phase.Name != "" {
			event.OpenProactive++
		}
	}
	return event
}

// checkBase looks at the base once more before a branch is first shown to
// people, since a turn may be long.
func (d *delivery) checkBase(ctx context.Context) error {
	if _, err := d.fetch(ctx, d.Name, time.Now()); err != nil {
		return err
	}
	b := d.t.Branch()
	base, err := d.base(ctx, d.Name, branchRef(b.Base))
	if err != nil {
		return err
	}
	rewritten, err := d.baseRewritten(ctx, d.t, base.Commit)
	switch {
	case err != nil:
		return err
	case rewritten:
		return d.step(ctx, life.BaseChanged{Branch: base.Branch, Commit: base.Commit, Rewritten: true})
	case base.Branch != b.Base:
		return d.step(ctx, life.BaseChanged{Branch: base.Branch, Commit: b.BaseCommit})
	}
	return nil
}

// pushToPull pushes to a pull request that is still open.
func (d *delivery) pushToPull(ctx context.Context) error {
	pull, err := d.pull(ctx)
	if err != nil {
		return err
	}
	if pull.State != deliver.PullOpen {
		return d.step(ctx, life.PullEnded{Pull: pull})
	}
	return d.pushBranch(ctx, pull)
}

// pushBranch makes the push itself. pull is zero if there is none yet.
func (d *delivery) pushBranch(ctx context.Context, pull deliver.Pull) error {
	b := d.t.Branch()
	remote, err := d.remote(ctx, d.Name)
	if err != nil {
		return err
	}
	push := ticket.Push{Branch: b.Name}
	if b.Pushed {
		push.Lease = b.Head
	}
	if b.Foreign {
		may, err := d.mayPush(ctx, pull, remote)
		if err != nil {
			return err
		}
		if !may {
			return d.patch(ctx, life.Failure{})
		}
		push.URL = pull.ForkURL
	}
	commits, err := d.candidates(ctx, remote.Agent)
	if err != nil {
		return err
	}
	for _, commit := range commits {
		push.Commit = commit
		err = d.attempt(ctx, remote, pull, push)
		if !final(err) {
			break
		}
	}
	switch {
	case errors.Is(err, ticket.ErrMoved):
		return d.moved(ctx, pull, err)
	case b.Foreign && final(err):
		return d.patch(ctx, d.failure(err))
	case err != nil:
		return err
	}
	return d.step(ctx, life.Pushed{Plain: d.Forge == nil})
}

// attempt records a push, and makes it.
func (d *delivery) attempt(ctx context.Context, remote ticket.Remote, pull deliver.Pull, push ticket.Push) error {
	b := d.t.Branch()
	attempt := life.Attempt{Commit: push.Commit, Proposed: b.Proposed(), Credited: len(b.Pull.Reviewers)}
	if err := d.step(ctx, life.Attempted{Attempt: attempt}); err != nil || push.Commit == push.Lease {
		return err
	}
	if merger, ok := d.Forge.(deliver.Merger); ok && pull.AutoMerge {
		if err := merger.AutoMerge(ctx, pull, false); err != nil {
			return err
		}
	}
	return d.withRemote(ctx, remote, func(now ticket.Remote) error { return d.cfg.Mirror.Push(ctx, now, push) })
}

// candidates returns the commits to try, in order. The first credits the reviewers
// on all of the agent's commits. The last leaves what is pushed as it is, so that
// credit never holds up a fix.
func (d *delivery) candidates(ctx context.Context, agent ticket.Identity) ([]string, error) {
	b := d.t.Branch()
	c := ticket.Credit{Ticket: d.t.ID(), Head: cmp.Or(b.Proposed(), b.Head), Base: cmp.Or(b.Kept, b.BaseCommit), Agent: agent}
	for _, who := range b.Pull.Reviewers {
		c.People = append(c.People, ticket.Identity{Name: who.String(), Email: who.Email})
	}
	whole, err := d.cfg.Mirror.Credit(ctx, d.Name, c)
	if err != nil || !b.Pushed || whole == c.Head {
		return []string{whole}, err
	}
	if forward, err := d.cfg.Mirror.Ancestor(ctx, d.Name, b.Head, c.Head); err != nil || !forward {
		return []string{whole}, err // the worker itself has rewritten the branch
	}
	c.Base = b.Head
	added, err := d.cfg.Mirror.Credit(ctx, d.Name, c)
	if err != nil || added == whole || added == b.Attempt.Commit {
		return []string{added}, err
	}
	rules, err := d.branchRules(ctx, b.Name)
	if rules.NoForce {
		return []string{added}, err
	}
	return []string{whole, added}, err
}

// mayPush reports whether the agent may add commits to a person's branch.
// Work that nobody asked for never may.
func (d *delivery) mayPush(ctx context.Context, pull deliver.Pull, remote ticket.Remote) (bool, error) {
	surveyor, ok := d.Forge.(deliver.Surveyor)
	shared := !pull.Fork && (pull.Branch == remote.Default || pull.Branch == d.Base)
	if !ok || d.t.Unasked() || pull.Fork == (pull.ForkURL == "") || pull.Branch != d.t.Branch().Name || shared {
		return false, nil
	}
	protected, err := surveyor.Protected(ctx, pull)
	if final(err) {
		return false, nil
	}
	return !protected, err
}

// patch answers with the change itself, where it can't be pushed.
func (d *delivery) patch(ctx context.Context, rejection life.Failure) error {
	b := d.t.Branch()
	if b.Proposed() == "" {
		return d.step(ctx, life.Unpushable{})
	}
	patch, err := d.cfg.Mirror.Patch(ctx, d.Name, b.Head, b.Proposed(), deliver.MaxText)
	if err != nil {
		return err
	}
	return d.step(ctx, life.Unpushable{Patch: patch, Rejection: rejection})
}

// moved handles a push that lost its lease.
func (d *delivery) moved(ctx context.Context, pull deliver.Pull, cause error) error {
	b := d.t.Branch()
	tip, err := d.branchTip(ctx, pull)
	switch {
	case err != nil:
		return err
	case tip == b.Head:
		return cause // the mirror doesn't show it yet
	case tip == "" && b.Open():
		return source.Permanent(fmt.Errorf("the branch %s was deleted", b.Name), "Restore it, or close the pull request.")
	}
	return d.step(ctx, life.Moved{Tip: tip})
}

// openPull opens the ticket's pull request, as a draft. One that a stop was too
// late to prevent is recorded all the same.
func (d *delivery) openPull(ctx context.Context) error {
	b := d.t.Branch()
	if err := ctx.Err(); err != nil || !b.Pushed || d.Forge == nil {
		return err
	}
	patient, cancel := d.graceful(ctx)
	defer cancel()
	pull, err := d.Forge.Open(patient, d.proposal(d.t, b.Pull.Written()))
	if err != nil {
		return err
	}
	return d.step(ctx, life.PullOpened{Thread: d.pullThread(d.t, pull.Thread)})
}
