package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/internal/folder"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/acp"
	"github.com/superagent/superagent/ticket/workspace"
)

// gitFault returns what the daemon would say of this machine's git.
func (x *exam) gitFault() error {
	_, err := workspace.NewMirror(workspace.MirrorConfig{Dir: filepath.Join(x.scratch, "git")})
	return errors.Unwrap(err)
}

func (x *exam) git(ctx context.Context) []Result {
	version, err := exec.CommandContext(ctx, "git", "version").Output()
	return []Result{outcome("git", cmp.Or(x.gitFault(), err), "%s", bytes.TrimSpace(bytes.TrimPrefix(version, []byte("git"))))}
}

// remotes reads each plain repository as the daemon would: with none of the
// user's git configuration.
func (x *exam) remotes(ctx context.Context) []Result {
	var checks []check
	for _, r := range x.file.Repositories {
		if r.URL == "" {
			continue
		}
		checks = append(checks, func(ctx context.Context) []Result {
			name := "repository " + r.Name
			if x.gitFault() != nil {
				return []Result{skipped(name, "git")}
			}
			cmd := exec.CommandContext(ctx, "git", "ls-remote", "--", r.URL, "HEAD")
			cmd.Env = append(os.Environ(), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=https:http:ssh:git:file")
			// With no terminal, ssh can't ask for anything, as under a service manager.
			cmd.Dir, cmd.WaitDelay, cmd.SysProcAttr = x.scratch, time.Second, &syscall.SysProcAttr{Setsid: true}
			cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
			out, err := cmd.CombinedOutput()
			if err != nil {
				complaint, _, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
				err = cmp.Or(ctx.Err(), source.Permanent(errors.New(cmp.Or(complaint, err.Error())), "Correct its url, or give this user's ssh key access to it."))
			}
			return []Result{outcome(name, err, "git can read it")}
		})
	}
	return x.all(ctx, checks...)
}

// workers builds the file's Executor in the scratch folder, and has it check itself.
func (x *exam) workers(ctx context.Context, name, detail string, change func(*config.Workers)) []Result {
	if x.gitFault() != nil {
		return []Result{skipped(name, "git")}
	}
	f, opts := *x.file, x.options()
	f.StateDir = filepath.Join(x.scratch, name)
	change(&f.Workers)
	opts.Getenv = func(name string) string {
		if name == f.Workers.Model.APIKeyEnv && f.Workers.Model.Usable(x.getenv) {
			return x.getenv(name) // an agent's check may ask the service which APIs it has
		}
		return "a-stand-in-for-a-secret" // secrets have their own checks
	}
	parts, err := f.Node(opts)
	if err != nil {
		return Failures(name, err)
	}
	if checker, ok := parts.Executor.(ticket.Checker); ok {
		err = checker.Check(ctx)
	}
	if agent, ok := parts.Executor.(*acp.Executor); ok && err == nil {
		err = agent.Try(ctx)
	}
	return []Result{outcome(name, err, "%s", detail)}
}

func (x *exam) sandbox(ctx context.Context) []Result {
	const name = "sandbox"
	if on := x.file.Workers.Sandbox; on != nil && !*on {
		return []Result{{name, Warning, "off: workers can read and reach all that this user can", "Remove workers.sandbox: false, or give the daemon an account of its own."}}
	}
	return x.workers(ctx, name, "a confined command ran", func(w *config.Workers) { w.Agent = config.Agent{} })
}

func (x *exam) agent(ctx context.Context) []Result {
	program := cmp.Or(x.file.Workers.Agent.Command, x.file.Workers.Agent.Preset)
	if program == "" {
		return nil
	}
	return x.workers(ctx, "agent", program+" started, and opened a session", func(w *config.Workers) { w.Prepare = "" })
}

func (x *exam) state(ctx context.Context) (results []Result) {
	const name = "state directory"
	dir := x.file.StateDir
	if err := folder.Check(dir, "state_dir"); err != nil {
		return append(results, failure(name, err))
	}
	db, err := sqlite.OpenReadOnly(ctx, x.file.Database())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		results = append(results, outcome(name, nil, "%s, not used yet", dir))
	case errors.Is(err, sqlite.ErrOlder):
		results = append(results, outcome(name, nil, "%s; the next start migrates its database", dir))
	case err != nil:
		f, _ := source.FaultOf(err)
		results = append(results, Result{name, Failed, err.Error(), cmp.Or(f.Fix, "Run this as the daemon's user, or restore a backup.")})
	default:
		results = append(results, outcome(name, cmp.Or(db.Check(ctx), db.Close()), "%s", dir))
	}
	if _, err := x.file.PanelClient(); err == nil {
		return results // the daemon holds its addresses
	}
	addresses := map[string]string{"panel.listen": x.file.Panel.Listen}
	for _, s := range x.file.Integrations() {
		for key, address := range s.Listen {
			addresses[s.Name+"."+key] = address
		}
	}
	maps.DeleteFunc(addresses, func(_, address string) bool { return address == "" })
	for _, key := range slices.Sorted(maps.Keys(addresses)) {
		if listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addresses[key]); err != nil {
			results = append(results, Result{key, Failed, err.Error(), "Stop what uses that address, or choose another."})
		} else {
			listener.Close()
		}
	}
	return results
}
