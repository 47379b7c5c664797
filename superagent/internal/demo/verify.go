package demo

import (
	"context"
	"os"
	"os/exec"
	"time"
)

// verify runs the test as the default branch has it, so that weakening the test
// doesn't pass for a fix.
const verify = `git clone -q "$1" . && git checkout -q --detach "$2" && git checkout -q origin/HEAD -- test.sh && sh test.sh`

// test runs the repository's test on a commit, and returns what it printed.
func (s *Stage) test(ctx context.Context, commit string) (string, error) {
	dir, err := os.MkdirTemp(s.dir, "verify-")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", verify, "sh", s.repo.CloneURL(), commit)
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	return string(output), err
}
