package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// toolchainVariables name directories that hold toolchains and no logins.
var toolchainVariables = strings.Fields(`
	GOROOT JAVA_HOME DOTNET_ROOT ANDROID_HOME RUSTUP_HOME PYENV_ROOT RBENV_ROOT NVM_DIR VOLTA_HOME ASDF_DATA_DIR MISE_DATA_DIR`)

// certificateVariables name a file of trusted certificates.
var certificateVariables = strings.Fields(`
	SSL_CERT_FILE NIX_SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE npm_config_cafile
	REQUESTS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO`)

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
)

// base returns the system and the toolchains that env names. It is worked out
// once for each such environment, and must not be changed.
func (s *Sandbox) base(env map[string]string) view {
	var named []string
	for _, name := range slices.Concat(toolchainVariables, certificateVariables, []string{"SSL_CERT_DIR", "GIT_SSL_CAPATH"}) {
		named = append(named, filepath.SplitList(env[name])...)
	}
	key := env["PATH"] + "\x00" + strings.Join(named, ":")
	if known, ok := s.toolchains.Load(key); ok {
		return known.(view) //nolint:forcetypeassert // nothing else is stored
	}
	f := finder{view: view{}, sandbox: s, seen: map[string]bool{}}
	for _, pattern := range system {
		paths, _ := filepath.Glob(pattern) // the patterns are valid
		f.view.show(paths...)
	}
	for _, path := range named {
		f.add(path)
	}
	for _, dir := range filepath.SplitList(env["PATH"]) {
		f.addPrograms(dir)
	}
	if pyenv := env["PYENV_ROOT"]; pyenv != "" {
		// Its hook fails every pip install when the shims are read-only.
		f.view.hide(filepath.Join(pyenv, "pyenv.d", "exec"))
	}
	f.hideLogins("/usr")
	f.hideLogins("/usr/local")
	s.toolchains.Store(key, f.view)
	return f.view
}

// finder adds toolchains to a view.
type finder struct {
	view    view
	sandbox *Sandbox
	seen    map[string]bool
}

// safe reports whether a real path can be shown without the operator's files.
func (f finder) safe(path string) bool {
	if home, _, ok := resolve(f.sandbox.home); ok && within(home, path) {
		return false
	}
	return !slices.Contains(crowded, path) && !slices.ContainsFunc(f.sandbox.config.Hide, func(hidden string) bool {
		hidden, _, ok := resolve(hidden)
		return ok && hidden != "/" && within(path, hidden)
	})
}

// add shows a path if that is safe, and returns its real one.
func (f finder) add(path string) (string, bool) {
	resolved, _, ok := resolve(path)
	if !ok || !filepath.IsAbs(path) || !f.safe(resolved) {
		return "", false
	}
	f.view.show(path)
	f.hideLogins(resolved)
	return resolved, true
}

func (f finder) hideLogins(dir string) {
	for _, name := range logins {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			f.view.hide(filepath.Join(dir, name))
		}
	}
}

// addPrograms shows a directory on PATH, and what its programs need.
func (f finder) addPrograms(dir string) {
	dir, ok := f.add(dir)
	if !ok || f.seen[dir] {
		return
	}
	f.seen[dir] = true
	f.addPrefix(dir)
	entries, _ := os.ReadDir(dir) // then commands can't list it either
	for _, e := range entries {
		if e.Type()&fs.ModeSymlink == 0 {
			continue
		}
		path := filepath.Join(dir, e.Name())
		program, err := filepath.EvalSymlinks(path)
		if err != nil || within(program, "/usr") && within(path, "/usr") {
			continue
		}
		if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			f.add(path)
			f.addPrefix(filepath.Dir(program))
		}
	}
}

// addPrefix shows what belongs with the programs in bin.
func (f finder) addPrefix(bin string) {
	prefix := filepath.Dir(bin)
	if filepath.Base(bin) != "bin" || !f.safe(prefix) || prefix == "/usr" || prefix == "/usr/local" {
		return
	}
	whole := !strings.HasPrefix(filepath.Base(prefix), ".") && slices.ContainsFunc(installations, func(name string) bool {
		_, err := os.Stat(filepath.Join(prefix, name))
		return err == nil
	})
	if whole {
		f.add(prefix)
		return
	}
	f.add(bin)
	for _, name := range companions {
		f.add(filepath.Join(prefix, name))
	}
}
