package superagenttest

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/ticket"
)

// Mirror is the host's copy of a [Forge]'s repository. Like a real one, it knows
// only what it has fetched, imported or pushed. It compares whole files, so a
// changed file counts with all its lines.
type Mirror struct {
	forge *Forge

	// Guarded by Forge.mu.
	commits  history
	branches map[string]string
}

var _ ticket.Mirror = (*Mirror)(nil)

// take copies a commit and its ancestors from the Forge.
func (m *Mirror) take(head string) {
	for _, id := range m.forge.commits.line(head) {
		m.commits[id] = m.forge.commits[id]
	}
}

// need reports the first of the commits that the Mirror lacks.
func (m *Mirror) need(ids ...string) error {
	for _, id := range ids {
		if _, ok := m.commits[id]; !ok {
			return fmt.Errorf("the mirror has no revision %q: %w", id, fs.ErrNotExist)
		}
	}
	return nil
}

// Fetch implements [ticket.Mirror].
func (m *Mirror) Fetch(context.Context, ticket.Remote, time.Time, ...string) error {
	m.forge.mu.Lock()
	defer m.forge.mu.Unlock()
	m.branches = maps.Clone(m.forge.branches)
	for _, head := range m.branches {
		m.take(head)
	}
	return nil
}

// Snapshot implements [ticket.Mirror]. Any file under .github/workflows gives
// the repository CI.
func (m *Mirror) Snapshot(_ context.Context, _, revision string) (ticket.Snapshot, error) {
	m.forge.mu.Lock()
	defer m.forge.mu.Unlock()
	if revision == "HEAD" {
		revision = branchRefs + DefaultBranch
	}
	s := ticket.Snapshot{Commit: revision}
	branch, isBranch := strings.CutPrefix(revision, branchRefs)
	if isBranch && m.branches[branch] != "" {
		s = ticket.Snapshot{Commit: m.branches[branch], Branch: branch}
	}
	if err := m.need(s.Commit); err != nil {
		return ticket.Snapshot{}, err
	}
	files := m.commits[s.Commit].files
	s.Tree = hash(files)
	for path, text := range files {
		if strings.HasPrefix(path, ".github/workflows/") {
			s.Workflows = true
			s.OnReady = s.OnReady || strings.Contains(text, "ready_for_review")
		}
	}
	return s, nil
}

// ReadFiles implements memory.Files.
func (m *Mirror) ReadFiles(_ context.Context, _, commit string, paths []string, visit func(path, content string)) error {
	m.forge.mu.Lock()
	defer m.forge.mu.Unlock()
	for _, path := range paths {
		if content := m.commits[commit].files[path]; content != "" {
			visit(path, content)
		}
	}
	return m.need(commit)
}

// Import implements [ticket.Mirror]. The bundle is a hash from [Forge.Commit].
func (m *Mirror) Import(_ context.Context, _ string, i ticket.Import) (string, error) {
	m.forge.mu.Lock()
	defer m.forge.mu.Unlock()
	all := m.forge.commits
	if _, ok := all[i.Bundle]; !ok {
		return "", ticket.Refuse("The bundle %q is no commit. Make one with Forge.Commit.", i.Bundle)
	}
	for _, id := range all.line(i.Bundle) {
		reaches := func(head string) bool { return all.reaches(head, id) }
		if slices.ContainsFunc(i.Former, reaches) && !slices.ContainsFunc(i.Known, reaches) {
			return "", ticket.Refuse("Someone took commit %.12s off your branch. Leave it out.", id)
		}
		if i.CheckText != nil && !slices.ContainsFunc(i.Known, reaches) {
			if err := all.checkText(id, i); err != nil {
				return "", err
			}
		}
	}
	m.take(i.Bundle)
	return i.Bundle, nil
}

// Push implements [ticket.Mirror].
func (m *Mirror) Push(_ context.Context, _ ticket.Remote, p ticket.Push) error {
	m.forge.mu.Lock()
	defer m.forge.mu.Unlock()
	if err := m.need(p.Commit); err != nil {
		return err
	}
	head := m.forge.branches[p.Branch]
	if head != p.Lease && head != p.Commit {
		return ticket.ErrMoved
	}
	if err := m.forge.vet(p); err != nil {
		return err
	}
	m.branches[p.Branch] = p.Commit
	m.forge.move(p.Branch, p.Commit)
	return nil
}

// Credit implements [ticket.Mirror].
func (m *Mirror) Credit(_ context.Context, _ string, c ticket.Credit) (string, error) {
	m.forge.mu.Lock()
	defer m.forge.mu.Unlock()
	if err := m.need(c.Head, c.Base); err != nil {
		return "", err
	}
	head := m.credited(c.Head, c)
	m.take(head)
	return head, nil
}

func (m *Mirror) credited(id string, c ticket.Credit) string {
	next := m.commits[id]
	if !next.byAgent || m.commits.reaches(c.Base, id) {
		return id
	}
	next.parent = m.credited(next.parent, c)
	for _, who := range c.People {
		if !slices.Contains(next.credits, who.Email) {
			next.credits = append(slices.Clip(next.credits), who.Email)
		}
	}
	return m.forge.commits.add(next)
}

// Ancestor implements [ticket.Mirror].
func (m *Mirror) Ancestor(_ context.Context, _, commit, head string) (bool, error) {
	m.forge.mu.Lock()
	defer m.forge.mu.Unlock()
	return m.commits.reaches(head, commit), m.need(commit, head)
}

// Change implements [ticket.Mirror].
func (m *Mirror) Change(_ context.Context, _, base, head string, limit int) (ticket.Change, error) {
	m.forge.mu.Lock()
	defer m.forge.mu.Unlock()
	before, change := m.commits.mergeBase(base, head).files, m.commits.change(base, head)
	c := ticket.Change{Files: len(change)}
	var patch strings.Builder
	for _, path := range slices.Sorted(maps.Keys(change)) {
		from, to := newSide("a/"+path, before[path], "-"), newSide("b/"+path, change[path], "+")
		fmt.Fprintf(&patch, "--- %s\n+++ %s\n@@ -%s +%s @@\n%s%s", from.name, to.name, from.span(), to.span(), from.text, to.text)
		c.Lines += from.lines + to.lines
	}
	c.Cut = patch.Len() > limit
	c.Patch = patch.String()[:min(patch.Len(), limit)]
	return c, m.need(base, head)
}

// side is a file's old or new text, as a unified diff has it.
type side struct {
	name, text string
	lines      int
}

func newSide(name, text, mark string) side {
	if text == "" {
		return side{name: "/dev/null"}
	}
	lines := slices.Collect(strings.Lines(text))
	s := side{name: name, text: mark + strings.Join(lines, mark), lines: len(lines)}
	if !strings.HasSuffix(text, "\n") {
		s.text += "\n\\ No newline at end of file\n"
	}
	return s
}

func (s side) span() string { return fmt.Sprintf("%d,%d", min(s.lines, 1), s.lines) }

// Patch implements [ticket.Mirror].
func (m *Mirror) Patch(ctx context.Context, repository, base, head string, limit int) (string, error) {
	c, err := m.Change(ctx, repository, base, head, limit)
	if c.Cut {
		return "", err
	}
	return c.Patch, err
}

// Contains implements [ticket.Mirror].
func (m *Mirror) Contains(_ context.Context, _, base, head, other string) (bool, error) {
	m.forge.mu.Lock()
	defer m.forge.mu.Unlock()
	ours, theirs := m.commits.change(base, head), m.commits.change(base, other)
	contained := len(ours) > 0
	for path, text := range ours {
		got, changed := theirs[path]
		contained = contained && changed && got == text
	}
	return contained, m.need(base, head, other)
}

// checkText passes the paths and files that a commit changes to i.CheckText.
func (h history) checkText(id string, i ticket.Import) error {
	held := func(part string) bool {
		return slices.ContainsFunc(i.Known, func(known string) bool { return strings.Contains(fmt.Sprint(h[known].files), part) })
	}
	for path, text := range h[id].files {
		if text == h[h[id].parent].files[path] {
			continue
		}
		if err := cmp.Or(i.CheckText(path, held), i.CheckText(text, held)); err != nil {
			return ticket.Refuse("A version of %s is refused: %v", path, err)
		}
	}
	return nil
}
