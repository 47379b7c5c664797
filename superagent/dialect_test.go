package superagent_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/superagent/superagent/superagent"
	st "github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestAPlainRemoteIsGuardedInEveryDialect(t *testing.T) {
	remote := t.TempDir()
	first := exec.CommandContext(t.Context(), "sh", "-c", "git init -b main && git -c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit --allow-empty -m First")
	first.Dir = remote
	if out, err := first.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	mirror, err := workspace.NewMirror(workspace.MirrorConfig{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	attempts := []struct{ path, message, refusal string }{
		{".gitea/workflows/ci.yml", "Build it", "CI configuration"},
		{".gitlab-ci.yml", "Build it", "CI configuration"},
		{"heat", "Reopens #11", "#11"},
		{"heat", "Closes !12", "!12"},
		{"heat", "Implements issue #13", "#13"},
		{"heat", "Heat it\n\n/merge", "/merge"},
		{"heat", "Heat it, as #14 asks", ""},
	}
	const commit = `git reset -q --hard origin/main && mkdir -p "$(dirname "$0")" && echo x > "$0" && git add . && git commit -qm "$1"`
	work := func(ctx context.Context, w *workspace.Workspace, _ ticket.Assignment) error {
		for _, try := range attempts {
			var out strings.Builder
			p, err := w.Start(ctx, workspace.Command{Args: []string{"sh", "-c", commit, try.path, try.message}, Stdout: &out})
			if err != nil {
				return err
			}
			if err := p.Wait(); err != nil {
				return fmt.Errorf("%w: %s", err, &out)
			}
			err = w.Host().Report(ctx, ticket.Report{Status: ticket.Ready, Message: "Done.", Title: "Heat it"})
			refusal, _ := errors.AsType[ticket.Refusal](err)
			if (err == nil) != (try.refusal == "") || !strings.Contains(string(refusal), try.refusal) {
				t.Errorf("%s with the message %q: %v", try.path, try.message, err)
			}
		}
		return nil
	}
	a := st.Start(t, superagent.Config{
		Repositories: []superagent.Repository{{Name: "kiln", URL: remote}}, Mirror: mirror, Executor: lifeManager(t, "").Executor(work),
	})
	a.Ask("a", "fix it")
	a.AwaitMessages("a", 1)
	pushed, err := exec.CommandContext(t.Context(), "git", "-C", remote, "log", "--all", "--not", "main", "--format=%B").Output()
	if err != nil || strings.TrimSpace(string(pushed)) != "Heat it, as #14 asks" {
		t.Errorf("the remote has %q, %v", pushed, err)
	}
}
