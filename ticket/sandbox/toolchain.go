package sandbox

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// toolchainVariables name directories that hold toolchains and no logins.
var toolchainVariables = strings.Fields(`
	GOROOT JAVA_HOME DOTNET_ROOT ANDROID_HOME RUSTUP_HOME PYENV_ROOT RBENV_ROOT NVM_DIR VOLTA_HOME ASDF_DATA_DIR MISE_DATA_DIR`)

// certificateVariables name a file of trusted certificates.
var certificateVariables = strings.Fields(`
	SSL_CERT_FILE NIX_SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE npm_config_cafile
	REQUESTS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO DENO_CERT`)

var (
	// companions are what a program in PREFIX/bin may need of PREFIX.
	companions = strings.Fields(`lib lib64 libexec include pyvenv.cfg`)
	// installations mark a PREFIX that holds one toolchain and nothing else: Go,
	// a JDK, Node, conda and Homebrew.
	installations = strings.Fields(`pkg/tool lib/modules include/node conda-meta Cellar`)
	// crowded directories are never shown for a toolchain's sake.
	crowded = strings.Fields(`/etc /home /root /run /var /var/lib /var/tmp /tmp /opt /srv /mnt /media /proc /sys /dev`)
	// logins are where package managers keep theirs, within a toolchain.
	logins = strings.Fields(`etc/npmrc pip.conf .npmrc .condarc credentials credentials.toml`)
	// dotfiles matches what a folder of someone's own scripts holds besides them.
	dotfiles = regexp.MustCompile(`^\.(git|git-credentials|netrc|envrc|env\..*)$|\.env$`)
	// systemFolder matches those that every program needs.
	systemFolder = regexp.MustCompile(`^/usr(/local)?(/(s?bin|lib\w*|share|include))?$`)
)

// survey is what was found for one environment.
type survey struct {
	view view
	// changed holds when each directory on PATH last did, or zero if it is missing.
	changed map[string]time.Time
	// withheld are the personal programs on PATH.
	withheld []string
}

func changedAt(dir string) time.Time {
	info, err := os.Stat(dir)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// current reports that nothing was installed or removed since. One mount of
// something that an upgrade has deleted would fail every command.
func (s survey) current() bool {
	for dir, at := range s.changed {
		if !changedAt(dir).Equal(at) {
			return false
		}
	}
	for path := range s.view {
		if _, err := os.Lstat(path); err != nil {
			return false
		}
	}
	return true
}

// survey returns the system and the toolchains that env names. It is kept for each
// such environment, and must not be changed.
func (s *Sandbox) survey(env map[string]string) survey {
	var named []string
	for _, name := range slices.Concat(toolchainVariables, certificateVariables, []string{"SSL_CERT_DIR", "GIT_SSL_CAPATH"}) {
		named = append(named, filepath.SplitList(env[name])...)
	}
	key := env["PATH"] + "\x00" + strings.Join(named, ":")
	stored, _ := s.toolchains.Load(key)
	if known, ok := stored.(survey); ok && known.current() {
		return known
	}
	f := &finder{survey: survey{view: view{}, changed: map[string]time.Time{}}, sandbox: s, seen: map[string]bool{}}
	for _, pattern := range system {
		paths, _ := filepath.Glob(pattern) // the patterns are valid
		f.view.show(paths...)
	}
	f.private = f.privateFolders()
	f.view.hide(f.private...)
	for _, path := range named {
		if f.add(path) {
			resolved, _, _ := resolve(path)
			f.toolchains = append(f.toolchains, resolved)
		}
	}
	for _, dir := range filepath.SplitList(env["PATH"]) {
		if filepath.IsAbs(dir) { // any other lies in the ticket's directory
			f.changed[dir] = changedAt(dir)
			f.addPrograms(dir)
		}
	}
	if pyenv := env["PYENV_ROOT"]; pyenv != "" {
		// Its hook fails every pip install when the shims are read-only.
		f.view.hide(filepath.Join(pyenv, "pyenv.d", "exec"))
	}
	f.hideLogins("/usr")
	f.hideLogins("/usr/local")
	s.toolchains.Store(key, f.survey)
	return f.survey
}

// finder adds toolchains to a view.
type finder struct {
	survey
	sandbox *Sandbox
	seen    map[string]bool
	// private are the real paths of folders that are not shown whole.
	private []string
	// toolchains are the real paths that variables name.
	toolchains []string
}

// privateFolders returns the daemon's working directory, and the folders of the
// hidden files. Backups, logs and start-up scripts collect there. One that is
// the system's, or a toolchain, is left out. The view must hold only the system.
func (f *finder) privateFolders() []string {
	cwd, _ := os.Getwd() // it may have been deleted
	folders := []string{cwd}
	for _, path := range f.sandbox.config.Hide {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			folders = append(folders, filepath.Dir(path))
		}
	}
	var private []string
	for _, dir := range folders {
		dir, _, ok := resolve(dir)
		if _, systems := f.view[dir]; ok && dir != "/" && !systems && !systemFolder.MatchString(dir) && !installation(dir) {
			private = append(private, dir)
		}
	}
	return private
}

// safe reports whether a real path can be shown without the operator's files.
func (f *finder) safe(path string) bool {
	if home, _, ok := resolve(f.sandbox.home); ok && within(home, path) {
		return false
	}
	return !slices.Contains(crowded, path) && !slices.ContainsFunc(f.sandbox.config.Hide, func(hidden string) bool {
		hidden, _, ok := resolve(hidden)
		return ok && hidden != "/" && within(path, hidden)
	})
}

// add shows a path if that is safe, and reports whether it did.
func (f *finder) add(path string) bool {
	resolved, _, ok := resolve(path)
	if !ok || !filepath.IsAbs(path) || !f.safe(resolved) || slices.Contains(f.private, resolved) {
		return false
	}
	if f.view[resolved].from == os.DevNull { // it is hidden, whichever link leads there
		return false
	}
	f.view.show(path)
	f.hideLogins(resolved)
	return true
}

func (f *finder) addAll(dir string, names ...string) {
	for _, name := range names {
		f.add(filepath.Join(dir, name))
	}
}

func (f *finder) hideLogins(dir string) {
	for _, name := range logins {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			f.view.hide(filepath.Join(dir, name))
		}
	}
}

// addPrograms shows a directory on PATH, and what its programs need. Of a
// personal one it shows only the toolchains' programs.
func (f *finder) addPrograms(named string) {
	dir, _, ok := resolve(named)
	if !ok || !f.safe(dir) {
		return
	}
	if f.personal(dir) {
		f.addTools(named, dir)
		return
	}
	whole := f.add(named)
	if f.seen[dir] {
		return
	}
	f.seen[dir] = true
	f.addPrefix(dir)
	packaged := within(dir, "/usr") && !within(dir, "/usr/local") && whole
	entries, _ := os.ReadDir(dir) // then commands can't list it either
	for _, e := range entries {
		path, linked := filepath.Join(dir, e.Name()), e.Type()&fs.ModeSymlink != 0
		if !packaged && (dotfiles.MatchString(e.Name()) || f.holdsSecret(path)) {
			f.view.hide(path)
			continue
		}
		if packaged && !linked {
			continue
		}
		program, mode, ok := programAt(path)
		ownersScript := ok && mode&0o044 == 0 && !compiled(program) && !f.inToolchain(filepath.Dir(program))
		switch {
		case !ok:
		case ownersScript && !slices.ContainsFunc(f.toolchains, func(dir string) bool { return within(program, dir) }):
			f.view.hide(path)
			f.withheld = append(f.withheld, path)
		case whole && (!linked || within(program, "/usr") && within(path, "/usr")):
		case f.personal(filepath.Dir(program)) && !f.isTool(path, program):
			f.withheld = append(f.withheld, path)
		default:
			f.add(filepath.Join(named, e.Name()))
			f.addPrefix(filepath.Dir(program))
		}
	}
}

// holdsSecret reports whether path is a small file with one of the daemon's
// secrets in it, as the script that starts the daemon often is.
func (f *finder) holdsSecret(path string) bool {
	const small = 64 << 10
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > small {
		return false
	}
	content, _ := os.ReadFile(path) // then commands can't read it either
	return slices.ContainsFunc(f.sandbox.config.Secrets.Values(), func(secret string) bool { return bytes.Contains(content, []byte(secret)) })
}

// installation reports whether dir holds one toolchain and nothing else.
func installation(dir string) bool {
	return !strings.HasPrefix(filepath.Base(dir), ".") && slices.ContainsFunc(installations, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

// addPrefix shows what belongs with the programs in bin.
func (f *finder) addPrefix(bin string) {
	prefix := filepath.Dir(bin)
	if filepath.Base(bin) != "bin" || !f.safe(prefix) || f.personal(bin) || prefix == "/usr" || prefix == "/usr/local" {
		return
	}
	if installation(prefix) {
		f.add(prefix)
		return
	}
	f.add(bin)
	f.addAll(prefix, companions...)
}
