package life

import (
	"errors"
	"time"

	"github.com/superagent/superagent/ticket"
)

// Check returns each invariant that a State breaks. Step keeps them all.
func Check(s *State) error {
	r := &s.record
	w := r.Worker
	b := r.Branch
	phase := b.Phase
	due := Next(s, Timing{RetryDelay: time.Second, PullPoll: time.Second, JobTime: time.Second})
	needsPerson := r.view().Stage().NeedsPerson()
	var errs []error
	must := func(ok bool, invariant string) {
		if !ok {
			errs = append(errs, errors.New(invariant))
		}
	}

	must(!r.live() || w.Phase == running || due.Any() || needsPerson, "a live ticket has a next job or needs a person")
	must(w.Phase != idle || !r.live() || !r.woken(), "an Input that wakes the worker has it queued")
	must(w.Phase != running || b.Pull.Merge != MergeOn, "auto-merge is never on during a turn")
	must(len(r.owed()) == 0 || r.live() && (phase.Name != ticket.InReview || !r.resting()), "nobody waits for a result that isn't coming")
	must(r.live() || w == worker{} && r.Parked.IsZero() && r.Timer.IsZero() && r.Question == "", "an ended ticket has no worker")
	must(r.Lineage.Successor == "" || !r.live(), "a directory has one live ticket")

	must(w.Phase == queued == (w.Queue != queue{}), "only a queued worker has a place in the queue")
	must(w.Phase == running || w.Turn == turn{}, "only a running worker has a turn")
	must(w.Phase == stuck == (w.Block != block{}), "only a stuck worker has a block")
	must(phase.Name == ticket.Pushing || phase.Proposal == Proposal{}, "only a branch that is to be pushed has a proposal")
	must(phase.Name == ticket.Closing == (phase.Outcome != ""), "only a pull request that is closing has an outcome")
	must(phase.Name == "" || phase.Name == ticket.Pushing || phase.Name == ticket.Fixing || b.Open(), "only an open pull request is watched")
	must(b.Pull.Credited <= len(b.Pull.Reviewers), "only reviewers are credited")
	return errors.Join(errs...)
}
