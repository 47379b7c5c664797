// Package transfer moves a ticket between the daemon and the nodes of a fleet: the
// mirror's objects one way, and checkpoints and finished work the other.
package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
	"github.com/superagent/superagent/ticket/internal/mirror"
)

// maxHaves is how many of its newest commits a replica tells its upstream of,
// besides its branches and tags.
const maxHaves = 256

var oidPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Upstream is a Mirror on another machine. mirror is a path there, as a Checkout
// names it. Each method gives receive what [SendRefs], [SendPack] or [SendLFS] wrote.
type Upstream interface {
	Refs(ctx context.Context, mirror string, receive func(io.Reader) error) error
	Pack(ctx context.Context, mirror string, want, have []string, receive func(io.Reader) error) error
	// LFS returns fs.ErrNotExist for an object that the upstream lacks.
	LFS(ctx context.Context, mirror, oid string, receive func(io.Reader) error) error
}

// Replicate copies from an upstream its branches and tags, and what commits need,
// with their submodules and Git LFS objects. Only what is missing here is sent. It
// returns c with m's paths.
func Replicate(ctx context.Context, m *mirror.Mirror, up Upstream, c ticket.Checkout, commits ...string) (_ ticket.Checkout, err error) {
	defer git.Annotate(&err, "replicate", c.Repository)
	if err := git.CheckHashes(commits...); err != nil {
		return c, err
	}
	type replica struct {
		*mirror.Repo
		commits []string
	}
	top := replica{Repo: mirror.RepoOf(m, path.Base(c.Mirror))}
	if top.commits, err = pull(ctx, top.Repo, up, c.Mirror, commits); err != nil {
		return c, err
	}
	if err := pullRefs(ctx, top.Repo, up, c.Mirror); err != nil {
		return c, err
	}
	if c.Supplies.LFS {
		if err := pullLFS(ctx, top.Repo, up, c.Mirror, top.commits); err != nil {
			return c, err
		}
	}
	c.Mirror = top.Path
	c.Supplies.Submodules = slices.Clone(c.Supplies.Submodules)
	parents := map[string]replica{".": top}
	for i, s := range c.Supplies.Submodules {
		parent := parents[s.Parent]
		sub := replica{Repo: mirror.RepoOf(m, path.Base(s.Mirror))}
		for _, commit := range parent.commits {
			if link, err := parent.Git.Gitlink(ctx, commit, s.Path); err != nil {
				return c, err
			} else if link != "" && !slices.Contains(sub.commits, link) {
				sub.commits = append(sub.commits, link)
			}
		}
		if sub.commits, err = pull(ctx, sub.Repo, up, s.Mirror, sub.commits); err != nil {
			return c, err
		}
		parents[path.Join(s.Parent, s.Path)] = sub
		c.Supplies.Submodules[i].Mirror = sub.Path
	}
	c.Supplies.Readable = slices.Clone(c.Supplies.Readable)
	for i, r := range c.Supplies.Readable {
		if err := git.CheckHashes(r.Commit); err != nil {
			return c, err
		}
		other := mirror.RepoOf(m, path.Base(r.Mirror))
		if _, err := pull(ctx, other, up, r.Mirror, []string{r.Commit}); err != nil {
			return c, err
		}
		c.Supplies.Readable[i].Mirror = other.Path
	}
	return c, nil
}

// pull fetches commits, and returns those that the upstream had. Each gets a ref
// once all of its history is here.
func pull(ctx context.Context, r *mirror.Repo, up Upstream, from string, commits []string) (held []string, err error) {
	err = r.Write(ctx, func() error {
		if err := pullMissing(ctx, r, up, from, commits); err != nil {
			return err
		}
		if held, err = r.Git.Present(ctx, commits); err != nil {
			return err
		}
		var updates []string
		for _, commit := range held {
			updates = append(updates, "update "+mirror.OwnRefs+commit+" "+commit)
		}
		return cmp.Or(r.Git.ReadingLines(updates...).Do(ctx, "update-ref", "--stdin"), r.Compact(ctx))
	})
	return held, err
}

// pullRefs makes the branches and tags here those of the upstream.
func pullRefs(ctx context.Context, r *mirror.Repo, up Upstream, from string) error {
	return r.Write(ctx, func() error {
		var fresh git.Refs
		err := up.Refs(ctx, from, func(listing io.Reader) error {
			text, err := io.ReadAll(listing)
			fresh = git.ParseRefs(string(text))
			return err
		})
		if err != nil {
			return err
		}
		old, err := git.Published(r.Path)
		if err != nil || maps.Equal(old, fresh) {
			return err
		}
		if err := pullMissing(ctx, r, up, from, fresh.Hashes()); err != nil {
			return err
		}
		root, err := os.OpenRoot(r.Path)
		if err != nil {
			return err
		}
		defer root.Close()
		return git.ReplacePacked(root, ".", old, fresh)
	})
}

// pullMissing fetches those of the objects that no ref here names, with their history.
func pullMissing(ctx context.Context, r *mirror.Repo, up Upstream, from string, objects []string) error {
	listed, err := r.Git.Run(ctx, "for-each-ref", "--sort=-committerdate", "--count="+strconv.Itoa(maxHaves), "--format=%(objectname)", mirror.OwnRefs)
	if err != nil {
		return err
	}
	published, err := git.Published(r.Path)
	if err != nil {
		return err
	}
	have := slices.Concat(strings.Fields(listed), published.Hashes())
	slices.Sort(have)
	want := slices.DeleteFunc(slices.Clone(objects), func(hash string) bool {
		_, found := slices.BinarySearch(have, hash)
		return found
	})
	if len(want) == 0 {
		return nil
	}
	return up.Pack(ctx, from, want, have, func(pack io.Reader) error {
		return r.Git.Reading(pack).Do(ctx, "index-pack", "--stdin", "--fix-thin")
	})
}

func pullLFS(ctx context.Context, r *mirror.Repo, up Upstream, from string, commits []string) error {
	if err := os.MkdirAll(filepath.Join(r.Path, git.LFSStore), 0o700); err != nil {
		return err
	}
	pointers, err := r.Git.Pointers(ctx, commits, "--no-walk")
	if err != nil {
		return err
	}
	for _, p := range pointers {
		if disk.Exists(p.Path(r.Path)) {
			continue
		}
		err := up.LFS(ctx, from, p.OID, func(content io.Reader) error {
			if err := p.Store(r.Path, content); !errors.Is(err, git.ErrWrongContent) {
				return err
			}
			return nil // a pointer with the wrong size: its file stays a pointer
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// SendRefs writes the branches and tags of the bare repository at mirror.
func SendRefs(w io.Writer, mirror string) error {
	refs, err := git.Published(mirror)
	if err == nil {
		_, err = w.Write(refs.Bytes())
	}
	return err
}

// SendPack writes a thin pack of what the objects in want reach and those in have
// don't. Objects that the bare repository at mirror lacks are passed over.
func SendPack(ctx context.Context, w io.Writer, mirror string, want, have []string) (err error) {
	if err := cmp.Or(git.CheckHashes(want...), git.CheckHashes(have...)); err != nil {
		return err
	}
	g := git.OnHost().WithEnv("GIT_DIR=" + mirror)
	if want, err = g.Present(ctx, want); err != nil {
		return err
	}
	if have, err = g.Present(ctx, have); err != nil {
		return err
	}
	return g.ReadingLines(git.Range(want, have)...).Stream(ctx, w, "pack-objects", "--quiet", "--stdout", "--revs", "--thin", "--delta-base-offset")
}

// SendLFS writes one Git LFS object of the bare repository at mirror.
func SendLFS(w io.Writer, mirror, oid string) error {
	if !oidPattern.MatchString(oid) {
		return source.Permanent(fmt.Errorf("%q names no Git LFS object", source.Clip(oid, 80)), "")
	}
	f, err := os.Open(git.Pointer{OID: oid}.Path(mirror))
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}
