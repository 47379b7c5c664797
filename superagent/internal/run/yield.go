package run

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/internal/life"
	"github.com/superagent/superagent/ticket"
)

// linesFresh is how long a repository's list of branches is reused, in
// multiples of Timing.PullPoll.
const linesFresh = 15

// lineCache shares each repository's Lines between its tickets, and remembers
// which of them each ticket's head was already compared with.
type lineCache struct {
	mu           sync.Mutex
	repositories map[string]*lineList
}

type lineList struct {
	read  time.Time
	lines []deliver.Line
	// cleared holds, by the head of a Line, the ticket heads that it lacks.
	cleared map[string][]string
}

// unseen returns the Lines that head has not been compared with.
func (c *lineCache) unseen(ctx context.Context, s deliver.Surveyor, repository, head string, fresh time.Duration) ([]deliver.Line, error) {
	c.mu.Lock()
	list := c.repositories[repository]
	c.mu.Unlock()
	if list == nil || time.Since(list.read) >= fresh {
		lines, err := s.Lines(ctx, repository)
		if err != nil {
			return nil, err
		}
		list = &lineList{read: time.Now(), lines: lines, cleared: map[string][]string{}}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.repositories[repository]; old != nil && old != list {
		for _, line := range list.lines {
			list.cleared[line.Head] = old.cleared[line.Head]
		}
	}
	c.repositories[repository] = list
	return slices.DeleteFunc(slices.Clone(list.lines), func(l deliver.Line) bool { return slices.Contains(list.cleared[l.Head], head) }), nil
}

// clear records that a Line lacks head's change. Only heads that are still some
// Line's are remembered, so the cache is no larger than the repository.
func (c *lineCache) clear(repository string, line deliver.Line, head string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	list := c.repositories[repository]
	current := slices.DeleteFunc(list.cleared[line.Head], func(h string) bool {
		_, listed := list.cleared[h]
		return !listed
	})
	list.cleared[line.Head] = append(current, head)
}

// yield starts to close the ticket's pull request if the base branch or a team
// member's work already has its change, and reports whether it did.
func (d *delivery) yield(ctx context.Context) (bool, error) {
	b := d.t.Branch()
	surveyor, ok := d.Forge.(deliver.Surveyor)
	if !ok || b.Foreign || b.Pull.Inherited || d.t.Queued() {
		return false, nil
	}
	lines, err := d.lines.unseen(ctx, surveyor, d.Name, b.Head, linesFresh*d.cfg.Timing.PullPoll)
	if source.IsPermanent(err) {
		return false, nil // yielding is a courtesy, and no reason to block the ticket
	} else if err != nil {
		return false, err
	}
	lines = slices.DeleteFunc(lines, func(l deliver.Line) bool {
		if l.Branch == b.Base {
			return false
		}
		// There can be many bare branches, so they never delay the announcement.
		return !l.Team || l.Pull == b.Pull.Thread.Pull || strings.HasPrefix(l.Branch, d.cfg.BranchPrefix) || l.Base == b.Name ||
			l.Pull == 0 && b.Phase.Name != ticket.InReview
	})
	lines, err = d.sift(ctx, lines)
	if err != nil {
		return false, err
	}
	for _, line := range lines {
		has, err := d.holds(ctx, line)
		if err != nil {
			return false, err
		}
		if !has {
			d.lines.clear(d.Name, line, b.Head)
			continue
		}
		pull, err := d.pull(ctx)
		if err != nil {
			return false, err
		}
		if pull.State != deliver.PullOpen { // the base has it because it was merged just now
			return true, d.step(ctx, life.PullEnded{Pull: pull})
		}
		return true, d.step(ctx, life.Superseded{By: cmp.Or(line.URL, "`"+line.Branch+"`")})
	}
	return false, nil
}

// sieve is a Mirror that can rule most commits out at once.
type sieve interface {
	Candidates(ctx context.Context, repository, base, head string, others []string) ([]string, error)
}

// sift returns the Lines that could hold the ticket's change, and clears the rest.
func (d *delivery) sift(ctx context.Context, lines []deliver.Line) ([]deliver.Line, error) {
	mirror, ok := d.cfg.Mirror.(sieve)
	if !ok || len(lines) < 2 {
		return lines, nil
	}
	b := d.t.Branch()
	var heads []string
	for _, line := range lines {
		heads = append(heads, line.Head)
	}
	could, err := mirror.Candidates(ctx, d.Name, b.BaseCommit, b.Head, heads)
	if err != nil {
		return nil, err
	}
	var kept []deliver.Line
	for _, line := range lines {
		if slices.Contains(could, line.Head) {
			kept = append(kept, line)
		} else {
			d.lines.clear(d.Name, line, b.Head)
		}
	}
	return kept, nil
}

// holds reports whether a Line already has the ticket's change.
func (d *delivery) holds(ctx context.Context, line deliver.Line) (bool, error) {
	b := d.t.Branch()
	found, err := d.tip(ctx, d.Name, line.Head)
	if err == nil && found == "" {
		found, err = d.fetchTip(ctx, line.Ref, line.Head)
	}
	if err != nil || found == "" { // it has moved on, and is seen again at its new head
		return false, err
	}
	if line.Pull == 0 && line.Branch != b.Base {
		// A bare branch that was cut from ours is someone trying it out, or a merge queue.
		if ours, err := d.cfg.Mirror.Ancestor(ctx, d.Name, b.Head, line.Head); ours || err != nil {
			return false, err
		}
	}
	return d.cfg.Mirror.Contains(ctx, d.Name, b.BaseCommit, b.Head, line.Head)
}
