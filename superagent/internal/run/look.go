package run

import (
	"context"
	"errors"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// look reads the ticket's pull request once, and acts on what it finds.
func (d *delivery) look(ctx context.Context) error {
	seen := life.Looked{Hints: d.t.Branch().Poll.Hints, Judgement: life.Judgement{Outlook: deliver.Wait}}
	pull, err := d.pull(ctx)
	if err == nil && pull.State == deliver.PullOpen && d.t.Branch().Phase.Name == ticket.Closing {
		err = d.Forge.Close(ctx, pull)
		pull.State = deliver.PullClosed
	}
	switch {
	case err != nil:
		return err
	case pull.State != deliver.PullOpen:
		return d.step(ctx, life.PullEnded{Pull: pull})
	case d.pushing(): // its commits wait for a person, so only its end matters
		return d.step(ctx, seen)
	}
	if err := d.followBranch(ctx, pull); err != nil {
		return err
	}
	if err := d.describe(ctx, pull); err != nil {
		return err
	}
	if err := d.resolveFindings(ctx, pull); err != nil {
		return err
	}
	if yielded, err := d.yield(ctx); yielded || err != nil {
		return err
	}
	if err := d.readChecks(ctx, pull, &seen); err != nil {
		return err
	}
	switch b := d.t.Branch(); {
	case seen.Green() && b.Phase.Name == ticket.Checking && !b.Pull.Readied && !b.Foreign:
		err = d.Forge.Ready(ctx, pull, append(d.t.Request().Mandate.Reviewers(), b.Pull.Wanted...))
		seen.StaysDraft = errors.Is(err, errors.ErrUnsupported)
	case b.Phase.Name == ticket.InReview:
		err = d.autoMerge(ctx, pull, seen.Green() && seen.Spotless)
	}
	if err != nil && !seen.StaysDraft {
		return err
	}
	return d.stepWith(ctx, func(x *tx) life.Event {
		seen.Habit = x.habit(d.Name)
		return seen
	})
}

// followBranch notices that someone else has pushed.
func (d *delivery) followBranch(ctx context.Context, pull deliver.Pull) error {
	head := d.t.Branch().Head
	if pull.Head == head {
		return nil
	}
	tip, err := d.branchTip(ctx, pull)
	if err != nil || tip == "" || tip == head {
		return err // the pull request is a moment behind the host's own push
	}
	if lags, err := d.lags(ctx, d.t, pull, tip); lags || err != nil {
		return err
	}
	return d.step(ctx, life.Moved{Tip: tip})
}

func (d *delivery) resolveFindings(ctx context.Context, pull deliver.Pull) error {
	b := d.t.Branch()
	resolver, ok := d.Forge.(deliver.Resolver)
	resolved := life.Resolved{Findings: b.Resolvable()}
	if !ok || len(resolved.Findings) == 0 || b.Phase.Name == ticket.Fixing {
		return nil
	}
	err := resolver.Resolve(ctx, pull, resolved.Findings)
	if final(err) {
		resolved.Refusal = d.Describe(err)
	} else if err != nil {
		return err
	}
	return d.step(ctx, resolved)
}

// readChecks reads and judges the checks on the branch's head.
func (d *delivery) readChecks(ctx context.Context, pull deliver.Pull, seen *life.Looked) error {
	b := d.t.Branch()
	phase := b.Phase.Name
	seen.Conflicts = pull.Conflicts && !b.Foreign && pull.Head == b.Head
	// A conflict is over only once the Forge says so.
	if phase == ticket.Fixing || b.Repair.Conflict != "" && (pull.Computing || pull.Head != b.Head) {
		return nil
	}
	evidence, err := d.evidence(ctx, pull)
	if err != nil {
		return err
	}
	seen.Judgement = d.t.Judge(evidence, time.Now(), d.cfg.Timing)
	if seen.Outlook == deliver.Red && d.t.MayFix() {
		seen.Logs = d.logs(ctx, d.Repository, seen.CI.In(deliver.CheckFailed), maxLog/4)
	}
	return nil
}

// evidence reads the checks on the branch's head, and whatever else bears on them.
func (d *delivery) evidence(ctx context.Context, pull deliver.Pull) (life.Evidence, error) {
	b := d.t.Branch()
	e := life.Evidence{Ignored: d.cfg.IgnoreChecks}
	var err error
	e.CI.Checks, err = d.checks(ctx, b.Head)
	if err != nil || b.Phase.Name == ticket.InReview && len(e.CI.In(deliver.CheckFailed)) == 0 {
		return e, err
	}
	if b.Phase.Name == ticket.Checking {
		if err := d.expectChecks(ctx, &e.CI); err != nil {
			return e, err
		}
	}
	e.CI.Base, err = d.checks(ctx, b.BaseCommit)
	if err != nil {
		return e, err
	}
	rules, err := d.branchRules(ctx, pull.Base)
	e.Required = rules.Checks
	return e, err
}

// checks returns a commit's checks, under names that may be shown.
func (d *delivery) checks(ctx context.Context, commit string) ([]deliver.Check, error) {
	found, err := d.Forge.Checks(ctx, d.Name, commit)
	var checks []deliver.Check
	for _, c := range found {
		c.Name = d.clean(c.Name)
		checks = append(checks, c)
	}
	return checks, err
}

// expectChecks adds the signs of which checks are yet to appear.
func (d *delivery) expectChecks(ctx context.Context, ci *deliver.CI) error {
	b := d.t.Branch()
	for _, commit := range []string{b.BaseCommit, b.Head} {
		files, err := d.cfg.Mirror.Snapshot(ctx, d.Name, commit)
		if err != nil {
			return err
		}
		ci.Workflows = ci.Workflows || files.Workflows
		ci.OnReady = ci.OnReady || files.OnReady
	}
	ci.Earlier = b.Pull.Checks
	return nil
}
