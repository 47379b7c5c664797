package workspace

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

const (
	excludeFile = ".git/info/exclude"
	// maxLeftovers is how many files are listed one by one, and not by their folders.
	maxLeftovers = 1000
	// minRecognized is the size from which a copy of a file is no coincidence.
	minRecognized = 8
)

// leftovers is what set-up has left in the work directory. Git is told to overlook
// it, and a commit that holds any of it is refused.
type leftovers struct {
	// Expected holds from the start of a set-up until what it left is noted, and
	// Before is the directory's status at that start.
	Expected bool     `json:"expected,omitempty"`
	Before   []string `json:"before,omitempty"`
	// Added are its untracked files, and its folders with a final slash.
	Added []string `json:"added,omitempty"`
	// Changed holds the hashes of the tracked files that are still as it left them.
	// That of one which is gone is empty.
	Changed map[string]string `json:"changed,omitempty"`
	// Blobs holds the paths of its files, by their hashes.
	Blobs map[string]string `json:"blobs,omitempty"`
}

// status returns git's lines for all that is not as committed, ignored or not.
func status(ctx context.Context, g git.Client, untracked string) ([]string, error) {
	out, err := g.Run(ctx, "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--ignored=matching", "--untracked-files="+untracked)
	return git.SplitZ(out), err
}

// expectLeftovers notes what the worker has in the directory, before a set-up.
func (w *Workspace) expectLeftovers(ctx context.Context, untouched bool) error {
	l := &w.state.Leftovers
	if untouched {
		l.Expected = true
		return w.save()
	}
	g, err := w.git(ctx)
	if err == nil {
		err = w.showEdits(ctx, g)
	}
	if err == nil {
		l.Before, err = status(ctx, g, "normal")
	}
	if git.Failed(err) { // the worker has been told to repair its repository
		return nil
	}
	l.Expected = true
	return cmp.Or(err, w.save())
}

// noteLeftovers follows a set-up, however that ended. No worker has acted since.
func (w *Workspace) noteLeftovers(ctx context.Context) error {
	l := &w.state.Leftovers
	if !l.Expected {
		return nil
	}
	w.removeScript()
	err := w.findLeftovers(ctx)
	if err != nil && !git.Failed(err) { // git will tell the worker what the set-up broke
		return err
	}
	l.Expected = false
	l.Before = nil
	return w.save()
}

func (w *Workspace) findLeftovers(ctx context.Context) error {
	l := &w.state.Leftovers
	g, err := w.git(ctx)
	if err != nil {
		return err
	}
	lines, err := status(ctx, g, "all")
	if len(lines) > maxLeftovers {
		lines, err = status(ctx, g, "normal")
	}
	if err != nil {
		return err
	}
	var earlier, added, changed, staged []string
	for _, line := range l.Before {
		earlier = append(earlier, line[3:])
	}
	for _, line := range lines {
		name := line[3:]
		switch {
		case covers(earlier, name):
			continue
		case strings.ContainsAny(line[:1], "?!A"):
			added = append(added, name)
		default:
			changed = append(changed, name)
		}
		if !strings.ContainsAny(line[:1], " ?!") {
			staged = append(staged, name)
		}
	}
	if len(staged) > 0 {
		err = g.WithEnv("GIT_LITERAL_PATHSPECS=1").Reading(git.JoinZ(staged)).Do(ctx, "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
	}
	hashes, unhashed := w.hash(ctx, g, slices.Concat(changed, added[:min(len(added), maxLeftovers)]))
	if err = cmp.Or(err, unhashed); err != nil {
		return err
	}
	l.add(added, changed, hashes)
	return w.overlookLeftovers(ctx, g)
}

func (l *leftovers) add(added, changed []string, hashes map[string]blob) {
	l.Added = slices.Compact(slices.Sorted(slices.Values(append(l.Added, added...))))
	if l.Changed == nil {
		l.Changed = map[string]string{}
	}
	if l.Blobs == nil {
		l.Blobs = map[string]string{}
	}
	for _, name := range changed {
		l.Changed[name] = hashes[name].hash
	}
	for name, b := range hashes {
		if b.size >= minRecognized {
			l.Blobs[b.hash] = name
		}
	}
}

// covers reports whether name is among paths, or in one that ends in a slash.
func covers(paths []string, name string) bool {
	return slices.ContainsFunc(paths, func(p string) bool { return p == name || strings.HasSuffix(p, "/") && strings.HasPrefix(name, p) })
}

type blob struct {
	hash string
	size int64
}

// hash returns the blobs that git would make of those of names that are regular files.
func (w *Workspace) hash(ctx context.Context, g git.Client, names []string) (map[string]blob, error) {
	blobs := map[string]blob{}
	err := w.inWork(func(root *os.Root) error {
		for _, name := range names {
			info, err := root.Lstat(name)
			if err == nil && info.Mode().IsRegular() && info.Size() <= w.manager.config.MaxBundle {
				blobs[name] = blob{size: info.Size()}
			}
		}
		return nil
	})
	for some := range slices.Chunk(slices.Sorted(maps.Keys(blobs)), 200) {
		out, failure := g.Run(ctx, append([]string{"hash-object", "--"}, some...)...)
		err = cmp.Or(err, failure)
		hashes := strings.Fields(out)
		for i, name := range some[:min(len(some), len(hashes))] {
			blobs[name] = blob{hashes[i], blobs[name].size}
		}
	}
	return blobs, err
}

// excluded quotes a path for an exclude file, which has no way to write a line's end.
var excluded = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, " ", `\ `, "\n", "?", "\r", "?")

// overlookLeftovers keeps them out of git's status, and out of "git add".
func (w *Workspace) overlookLeftovers(ctx context.Context, g git.Client) error {
	l := w.state.Leftovers
	if len(l.Changed) > 0 {
		if err := mark(ctx, g, "--assume-unchanged", slices.Collect(maps.Keys(l.Changed))); err != nil {
			return err
		}
	}
	if len(l.Added) == 0 {
		return nil
	}
	return w.inWork(func(root *os.Root) error {
		old, _ := disk.Read(root, excludeFile, git.MaxOutput) // whatever else has that name is replaced
		rules := strings.Split(strings.TrimSuffix(string(old), "\n"), "\n")
		for _, name := range l.Added {
			if rule := "/" + excluded.Replace(name); !slices.Contains(rules, rule) {
				rules = append(rules, rule)
			}
		}
		return disk.Put(root, excludeFile, []byte(strings.Join(rules, "\n")+"\n"))
	})
}

// mark sets a flag on those of names that the index still has.
func mark(ctx context.Context, g git.Client, flag string, names []string) error {
	out, err := g.Run(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	indexed := slices.DeleteFunc(git.SplitZ(out), func(name string) bool { return !slices.Contains(names, name) })
	return g.Reading(git.JoinZ(indexed)).Do(ctx, "update-index", flag, "-z", "--stdin")
}

// showEdits has git look again at each tracked leftover that the worker has changed since.
func (w *Workspace) showEdits(ctx context.Context, g git.Client) error {
	changed := w.state.Leftovers.Changed
	names := slices.Collect(maps.Keys(changed))
	if len(names) == 0 {
		return nil
	}
	now, err := w.hash(ctx, g, names)
	edited := slices.DeleteFunc(names, func(name string) bool { return now[name].hash == changed[name] })
	if err != nil || len(edited) == 0 {
		return err
	}
	if err := mark(ctx, g, "--no-assume-unchanged", edited); err != nil {
		return err
	}
	maps.DeleteFunc(changed, func(name, _ string) bool { return slices.Contains(edited, name) })
	return w.save()
}

// checkLeftovers refuses commits of which any holds a leftover, under any name.
func (w *Workspace) checkLeftovers(ctx context.Context, g git.Client, span []string) error {
	l := w.state.Leftovers
	if len(l.Added)+len(l.Blobs) == 0 {
		return nil
	}
	span = slices.Concat(span, []string{"--"})
	out, err := g.Run(ctx, append([]string{"log", "-z", "-c", "--format=", "--name-only", "--no-renames", "--diff-filter=A"}, span...)...)
	if err != nil {
		return err
	}
	found := slices.DeleteFunc(git.SplitZ(out), func(name string) bool { return !covers(l.Added, name) })
	out, err = g.Run(ctx, append([]string{"rev-list", "--objects"}, span...)...)
	if err != nil {
		return err
	}
	for line := range strings.SplitSeq(out, "\n") {
		if hash, name, _ := strings.Cut(line, " "); l.Blobs[hash] != "" && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	if len(found) == 0 {
		return nil
	}
	return ticket.Refuse("Your commits hold what the set-up left in your directory, which is never pushed. Rewrite them without it: "+
		"a later commit that removes it is not enough. If the request needs it, say so.%s", list(found))
}
