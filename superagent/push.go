package superagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// delivery is one step on a ticket's branch or pull request. No turn runs
// meanwhile, so only a stop or a follow-up can change the ticket under it.
type delivery struct {
	*Engine
	t *ticket.Ticket // as last committed; never modified
}

var errEnded = errors.New("the ticket has ended")

// deliver takes a ticket's Work one step on.
func (e *Engine) deliver(ctx context.Context, t *ticket.Ticket) error {
	d := &delivery{Engine: e, t: t}
	failure := e.guard(func() error {
		ctx, cancel := context.WithTimeout(ctx, gitTimeout)
		defer cancel()
		if t.Work.Phase == ticket.Pushing {
			return d.push(ctx)
		}
		return d.watch(ctx)
	})
	select {
	case <-ctx.Done(): // a stop or a shutdown is no failure of the step
		return nil
	default:
	}
	if failure == nil || errors.Is(failure, errEnded) {
		e.SetProblem(ticketSubject(t.ID), nil)
		return nil
	}
	err := d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		w := &t.Work
		w.Failures++
		w.Due = x.now.Add(e.backoff(w.Failures-1, failure))
		switch {
		case !source.IsPermanent(failure):
			if w.Failures > maxRetries {
				e.SetProblem(ticketSubject(t.ID), failure)
			}
		case w.Phase == ticket.Pushing:
			if w.Due = (time.Time{}); w.Proposed == "" && w.Pull.ID != "" {
				x.giveUpCredit(t)
			}
			x.halt(t, ticket.Blocked, fmt.Sprintf(e.words.rejected, e.cause(failure)))
			t.Message = e.clean(source.Explain(failure))
		case !t.Stuck():
			x.stall(t, fmt.Sprintf(e.words.lost, e.cause(failure)))
			t.Message = e.clean(source.Explain(failure))
		}
	})
	if errors.Is(err, errEnded) {
		return nil
	}
	return err
}

// commit changes the ticket, unless it was stopped meanwhile.
func (d *delivery) commit(ctx context.Context, fn func(*tx, *ticket.Ticket)) error {
	return d.updateTicket(ctx, d.t.ID, func(x *tx, t *ticket.Ticket) error {
		if !t.Live() {
			return errEnded
		}
		fn(x, t)
		x.after = append(x.after, func() { d.t = t })
		return nil
	})
}

// push puts the worker's commits, with their reviewers' credit, on the ticket's
// branch, and opens its pull request if it has none.
func (d *delivery) push(ctx context.Context) error {
	held := false
	err := d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		if held = x.holdPush(t); !held && t.Work.Key == "" && !t.Work.Foreign && d.hosted(t.Repository) {
			t.Work.Key = newID(keyLength)
		}
	})
	if err != nil || held {
		return err
	}
	t, w := d.t, d.t.Work
	remote, err := d.remote(ctx, t.Repository)
	if err != nil {
		return err
	}
	push := ticket.Push{Branch: w.Branch, Commit: cmp.Or(w.Proposed, w.Head)}
	if w.Pushed {
		push.Lease = w.Head
	}
	var pull deliver.Pull
	if w.Pull.ID != "" {
		if pull, err = d.cfg.Forge.Pull(ctx, t.Repository, w.Pull.Pull); err != nil {
			return err
		}
		if pull.State != deliver.PullOpen {
			return d.commit(ctx, func(x *tx, t *ticket.Ticket) { x.closed(t, pull) })
		}
	}
	if w.Foreign {
		if may, err := d.mayPush(ctx, pull, remote); err != nil {
			return err
		} else if !may {
			return d.patch(ctx)
		}
		push.URL = pull.ForkURL
	}
	if err = d.keepsTheirs(ctx, t, push.Commit); errors.As(err, new(ticket.Refusal)) {
		return d.commit(ctx, (*tx).overtaken)
	} else if err != nil {
		return err
	}
	if push.Commit, err = d.credit(ctx, push.Commit, remote.Agent); err != nil {
		return err
	}
	if push.Commit != push.Lease {
		if merger, ok := d.cfg.Forge.(deliver.Merger); ok && pull.AutoMerge {
			if err := merger.AutoMerge(ctx, pull, false); err != nil {
				return err
			}
		}
		switch err := d.cfg.Mirror.Push(ctx, remote, push); {
		case errors.Is(err, ticket.ErrMoved):
			return d.moved(ctx, pull, err)
		case w.Foreign && source.IsPermanent(err):
			return d.patch(ctx)
		case err != nil:
			return err
		}
	}
	if err := d.commit(ctx, func(x *tx, t *ticket.Ticket) { x.pushed(t, push.Commit, len(w.Reviewers)) }); err != nil || !d.t.Live() || d.t.Work.Phase != ticket.Pushing {
		return err
	}
	return d.propose(ctx)
}

// mayPush reports whether the agent may add commits to a person's branch.
func (d *delivery) mayPush(ctx context.Context, pull deliver.Pull, remote ticket.Remote) (bool, error) {
	surveyor, ok := d.cfg.Forge.(deliver.Surveyor)
	if !ok || pull.Fork == (pull.ForkURL == "") || pull.Branch != d.t.Work.Branch || !pull.Fork && pull.Branch == remote.Default {
		return false, nil
	}
	protected, err := surveyor.Protected(ctx, pull)
	if source.IsPermanent(err) {
		return false, nil
	}
	return !protected, err
}

// patch answers with the change itself, where it can't be pushed.
func (d *delivery) patch(ctx context.Context) error {
	w := d.t.Work
	change, err := d.cfg.Mirror.Change(ctx, d.t.Repository, w.Head, cmp.Or(w.Proposed, w.Head), deliver.MaxText)
	if err != nil {
		return err
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		w := &t.Work
		if change.Cut {
			w.Due = time.Time{}
			x.halt(t, ticket.Blocked, d.words.tooLarge)
			return
		}
		text := source.Clip(w.Result, 4000) + "\n\n" + d.words.patch
		x.answer(t, deliver.Message{Text: strings.TrimSpace(text), Attachment: &deliver.Attachment{Name: "change.patch", Text: change.Patch}})
		w.Phase, w.Patched, w.Proposed, w.Result, w.From = "", w.Proposed, "", "", w.Head
		x.end(t, ticket.Answered)
	})
}

// credit returns head with a trailer for each reviewer on the agent's commits.
func (d *delivery) credit(ctx context.Context, head string, agent ticket.Identity) (string, error) {
	w := d.t.Work
	if len(w.Reviewers) == 0 {
		return head, nil
	}
	c := ticket.Credit{Ticket: d.t.ID, Head: head, Base: cmp.Or(w.Kept, w.BaseCommit), Agent: agent}
	for _, who := range w.Reviewers {
		c.People = append(c.People, ticket.Identity{Name: who.String(), Email: who.Email})
	}
	return d.cfg.Mirror.Credit(ctx, d.t.Repository, c)
}

// noteReviewer records that the worker has read a person's review.
func noteReviewer(w *ticket.Work, who source.Actor) {
	known := slices.ContainsFunc(w.Reviewers, func(r source.Actor) bool { return r.ID == who.ID })
	if !known && !w.Foreign && w.Pull.ID != "" && deliver.Creditable(who, w.Pull) {
		w.Reviewers = append(w.Reviewers, who)
	}
}

// giveUpCredit records who goes uncredited, so that no push is tried for them.
func (x *tx) giveUpCredit(t *ticket.Ticket) {
	w := &t.Work
	for _, who := range w.Reviewers[w.Credited:] {
		x.note(t, "%s reviewed, and went uncredited.", who)
	}
	w.Uncredited, w.Reviewers = append(w.Uncredited, w.Reviewers[w.Credited:]...), w.Reviewers[:w.Credited]
	if w.Phase == ticket.Pushing {
		w.Phase, w.Due = ticket.Checking, x.now
	}
}

// moved handles a push that lost its lease.
func (d *delivery) moved(ctx context.Context, pull deliver.Pull, cause error) error {
	tip, err := d.fetchTip(ctx, pull)
	switch {
	case err != nil:
		return err
	case tip == d.t.Work.Head:
		return cause // the mirror doesn't show it yet
	case tip == "" && d.t.Work.Pull.ID != "":
		return source.Permanent(fmt.Errorf("the branch %s was deleted", d.t.Work.Branch), "Restore it, or close the pull request.")
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		switch {
		case tip == "":
			t.Work.Pushed = false
		case t.Work.Proposed == "":
			x.adopt(t, tip)
		default:
			x.adopt(t, tip)
			x.overtaken(t)
		}
	})
}

// fetchTip returns the head that the ticket's branch has on the remote now.
func (d *delivery) fetchTip(ctx context.Context, pull deliver.Pull) (string, error) {
	ref, extra := branchRef(d.t.Work.Branch), []string(nil)
	if pull.Fork {
		ref, extra = pull.Ref, []string{pull.Ref}
	}
	if _, err := d.fetch(ctx, d.t.Repository, time.Now(), extra...); err != nil {
		return "", err
	}
	return d.tip(ctx, d.t.Repository, ref)
}

// overtaken gives commits back to the worker, because someone else pushed first.
func (x *tx) overtaken(t *ticket.Ticket) {
	t.Work.Proposed = ""
	x.giveToWorker(t, "Your commits were not pushed, because someone else pushed to the branch first. They now sit on top of theirs: check the result, then report ready again.")
}

// pushed records that the branch is at head, with that many reviewers credited.
func (x *tx) pushed(t *ticket.Ticket, head string, credited int) {
	w := &t.Work
	if head != w.Head || !w.Pushed {
		x.note(t, "Pushed %.12s to %s.", head, w.Branch)
	}
	if w.Proposed != "" {
		w.From, w.Proposed = w.Proposed, ""
		w.Pushes++
	}
	w.Head, w.Pushed, w.Credited, w.AutoMerge, w.Failures = head, true, credited, false, 0
	if w.Foreign {
		w.Kept = head // a person's branch only ever moves forward
	}
	switch {
	case !x.e.hosted(t.Repository):
		x.answer(t, deliver.Message{Text: strings.TrimSpace(w.Result + "\n\n" + fmt.Sprintf(x.e.words.pushed, w.Branch))})
		w.Phase, w.Result, w.Released = "", "", false
		x.end(t, ticket.Answered)
	case w.Pull.ID != "":
		x.awaitChecks(t)
	}
}

func (x *tx) awaitChecks(t *ticket.Ticket) {
	w := &t.Work
	w.Phase, w.Since, w.Due, w.Released, w.Failures = ticket.Checking, x.now, x.now, false, 0
}

// propose opens the ticket's pull request, as a draft.
func (d *delivery) propose(ctx context.Context) error {
	t, w := d.t, d.t.Work
	p := deliver.Proposal{
		Repository: t.Repository, Branch: w.Branch, Base: w.Base, Title: w.Title, Body: w.Body,
		Key: w.Key, Disclosure: d.words.disclosure, Origin: origin(t),
	}
	pull, err := d.cfg.Forge.Open(ctx, p)
	if err != nil {
		return err
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		t.Work.Pull = pull.Thread
		t.Subscribe(pull.Thread, false)
		x.note(t, "Opened the draft %s.", cmp.Or(pull.Thread.URL, pull.Thread.ID))
		x.awaitChecks(t)
	})
}
