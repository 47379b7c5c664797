package forgetest

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/superagent/superagent/ticket"
)

// Clone is a working copy that reaches its repository as the host would.
type Clone struct {
	t      testing.TB
	dir    string
	remote ticket.Remote
}

// NewClone clones a remote into a folder that ends with the test.
func NewClone(t testing.TB, remote ticket.Remote) *Clone {
	t.Helper()
	c := &Clone{t: t, dir: t.TempDir(), remote: remote}
	c.Git("clone", "--quiet", remote.URL, ".")
	return c
}

// Try runs git, and returns what it printed.
func (c *Clone) Try(args ...string) (string, error) {
	cmd := exec.CommandContext(c.t.Context(), "git", args...)
	cmd.Dir = c.dir
	credential := base64.StdEncoding.EncodeToString([]byte(c.remote.User + ":" + c.remote.Token))
	cmd.Env = append(os.Environ(),
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+credential,
		"GIT_CONFIG_KEY_1=user.name", "GIT_CONFIG_VALUE_1="+c.remote.Agent.Name,
		"GIT_CONFIG_KEY_2=user.email", "GIT_CONFIG_VALUE_2="+c.remote.Agent.Email)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// Git is Try, and fails the test with any error.
func (c *Clone) Git(args ...string) string {
	c.t.Helper()
	out, err := c.Try(args...)
	if err != nil {
		c.t.Fatal(err)
	}
	return out
}

// Commit commits one file, and returns the commit.
func (c *Clone) Commit(path, content string) string {
	c.t.Helper()
	file := filepath.Join(c.dir, path)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		c.t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
		c.t.Fatal(err)
	}
	c.Git("add", ".")
	c.Git("commit", "--quiet", "--message", "Write "+path)
	return c.Git("rev-parse", "HEAD")
}

// Propose pushes the default branch's head as a new base, and one more commit,
// which adds three lines in the file path, as a new branch.
func (c *Clone) Propose(path string) (base, branch, head string) {
	c.t.Helper()
	base, branch = "forgetest/"+word(), "forgetest/"+word()
	c.Git("checkout", "--quiet", "--detach", "origin/"+c.remote.Default)
	head = c.Commit(path, "one\ntwo\nthree\n")
	c.Git("push", "--quiet", "origin", "HEAD~:refs/heads/"+base, "HEAD:refs/heads/"+branch)
	return base, branch, head
}
