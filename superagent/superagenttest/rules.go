package superagenttest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

var _ interface {
	pulls.Editor
	pulls.IssueReader
	pulls.RuleReader
} = (*Forge)(nil)

// SetRules gives every branch these rules. The Forge enforces NoForce and Names,
// and only reports the rest. The checks are those of [Forge.Require].
func (f *Forge) SetRules(rules pulls.Rules) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rules = rules
}

// Rules implements [pulls.RuleReader].
func (f *Forge) Rules(context.Context, string, string) (pulls.Rules, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	rules := f.rules
	rules.Checks = slices.Concat(rules.Checks, f.required)
	return rules, nil
}

// vet returns the rule that a push breaks.
func (f *Forge) vet(p ticket.Push) error {
	if head := f.branches[p.Branch]; f.rules.NoForce && head != "" && !f.commits.reaches(p.Commit, head) {
		return source.Permanent(errors.New("force pushes are blocked"), "")
	}
	for _, form := range f.rules.Names {
		if !form.Allows(p.Branch) {
			return source.Permanent(errors.New("a branch's name "+form.String()), "")
		}
	}
	return nil
}

// Edit implements [pulls.Editor].
func (f *Forge) Edit(_ context.Context, pull deliver.Pull, was, now deliver.Proposal) (edited pulls.Edited, err error) {
	err = f.edit(pull.Thread.Pull, func(p *PullRequest) {
		edited = pulls.Edited{Title: p.Title != was.Title && p.Title != now.Title, Body: p.Body != was.Body && p.Body != now.Body}
		if !edited.Title {
			p.Title = now.Title
		}
		if !edited.Body {
			p.Body = now.Body
		}
	})
	return edited, err
}

// Retitle changes a pull request's title, as a person would.
func (f *Forge) Retitle(pull source.Thread, title string) error {
	return f.edit(pull.Pull, func(p *PullRequest) { p.Title = title })
}

// CloseIssue closes an issue, as completed or as not planned.
func (f *Forge) CloseIssue(issue source.Thread, who source.Actor, notPlanned bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closures[issue.ID] = pulls.Closure{Time: time.Now(), By: who, NotPlanned: notPlanned}
	f.Threads.hint(issue.ID)
}

// Closure implements [pulls.IssueReader].
func (f *Forge) Closure(_ context.Context, issue source.Thread) (pulls.Closure, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.closures[issue.ID], nil
}

// Credited returns the addresses of each commit's co-authors, from a branch's
// head down to the last of the agent's commits.
func (f *Forge) Credited(branch string) (credits [][]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id := f.branches[branch]; f.commits[id].byAgent; id = f.commits[id].parent {
		credits = append(credits, slices.Clone(f.commits[id].credits))
	}
	return credits
}
