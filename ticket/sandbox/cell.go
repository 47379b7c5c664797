package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/superagent/superagent/ticket/workspace"
)

const (
	shell = "/bin/sh"
	// homeAlias is the private home again, at a path that every ticket shares.
	// Compilers key their caches by where dependencies are.
	homeAlias = "/sandbox/home"
)

// anyPort is where the host listens in a workspace's network.
var anyPort = netip.MustParseAddrPort("127.0.0.1:0")

// cell is the sandbox of one workspace.
type cell struct {
	sandbox *Sandbox
	programs
	// space is nil unless the workspace is attached.
	space *space
	// files maps paths in the sandbox to files that the host wrote for it.
	files map[string]string
	// env overrides each command's environment.
	env []string
	// note tells the worker why something was killed.
	note func(string)

	mu sync.Mutex
	// anchors are the names in Tmp that every command has a mount on.
	anchors map[string]bool
}

func (s *Sandbox) newCell() (*cell, error) {
	keepDescriptors()
	p, err := findPrograms(s.changesUser())
	return &cell{sandbox: s, programs: p, files: map[string]string{}}, err
}

// keepDescriptors marks those that the daemon inherited close-on-exec, as Go does
// its own. Each would be a way out of the sandbox.
func keepDescriptors() {
	entries, _ := os.ReadDir("/proc/self/fd") // without it there is no sandbox
	for _, e := range entries {
		if fd, err := strconv.Atoi(e.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// Attach implements [workspace.Attacher]. It makes the workspace's network, and
// serves the proxy there.
func (s *Sandbox) Attach(ctx context.Context, l workspace.Layout, note func(string)) (workspace.Runner, func() error, error) {
	c, err := s.newCell()
	if err != nil {
		return nil, nil, err
	}
	if err := s.giveDirectories(l); err != nil {
		return nil, nil, err
	}
	c.note = note
	forwards := s.proxy.Forwards()
	c.space, err = newSpace(ctx, c.bwrap, len(forwards)+2, s.user, l.Layers)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil, err
	} else if err != nil {
		return nil, nil, cmp.Or(context.Cause(ctx), unavailable(err, namespaceFix()))
	}
	session := s.proxy.Session(note)
	machine.admit(c)
	detach := func() error {
		machine.release(c)
		c.space.killAll()
		session.Close()
		return c.space.close()
	}
	err = c.writeFiles(l.Root)
	for at, target := range forwards {
		listener, failure := c.space.listen(at)
		if err = cmp.Or(err, failure); failure == nil {
			session.Forward(listener, target)
		}
	}
	var listener net.Listener
	if err == nil {
		listener, err = c.space.listen(anyPort)
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("set up the sandbox: %w", err), detach())
	}
	session.Serve(listener)
	c.env = append(c.env, proxyEnv(listener.Addr().String())...)
	return c, detach, nil
}

// Listen implements [workspace.Listener].
func (c *cell) Listen() (net.Listener, error) { return c.space.listen(anyPort) }

// MountsLayers implements [workspace.Layerer].
func (s *Sandbox) MountsLayers() bool { return true }

// HostPath implements [workspace.Viewer].
func (c *cell) HostPath(path string) string {
	if !c.space.layered {
		return path
	}
	return c.space.path(rootDirectory) + path
}

// Hosts implements [workspace.NetworkLimiter].
func (c *cell) Hosts() []string {
	s := c.sandbox
	hosts := slices.Concat(DefaultHosts(), s.config.Allow)
	for _, r := range slices.Concat(s.config.Registries, s.settings.mirrors) {
		u, err := url.Parse(r.URL)
		if err == nil && u.Host != "" && !slices.Contains(hosts, u.Host) {
			hosts = append(hosts, u.Host)
		}
	}
	return hosts
}

// Encloses implements [workspace.Enclosure]. The first process of a command's
// process table is in its group, and is the last there to end.
func (c *cell) Encloses() bool { return true }

// writeFiles makes the files that differ from the host's, where commands can't
// change them.
func (c *cell) writeFiles(root string) error {
	trusted, err := c.sandbox.trust()
	if err != nil {
		return err
	}
	files := maps.Clone(trusted)
	c.env = append(c.env, trustEnv()...)
	files["/etc/hosts"] = []byte("127.0.0.1 localhost " + hostname + "\n::1 localhost\n")
	// Java and ssh look for the home here, not in the environment.
	user := c.sandbox.user
	files["/etc/passwd"] = fmt.Appendf(nil, "%s:x:%d:%d::%s:%s\n", userName, user.UID, user.GID, homeAlias, shell)
	c.env = append(c.env, "USER="+userName, "LOGNAME="+userName)
	if config := c.sandbox.settings.cargo; len(config) > 0 {
		files["/.cargo/config.toml"] = config // cargo looks in every directory above its own
	}
	for inside, content := range files {
		c.files[inside] = filepath.Join(root, "sandbox-"+filepath.Base(inside))
		old, _ := os.ReadFile(c.files[inside]) // one that is there needs no room on a full disk
		if bytes.Equal(old, content) {
			continue
		}
		if err := os.WriteFile(c.files[inside], content, 0o600); err != nil {
			return err
		}
	}
	for _, file := range c.files {
		if err := os.Chmod(file, 0o644); err != nil { //nolint:gosec // commands may be another user's
			return err
		}
	}
	return nil
}

func proxyEnv(address string) []string {
	var env []string
	for name, value := range map[string]string{"http_proxy": "http://" + address, "https_proxy": "http://" + address, "all_proxy": "", "no_proxy": "localhost,127.0.0.1,::1"} {
		env = append(env, name+"="+value, strings.ToUpper(name)+"="+value)
	}
	host, port, _ := net.SplitHostPort(address) // a listener's is well formed
	java := fmt.Sprintf("-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s %[3]s", host, port, javaTrust)
	return append(env, "NODE_USE_ENV_PROXY=1", "YARN_HTTP_PROXY=http://"+address, "YARN_HTTPS_PROXY=http://"+address, "MAVEN_OPTS="+java, "GRADLE_OPTS="+java)
}

const (
	hostname = "sandbox"
	userName = "worker"
)

// loaderVariable matches those that make a program load code. They are set last,
// since they may name a worker's files.
var loaderVariable = regexp.MustCompile(`^(LD_.*|GCONV_PATH|LOCPATH|NLSPATH)$`)

// Command implements [workspace.Runner].
func (c *cell) Command(spec workspace.Spec) (*exec.Cmd, error) {
	if len(spec.Args) == 0 {
		return nil, errors.New("no program to run")
	}
	env := c.environment(spec.Env)
	v := c.view(spec, env)
	if err := c.mountTmp(v, spec.Tmp); err != nil {
		return nil, fmt.Errorf("lay out the sandbox: %w", err)
	}
	if v["/tmp"].from == env["TMPDIR"] && env["TMPDIR"] != "" {
		env["TMPDIR"] = "/tmp" // the same folder, by a path that is short enough for a socket's
	}
	identity, prefix := c.identity()
	// The caller starts a new session, and its process group ends with the daemon.
	// --new-session would leave that group, and --die-with-parent would end a
	// server when the command that started it does.
	args := slices.Concat(c.launcher(spec), identity,
		[]string{"--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--hostname", hostname, "--chdir", spec.Work})
	cmd := &exec.Cmd{Path: args[0], Dir: "/", Env: []string{}}
	var loader []string
	for name, value := range env {
		if loaderVariable.MatchString(name) {
			loader = append(loader, name+"="+value)
		} else {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if len(loader) > 0 {
		prefix = slices.Concat(prefix, []string{"/usr/bin/env"}, loader, []string{shell, "-c", `exec "$@"`, "sh"})
	}
	filter, err := syscallFilter()
	if err != nil {
		return nil, fmt.Errorf("make the system call filter: %w", err)
	} else if filter != nil {
		args = append(args, "--seccomp", pass(cmd, filter))
	}
	cmd.Args = slices.Concat(args, v.options(cmd, spec.Tmp), []string{"--"}, prefix, spec.Args)
	return cmd, nil
}

// launcher returns a command line's start, up to bubblewrap.
func (c *cell) launcher(spec workspace.Spec) []string {
	if c.space == nil {
		return []string{c.bwrap, "--unshare-net"}
	}
	limits := []string{"--core=0", "--nproc=" + strconv.FormatUint(processLimit(c.sandbox.config.MaxProcesses), 10)}
	if spec.MaxFile > 0 {
		limits = append(limits, "--fsize="+strconv.FormatInt(spec.MaxFile, 10))
	}
	return slices.Concat([]string{c.nsenter}, c.space.enter(), []string{"--", c.prlimit}, limits, []string{"--", c.bwrap})
}

// environment returns a command's variables by name.
func (c *cell) environment(given []string) map[string]string {
	defaults := []string{"GOPATH=" + homeAlias + "/go", "CARGO_HOME=" + homeAlias + "/.cargo"}
	env := byName(defaults, c.sandbox.settings.env, given)
	for name, value := range byName(c.env) {
		if strings.HasSuffix(name, "_OPTS") && env[name] != "" {
			value += " " + env[name]
		}
		env[name] = value
	}
	return env
}

// byName indexes lists of NAME=value, in which later entries win.
func byName(lists ...[]string) map[string]string {
	env := map[string]string{}
	for _, entry := range slices.Concat(lists...) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}
