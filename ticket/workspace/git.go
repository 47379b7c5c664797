package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/internal/suffix"
)

const (
	// DefaultMaxBundle is the default limit on a bundle's size, in bytes.
	DefaultMaxBundle = 100 << 20
	// maxOutput bounds what is read from one git command into memory.
	maxOutput = 64 << 20
	// maxComplaint is how much of the end of a failed command's output is kept.
	maxComplaint = 4 << 10
)

var (
	errTooLarge = errors.New("too much output")
	hashPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
	// badRef matches what git-check-ref-format refuses, and a leading dash.
	badRef = regexp.MustCompile(`^$|^[-/.]|[/.]$|//|/\.|\.\.|@\{|^@$|\.lock(/|$)|[\x00-\x20\x7f~^:?*\[\\]`)
)

// git runs git somewhere: in a mirror, or through a Runner. It is a value, and
// its methods return changed copies.
type git struct {
	// exec runs a command to its end.
	exec   func(context.Context, Command) error
	redact func(string) string
	env    []string
	config [][2]string
	stdin  io.Reader
}

// quietGit returns a git that reads no configuration but the repository's, asks
// nothing, and starts no hook, monitor or maintenance.
func quietGit(exec func(context.Context, Command) error, redact func(string) string) git {
	return git{exec: exec, redact: redact}.withEnv(
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=:", "GIT_SEQUENCE_EDITOR=:", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C",
	).
		with("core.hooksPath", "/dev/null").with("core.fsmonitor", "false").with("core.quotePath", "false").
		with("gc.auto", "0").with("maintenance.auto", "false")
}

func (g git) withEnv(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

// with sets a configuration key, through the environment and so out of sight
// of other users.
func (g git) with(key, value string) git {
	g.config = append(slices.Clip(g.config), [2]string{key, value})
	return g
}

func (g git) reading(stdin io.Reader) git {
	g.stdin = stdin
	return g
}

func (g git) readingLines(lines ...string) git {
	var b bytes.Buffer
	for _, line := range lines {
		b.WriteString(line + "\n")
	}
	return g.reading(&b)
}

// stream runs git with its output going to w. A non-zero exit is a *gitError.
func (g git) stream(ctx context.Context, w io.Writer, args ...string) error {
	env := append(slices.Clip(g.env), "GIT_CONFIG_COUNT="+strconv.Itoa(len(g.config)))
	for i, kv := range g.config {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, kv[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, kv[1]))
	}
	var stderr tail
	err := g.exec(ctx, Command{Args: append([]string{"git"}, args...), Env: env, Stdin: g.stdin, Stdout: w, Stderr: &stderr})
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return &gitError{command: args[0], code: exit.ExitCode(), text: stderr.text(g.redact)}
	}
	return fmt.Errorf("git %s: %w", args[0], err)
}

// run returns git's output without its last newline, also when git fails.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.stream(ctx, &capped{w: &out, left: maxOutput}, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func (g git) do(ctx context.Context, args ...string) error { return g.stream(ctx, nil, args...) }

// ask runs a command whose exit status 1 means "no".
func (g git) ask(ctx context.Context, args ...string) (out string, yes bool, err error) {
	out, err = g.run(ctx, args...)
	if e, ok := errors.AsType[*gitError](err); ok && e.code == 1 {
		return out, false, nil
	}
	return out, err == nil, err
}

func (g git) ancestor(ctx context.Context, commit, head string) (bool, error) {
	if commit == head {
		return true, nil
	}
	_, yes, err := g.ask(ctx, "merge-base", "--is-ancestor", commit, head)
	return yes, err
}

// gitError is git's own account of a failure.
type gitError struct {
	command string
	code    int
	text    string
}

func (e *gitError) Error() string {
	if e.text == "" {
		return fmt.Sprintf("git %s: exit status %d", e.command, e.code)
	}
	return fmt.Sprintf("git %s: %s", e.command, e.text)
}

func isGitError(err error) bool {
	_, ok := errors.AsType[*gitError](err)
	return ok
}

// checkVersion refuses a git without merge-tree --write-tree.
func checkVersion(output string, err error) error {
	const fix = "Install git 2.38 or newer, and put it on PATH."
	if err != nil {
		return source.Permanent(fmt.Errorf("run git: %w", err), fix)
	}
	var major, minor int
	if _, err := fmt.Sscanf(output, "git version %d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 38 {
		return source.Permanent(fmt.Errorf("%q is too old", strings.TrimSpace(output)), fix)
	}
	return nil
}

func checkHashes(hashes ...string) error {
	for _, h := range hashes {
		if !hashPattern.MatchString(h) {
			return source.Permanent(fmt.Errorf("%q is not a full commit hash", source.Clip(h, 80)), "")
		}
	}
	return nil
}

func checkRefs(names ...string) error {
	for _, name := range names {
		if badRef.MatchString(name) {
			return source.Permanent(fmt.Errorf("%q is not a valid name in git", source.Clip(name, 80)), "")
		}
	}
	return nil
}

// splitZ splits the output of a -z option.
func splitZ(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// capped passes on left bytes, then fails with errTooLarge.
type capped struct {
	w    io.Writer
	left int64
}

func (c *capped) Write(p []byte) (int, error) {
	n, err := c.w.Write(p[:min(int64(len(p)), c.left)])
	c.left -= int64(n)
	if err == nil && n < len(p) {
		err = errTooLarge
	}
	return n, err
}

// tail keeps the end of what is written to it.
type tail struct{ suffix.Buffer }

// text redacts more than it returns, so that the cut can't expose half a secret.
func (t *tail) text(redact func(string) string) string {
	s := redact(source.Visible(t.String()))
	if extra := len(s) - maxComplaint; extra > 0 {
		s = "…" + s[extra:]
	}
	return strings.TrimSpace(strings.ToValidUTF8(s, ""))
}

func verbatim(s string) string { return s }
