package superagenttest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
)

// Member returns a team member's account on a [Forge], which has write access.
func Member(id string) source.Actor {
	return source.Actor{ID: id, Kind: source.Person, Login: id, Email: id + "@forge.example", Member: true}
}

// Commit makes a commit of the agent's, on no branch, and returns its hash. An
// Executor starts from Assignment.Checkout.Head, and hands its last commit over
// as Report.Bundle.
func (f *Forge) Commit(parent string, change Files) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.commits.add(commit{parent: parent, files: f.commits[parent].files.with(change), byAgent: true})
}

// Push adds a person's commit to a branch, and returns its hash. A new branch
// starts from the default one.
func (f *Forge) Push(branch string, change Files) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	parent := cmp.Or(f.branches[branch], f.branches[DefaultBranch])
	head := f.commits.add(commit{parent: parent, files: f.commits[parent].files.with(change)})
	f.move(branch, head)
	return head
}

// Files returns what a branch or a commit holds, or nil if there is none.
func (f *Forge) Files(revision string) Files {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.commits[cmp.Or(f.branches[revision], revision)].files)
}

// OpenIssue opens an issue. Here and in comments, text that starts with "@"
// addresses the agent.
func (f *Forge) OpenIssue(who source.Actor, text string) source.Thread {
	f.mu.Lock()
	defer f.mu.Unlock()
	issue := f.addThread(who.ID, false)
	f.post(source.Trigger{Kind: source.Opened, Scope: source.ScopeIssues, Thread: issue, Actor: who, Text: text})
	return issue
}

// OpenPull opens a person's pull request from a branch into the default one.
func (f *Forge) OpenPull(who source.Actor, branch, text string) source.Thread {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.addPull(who.ID, branch, DefaultBranch)
	p.Body = text
	p.team = who.Member
	f.post(source.Trigger{Kind: source.Opened, Scope: source.ScopePulls, Thread: p.Thread, Actor: who, Text: text})
	return p.Thread
}

// Comment comments on an issue or a pull request.
func (f *Forge) Comment(on source.Thread, who source.Actor, text string) {
	f.post(source.Trigger{Scope: source.ScopeComments, Thread: on, Actor: who, Text: text})
}

// Review submits a review that only comments.
func (f *Forge) Review(pull source.Thread, who source.Actor, text string, findings ...source.Finding) {
	f.post(source.Trigger{Kind: source.Reviewed, Scope: source.ScopeComments, Thread: pull, Actor: who, Text: text, Findings: findings})
}

// Approve approves the commit that a pull request has now.
func (f *Forge) Approve(pull source.Thread, who source.Actor) error {
	return f.edit(pull.Pull, func(p *PullRequest) {
		p.reviews = slices.DeleteFunc(p.reviews, func(r deliver.Review) bool { return r.Reviewer.ID == who.ID })
		p.reviews = append(p.reviews, deliver.Review{Reviewer: who, Approved: true, Write: who.Member, Commit: p.Head})
		f.post(source.Trigger{Kind: source.Reviewed, Scope: source.ScopeComments, Thread: pull, Actor: who, Approved: true})
	})
}

func (f *Forge) post(t source.Trigger) {
	t.Addressed = strings.HasPrefix(t.Text, "@")
	t.Time = time.Now()
	f.Threads.Post(t)
}

// SetState closes, reopens or merges a pull request. A merge squashes it.
func (f *Forge) SetState(pull source.Thread, state deliver.PullState) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, err := f.find(pull.Pull)
	if err != nil || p.State == state {
		return err
	}
	mergeable := p.State == deliver.PullOpen && !p.Draft && !f.commits.conflict(f.branches[p.Base], p.Head)
	if p.State == deliver.PullMerged || state == deliver.PullMerged && !mergeable {
		return source.Permanent(fmt.Errorf("%s can't become %s", pull.ID, state), "")
	}
	f.setState(p, state)
	return nil
}

// SetComputing says whether the Forge has yet to find out if a pull request
// conflicts, as a real one has for a while after each push.
func (f *Forge) SetComputing(pull source.Thread, computing bool) error {
	return f.edit(pull.Pull, func(p *PullRequest) { p.Computing = computing })
}

// SetCheck reports where a check on a commit stands, and its log.
func (f *Forge) SetCheck(commit, name string, state deliver.CheckState, log string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	check := deliver.Check{ID: commit + "/" + name, Name: name, State: state}
	others := slices.DeleteFunc(f.checks[commit], func(c deliver.Check) bool { return c.Name == name })
	f.checks[commit] = append(others, check)
	f.logs[check.ID] = log
	f.mergeWhatIsDue()
}

// Require names the checks that the rules require, and that auto-merge waits for.
func (f *Forge) Require(checks ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.required = slices.Clone(checks)
}

// Pulls returns every pull request as it stands, oldest first.
func (f *Forge) Pulls() (all []PullRequest) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.pulls {
		all = append(all, f.view(p))
	}
	return all
}
