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
			return d.patch(ctx)
		}
		push.URL = pull.ForkURL
	}
	push.Commit, err = d.credit(ctx, cmp.Or(b.Proposed(), b.Head), remote.Agent)
	if err != nil {
		return err
	}
	attempt := life.Attempt{Commit: push.Commit, Proposed: b.Proposed(), Credited: len(b.Pull.Reviewers)}
	if err := d.step(ctx, life.Attempted{Attempt: attempt}); err != nil {
		return err
	}
	if push.Commit != push.Lease {
		if merger, ok := d.Forge.(deliver.Merger); ok && pull.AutoMerge {
			if err := merger.AutoMerge(ctx, pull, false); err != nil {
				return err
			}
		}
		switch err := d.cfg.Mirror.Push(ctx, remote, push); {
		case errors.Is(err, ticket.ErrMoved):
			return d.moved(ctx, pull, err)
		case b.Foreign && final(err):
			return d.patch(ctx)
		case err != nil:
			return err
		}
	}
	return d.step(ctx, life.Pushed{Plain: d.Forge == nil})
}

// credit returns head with a trailer for each reviewer on the agent's commits.
func (d *delivery) credit(ctx context.Context, head string, agent ticket.Identity) (string, error) {
	b := d.t.Branch()
	if len(b.Pull.Reviewers) == 0 {
		return head, nil
	}
	c := ticket.Credit{Ticket: d.t.ID(), Head: head, Base: cmp.Or(b.Kept, b.BaseCommit), Agent: agent}
	for _, who := range b.Pull.Reviewers {
		c.People = append(c.People, ticket.Identity{Name: who.String(), Email: who.Email})
	}
	return d.cfg.Mirror.Credit(ctx, d.Name, c)
}

// mayPush reports whether the agent may add commits to a person's branch.
// Work that nobody asked for never may.
func (d *delivery) mayPush(ctx context.Context, pull deliver.Pull, remote ticket.Remote) (bool, error) {
	surveyor, ok := d.Forge.(deliver.Surveyor)
	if !ok || d.t.Unasked() || pull.Fork == (pull.ForkURL == "") || pull.Branch != d.t.Branch().Name || !pull.Fork && pull.Branch == remote.Default {
		return false, nil
	}
	protected, err := surveyor.Protected(ctx, pull)
	if final(err) {
		return false, nil
	}
	return !protected, err
}

// patch answers with the change itself, where it can't be pushed.
func (d *delivery) patch(ctx context.Context) error {
	b := d.t.Branch()
	if b.Proposed() == "" {
		return d.step(ctx, life.Unpushable{})
	}
	patch, err := d.cfg.Mirror.Patch(ctx, d.Name, b.Head, b.Proposed(), deliver.MaxText)
	if err != nil {
		return err
	}
	return d.step(ctx, life.Unpushable{Patch: patch})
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
	pull, err := d.Forge.Open(patient, deliver.Proposal{
		Repository: d.Name, Branch: b.Name, Base: b.Base, Title: b.Pull.Title, Body: b.Pull.Body,
		Key: b.Pull.Key, Disclosure: d.words.Disclosure, Origin: d.t.Request().Origin(),
	})
	if err != nil {
		return err
	}
	return d.step(ctx, life.PullOpened{Thread: d.pullThread(d.t, pull.Thread)})
}
