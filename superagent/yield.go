package superagent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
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
func (d *delivery) yield(ctx context.Context, pull deliver.Pull) (bool, error) {
	t, w := d.t, d.t.Work
	surveyor, ok := d.cfg.Forge.(deliver.Surveyor)
	if !ok || w.Foreign || w.Inherited || !t.Turn.Due.IsZero() {
		return false, nil
	}
	lines, err := d.lines.unseen(ctx, surveyor, t.Repository, w.Head, linesFresh*d.cfg.Timing.PullPoll)
	if source.IsPermanent(err) {
		return false, nil // yielding is a courtesy, and no reason to block the ticket
	} else if err != nil {
		return false, err
	}
	lines = slices.DeleteFunc(lines, func(l deliver.Line) bool {
		if l.Branch == w.Base {
			return false
		}
		// There can be many bare branches, so they never delay the announcement.
		return !l.Team || l.Pull == w.Pull.Pull || strings.HasPrefix(l.Branch, branchPrefix) || l.Base == w.Branch ||
			l.Pull == 0 && w.Phase != ticket.InReview
	})
	for _, line := range lines {
		has, err := d.holds(ctx, line)
		if err != nil {
			return false, err
		}
		if !has {
			d.lines.clear(t.Repository, line, w.Head)
			continue
		}
		if pull, err = d.cfg.Forge.Pull(ctx, t.Repository, pull.Thread.Pull); err != nil {
			return false, err
		}
		return true, d.commit(ctx, func(x *tx, t *ticket.Ticket) {
			if pull.State != deliver.PullOpen { // the base has it because it was merged just now
				x.closed(t, pull)
				return
			}
			text := fmt.Sprintf(d.words.yielded, cmp.Or(line.URL, "`"+line.Branch+"`"))
			x.note(t, "%s", text)
			t.Subscribe(t.Work.Pull, false).Owed = true
			x.answer(t, deliver.Message{Text: text})
			t.Work.Phase, t.Work.Due, t.Work.Dropped = ticket.Closing, x.now, ""
		})
	}
	return false, nil
}

// holds reports whether a Line already has the ticket's change.
func (d *delivery) holds(ctx context.Context, line deliver.Line) (bool, error) {
	repository, w, mirror := d.t.Repository, d.t.Work, d.cfg.Mirror
	found, err := d.tip(ctx, repository, line.Head)
	if err == nil && found == "" {
		var extra []string
		if !strings.HasPrefix(line.Ref, branchRef("")) {
			extra = []string{line.Ref}
		}
		if _, err = d.fetch(ctx, repository, time.Now(), extra...); err == nil {
			found, err = d.tip(ctx, repository, line.Head)
		}
	}
	if err != nil || found == "" { // it has moved on, and is seen again at its new head
		return false, err
	}
	if line.Pull == 0 && line.Branch != w.Base {
		// A bare branch that was cut from ours is someone trying it out, or a merge queue.
		if ours, err := mirror.Ancestor(ctx, repository, w.Head, line.Head); ours || err != nil {
			return false, err
		}
	}
	return mirror.Contains(ctx, repository, w.BaseCommit, w.Head, line.Head)
}
