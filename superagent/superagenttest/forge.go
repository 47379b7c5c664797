package superagenttest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/ticket"
)

const (
	// ForgeName is the Source name of a Forge's issues and pull requests.
	ForgeName = "forge"
	// Repository is the name of a Forge's one repository.
	Repository = "acme/kiln"
	// DefaultBranch is that repository's default branch, which is protected.
	DefaultBranch = "main"

	forgeURL   = "https://forge.example/" + Repository
	branchRefs = "refs/heads/"
	agentID    = "agent"
)

// Forge is a code host in memory, with one public repository. It uses no git and
// no sockets, so it works inside a testing/synctest bubble. It outlives any one
// engine, and is safe for concurrent use. To inject a fault, embed the Forge or
// its Mirror in a type that overrides a method.
type Forge struct {
	// Threads carries the comments on issues and pull requests.
	Threads *Chat
	// Mirror is the host's copy of the repository.
	Mirror *Mirror

	mu       sync.Mutex
	commits  history
	branches map[string]string
	threads  int // issues and pull requests so far
	pulls    []*PullRequest
	checks   map[string][]deliver.Check // by commit
	logs     map[string]string          // by the ID of a check
	required []string
	rules    pulls.Rules
	closures map[string]pulls.Closure // by the ID of an issue
}

var _ interface {
	deliver.Forge
	deliver.LogReader
	deliver.Resolver
	deliver.Surveyor
} = (*Forge)(nil)

// PullRequest is a pull request as people see it.
type PullRequest struct {
	deliver.Pull
	Title, Body string
	// Reviewers are those whom the agent asked for a review.
	Reviewers []string
	// Resolved holds the ids of the findings that the agent resolved.
	Resolved []string

	reviews []deliver.Review
	team    bool // a team member opened it
}

// NewForge returns a Forge whose default branch holds files.
func NewForge(files Files) *Forge {
	f := &Forge{Threads: NewChat(ForgeName), commits: history{}, checks: map[string][]deliver.Check{}, logs: map[string]string{}}
	f.closures = map[string]pulls.Closure{}
	f.branches = map[string]string{DefaultBranch: f.commits.add(commit{files: Files{}.with(files)})}
	f.Mirror = &Mirror{forge: f, commits: history{}, branches: map[string]string{}}
	return f
}

// Config returns a configuration that works in the Forge's repository, where
// [Asker] is listed. Add an Executor, and pass it to [Start].
func (f *Forge) Config() superagent.Config {
	return superagent.Config{
		Repositories: []superagent.Repository{{Name: Repository}},
		Forge:        f,
		Mirror:       f.Mirror,
		Sources:      []source.Source{f.Threads},
		Channels:     map[string]deliver.Channel{ForgeName: f.Threads},
		Policy:       policy.Policy{Sources: map[string]policy.Access{ForgeName: {Allow: []string{Asker}}}},
	}
}

// Remote implements [deliver.Forge].
func (f *Forge) Remote(_ context.Context, repository string) (ticket.Remote, error) {
	if repository != Repository {
		return ticket.Remote{}, source.Permanent(fmt.Errorf("there is no repository %q", repository), "Use superagenttest.Repository.")
	}
	agent := ticket.Identity{Name: agentID, Email: agentID + "@forge.example"}
	return ticket.Remote{Name: Repository, URL: forgeURL + ".git", Default: DefaultBranch, Public: true, Agent: agent}, nil
}

// Open implements [deliver.Forge].
func (f *Forge) Open(_ context.Context, p deliver.Proposal) (deliver.Pull, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	pull := f.openOn(p.Branch)
	if pull != nil {
		return f.view(pull).Pull, nil
	}
	if f.branches[p.Branch] == "" || f.branches[p.Base] == "" {
		return deliver.Pull{}, source.Permanent(fmt.Errorf("the branch %q or %q is missing", p.Branch, p.Base), "")
	}
	pull = f.addPull(agentID, p.Branch, p.Base)
	pull.Draft = true
	pull.Title, pull.Body = p.Title, p.Body
	return f.view(pull).Pull, nil
}

// Pull implements [deliver.Forge].
func (f *Forge) Pull(_ context.Context, _ string, number int) (pull deliver.Pull, err error) {
	err = f.edit(number, func(p *PullRequest) { pull = f.view(p).Pull })
	return pull, err
}

// Checks implements [deliver.Forge].
func (f *Forge) Checks(_ context.Context, _, commit string) ([]deliver.Check, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.checks[commit]), nil
}

// Ready implements [deliver.Forge].
func (f *Forge) Ready(_ context.Context, pull deliver.Pull, reviewers []string) error {
	return f.edit(pull.Thread.Pull, func(p *PullRequest) {
		p.Draft = false
		p.Reviewers = slices.Clone(reviewers)
	})
}

// Close implements [deliver.Forge].
func (f *Forge) Close(_ context.Context, pull deliver.Pull) error {
	return f.SetState(pull.Thread, deliver.PullClosed)
}

// Log implements [deliver.LogReader].
func (f *Forge) Log(_ context.Context, _ string, c deliver.Check, limit int) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	log := f.logs[c.ID]
	return log[max(len(log)-limit, 0):], nil
}

// Resolve implements [deliver.Resolver].
func (f *Forge) Resolve(_ context.Context, pull deliver.Pull, findings []string) error {
	return f.edit(pull.Thread.Pull, func(p *PullRequest) {
		all := slices.Concat(p.Resolved, findings)
		slices.Sort(all)
		p.Resolved = slices.Compact(all)
	})
}

// Lines implements [deliver.Surveyor].
func (f *Forge) Lines(context.Context, string) (lines []deliver.Line, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, branch := range slices.Sorted(maps.Keys(f.branches)) {
		head := f.branches[branch]
		line := deliver.Line{Ref: branchRefs + branch, Head: head, Branch: branch, URL: forgeURL + "/tree/" + branch, Team: !f.commits[head].byAgent}
		if p := f.openOn(branch); p != nil {
			line = deliver.Line{Ref: p.Ref, Head: head, Branch: branch, Pull: p.Thread.Pull, Base: p.Base, URL: p.Thread.URL, Team: p.team}
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// Protected implements [deliver.Surveyor].
func (f *Forge) Protected(_ context.Context, p deliver.Pull) (bool, error) {
	return p.Branch == DefaultBranch, nil
}

// MergingForge is a [Forge] with an account for merging. Set it as Config.Forge
// to let the engine use auto-merge.
type MergingForge struct{ *Forge }

var _ deliver.Merger = MergingForge{}

// Reviews implements [deliver.Merger]. The base branch requires one approval.
func (f MergingForge) Reviews(_ context.Context, pull deliver.Pull) (reviews []deliver.Review, required int, err error) {
	err = f.edit(pull.Thread.Pull, func(p *PullRequest) { reviews = slices.Clone(p.reviews) })
	return reviews, 1, err
}

// AutoMerge implements [deliver.Merger]. The pull request is merged as soon as
// the checks named in [Forge.Require] have passed.
func (f MergingForge) AutoMerge(_ context.Context, pull deliver.Pull, on bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, err := f.find(pull.Thread.Pull)
	if err != nil || p.State != deliver.PullOpen {
		return err
	}
	if on && p.Head != pull.Head {
		return source.Temporary(fmt.Errorf("the head of %s has moved", p.Thread.ID), 0)
	}
	p.AutoMerge = on
	f.mergeWhatIsDue()
	return nil
}

func (f *Forge) find(number int) (*PullRequest, error) {
	i := slices.IndexFunc(f.pulls, func(p *PullRequest) bool { return p.Thread.Pull == number })
	if i < 0 {
		return nil, source.Permanent(fmt.Errorf("there is no pull request #%d", number), "")
	}
	return f.pulls[i], nil
}

// edit calls change with the lock held.
func (f *Forge) edit(number int, change func(*PullRequest)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, err := f.find(number)
	if err == nil {
		change(p)
	}
	return err
}

// view returns a copy of a pull request as it stands.
func (f *Forge) view(p *PullRequest) PullRequest {
	v := *p
	v.Conflicts = p.State == deliver.PullOpen && !p.Computing && f.commits.conflict(f.branches[p.Base], p.Head)
	return v
}

// openOn returns a branch's open pull request, or nil.
func (f *Forge) openOn(branch string) *PullRequest {
	for _, p := range f.pulls {
		if p.Branch == branch && p.State == deliver.PullOpen {
			return p
		}
	}
	return nil
}

func (f *Forge) addThread(author string, pull bool) source.Thread {
	f.threads++
	number := f.threads
	t := source.Thread{
		Source: ForgeName, ID: fmt.Sprintf("%s#%d", Repository, number), Repository: Repository,
		URL: fmt.Sprintf("%s/issues/%d", forgeURL, number), Author: author,
	}
	if pull {
		t.Pull = number
		t.URL = fmt.Sprintf("%s/pull/%d", forgeURL, number)
	}
	return t
}

func (f *Forge) addPull(author, branch, base string) *PullRequest {
	thread := f.addThread(author, true)
	p := &PullRequest{Pull: deliver.Pull{
		Thread: thread, State: deliver.PullOpen, Branch: branch, Head: f.branches[branch], Base: base,
		Ref: fmt.Sprintf("refs/pull/%d/head", thread.Pull),
	}}
	f.pulls = append(f.pulls, p)
	return p
}

// move puts a branch, and its open pull request, at a commit.
func (f *Forge) move(branch, head string) {
	f.branches[branch] = head
	if p := f.openOn(branch); p != nil {
		p.Head = head
		f.Threads.hint(p.Thread.ID)
	}
}

// setState changes whether a pull request is open. A merge squashes it.
func (f *Forge) setState(p *PullRequest, state deliver.PullState) {
	switch state {
	case deliver.PullMerged:
		base := f.branches[p.Base]
		files := f.commits[base].files.with(f.commits.change(base, p.Head))
		f.move(p.Base, f.commits.add(commit{parent: base, files: files}))
	case deliver.PullOpen:
		p.Head = f.branches[p.Branch]
	case deliver.PullClosed:
	}
	p.State = state
	p.AutoMerge = false
	f.Threads.hint(p.Thread.ID)
}

func (f *Forge) mergeWhatIsDue() {
	for _, p := range f.pulls {
		awaited := func(name string) bool {
			return !slices.ContainsFunc(f.checks[p.Head], func(c deliver.Check) bool { return c.Name == name && c.State == deliver.CheckPassed })
		}
		if p.AutoMerge && !f.view(p).Conflicts && !slices.ContainsFunc(f.required, awaited) {
			f.setState(p, deliver.PullMerged)
		}
	}
}
