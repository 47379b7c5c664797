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
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/ticket"
)

// The longest pauses between looks at a pull request, in multiples of
// Timing.PullPoll: while someone awaits its checks, and otherwise.
const (
	checksCeiling = 10
	watchCeiling  = 150
)

// sighting is what one look at a pull request found.
type sighting struct {
	conflicts bool
	ci        deliver.CI
	outlook   deliver.Outlook
	grace     time.Duration
	logs      string
	// staysDraft reports that the Forge can't mark it ready.
	staysDraft bool
}

// watch looks at the ticket's pull request once, and acts on what it finds.
func (d *delivery) watch(ctx context.Context) error {
	due, forge := d.t.Work.Due, d.cfg.Forge
	if !d.t.Work.Open() || !d.hosted(d.t.Repository) {
		return d.commit(ctx, func(_ *tx, t *ticket.Ticket) { t.Work.Due = time.Time{} })
	}
	pull, err := forge.Pull(ctx, d.t.Repository, d.t.Work.Pull.Pull)
	if err == nil && pull.State == deliver.PullOpen && d.t.Work.Phase == ticket.Closing {
		err, pull.State = forge.Close(ctx, pull), deliver.PullClosed
	}
	if err != nil {
		return err
	}
	if pull.State != deliver.PullOpen {
		return d.commit(ctx, func(x *tx, t *ticket.Ticket) { x.closed(t, pull) })
	}
	if err := d.followBranch(ctx, pull); err != nil {
		return err
	}
	if err := d.resolveFindings(ctx, pull); err != nil {
		return err
	}
	if yielded, err := d.yield(ctx, pull); yielded || err != nil {
		return err
	}
	s, err := d.readChecks(ctx, pull)
	if err != nil {
		return err
	}
	w := d.t.Work
	green := s.outlook == deliver.Green && !s.conflicts
	if green && w.Phase == ticket.Checking && !w.Readied && !w.Foreign {
		err := forge.Ready(ctx, pull, d.t.Mandate.Reviewers())
		if s.staysDraft = errors.Is(err, errors.ErrUnsupported); err != nil && !s.staysDraft {
			return err
		}
	}
	if w.Phase == ticket.InReview {
		if err := d.autoMerge(ctx, pull, green); err != nil {
			return err
		}
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		hinted := !t.Work.Due.Equal(due) // something happened during this look
		x.advance(t, s)
		if t.Work.Phase == ticket.Confirming {
			s.grace = d.cfg.Timing.ChecksAppear
		}
		if w := &t.Work; t.Live() && !hinted {
			w.Failures, w.Due = 0, x.nextLook(t, s.grace)
		}
	})
}

// nextLook backs off while nothing changes.
func (x *tx) nextLook(t *ticket.Ticket, grace time.Duration) time.Time {
	w, floor := &t.Work, x.e.cfg.Timing.PullPoll
	ceiling := watchCeiling * floor
	if (w.Phase == ticket.Checking || w.Phase == ticket.Confirming) && !t.Stuck() {
		ceiling = checksCeiling * floor
	}
	next := x.now.Add(min(max(x.now.Sub(w.Since)/8, floor), ceiling))
	if end := w.Since.Add(grace); end.After(x.now) {
		next = earliest(next, end)
	}
	return next
}

// followBranch notices that someone else has pushed.
func (d *delivery) followBranch(ctx context.Context, pull deliver.Pull) error {
	w := d.t.Work
	if pull.Head == w.Head {
		return nil
	}
	tip, err := d.fetchTip(ctx, pull)
	if err != nil || tip == "" || tip == w.Head {
		return err // the pull request is a moment behind the host's own push
	}
	if lags, err := d.lags(ctx, d.t, pull, tip); lags || err != nil {
		return err
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) { x.adopt(t, tip) })
}

func (d *delivery) resolveFindings(ctx context.Context, pull deliver.Pull) error {
	resolver, ok := d.cfg.Forge.(deliver.Resolver)
	ids := d.t.Work.Resolvable()
	if !ok || len(ids) == 0 || d.t.Work.Phase == ticket.Fixing {
		return nil
	}
	failure := resolver.Resolve(ctx, pull, ids)
	if failure != nil && !source.IsPermanent(failure) {
		return failure
	}
	return d.commit(ctx, func(x *tx, t *ticket.Ticket) {
		if failure != nil {
			x.note(t, "Review threads could not be resolved: %s", d.describe(failure))
		}
		still := t.Work.Resolvable() // a reply may have reopened one
		for i, f := range t.Work.Findings {
			t.Work.Findings[i].Resolved = f.Resolved || slices.Contains(ids, f.ID) && slices.Contains(still, f.ID)
		}
	})
}

// readChecks reads and judges the checks on the branch's head.
func (d *delivery) readChecks(ctx context.Context, pull deliver.Pull) (s sighting, err error) {
	t, w, forge := d.t, d.t.Work, d.cfg.Forge
	s = sighting{conflicts: pull.Conflicts && !w.Foreign && pull.Head == w.Head, outlook: deliver.Wait}
	// A conflict is over only once the Forge says so.
	if w.Phase == ticket.Fixing || w.Conflict != "" && (pull.Computing || pull.Head != w.Head) {
		return s, nil
	}
	if s.ci.Checks, err = forge.Checks(ctx, t.Repository, w.Head); err != nil {
		return s, err
	}
	if w.Phase == ticket.Checking {
		s.ci.Earlier = w.Checks
		if s.ci.Base, err = forge.Checks(ctx, t.Repository, w.BaseCommit); err != nil {
			return s, err
		}
		for _, commit := range []string{w.BaseCommit, w.Head} {
			files, err := d.cfg.Mirror.Snapshot(ctx, t.Repository, commit)
			if err != nil {
				return s, err
			}
			s.ci.Workflows, s.ci.OnReady = s.ci.Workflows || files.Workflows, s.ci.OnReady || files.OnReady
		}
	}
	if w.Phase == ticket.Confirming || w.Phase == ticket.Checking && s.ci.Missing() {
		s.grace = d.cfg.Timing.ChecksAppear
	}
	s.outlook = s.ci.Judge(time.Since(w.Since), s.grace)
	if s.outlook == deliver.Red && (!t.Stuck() || w.Stalled) && mayFix(&w) {
		s.logs = d.logs(ctx, t.Repository, s.ci.In(deliver.CheckFailed), maxLog/4)
	}
	return s, nil
}

// mayFix reports whether what is wrong with the pull request may go back to the worker.
func mayFix(w *ticket.Work) bool { return w.Fixes < deliver.MaxFixes && w.Dropped == "" }

// advance moves the Work on according to a sighting.
func (x *tx) advance(t *ticket.Ticket, s sighting) {
	w, words := &t.Work, x.e.words
	names := func(state deliver.CheckState) string {
		var list []string
		for _, c := range s.ci.In(state) {
			list = append(list, x.e.clean(c.Name))
		}
		return source.Clip(strings.Join(list, ", "), 200)
	}
	if w.Phase == ticket.Fixing {
		return
	}
	x.learnHabit(t, s.ci)
	if s.outlook == deliver.Red || s.outlook == deliver.Green && w.Phase != ticket.InReview {
		w.Checks = s.ci.Finished()
	}
	// Checks that were approved, or that hung, may since have failed.
	if w.Stalled && !s.conflicts && (s.outlook == deliver.Green || s.outlook == deliver.Red && mayFix(w)) {
		t.Status, t.Message, w.Stalled = "", "", false
		x.note(t, "What blocked the pull request is gone.")
	}
	switch {
	case s.outlook == deliver.Green && !s.conflicts:
		x.passed(t, s)
	case t.Stuck():
	case w.Dropped != "" && (s.conflicts || s.outlook == deliver.Red):
		x.abandon(t)
	case s.conflicts && w.Conflict != w.Head && mayFix(w):
		w.Conflict = w.Head
		w.Fixes++
		x.note(t, "The pull request conflicts with %s.", w.Base)
		x.giveToWorker(t, "Your pull request conflicts with its base branch. Call update_from_base, resolve the conflicts, commit and report ready.")
	case s.conflicts:
		x.stall(t, words.conflicts)
	case s.outlook == deliver.Red && mayFix(w):
		w.Fixes++
		x.note(t, "Checks failed (%s): fix %d of %d.", names(deliver.CheckFailed), w.Fixes, deliver.MaxFixes)
		x.giveToWorker(t, "Checks fail on your pull request. Fix them, commit and report ready, or report blocked if the cause is not your change. read_ci_logs has more of each log.\n\n"+s.logs)
	case s.outlook == deliver.Red:
		x.stall(t, fmt.Sprintf(words.red, names(deliver.CheckFailed)))
	case w.Phase == ticket.InReview: // people are looking at it already
	case s.outlook == deliver.NeedsApproval:
		x.stall(t, fmt.Sprintf(words.approval, names(deliver.CheckApproval)))
	case s.outlook == deliver.Hung:
		x.stall(t, fmt.Sprintf(words.hung, names(deliver.CheckPending)))
	}
}

// passed handles green checks: the pull request is marked ready, then announced.
func (x *tx) passed(t *ticket.Ticket, s sighting) {
	w := &t.Work
	if w.Conflict = ""; w.Phase == ticket.InReview {
		return
	}
	w.Since = x.now
	if !w.Readied && !w.Foreign {
		w.Readied = true
		if s.staysDraft {
			x.note(t, "It stays a draft: the server has no way to mark it ready.")
		} else {
			x.note(t, "Marked ready for review.")
			if w.Marked = x.now; s.ci.SkipsDrafts(x.habit(t.Repository)) {
				w.Phase = ticket.Confirming
				return
			}
		}
	}
	w.Phase, w.Fixes, w.Dropped, w.Bounced = ticket.InReview, 0, "", false
	if w.Result != "" || !w.Announced { // a push that only added credit has nothing to say
		x.announce(t)
	}
	if w.Foreign {
		w.Phase = ""
		x.end(t, ticket.Answered)
		return
	}
	x.settleAskers(t)
}

func (x *tx) announce(t *ticket.Ticket) {
	w := &t.Work
	x.answer(t, deliver.Message{Text: cmp.Or(w.Result, x.e.words.ready), Link: w.Pull.URL})
	w.Announced, w.Result = true, ""
	for _, in := range x.unread(t.ID) { // this did not answer what the worker has yet to read
		if s := t.Subscription(in.Thread); s != nil && in.Kind == ticket.FollowUp {
			s.Owed = true
		}
	}
}

// giveToWorker sends the branch back to the worker, telling nobody else.
func (x *tx) giveToWorker(t *ticket.Ticket, why string) {
	t.Work.Phase, t.Work.Since, t.Turn.Nudged, t.Turn.Aside = ticket.Fixing, x.now, false, true
	x.prompt(t, why)
}

// stall blocks the ticket over its pull request, which is still watched.
func (x *tx) stall(t *ticket.Ticket, why string) {
	if t.Turn.Due.IsZero() { // otherwise the worker is about to look
		x.halt(t, ticket.Blocked, why)
		t.Work.Stalled = true
	}
}

// abandon disposes of a pull request whose worker has given up fixing it. A draft
// that no person asked for, heard of or touched is closed. Any other is theirs to
// decide on, and is still watched.
func (x *tx) abandon(t *ticket.Ticket) {
	w := &t.Work
	if !unasked(t) || t.Turn.Asker != "" || w.Readied || w.Inherited || w.Kept != "" {
		x.stall(t, fmt.Sprintf(x.e.words.gaveUp, w.Dropped))
		return
	}
	x.note(t, "Closing the draft: %s", w.Dropped)
	w.Phase = ticket.Closing
}

// closed is done with a pull request that was merged or closed. The ticket ends
// unless a person's follow-up or unpushed commits keep it going.
func (x *tx) closed(t *ticket.Ticket, pull deliver.Pull) {
	w := &t.Work
	how := ticket.Closed
	switch {
	case pull.State == deliver.PullMerged:
		how = ticket.Merged
	case w.Phase == ticket.Closing && w.Dropped != "":
		how = ticket.Abandoned
	case w.Phase == ticket.Closing:
		how = ticket.Yielded
	}
	if pull.Head != "" && pull.Head == w.Attempt.Commit {
		x.landed(t)
	}
	late := how == ticket.Merged && w.Proposed != ""
	x.note(t, "The pull request was %s.", pull.State)
	if how == ticket.Merged && !w.Foreign {
		x.tally(store.Merges, 1)
	}
	for _, s := range owed(t) {
		switch {
		case !s.Unanswered || late || w.Foreign && t.Turn.ByPerson:
		case how == ticket.Merged:
			x.tell(t, s, deliver.Message{Kind: deliver.Result, Text: cmp.Or(w.Result, x.e.words.done), Link: w.Pull.URL})
		default:
			x.tell(t, s, deliver.Message{Kind: deliver.Result, Text: x.e.words.closed})
		}
	}
	for _, s := range t.Subscriptions {
		switch m := t.Mandate; {
		case s.Thread.Chat == "" || s.ContextOnly:
		case s.Thread.Key() != m.Thread.Key():
			x.react(t.ID, deliver.Done, s.Thread, s.Ref)
		case !proactive(t):
			x.react(t.ID, deliver.Done, m.Thread, m.Ref)
		}
	}
	for _, in := range x.unread(t.ID) {
		if in.Kind == ticket.Review && how == ticket.Merged {
			noteReviewer(w, in.Actor)
		}
	}
	// A restart, a job or a budget may have come between a follow-up and its answer.
	answering := how == ticket.Merged && w.Phase == ticket.InReview && len(owed(t)) > 0 && (busy(t) || t.Hold != "")
	x.giveUpCredit(t)
	x.leaveBranch(t)
	switch {
	case late:
		x.rouse(t, false)
		x.prompt(t, "Your pull request was merged before your newest commits were pushed. They are on your new branch: check them and report ready, or report dropped.")
	case !t.Turn.ByPerson && !answering:
		x.end(t, how)
	}
}
