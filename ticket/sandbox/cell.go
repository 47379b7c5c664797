package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// trustFile holds the certificates that commands trust, when the proxy's own
	// must be among them.
	trustFile = "/sandbox/certificates.pem"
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

	mu sync.Mutex
	// anchors are the names in Tmp that every command has a mount on.
	anchors map[string]bool
}

func (s *Sandbox) newCell() (*cell, error) {
	keepDescriptors()
	p, err := findPrograms()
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
	forwards := s.proxy.Forwards()
	if c.space, err = newSpace(ctx, c.bwrap, len(forwards)+2); err != nil {
		return nil, nil, cmp.Or(context.Cause(ctx), unavailable(err, namespaceFix()))
	}
	session := s.proxy.Session(note)
	patrolling, stop := context.WithCancel(context.WithoutCancel(ctx))
	var patrol sync.WaitGroup
	patrol.Go(func() { c.patrol(patrolling, note) })
	detach := func() error {
		stop()
		patrol.Wait()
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
	files := map[string][]byte{
		"/etc/hosts": []byte("127.0.0.1 localhost " + hostname + "\n::1 localhost\n"),
		// Java and ssh look for the home here, not in the environment.
		"/etc/passwd": fmt.Appendf(nil, "worker:x:%d:%d::%s:%s\n", os.Getuid(), os.Getgid(), homeAlias, shell),
	}
	if config := c.sandbox.settings.cargo; len(config) > 0 {
		files["/.cargo/config.toml"] = config // cargo looks in every directory above its own
	}
	if authority := c.sandbox.proxy.Authority(); authority != nil {
		files[trustFile] = slices.Concat(authority, c.sandbox.settings.trusted())
		for _, name := range certificateVariables {
			c.env = append(c.env, name+"="+trustFile)
		}
	}
	for inside, content := range files {
		c.files[inside] = filepath.Join(root, "sandbox-"+filepath.Base(inside))
		if err := os.WriteFile(c.files[inside], content, 0o600); err != nil {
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
	java := fmt.Sprintf("-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s", host, port)
	return append(env, "NODE_USE_ENV_PROXY=1", "YARN_HTTP_PROXY=http://"+address, "YARN_HTTPS_PROXY=http://"+address, "MAVEN_OPTS="+java, "GRADLE_OPTS="+java)
}

const hostname = "sandbox"

// loaderVariable matches those that make a program load code. They are set only
// inside, since they may name a worker's files.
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
	args := []string{c.bwrap, "--unshare-net"}
	if c.space != nil {
		processes := "--nproc=" + strconv.FormatUint(processLimit(c.sandbox.config.MaxProcesses), 10)
		args = slices.Concat([]string{c.nsenter}, c.space.enter(), []string{"--", c.prlimit, processes, "--core=0", "--", c.bwrap})
	}
	// The caller starts a new session, and its process group ends with the daemon.
	// --new-session would leave that group, and --die-with-parent would end a
	// server when the command that started it does.
	args = append(args, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
		"--cap-drop", "ALL", "--hostname", hostname, "--chdir", spec.Work)
	cmd := &exec.Cmd{Path: args[0], Dir: "/", Env: []string{}}
	for name, value := range env {
		if loaderVariable.MatchString(name) {
			args = append(args, "--setenv", name, value)
		} else {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	filter, err := syscallFilter()
	if err != nil {
		return nil, fmt.Errorf("make the system call filter: %w", err)
	} else if filter != nil {
		args = append(args, "--seccomp", pass(cmd, filter))
	}
	cmd.Args = slices.Concat(args, v.options(cmd, spec.Tmp), []string{"--"}, spec.Args)
	return cmd, nil
}

// environment returns a command's variables by name.
func (c *cell) environment(given []string) map[string]string {
	defaults := []string{"GOPATH=" + homeAlias + "/go", "CARGO_HOME=" + homeAlias + "/.cargo"}
	env := byName(defaults, c.sandbox.settings.env, given)
	for name, value := range byName(c.env) {
		if strings.HasSuffix(name, "_OPTS") && env[name] != "" {
			value = env[name] + " " + value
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
