package superagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
		switch w := t.Work; {
		case w.Phase != ticket.Pushing:
			return d.watch(ctx)
		case t.Stuck() && w.Proposed != "":
			return d.awaitEnd(ctx)
		}
		return d.push(ctx)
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
		case w.Phase == ticket.Pushing && (t.Stuck() && w.Proposed != "" || holdsPush(t.Hold)): // a person knows
		case w.Phase == ticket.Pushing:
			x.rejected(t, failure)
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

// rejected stops a delivery that won't succeed until a person acts, and says why.
func (x *tx) rejected(t *ticket.Ticket, failure error) {
	e, w := x.e, &t.Work
	x.note(t, "The change was not delivered: %s", e.describe(failure))
	if w.Due = (time.Time{}); t.Turn.ByPerson {
		return // their follow-up comes first, and the push is tried again after it
	}
	if w.Open() {
		if w.Due = x.nextLook(t, 0); w.Proposed == "" {
			x.giveUpCredit(t)
			w.Phase = ticket.Checking
		}
	}
	x.halt(t, ticket.Blocked, fmt.Sprintf(e.words.rejected, e.cause(failure)))
	t.Message = e.clean(source.Explain(failure))
}

// awaitEnd looks only at whether the pull request is still open, while the
// commits that wait for it need a person.
func (d *delivery) awaitEnd(ctx context.Context) (err error) {
	w, pull := d.t.Work, deliver.Pull{State: deliver.PullOpen}
	if w.Open() {
		if pull, err = d.cfg.Forge.Pull(ctx, d.t.Repository, w.Pull.Pull); err != nil {
			return err
		}
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		switch {
		case pull.State != deliver.PullOpen:
			x.closed(t, pull)
		case !t.Work.Due.Equal(w.Due): // the push was asked for again meanwhile
		case w.Open():
			t.Work.Due = x.nextLook(t, 0)
		default:
			t.Work.Due = time.Time{}
		}
	})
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
	if err == nil && held && d.t.Work.Open() {
		return d.awaitEnd(ctx)
	} else if err != nil || held {
		return err
	}
	if err := d.checkBase(ctx); err != nil || d.t.Work.Phase != ticket.Pushing {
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
	if push.Commit, err = d.credit(ctx, push.Commit, remote.Agent); err != nil {
		return err
	}
	attempt := ticket.Attempt{Commit: push.Commit, Proposed: w.Proposed, Credited: len(w.Reviewers)}
	if err := d.commit(ctx, func(_ *tx, t *ticket.Ticket) { t.Work.Attempt = attempt }); err != nil {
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
	if err := d.commit(ctx, (*tx).pushed); err != nil || !d.t.Live() || d.t.Work.Phase != ticket.Pushing {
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
	if w.Proposed == "" { // all that the worker made is on the branch already
		return d.commit(ctx, (*tx).awaitChecks)
	}
	patch, err := d.cfg.Mirror.Patch(ctx, d.t.Repository, w.Head, w.Proposed, deliver.MaxText)
	if err != nil {
		return err
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		w := &t.Work
		if patch == "" {
			w.Due = x.nextLook(t, 0)
			x.halt(t, ticket.Blocked, d.words.tooLarge)
			return
		}
		text := source.Clip(w.Result, 4000) + "\n\n" + d.words.patch
		x.answer(t, deliver.Message{Text: strings.TrimSpace(text), Attachment: &deliver.Attachment{Name: "change.patch", Text: patch}})
		w.Phase, w.Patched, w.Proposed, w.Result, w.From, w.Attempt = "", w.Proposed, "", "", w.Head, ticket.Attempt{}
		x.end(t, ticket.Answered)
	})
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
		if tip == "" {
			t.Work.Pushed = false
		} else {
			x.adopt(t, tip)
		}
	})
}

// fetchTip returns the head that the ticket's branch has on the remote now.
func (d *delivery) fetchTip(ctx context.Context, pull deliver.Pull) (string, error) {
	ref, extra := headRef(d.t.Work.Branch, pull)
	if _, err := d.fetch(ctx, d.t.Repository, time.Now(), extra...); err != nil {
		return "", err
	}
	return d.tip(ctx, d.t.Repository, ref)
}

// landed records that the Work's Attempt took effect.
func (x *tx) landed(t *ticket.Ticket) {
	w, a := &t.Work, t.Work.Attempt
	if a.Commit != w.Head || !w.Pushed {
		x.note(t, "Pushed %.12s to %s.", a.Commit, w.Branch)
		w.AutoMerge = false // it was withdrawn first
	}
	if a.Proposed != "" {
		w.From, w.Bounced, w.Dropped = a.Proposed, false, ""
		w.Pushes++
	}
	if w.Proposed == a.Proposed {
		w.Proposed = ""
	}
	w.Head, w.Pushed, w.Failures, w.Attempt = a.Commit, true, 0, ticket.Attempt{}
	x.credited(t, a.Credited)
	if w.Foreign {
		w.Kept = w.Head // a person's branch only ever moves forward
	}
}

// pushed moves on from a push that succeeded.
func (x *tx) pushed(t *ticket.Ticket) {
	w := &t.Work
	x.landed(t)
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
	w.Marked = time.Time{}
}

// propose opens the ticket's pull request, as a draft. One that a stop was too
// late to prevent is recorded all the same.
func (d *delivery) propose(ctx context.Context) error {
	t, w := d.t, d.t.Work
	p := deliver.Proposal{
		Repository: t.Repository, Branch: w.Branch, Base: w.Base, Title: w.Title, Body: w.Body,
		Key: w.Key, Disclosure: d.words.disclosure, Origin: origin(t),
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	patient, cancel := d.graceful(ctx)
	defer cancel()
	pull, err := d.cfg.Forge.Open(patient, p)
	if err != nil {
		return err
	}
	return d.updateTicket(ctx, t.ID, func(x *tx, t *ticket.Ticket) error {
		t.Work.Pull = d.cleanThread(pull.Thread)
		t.Subscribe(t.Work.Pull, false)
		x.note(t, "Opened the draft %s.", cmp.Or(pull.Thread.URL, pull.Thread.ID))
		if t.Live() {
			x.awaitChecks(t)
		}
		return nil
	})
}
