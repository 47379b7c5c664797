package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket/internal/git"
)

const (
	// scriptFile is a repository's own set-up, which counts on its default branch.
	scriptFile = ".superagent/setup.sh"
	// maxProjects is how many folders below the root are set up.
	maxProjects = 4
)

// installer is the frozen install that a lock file asks for.
type installer struct {
	// lock is the file, and beside one that must be there too.
	lock, beside string
	// version prints the toolchain's. A folder gets one installer for each.
	version string
	install string
	// warm fills the build cache, in a run that makes a seed.
	warm string
	// modules reports that node_modules holds no absolute path, and so goes into the seed.
	modules bool
	// seeded replaces install on top of a seed, if it is set.
	seeded string
}

const (
	nodeVersion   = "node --version"
	pythonVersion = "python3 --version"
	// npmHooks runs what npm ci would of the project's own scripts.
	npmHooks = `all=; ! grep -q '"workspaces"' package.json || all='--workspaces --include-workspace-root'
for hook in preinstall install postinstall prepare; do
	if [ -n "$all" ] || grep -q "\"$hook\" *:" package.json; then npm run --if-present $all "$hook" || exit; fi
done`
	npmInstall = "npm ci --no-audit --no-fund --no-update-notifier"
)

var installers = []installer{
	{
		lock: "go.sum", beside: "go.mod", version: "GOTOOLCHAIN=local go version", install: "go mod download", seeded: ":",
		warm: "timeout 180 go test -exec true ./...",
	},
	{
		lock: "pnpm-lock.yaml", beside: "package.json", version: nodeVersion,
		// It would put its store in the project, since the home is another mount.
		install: "pnpm config set store-dir ~/.local/share/pnpm/store && CI=true pnpm install --frozen-lockfile",
	},
	{lock: "yarn.lock", beside: ".yarnrc.yml", version: nodeVersion, install: "yarn install --immutable", modules: true},
	{lock: "yarn.lock", beside: "package.json", version: nodeVersion, install: "yarn install --frozen-lockfile", modules: true},
	{lock: "package-lock.json", beside: "package.json", version: nodeVersion, install: npmInstall, modules: true, seeded: npmHooks},
	{lock: "npm-shrinkwrap.json", beside: "package.json", version: nodeVersion, install: npmInstall, modules: true, seeded: npmHooks},
	{lock: "uv.lock", beside: "pyproject.toml", version: pythonVersion, install: "uv sync --frozen"},
	{lock: "poetry.lock", beside: "pyproject.toml", version: pythonVersion, install: "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"},
	{lock: "Cargo.lock", beside: "Cargo.toml", version: "rustc --version", install: "cargo fetch --locked"},
}

// manifests are the other files, at any depth, that decide what an install fetches or builds.
var manifests = strings.Fields(`
	go.work .npmrc .yarnrc pnpm-workspace.yaml patches/** *.prisma requirements*.txt Gemfile.lock composer.lock packages.lock.json
	pom.xml *.gradle *.gradle.kts libs.versions.toml .nvmrc .python-version .tool-versions mise.toml rust-toolchain*`)

// sideFolders hold projects that the repository's own build doesn't need.
var sideFolders = strings.Fields(`bench benchmarks demo doc docs example examples fixtures fuzz samples testdata third_party vendor website`)

// recipe is a directory's set-up: the first that exists of the repository's Prepare,
// its script, the Config's Prepare, and what its lock files ask for.
type recipe struct {
	// command is a Prepare, and script the content of scriptFile.
	command, script string
	// projects are what the lock files ask for, whether or not that is what runs.
	projects []project
	// files lists the lock files and manifests, with their hashes.
	files string
}

// project is a folder with a lock file.
type project struct {
	installer
	dir string
}

// in returns a command that runs another in the project's folder.
func (p project) in(command string) string {
	if p.dir == "." {
		return command
	}
	return "(cd './" + strings.ReplaceAll(p.dir, "'", `'\''`) + "' && " + command + ")"
}

func (r recipe) detected() bool { return r.command == "" && r.script == "" }

// String returns what the worker is told has run, which is empty for nothing.
func (r recipe) String() string {
	if r.script != "" {
		return scriptFile
	}
	var installs []string
	for _, p := range r.projects {
		installs = append(installs, p.in(p.install))
	}
	return cmp.Or(r.command, strings.Join(installs, "; "))
}

// chooseRecipe reads the directory's index, and the default branch.
func (w *Workspace) chooseRecipe(ctx context.Context) (r recipe, err error) {
	c, g := w.checkout, w.plainGit()
	r.command = w.manager.config.Repositories[c.Repository].Prepare
	commit := c.Default
	if commit == "" && c.Trusted {
		commit = c.Head
	}
	if r.command == "" && git.IsHash(commit) {
		r.script, err = g.Run(ctx, "cat-file", "blob", commit+":"+scriptFile)
		if git.Failed(err) { // it has none
			r.script, err = "", nil
		}
	}
	if err != nil {
		return r, err
	}
	if r.script == "" {
		r.command = w.settings.Prepare
	}
	patterns := slices.Clone(manifests)
	for _, i := range installers {
		patterns = append(patterns, i.lock, i.beside)
	}
	args := []string{"ls-files", "-z", "--stage", "--"}
	for _, pattern := range patterns {
		args = append(args, ":(glob)**/"+pattern)
	}
	r.files, err = g.Run(ctx, args...)
	if git.Failed(err) { // the worker has been told to repair its repository
		return r, nil
	}
	var names []string
	for _, entry := range git.SplitZ(r.files) {
		_, name, _ := strings.Cut(entry, "\t")
		names = append(names, name)
	}
	r.projects = findProjects(names)
	return r, err
}

// findProjects returns those at the root and, for other toolchains, one folder down.
func findProjects(files []string) (found []project) {
	dirs := []string{"."}
	for _, name := range files {
		dir := path.Dir(name)
		side := strings.ContainsAny(dir[:1], "._") || slices.Contains(sideFolders, strings.ToLower(dir))
		if !side && !strings.Contains(dir, "/") && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	nested := 0
	for _, dir := range dirs {
		for _, i := range installers {
			locked := slices.Contains(files, path.Join(dir, i.lock)) && slices.Contains(files, path.Join(dir, i.beside))
			served := slices.ContainsFunc(found, func(p project) bool { return p.version == i.version && (p.dir == "." || p.dir == dir) })
			if !locked || served || nested == maxProjects {
				continue
			}
			found = append(found, project{i, dir})
			if dir != "." {
				nested++
			}
		}
	}
	return found
}

// seedKey names all that a seed's content depends on. The Supplies are among that,
// so that nothing built from a private one reaches a ticket that lacks it.
func (w *Workspace) seedKey(ctx context.Context, r recipe) (string, error) {
	key := sha256.New()
	fmt.Fprintf(key, "%q %q %q %q\n", r.String(), r.script, r.files, w.settings.Env)
	for _, dir := range w.Layout().Borrowed {
		fmt.Fprintf(key, "%q\n", strings.TrimPrefix(dir, w.layout.Root+string(filepath.Separator)))
	}
	var versions []string
	for _, p := range r.projects {
		versions = append(versions, p.in(p.version))
	}
	if len(versions) > 0 {
		ctx, cancel := context.WithTimeout(ctx, w.manager.config.PrepareTimeout)
		defer cancel()
		_ = w.runToEnd(ctx, Command{Args: []string{shell, "-c", strings.Join(versions, "\n")}, Stdout: key}) // the install says what is missing
	}
	return fmt.Sprintf("%x", key.Sum(nil)[:12]), ctx.Err()
}
