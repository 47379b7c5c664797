package workspace_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// stubborn starts three children that ignore SIGTERM and keep stdout open: a
// plain one, an orphan in its own session, and one with no environment.
const stubborn = `trap '' TERM HUP
	child='echo $$ >> pids; exec sleep 1000'
	sh -c "$child" &
	(setsid sh -c "$child" &)
	(env -i PATH="$PATH" sh -c "$child" &)
	echo started; `

func plain(t *testing.T, dir string) *workspace.Workspace {
	m := must(workspace.NewManager(workspace.Config{Dir: dir, Runner: workspace.Unconfined{}}))(t)
	ws := must(m.Open(t.Context(), ticket.Assignment{Ticket: "t1"}, nil))(t)
	t.Cleanup(func() { ws.Close() })
	return ws
}

func shell(script string, out io.Writer) workspace.Command {
	return workspace.Command{Args: []string{"sh", "-c", script}, Stdout: out, Stderr: out}
}

// children waits for stubborn's children, and returns a count of those alive.
func children(t *testing.T, work string) func() int {
	var pids []string
	eventually(t, "the children start", func() bool {
		data, _ := os.ReadFile(filepath.Join(work, "pids"))
		pids = strings.Fields(string(data))
		return len(pids) == 3 && !slices.ContainsFunc(pids, func(pid string) bool {
			stat, _ := os.ReadFile("/proc/" + pid + "/stat")
			return !strings.Contains(string(stat), "(sleep) S ") // in the midst of an exec, it shows no environment
		})
	})
	return func() (n int) {
		for _, pid := range pids {
			if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
				n++
			}
		}
		return n
	}
}

func needsLinux(t *testing.T) {
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		t.Skip("needs /proc and setsid")
	}
}

func TestCase22_EveryProcessEnds(t *testing.T) {
	needsLinux(t)
	for _, how := range []string{"kill", "close", "cancel"} {
		for parent, last := range map[string]string{"running": "sleep 1000", "exited": "exit"} {
			t.Run(how+"/"+parent, func(t *testing.T) {
				t.Parallel()
				ws := plain(t, t.TempDir())
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var out strings.Builder
				p := must(ws.Start(ctx, shell(stubborn+last, &out)))(t)
				bystander := must(ws.Start(t.Context(), shell("exec sleep 1000", nil)))(t)
				alive := children(t, ws.Dir())
				if parent == "exited" {
					check(t, p.Wait())
					equal(t, out.String(), "started\n")
				}
				equal(t, alive(), 3)
				map[string]func(){"kill": p.Kill, "close": func() { ws.Close() }, "cancel": cancel}[how]()
				equal(t, p.Wait() == nil, parent == "exited")
				eventually(t, "the children are gone", func() bool { return alive() == 0 })
				select {
				case <-bystander.Done():
					equal(t, how, "close")
				default:
				}
			})
		}
	}
}

func TestNothingOutlivesTheDaemon(t *testing.T) {
	const variable = "WORKSPACE_TEST_DAEMON"
	if dir := os.Getenv(variable); dir != "" {
		c := shell("read -r go; "+stubborn+"sleep 1000", nil)
		c.Stdin = strings.NewReader("\n") // which comes once the watchdog knows of the command
		check(t, must(plain(t, dir).Start(t.Context(), c))(t).Wait())
		return
	}
	needsLinux(t)
	dir := t.TempDir()
	daemon := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	daemon.Env, daemon.SysProcAttr = append(os.Environ(), variable+"="+dir), &syscall.SysProcAttr{Setpgid: true}
	check(t, daemon.Start())
	alive := children(t, filepath.Join(dir, "t1", "work"))
	equal(t, alive(), 3)
	check(t, syscall.Kill(-daemon.Process.Pid, syscall.SIGKILL))
	equal(t, daemon.Wait() != nil, true)
	eventually(t, "the children are gone", func() bool { return alive() == 0 })
}

// sluggish takes longer over its first write than a finished command is given.
type sluggish struct{ n int }

func (s *sluggish) Write(p []byte) (int, error) {
	if s.n == 0 {
		time.Sleep(400 * time.Millisecond)
	}
	s.n += len(p)
	return len(p), nil
}

func TestStreams(t *testing.T) {
	ws := plain(t, t.TempDir())
	var stdout, stderr strings.Builder
	c := workspace.Command{Args: []string{"sh", "-c", `cat; echo $X >&2; exit 7`}, Env: []string{"X=a b"}, Stdin: strings.NewReader("in"), Stdout: &stdout, Stderr: &stderr}
	exit, _ := errors.AsType[*exec.ExitError](must(ws.Start(t.Context(), c))(t).Wait())
	equal(t, exit.ExitCode(), 7)
	equal(t, stdout.String()+"|"+stderr.String(), "in|a b\n")

	var slow sluggish
	silent, unblock := io.Pipe()
	defer unblock.Close()
	c = shell(`head -c 40000 /dev/zero; sleep 1000 &`, &slow)
	c.Stdin = silent
	check(t, must(ws.Start(t.Context(), c))(t).Wait())
	equal(t, slow.n, 40000)

	check(t, ws.Close())
	_, err := ws.Start(t.Context(), c)
	equal(t, err != nil, true)
}
