package sandbox

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/ticket/internal/process"
)

var (
	// toolName matches the programs that build, test and search code.
	toolName = regexp.MustCompile(`^(` + strings.Join(strings.Fields(`
		go gofmt gopls goimports golangci-lint staticcheck govulncheck gotestsum dlv
		node npm npx pnpm pnpx yarn corepack bun bunx deno tsc fnm volta
		python pip pipx uv uvx poetry pdm hatch ruff tox pre-commit conda mamba micromamba pixi
		cargo cargo-.+ rustc rustup rustfmt rustdoc java javac mvn gradle kotlinc scala sbt
		ruby gem bundle php composer perl dotnet swift elixir mix erl ghc cabal stack opam dune julia dart flutter zig lua
		cc c\+\+ gcc g\+\+ clang clang\+\+ make cmake ninja meson bazel bazelisk just task mise asdf
		protoc protoc-gen-.+ buf sqlc shellcheck shfmt git git-lfs rg fd jq yq`), "|") + `)(-?[0-9.]+)?$`)
	// managedFolder matches where package managers put the programs that they build or fetch.
	managedFolder = regexp.MustCompile(`/(go/bin|\.(cargo|bun|deno|cabal|ghcup|juliaup|pixi)/bin|\.dotnet(/tools)?|\.local/share/pnpm)$`)
)

// personal reports whether a real path is among someone's own files, and in no
// toolchain there.
func (f *finder) personal(path string) bool {
	home, _, _ := resolve(f.sandbox.home)
	under := func(dir string) bool { return dir != "" && dir != "/" && within(path, dir) }
	if !slices.ContainsFunc([]string{home, "/home", "/var/home", "/root"}, under) && !slices.Contains(f.private, path) {
		return false
	}
	return !slices.ContainsFunc(f.toolchains, under) && !f.inToolchain(path)
}

// inToolchain reports whether dir holds the programs of an installation, of a
// virtual environment, of packages, or of a toolchain that has its libraries beside it.
func (f *finder) inToolchain(dir string) bool {
	prefix := filepath.Dir(dir)
	has := func(name string) bool { return !changedAt(filepath.Join(prefix, name)).IsZero() }
	switch {
	case strings.Contains(dir+"/", "/node_modules/"):
		return true
	case filepath.Base(dir) != "bin", filepath.Base(prefix) == ".local", !f.safe(prefix):
		return false
	case installation(prefix), has("pyvenv.cfg"):
		return true
	}
	entries, _ := os.ReadDir(dir) // then it is taken for personal
	named := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return toolName.MatchString(e.Name()) })
	return named && (has("lib") || has("libexec"))
}

// isTool reports whether a program in a personal folder is a toolchain's: it links
// into one, or is compiled and either well known or put there by a package manager.
// A script under a toolchain's name is a wrapper, and may hold a login.
func (f *finder) isTool(path, program string) bool {
	dir, origin := filepath.Dir(path), filepath.Dir(program)
	if origin != dir && (within(origin, "/usr") || within(origin, "/nix/store") || f.inToolchain(origin)) {
		return true
	}
	return compiled(program) && (toolName.MatchString(filepath.Base(path)) || managedFolder.MatchString(dir))
}

func compiled(program string) bool {
	file, err := os.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4)) // a short one is no program
	return string(start) == "\x7fELF"
}

// programAt returns the real path of the program that path is or links to, if any.
func programAt(path string) (string, fs.FileMode, bool) {
	program, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", 0, false
	}
	info, err := os.Stat(program)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return "", 0, false
	}
	return program, info.Mode(), true
}

// addTools shows, of a personal folder on PATH, only the toolchains' programs.
func (f *finder) addTools(named, dir string) {
	entries, _ := os.ReadDir(dir)        // then it has none
	if filepath.Base(dir) == ".dotnet" { // its program lies among its libraries
		f.addAll(dir, "host", "packs", "sdk", "sdk-manifests", "shared", "templates")
	}
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		program, _, ok := programAt(path)
		if !ok {
			continue
		}
		if !f.isTool(path, program) || f.holdsSecret(program) {
			f.withheld = append(f.withheld, path)
			continue
		}
		f.add(filepath.Join(named, e.Name()))
		f.addPrefix(filepath.Dir(program))
	}
}

// warnOfHidden tells the operator what commands won't find, and how to show it.
func (s *Sandbox) warnOfHidden() {
	const most = 20
	env := byName(process.ToolchainHomes(), os.Environ(), s.config.Env)
	found := s.survey(env)
	hidden := slices.DeleteFunc(slices.Clone(found.withheld), func(path string) bool {
		return slices.ContainsFunc(s.config.ReadOnly, func(shown string) bool { return within(path, shown) })
	})
	if len(hidden) > 0 {
		s.config.Logger.Warn("workers don't see personal programs on PATH",
			"programs", hidden[:min(len(hidden), most)], "fix", "name any that they need in workers.read_only")
	}
	shown := slices.Clone(s.config.ReadOnly)
	for path, m := range found.view {
		if m == (mount{readOnly, path}) {
			shown = append(shown, path)
		}
	}
	if closed := s.unreadable(shown); len(closed) > 0 {
		s.config.Logger.Warn("workers don't run as root, and can't read these",
			"paths", closed[:min(len(closed), most)], "fix", "open them with chmod -R o+rX, or set workers.user")
	}
}
