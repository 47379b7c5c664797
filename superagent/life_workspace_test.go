//go:build unix

package superagent_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

func lifeManager(t *testing.T, prepare string) *workspace.Manager {
	t.Helper()
	m, err := workspace.NewManager(workspace.Config{Dir: t.TempDir(), Runner: workspace.Unconfined{}, Prepare: prepare})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestCase22_StopEndsAStubbornChildAndFreesTheSlot(t *testing.T) {
	pidFile := filepath.Join(t.TempDir(), "pid")
	a := st.Start(t, superagent.Config{Slots: 1, Executor: lifeManager(t, "").Executor(func(ctx context.Context, w *workspace.Workspace, a ticket.Assignment) error {
		if a.Mandate.Request == "next" {
			return w.Host().Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Done."})
		}
		p, err := w.Start(ctx, workspace.Command{Args: []string{"sh", "-c", `trap '' TERM; sleep 600 & echo $! > "$0"; wait`, pidFile}, Stdout: &strings.Builder{}})
		if err != nil {
			return err
		}
		return p.Wait()
	})})
	a.Ask("a", "hang")
	var pid []byte
	a.Await("the child to start", func() bool { pid, _ = os.ReadFile(pidFile); return len(pid) > 0 })
	a.Ask("b", "next")
	a.Ask("a", "@tern stop")
	a.AwaitMessages("b", 1)
	state, err := exec.CommandContext(t.Context(), "ps", "-o", "stat=", "-p", strings.TrimSpace(string(pid))).Output()
	if _, absent := err.(*exec.ExitError); !absent && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z") { //nolint:errorlint // Output doesn't wrap it
		t.Errorf("the child lives on: %q, %v", state, err)
	}
}

func TestPrepareRunsOnceInADirectoryThatSurvivesRestarts(t *testing.T) {
	remote := t.TempDir()
	for _, args := range [][]string{{"init", "-b", "main"}, {"-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false", "commit", "--allow-empty", "-m", "First"}} {
		if out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", remote}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	mirror, err := workspace.NewMirror(workspace.MirrorConfig{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	a := st.Start(t, superagent.Config{
		Repositories: []superagent.Repository{{Name: "kiln", URL: remote}}, Mirror: mirror,
		Executor: lifeManager(t, "printf x >> prepared").Executor(func(ctx context.Context, w *workspace.Workspace, _ ticket.Assignment) error {
			marks, err := os.ReadFile(filepath.Join(w.Dir(), "prepared"))
			if err != nil {
				return err
			}
			return w.Host().Report(ctx, ticket.Report{Status: ticket.Question, Message: string(marks) + "?"})
		}),
	})
	a.Ask("a", "fix it")
	a.AwaitMessages("a", 1)
	a.Restart()
	a.Ask("a", "go on")
	for _, m := range a.AwaitMessages("a", 2) {
		lifeWant(t, "marks", m.Text, "x?")
	}
}
