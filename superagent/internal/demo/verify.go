package demo

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	// pack writes a commit's files and then the default branch's test, so that
	// weakening the test doesn't pass for a fix. It runs none of them.
	pack = `git clone -q --bare "$1" . && git archive "$2" && git archive HEAD test.sh`
	// verify keeps only the start of the output, and the test's own status.
	verify = `tar -xif - && { sh test.sh >"$TMPDIR/out" 2>&1 </dev/null; status=$?; head -c 4096 "$TMPDIR/out"; exit $status; }`
)

// test runs the repository's test on a commit, and returns what it printed. A
// model wrote that code, so it runs where the worker's commands do.
func (s *Stage) test(ctx context.Context, commit string) (string, error) {
	dir, err := os.MkdirTemp(s.dir, "pack-")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", pack, "sh", s.repo.CloneURL(), commit)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "GIT_CONFIG_NOSYSTEM=1"}
	files, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("clone the pull request: %w", err)
	}
	manager, err := workspace.NewManager(workspace.Config{Dir: filepath.Join(s.dir, "verify"), Runner: s.runner})
	if err != nil {
		return "", err
	}
	w, err := manager.Open(ctx, ticket.Assignment{Ticket: commit}, nil)
	if err != nil {
		return "", err
	}
	defer w.Close()
	var output strings.Builder
	p, err := w.Start(ctx, workspace.Command{Args: []string{"sh", "-c", verify}, Stdin: bytes.NewReader(files), Stdout: &output, Stderr: &output})
	if err == nil {
		err = p.Wait()
	}
	return output.String(), err
}
