package git

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket/internal/disk"
)

// The prefixes of refs.
const (
	Heads  = "refs/heads/"
	Tags   = "refs/tags/"
	Origin = "refs/remotes/origin/"
)

const (
	packedRefs = "packed-refs"
	// shownFile lists the refs that the host last put in a work directory, which
	// tells them from the worker's own.
	shownFile = ".git/shown-refs"
)

// Refs holds hashes by full name. They are read and written as one packed-refs
// file, so that a thousand cost hardly more than one.
type Refs map[string]string

// ParseRefs reads lines of a hash and a name, and passes over any other.
func ParseRefs(text string) Refs {
	refs := Refs{}
	for line := range strings.SplitSeq(text, "\n") {
		hash, name, _ := strings.Cut(line, " ")
		if strings.HasPrefix(name, "refs/") && IsHash(hash) {
			refs[name] = hash
		}
	}
	return refs
}

// Bytes returns what [ParseRefs] and git read.
func (r Refs) Bytes() []byte {
	var b bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(r)) {
		b.WriteString(r[name] + " " + name + "\n")
	}
	return b.Bytes()
}

// Hashes returns each hash once, sorted.
func (r Refs) Hashes() []string { return slices.Compact(slices.Sorted(maps.Values(r))) }

// Published returns the branches and tags that a mirror has packed. It leaves out
// the refs of pull requests and of tickets, which hold forks' commits and
// unpushed work.
func Published(mirror string) (Refs, error) {
	packed, err := os.ReadFile(filepath.Join(mirror, packedRefs))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	refs := ParseRefs(string(packed))
	maps.DeleteFunc(refs, func(name, _ string) bool { return !strings.HasPrefix(name, Heads) && !strings.HasPrefix(name, Tags) })
	return refs, nil
}

// ReplacePacked puts fresh in place of old among the packed refs of the repository
// at gitDir, under git's own lock.
func ReplacePacked(root *os.Root, gitDir string, old, fresh Refs) error {
	name := filepath.Join(gitDir, packedRefs)
	lock, err := root.OpenFile(name+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer root.Remove(name + ".lock") //nolint:errcheck // RemoveLeftovers gets one that stays
	lock.Close()
	packed, err := disk.Read(root, name, MaxOutput)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	refs := ParseRefs(string(packed))
	maps.DeleteFunc(refs, func(name, hash string) bool { return old[name] == hash || strings.HasPrefix(name, Origin) })
	maps.Copy(refs, fresh)
	content := refs.Bytes()
	if bytes.Equal(content, packed) {
		return nil
	}
	if err := disk.Put(root, name+".new", content); err != nil {
		return err
	}
	return root.Rename(name+".new", name)
}

// Shown returns the refs that [Show] last put in a work directory.
func Shown(work *os.Root) Refs {
	listed, _ := disk.Read(work, shownFile, MaxOutput) // without it, all count as the worker's
	return ParseRefs(string(listed))
}

// Show gives a work directory a mirror's tags, and its branches as origin/NAME,
// whatever the worker has made of them. It leaves origin/base to the caller.
func Show(work *os.Root, mirror, base string) error {
	published, err := Published(mirror)
	if err != nil {
		return err
	}
	fresh := make(Refs, len(published))
	for name, hash := range published {
		if branch, ok := strings.CutPrefix(name, Heads); ok {
			name = Origin + branch
		}
		fresh[name] = hash
	}
	delete(fresh, Tags+"HEAD") // git would refuse the word HEAD as ambiguous
	old := Shown(work)
	if err := ReplacePacked(work, ".git", old, fresh); err != nil {
		return err
	}
	if !maps.Equal(old, fresh) {
		if err := disk.Put(work, shownFile, fresh.Bytes()); err != nil {
			return err
		}
	}
	// A ref in a file of its own would hide the packed one.
	return removeLooseRefs(work, ".git", func(name string) bool {
		return name != Origin+base && (fresh[name] != "" || strings.HasPrefix(name, Origin))
	})
}

// removeLooseRefs deletes the files under a repository's refs whose names match.
func removeLooseRefs(root *os.Root, gitDir string, match func(name string) bool) error {
	repo, err := fs.Sub(root.FS(), gitDir)
	if err != nil {
		return err
	}
	if info, _ := fs.Lstat(repo, "refs"); info == nil || !info.IsDir() {
		return nil
	}
	return fs.WalkDir(repo, "refs", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && match(name) {
			return root.Remove(filepath.Join(gitDir, name))
		}
		return err
	})
}
