package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/git"
)

// A seed is the caches and dependencies that a set-up left on the default branch,
// before any model had run there. It has the shape of a ticket's Root, and never
// changes: tickets get it copy-on-write or as a copy.
const (
	seedsDir = ".seeds"
	// seedIndex lists a seed's folders. Its time is when the seed was last taken.
	seedIndex = "folders.json"
	// layersDir, in a Root, holds the ticket's changes to its seed.
	layersDir = "layers"
	// seedAge is how long a seed outlives its last use, once there is a newer one.
	seedAge = 24 * time.Hour
	maxSeed = 8 << 30
)

// cacheDirs are where, in a home, toolchains keep what they download and build.
var cacheDirs = strings.Fields(`
	.cache go/pkg .npm .yarn/berry .local/share/pnpm .cargo/registry .cargo/git .m2/repository .gradle/caches .nuget/packages`)

// seedUse is the seed that a directory has layers of.
type seedUse struct {
	// Path is within the Manager's Dir, and Folders are within the seed.
	Path    string   `json:"path"`
	Folders []string `json:"folders"`
}

func (m *Manager) seedPath(repository, key string) string {
	return filepath.Join(m.config.Dir, seedsDir, disk.Slug(repository), key)
}

func (m *Manager) seedPaths() (paths []string) {
	dir := filepath.Join(m.config.Dir, seedsDir)
	names, _ := fs.Glob(os.DirFS(dir), "*/*") // the pattern is valid
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// holdSeed keeps a seed from being dropped until the Workspace has stopped.
func (w *Workspace) holdSeed(seed string) {
	m := w.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seeds[w] = append(m.seeds[w], seed)
}

func (w *Workspace) releaseSeeds() {
	m := w.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.seeds, w)
}

// dropSeed deletes one that no open workspace holds. Closed ones that had it are
// set up again.
func (m *Manager) dropSeed(seed string) error {
	trash := seed + "." + rand.Text() // a rename first, so that a crash can't leave half of it in use
	m.mu.Lock()
	held := false
	for _, seeds := range m.seeds {
		held = held || slices.Contains(seeds, seed)
	}
	var err error
	if !held {
		err = os.Rename(seed, trash)
	}
	m.mu.Unlock()
	if held || err != nil {
		return err
	}
	return disk.RemoveAll(trash)
}

// makeSeed keeps what a set-up has just left.
func (w *Workspace) makeSeed(ctx context.Context, seed string, r recipe) error {
	folders := w.seedFolders(r)
	var size int64
	for _, folder := range folders {
		size += disk.Measure(w.file(folder)).Bytes
	}
	room, err := disk.RoomAt(w.layout.Root)
	if err != nil || len(folders) == 0 || disk.Exists(seed) {
		return err
	} else if size > min(maxSeed, room.Free-2*reserve(room)) {
		return errors.New("they are over 8 GiB, or the disk has no room for them")
	}
	draft := seed + "." + rand.Text()
	w.holdSeed(draft)
	defer disk.RemoveAll(draft) //nolint:errcheck // the next seed clears it away
	info, err := os.Stat(w.layout.Work)
	if err = cmp.Or(err, os.MkdirAll(draft, 0o700)); err != nil {
		return err
	}
	err = disk.OwnerOf(info).Give(draft)
	for _, folder := range folders {
		if err == nil {
			err = disk.Copy(ctx, w.layout.Root, draft, folder)
		}
	}
	if err != nil {
		return err
	}
	postdate(filepath.Join(draft, homeDir, ".cache", "go-build"))
	index, _ := json.Marshal(folders) // strings always encode
	if err := os.WriteFile(filepath.Join(draft, seedIndex), index, 0o600); err != nil {
		return err
	}
	if err := os.Rename(draft, seed); err != nil && !disk.Exists(seed) { // another ticket may have been quicker
		return err
	}
	return w.manager.dropOldSeeds(filepath.Dir(seed))
}

// seedFolders returns those of the Root that go into a seed.
func (w *Workspace) seedFolders(r recipe) (folders []string) {
	for _, dir := range cacheDirs {
		folders = append(folders, path.Join(homeDir, dir))
	}
	for _, entry := range git.SplitZ(r.files) {
		_, name, _ := strings.Cut(entry, "\t")
		installed := func(p project) bool { return p.modules && (p.dir == "." || strings.HasPrefix(name, p.dir+"/")) }
		if strings.Contains("/"+name, "/node_modules/") { // the repository has its own
			return slices.DeleteFunc(folders[:len(cacheDirs)], w.lacksFolder)
		}
		if r.detected() && path.Base(name) == "package.json" && slices.ContainsFunc(r.projects, installed) {
			folders = append(folders, path.Join(workDir, path.Dir(name), "node_modules"))
		}
	}
	return slices.DeleteFunc(folders, w.lacksFolder)
}

// lacksFolder reports that the Root has no folder at name, or only by way of a link.
func (w *Workspace) lacksFolder(name string) bool {
	resolved, err := filepath.EvalSymlinks(w.file(name))
	if err != nil || resolved != w.file(name) {
		return true
	}
	info, err := os.Stat(resolved)
	return err != nil || !info.IsDir()
}

// postdate keeps Go from touching each entry of its cache that it uses, which would
// give every ticket a copy of it.
func postdate(cache string) {
	root, err := os.OpenRoot(cache)
	if err != nil {
		return
	}
	defer root.Close()
	later := time.Now().AddDate(1, 0, 0)
	disk.Walk(root, func(parent *os.Root, info fs.FileInfo) {
		_ = parent.Chtimes(info.Name(), later, later) // then it is copied
	})
}

func (m *Manager) dropOldSeeds(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		seed := filepath.Join(dir, e.Name())
		index, missing := os.Stat(filepath.Join(seed, seedIndex))
		if missing != nil || time.Since(index.ModTime()) > seedAge {
			err = errors.Join(err, m.dropSeed(seed))
		}
	}
	return err
}

// takeSeed gives the directory those of a seed's folders that it has nothing in,
// and reports whether that was all of them.
func (w *Workspace) takeSeed(ctx context.Context, seed string) (whole bool, err error) {
	w.holdSeed(seed)
	var folders []string
	index, err := os.ReadFile(filepath.Join(seed, seedIndex))
	if err != nil || json.Unmarshal(index, &folders) != nil || w.state.Seed.Path != "" {
		return false, nil //nolint:nilerr // there is none to take
	}
	all := len(folders)
	folders = slices.DeleteFunc(folders, func(folder string) bool { return !w.makeFolder(folder) || !empty(w.file(folder)) })
	w.state.Seed = seedUse{Path: strings.TrimPrefix(seed, w.manager.config.Dir+"/"), Folders: folders}
	if err := cmp.Or(w.save(), w.detachRunner(), w.attachSeeded(ctx)); err != nil {
		return false, err
	}
	return len(folders) == all, nil
}

// makeFolder reports whether the Root now has a folder at name.
func (w *Workspace) makeFolder(name string) bool {
	top, rest, _ := strings.Cut(name, "/")
	root, err := os.OpenRoot(w.file(top))
	if err != nil {
		return false
	}
	defer root.Close()
	return disk.MkdirAll(root, rest) == nil && !w.lacksFolder(name)
}

func empty(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && len(entries) == 0
}

// attachSeeded is attach for a worker, which needs the directory's seed. No process
// may be running. If the seed is gone, the directory is set up again.
func (w *Workspace) attachSeeded(ctx context.Context) error {
	use := w.state.Seed
	if use.Path == "" {
		return w.attach(ctx)
	}
	seed := filepath.Join(w.manager.config.Dir, use.Path)
	w.holdSeed(seed)
	now := time.Now()
	if os.Chtimes(filepath.Join(seed, seedIndex), now, now) != nil {
		w.state.Prepared = false
		return w.attachWithoutSeed(ctx)
	}
	folders := slices.DeleteFunc(slices.Clone(use.Folders), func(folder string) bool { return !w.makeFolder(folder) || !empty(w.file(folder)) })
	if layerer, ok := w.settings.Runner.(Layerer); ok && layerer.MountsLayers() {
		err := w.attachLayers(ctx, seed, folders)
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		w.manager.config.Logger.Debug("copy a seed, since it can't be shared", "error", err)
	}
	for _, folder := range folders {
		top, rest, _ := strings.Cut(folder, "/")
		if err := disk.Copy(ctx, filepath.Join(seed, top), w.file(top), rest); err != nil {
			return errors.Join(err, disk.RemoveAll(w.file(folder))) // half a cache breaks builds
		}
	}
	return w.attachWithoutSeed(ctx)
}

func (w *Workspace) attachWithoutSeed(ctx context.Context) error {
	w.state.Seed = seedUse{}
	if err := cmp.Or(disk.RemoveAll(w.file(layersDir)), w.save()); err != nil {
		return err
	}
	return w.attach(ctx)
}

func (w *Workspace) attachLayers(ctx context.Context, seed string, folders []string) error {
	var layers []Layer
	for _, folder := range folders {
		own := filepath.Join(w.file(layersDir), disk.Slug(folder))
		l := Layer{At: w.file(folder), Shared: filepath.Join(seed, folder), Own: own, Scratch: own + ".scratch"}
		if err := cmp.Or(os.MkdirAll(l.Own, 0o700), disk.RemoveAll(l.Scratch), os.Mkdir(l.Scratch, 0o700)); err != nil {
			return err
		}
		layers = append(layers, l)
	}
	return w.attach(ctx, layers...)
}
