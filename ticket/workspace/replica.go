package workspace

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

// maxHaves is how many of its newest commits a replica tells its upstream of.
const maxHaves = 256

var (
	oidPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	// workMember matches all that SendWork writes.
	workMember = regexp.MustCompile(`^(` + regexp.QuoteMeta(bundleFile) + `|` + workDir + `/\.git/` + lfsStore + `/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64})$`)
)

// Upstream is a [Mirror] on another machine. mirror is a path there, as a Checkout
// names it. Each method gives receive what [SendPack] or [SendLFS] wrote.
type Upstream interface {
	Pack(ctx context.Context, mirror string, want, have []string, receive func(io.Reader) error) error
	// LFS returns fs.ErrNotExist for an object that the upstream lacks.
	LFS(ctx context.Context, mirror, oid string, receive func(io.Reader) error) error
}

// Replicate copies from an upstream what commits need, with their submodules and
// Git LFS objects, and only what is missing here. It returns c with this Mirror's
// paths.
func (m *Mirror) Replicate(ctx context.Context, up Upstream, c ticket.Checkout, commits ...string) (_ ticket.Checkout, err error) {
	defer annotate(&err, "replicate", c.Repository)
	if err := checkHashes(commits...); err != nil {
		return c, err
	}
	type replica struct {
		*repo
		commits []string
	}
	top := replica{repo: m.repo(path.Base(c.Mirror))}
	if top.commits, err = top.pull(ctx, up, c.Mirror, commits); err != nil {
		return c, err
	}
	if c.Supplies.LFS {
		if err := top.pullLFS(ctx, up, c.Mirror, top.commits); err != nil {
			return c, err
		}
	}
	c.Mirror, c.Supplies.Submodules = top.path, slices.Clone(c.Supplies.Submodules)
	parents := map[string]replica{".": top}
	for i, s := range c.Supplies.Submodules {
		parent, sub := parents[s.Parent], replica{repo: m.repo(path.Base(s.Mirror))}
		for _, commit := range parent.commits {
			if link, err := gitlink(ctx, parent.git, commit, s.Path); err != nil {
				return c, err
			} else if link != "" && !slices.Contains(sub.commits, link) {
				sub.commits = append(sub.commits, link)
			}
		}
		if sub.commits, err = sub.pull(ctx, up, s.Mirror, sub.commits); err != nil {
			return c, err
		}
		parents[path.Join(s.Parent, s.Path)], c.Supplies.Submodules[i].Mirror = sub, sub.path
	}
	return c, nil
}

// pull fetches commits, and returns those that the upstream had. Each gets a ref
// once all of its history is here.
func (r *repo) pull(ctx context.Context, up Upstream, mirror string, commits []string) (held []string, err error) {
	err = r.write(ctx, func() error {
		refs, err := r.git.run(ctx, "for-each-ref", "--sort=-committerdate", "--format=%(objectname)", ownRefs)
		have := strings.Fields(refs)
		want := slices.DeleteFunc(slices.Clone(commits), func(commit string) bool { return slices.Contains(have, commit) })
		if held = commits; err != nil || len(want) == 0 {
			return err
		}
		err = up.Pack(ctx, mirror, want, have[:min(len(have), maxHaves)], func(pack io.Reader) error {
			return r.git.reading(pack).do(ctx, "index-pack", "--stdin", "--fix-thin")
		})
		if err != nil {
			return err
		}
		if held, err = r.git.present(ctx, commits); err != nil {
			return err
		}
		var updates []string
		for _, commit := range held {
			updates = append(updates, "update "+ownRefs+commit+" "+commit)
		}
		return cmp.Or(r.git.readingLines(updates...).do(ctx, "update-ref", "--stdin"), r.compact(ctx))
	})
	return held, err
}

// present returns those of hashes that are commits here, each once.
func (g git) present(ctx context.Context, hashes []string) (found []string, err error) {
	err = g.eachObject(ctx, slices.Compact(slices.Sorted(slices.Values(hashes))), func(o object) error {
		if o.kind == "commit" {
			found = append(found, o.hash)
		}
		return nil
	})
	return found, err
}

func (r *repo) pullLFS(ctx context.Context, up Upstream, mirror string, commits []string) error {
	if err := os.MkdirAll(filepath.Join(r.path, lfsStore), 0o700); err != nil {
		return err
	}
	pointers, err := r.git.pointers(ctx, commits, "--no-walk")
	if err != nil {
		return err
	}
	for _, p := range pointers {
		place := filepath.Join(r.path, p.path())
		if exists(place) {
			continue
		}
		err := up.LFS(ctx, mirror, p.oid, func(content io.Reader) error {
			draft, err := os.CreateTemp(filepath.Join(r.path, filepath.Dir(lfsStore)), "draft-")
			if err != nil {
				return err
			}
			defer os.Remove(draft.Name())
			sum := sha256.New()
			_, err = io.Copy(io.MultiWriter(draft, sum), io.LimitReader(content, p.size))
			if err := errors.Join(err, draft.Sync(), draft.Close(), os.MkdirAll(filepath.Dir(place), 0o700)); err != nil {
				return err
			}
			if hex.EncodeToString(sum.Sum(nil)) != p.oid {
				return fs.ErrNotExist // a pointer with the wrong size: its file stays a pointer
			}
			return os.Rename(draft.Name(), place)
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// SendPack writes a thin pack of what the commits in want reach and those in have
// don't. Commits that the bare repository at mirror lacks are passed over.
func SendPack(ctx context.Context, w io.Writer, mirror string, want, have []string) (err error) {
	if err := cmp.Or(checkHashes(want...), checkHashes(have...)); err != nil {
		return err
	}
	g := quietGit(runOnHost, verbatim).withEnv(hostEnv()...).withEnv("GIT_DIR=" + mirror)
	if want, err = g.present(ctx, want); err != nil {
		return err
	}
	if have, err = g.present(ctx, have); err != nil {
		return err
	}
	return g.readingLines(slices.Concat(want, []string{"--not"}, have)...).stream(ctx, w, "pack-objects", "--quiet", "--stdout", "--revs", "--thin", "--delta-base-offset")
}

// SendLFS writes one Git LFS object of the bare repository at mirror.
func SendLFS(w io.Writer, mirror, oid string) error {
	if !oidPattern.MatchString(oid) {
		return source.Permanent(fmt.Errorf("%q names no Git LFS object", source.Clip(oid, 80)), "")
	}
	f, err := os.Open(filepath.Join(mirror, pointer{oid: oid}.path()))
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

// SendWork writes a Report's Bundle for [ReceiveWork], together with the Git LFS
// objects of its directory that mirror lacks.
func SendWork(w io.Writer, bundle, mirror string) error {
	root, err := os.OpenRoot(filepath.Dir(bundle))
	if err != nil {
		return err
	}
	defer root.Close()
	names := []string{filepath.Base(bundle)}
	const store = workDir + "/.git/" + lfsStore
	if info, err := root.Lstat(store); err == nil && info.IsDir() {
		_ = fs.WalkDir(root.FS(), store, func(name string, d fs.DirEntry, err error) error { // the host judges what is missing
			if err == nil && d.Type().IsRegular() && workMember.MatchString(name) && !exists(filepath.Join(mirror, pointer{oid: d.Name()}.path())) {
				names = append(names, name)
			}
			return nil
		})
	}
	const limit = DefaultMaxBundle * maxExpansion
	archive := tar.NewWriter(&capped{w: w, left: limit})
	for i, name := range names {
		as := name
		if i == 0 {
			as = bundleFile
		}
		if err := addFile(archive, root, name, as); errors.Is(err, errTooLarge) {
			return refuseSize(limit)
		} else if err != nil {
			return err
		}
	}
	return archive.Close()
}

func addFile(archive *tar.Writer, root *os.Root, name, as string) error {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: as, Size: info.Size(), Mode: 0o600}); err != nil {
		return err
	}
	_, err = io.CopyN(archive, f, info.Size())
	return err
}

// ReceiveWork unpacks what [SendWork] wrote into an empty directory, and returns
// the Bundle for [Mirror.Import]. r is untrusted, and the caller bounds it.
func ReceiveWork(r io.Reader, dir string) (bundle string, err error) {
	archive, room := tar.NewReader(r), &capped{left: DefaultMaxBundle * maxExpansion}
	for range maxCheckpointFiles {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return filepath.Join(dir, bundleFile), nil
		} else if err != nil {
			return "", err
		}
		if header.Typeflag != tar.TypeReg || !workMember.MatchString(header.Name) {
			return "", source.Permanent(fmt.Errorf("%q is no part of a worker's result", source.Clip(header.Name, 80)), "")
		}
		name := filepath.Join(dir, header.Name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return "", err
		}
		f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return "", err
		}
		room.w = f
		_, err = io.Copy(room, archive)
		if err := errors.Join(err, f.Close()); err != nil {
			return "", err
		}
	}
	return "", source.Permanent(fmt.Errorf("a worker's result has over %d files", maxCheckpointFiles), "")
}
