package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/superagent/superagent/ticket/workspace"
)

// system is what programs need of the machine. /etc is named piece by piece,
// because services keep secrets there. Debian's
// chromium fails to start unless its folder there holds a file.
var system = strings.Fields(`
	/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /sys/devices/system/cpu
	/etc/alternatives /etc/ld.so.cache /etc/group /etc/nsswitch.conf /etc/localtime /etc/os-release
	/etc/protocols /etc/services /etc/mime.types /etc/fonts /etc/crypto-policies
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates/extracted
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/java
	/etc/java /etc/java-*/security /etc/java-*/*.* /etc/maven/m2.conf /etc/maven/logging
	/etc/chromium.d/default-flags`)

// mount is one entry of a sandbox's file system.
type mount struct {
	// option is bubblewrap's, and from its first argument if it takes two.
	option, from string
}

const (
	readOnly = "--ro-bind"
	writable = "--bind"
	blank    = "--tmpfs"
	link     = "--symlink"
)

// view is a sandbox's file system, by path. What comes from the host is at its
// real path, with the links that lead there made anew.
type view map[string]mount

// within reports whether path is dir or lies below it. Both are clean.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// resolve returns a path's real one, and the links on the way by their own.
func resolve(path string) (resolved string, links map[string]string, ok bool) {
	const maxLinks = 40
	resolved, links = "/", map[string]string{}
	for rest, followed := strings.Split(path, "/"), 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil || followed > maxLinks {
			return "", nil, false
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			resolved = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", nil, false
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		links[next], rest = target, append(strings.Split(target, "/"), rest...)
		followed++
	}
	return resolved, links, true
}

// show adds those of the host's paths that exist, read-only.
func (v view) show(paths ...string) {
	for _, path := range paths {
		resolved, links, ok := resolve(path)
		if !ok || !filepath.IsAbs(path) || resolved == "/" {
			continue
		}
		v[resolved] = mount{readOnly, resolved}
		for at, target := range links {
			v[at] = mount{link, target}
		}
	}
}

// hide covers paths, wherever they would show.
func (v view) hide(paths ...string) {
	for _, path := range paths {
		resolved, _, ok := resolve(path)
		if !ok || resolved == "/" {
			continue
		}
		if info, err := os.Stat(resolved); err == nil && info.IsDir() {
			v[resolved] = mount{option: blank}
		} else {
			v[resolved] = mount{readOnly, os.DevNull}
		}
	}
}

// shows reports whether the nearest entry above path brings in the host's files.
func (v view) shows(path string) bool {
	for path != "/" {
		path = filepath.Dir(path)
		if m, ok := v[path]; ok {
			return m.option == readOnly
		}
	}
	return false
}

// prune drops the entries that would change nothing.
func (v view) prune() {
	for _, path := range slices.Sorted(maps.Keys(v)) {
		m := v[path]
		covers := m.option == blank || m.from == os.DevNull
		if shown := v.shows(path); covers && !shown || shown && (m.option == link || m == mount{readOnly, path}) {
			delete(v, path)
		}
	}
}

// hostSockets returns the paths that Unix sockets are bound to. A read-only
// mount doesn't keep a command from connecting to one.
func hostSockets() []string {
	table, _ := os.ReadFile("/proc/net/unix") // without it there are none to find
	var paths []string
	for line := range strings.Lines(string(table)) {
		if _, path, ok := strings.Cut(line, " /"); ok {
			paths = append(paths, "/"+strings.TrimSuffix(path, "\n"))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// view returns what one command sees, but for /tmp, /proc and /dev.
func (c *cell) view(spec workspace.Spec, env map[string]string) view {
	s := c.sandbox
	v := maps.Clone(s.survey(env).view)
	if s.changesUser() {
		v.show(c.setpriv)
	}
	v.show(s.config.ReadOnly...)
	v.show(spec.ReadOnly...)
	secret := append(slices.Clone(s.config.Hide), s.home, filepath.Dir(spec.Root))
	if spec.Mirror != "" {
		secret = append(secret, filepath.Dir(spec.Mirror))
	}
	v.hide(secret...)
	v.hide(hostSockets()...)
	if spec.Mirror != "" {
		v.show(filepath.Join(spec.Mirror, "objects"))
	}
	v.show(spec.Borrowed...)
	for _, dir := range []string{spec.Work, spec.Home, spec.Tmp} {
		v[dir] = mount{writable, dir}
	}
	v[homeAlias] = mount{writable, spec.Home}
	for inside, file := range c.files {
		v[inside] = mount{readOnly, file}
	}
	v.prune()
	return v
}

// options returns bubblewrap's options for the file system, and adds the files
// that they name to cmd's.
func (v view) options(cmd *exec.Cmd, tmp string) []string {
	args := []string{"--proc", "/proc", "--dev", "/dev", writable, tmp, "/dev/shm"}
	if len(anchorsIn(v, "/dev/shm")) > 0 { // see mountTmp
		args = args[:4]
	}
	// Memory that holds files is counted against nobody, so none is writable.
	seal := []string{"--remount-ro", "/dev", "--remount-ro", "/"}
	if os.Geteuid() == 0 { // root owns the kernel's settings, even without capabilities
		seal = append(seal, "--remount-ro", "/proc")
	}
	made := map[string]bool{"/": true}
	for _, path := range slices.Sorted(maps.Keys(v)) { // parents first
		m := v[path]
		// The folders that bubblewrap makes by itself are for its own user alone.
		if dir := filepath.Dir(path); !made[dir] && v[dir].option == "" && !v.shows(path) {
			made[dir] = true
			args = append(args, "--dir", dir)
		}
		if f := v.copyable(path); f != nil {
			args = append(args, "--file", pass(cmd, f), path)
		} else if m.option != blank {
			args = append(args, m.option, m.from, path)
		} else if path == "/tmp" {
			args = append(args, "--perms", "1777", blank, path)
		} else {
			args = append(args, blank, path)
			seal = append(seal, "--remount-ro", path)
		}
	}
	return append(args, seal...)
}

// copyable opens the entry at path if it is a small, public file of /etc. Copying one
// into the sandbox is much faster than mounting it.
func (v view) copyable(path string) *os.File {
	const small = 256 << 10
	m := v[path]
	if m.option != readOnly || !within(path, "/etc") || v.shows(path) {
		return nil
	}
	if info, err := os.Stat(m.from); err != nil || !info.Mode().IsRegular() || info.Size() > small || info.Mode()&0o115 != 0o004 {
		return nil
	}
	f, _ := os.Open(m.from) // else it is mounted
	return f
}

// pass gives cmd a file, and returns its descriptor's number there.
func pass(cmd *exec.Cmd, f *os.File) string {
	cmd.ExtraFiles = append(cmd.ExtraFiles, f)
	return strconv.Itoa(2 + len(cmd.ExtraFiles))
}

// anchorsIn returns the names in dir that v has entries at or below.
func anchorsIn(v view, dir string) map[string]bool {
	names := map[string]bool{}
	for path := range v {
		if rest, ok := strings.CutPrefix(path, dir+"/"); ok {
			name, _, _ := strings.Cut(rest, "/")
			names[name] = true
		}
	}
	return names
}

// mountTmp makes the private temporary folder /tmp too.
//
// Where the state directory or a toolchain lies under the host's /tmp, mount
// points must be made in that folder, and bubblewrap would follow a link that a
// command had put in their place. So the first command, which runs alone, fixes
// the names that are used there. Every command has a mount on each, and so none
// can replace them. A command that needs another gets a /tmp of its own.
func (c *cell) mountTmp(v view, tmp string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	needed := anchorsIn(v, "/tmp")
	if c.anchors == nil && c.space != nil {
		anchors := map[string]bool{}
		for name := range needed {
			if info, err := os.Lstat("/tmp/" + name); err != nil || !info.IsDir() {
				continue
			}
			path := filepath.Join(tmp, name)
			if info, err := os.Lstat(path); err != nil || !info.IsDir() {
				if err := errors.Join(os.RemoveAll(path), os.Mkdir(path, 0o700)); err != nil {
					return err
				}
			}
			anchors[name] = true
		}
		c.anchors = anchors
	}
	v["/tmp"] = mount{writable, tmp}
	for name := range needed {
		if !c.anchors[name] {
			v["/tmp"] = mount{option: blank}
		}
	}
	for name := range c.anchors {
		v["/tmp/"+name] = cmp.Or(v["/tmp/"+name], mount{option: blank})
		if v["/tmp"].option == blank { // the folder is still there at its own path
			v[filepath.Join(tmp, name)] = mount{option: blank}
		}
	}
	return nil
}
