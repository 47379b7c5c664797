// Package sandbox confines workers' commands with bubblewrap, on Linux.
//
// A command sees its ticket's directory, a private home and temporary folder,
// and, read-only, the system, the toolchains on its PATH and its repository's
// objects. It has no capabilities, is never root unless [Config.User] says so, and
// sees no process but its own children.
// The commands of one workspace share a network that holds only a loopback
// device and the host's proxy, which lets them reach [DefaultHosts] and what
// [Config.Allow] names.
//
// To make that network, the program runs its own binary once for each open
// workspace. That process exits while packages are still being initialized, so a
// program has nothing to do for it.
package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/sandbox/internal/egress"
	"github.com/superagent/superagent/ticket/workspace"
)

// DefaultMaxProcesses is the default of [Config.MaxProcesses].
const DefaultMaxProcesses = 4096

// DefaultHosts returns the package registries that workers may always read.
func DefaultHosts() []string {
	return strings.Fields(`
		proxy.golang.org sum.golang.org
		registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com
		pypi.org files.pythonhosted.org
		index.crates.io static.crates.io
		repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org
		rubygems.org index.rubygems.org api.nuget.org`)
}

// Config configures a [Sandbox]. The zero value is ready to use.
type Config struct {
	// Allow adds to [DefaultHosts], and to the mirrors that the operator's
	// package managers are set to use. An entry is a name, "*.example.com" for
	// every name below one, or an address, each for ports 80 and 443 unless it
	// ends in ":PORT". A name that leads to a private or otherwise special address
	// is refused, unless another entry is a range, such as "10.1.0.0/16", that
	// holds the address. "localhost:PORT" forwards one of the host's own ports.
	// Default hosts and registries are read-only unless they are named here too.
	Allow []string
	// Registries can be read too, and the host logs in to them.
	Registries []Registry
	// ReadOnly are further absolute paths that commands may read.
	ReadOnly []string
	// Hide are absolute paths that commands must not see, even under a directory
	// that they do: name the state directory and the configuration. The operator's
	// home, other tickets and other mirrors are hidden anyway. So are the working
	// directory and the folder of each file named here, but for programs on PATH
	// and what ReadOnly names.
	Hide []string
	// MaxMemory limits the bytes that one workspace's processes use together.
	// Zero means half of the machine's memory.
	MaxMemory int64
	// MaxTotalMemory limits the bytes that all workspaces use together, those of the
	// program's other Sandboxes included. Zero means three quarters of the machine's
	// memory, or MaxMemory if that is more.
	MaxTotalMemory int64
	// User is the name or the id of the user that commands run as when the program
	// is root. Empty means [DefaultUser].
	User string
	// MaxProcesses limits one workspace's processes and threads. Zero means
	// [DefaultMaxProcesses].
	MaxProcesses int
	// Env is workspace.Config.Env, so that mirrors named there are reachable.
	Env []string
	// Secrets, if set, is told each credential that the sandbox comes to hold. A
	// script on PATH that holds any of them is hidden.
	Secrets *policy.Secrets
	// Resolver finds a name's addresses. It defaults to net.DefaultResolver.
	Resolver workspace.Resolver
	// Logger discards if nil.
	Logger *slog.Logger
}

// Registry is a package registry that needs a login. The host adds that to GET
// and HEAD requests at or below URL, and commands never see it.
type Registry struct {
	URL string
	// Token is sent as a bearer token or, with User, as a password.
	User, Token string
}

// Sandbox is a [workspace.Runner] that confines. It is safe for concurrent use.
type Sandbox struct {
	config   Config
	home     string
	user     disk.Owner
	settings settings
	proxy    *egress.Proxy
	trust    func() (map[string][]byte, error)
	warned   sync.Once
	// toolchains holds a survey for each environment.
	toolchains sync.Map
}

var (
	_ workspace.Runner   = (*Sandbox)(nil)
	_ workspace.Attacher = (*Sandbox)(nil)
	_ workspace.Layerer  = (*Sandbox)(nil)
	_ ticket.Checker     = (*Sandbox)(nil)
)

// CheckAllow returns why entry can't be one of [Config.Allow], or nil.
func CheckAllow(entry string) error { return new(egress.Rules).Allow(entry) }

// New returns a Sandbox. It reads the daemon's proxy, certificate and mirror
// settings now. Whether this machine can run one is for [Sandbox.Check] to say.
func New(c Config) (*Sandbox, error) {
	if c.MaxMemory < 0 || c.MaxTotalMemory < 0 || c.MaxProcesses < 0 {
		return nil, errors.New("sandbox: MaxMemory, MaxTotalMemory or MaxProcesses is negative")
	}
	c.ReadOnly, c.Hide = slices.Clone(c.ReadOnly), slices.Clone(c.Hide)
	for _, path := range slices.Concat(c.ReadOnly, c.Hide) {
		if !filepath.IsAbs(path) {
			return nil, fmt.Errorf("sandbox: the path %q is not absolute", path)
		}
	}
	c.MaxMemory = cmp.Or(c.MaxMemory, machineMemory()/2)
	c.MaxTotalMemory = cmp.Or(c.MaxTotalMemory, max(machineMemory()/4*3, c.MaxMemory))
	c.MaxProcesses = cmp.Or(c.MaxProcesses, DefaultMaxProcesses)
	c.Secrets = cmp.Or(c.Secrets, &policy.Secrets{})
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	user, err := findUser(c.User)
	if err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	s := &Sandbox{config: c, user: user}
	s.trust = sync.OnceValues(s.trustFiles)
	s.home, _ = os.UserHomeDir() // a service may have none
	s.settings = readSettings(s.home, c.Env, c.Logger)

	var rules egress.Rules
	for _, host := range DefaultHosts() {
		rules.Public(host)
	}
	for _, entry := range c.Allow {
		if err := rules.Allow(entry); err != nil {
			return nil, fmt.Errorf("sandbox: allow %q: %w", entry, err)
		}
	}
	for i, r := range slices.Concat(c.Registries, s.settings.mirrors) {
		c.Secrets.Add(r.Token)
		if err := rules.Registry(r.URL, r.User, r.Token); err != nil && i < len(c.Registries) {
			return nil, fmt.Errorf("sandbox: registry %d: %w", i+1, err)
		} else if err != nil {
			c.Logger.Warn("workers can't use one of the operator's mirrors", "error", err)
		}
	}
	roots := sync.OnceValues(func() (*x509.CertPool, error) { return rootsOf(readCertificates(s.settings.certificates)) })
	if s.proxy, err = egress.New(egress.Config{Rules: rules, Roots: roots, Resolver: c.Resolver, Logger: c.Logger}); err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	return s, nil
}

// Command implements [workspace.Runner] for a caller that has not attached. The
// command gets no network, and no limits.
func (s *Sandbox) Command(spec workspace.Spec) (*exec.Cmd, error) {
	c, err := s.newCell()
	if err != nil {
		return nil, err
	}
	if err := s.giveDirectories(spec.Layout); err != nil {
		return nil, err
	}
	cmd, err := c.Command(spec)
	if err == nil && s.changesUser() {
		cmd.SysProcAttr = withUser(s.user)
	}
	return cmd, err
}

// Check implements [ticket.Checker] by running a command in a sandbox. Its
// error carries the fix.
func (s *Sandbox) Check(ctx context.Context) error {
	s.warned.Do(s.warnOfHidden)
	root, err := os.MkdirTemp("", "superagent-check-")
	if err != nil {
		return fmt.Errorf("check the sandbox: %w", err)
	}
	defer os.RemoveAll(root)
	own := filepath.Join(root, "check", "own")
	l := workspace.Layout{Root: filepath.Dir(own), Work: own, Home: own, Tmp: own}
	if err := os.MkdirAll(own, 0o700); err != nil {
		return fmt.Errorf("check the sandbox: %w", err)
	}
	runner, detach, err := s.Attach(ctx, l, func(string) {})
	if err != nil {
		return err
	}
	cmd, err := runner.Command(workspace.Spec{Layout: l, Args: []string{shell, "-c", ":"}})
	if err == nil {
		var out []byte
		if out, err = cmd.CombinedOutput(); err != nil {
			err = unavailable(fmt.Errorf("%w: %s", err, bytes.TrimSpace(out)), namespaceFix())
		}
		for _, f := range cmd.ExtraFiles {
			f.Close()
		}
	}
	return errors.Join(err, detach())
}

// programs are the paths of those that make a sandbox.
type programs struct{ bwrap, nsenter, prlimit, setpriv string }

func findPrograms(changeUser bool) (p programs, err error) {
	if runtime.GOOS != "linux" {
		return p, unavailable(errors.New("it needs Linux"), "Run the daemon on Linux, or in a Linux virtual machine.")
	}
	find := func(name, pkg string) string {
		path, missing := exec.LookPath(name)
		if missing != nil && err == nil {
			err = unavailable(errors.New(name+" is not on the PATH"), "Install "+pkg+", as with `sudo apt-get install "+pkg+"`.")
		}
		return path
	}
	p = programs{bwrap: find("bwrap", "bubblewrap"), nsenter: find("nsenter", "util-linux"), prlimit: find("prlimit", "util-linux")}
	if changeUser {
		p.setpriv = find("setpriv", "util-linux")
	}
	return p, err
}

func unavailable(cause error, fix string) error {
	return source.Permanent(fmt.Errorf("workers can't be sandboxed: %w", cause),
		fix+" To run workers with all of this user's access instead, set workers.sandbox: false or pass --no-sandbox.")
}

// namespaceFix says how this machine could be made to allow user namespaces.
func namespaceFix() string {
	for _, s := range [][3]string{
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"user.max_user_namespaces", "0", "16384"},
	} {
		if value, err := os.ReadFile("/proc/sys/" + strings.Replace(s[0], ".", "/", 1)); err == nil && string(bytes.TrimSpace(value)) == s[1] {
			return "Allow user namespaces: `sudo sysctl " + s[0] + "=" + s[2] + "`."
		}
	}
	return "Allow user namespaces. Docker needs `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
}
