// Package git runs the git program, on either side of the trust boundary: the
// caller says where. It reads no configuration but the repository's.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/process"
)

// MaxOutput bounds what is read from one git command into memory.
const MaxOutput = 64 << 20

var (
	hashPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
	// badRef matches what git-check-ref-format refuses, and a leading dash.
	badRef = regexp.MustCompile(`^$|^[-/.]|[/.]$|//|/\.|\.\.|@\{|^@$|\.lock(/|$)|[\x00-\x20\x7f~^:?*\[\\]`)
	// hostVariables are what git on the host gets of the daemon's environment.
	hostVariables = strings.Fields(`PATH TMPDIR DEVELOPER_DIR GIT_EXEC_PATH GIT_SSL_CERT GIT_SSL_KEY GIT_PROXY_SSL_CAINFO GIT_HTTP_PROXY_AUTHMETHOD`)
)

// Client runs git. It is a value, and its With and Reading methods return changed copies.
type Client struct {
	// Exec runs a command to its end.
	Exec func(context.Context, process.Command) error
	// Redact hides secrets in git's complaints.
	Redact func(string) string

	env    []string
	config []Setting
	stdin  io.Reader
}

// Setting is one key of git's configuration.
type Setting struct{ Key, Value string }

// New returns a Client that asks nothing, and starts no hook, monitor or maintenance.
func New(exec func(context.Context, process.Command) error) Client {
	return Client{Exec: exec, Redact: func(s string) string { return s }}.WithEnv(
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0", "GIT_EDITOR=:", "GIT_SEQUENCE_EDITOR=:", "GIT_NO_REPLACE_OBJECTS=1", "LC_ALL=C",
	).
		With("core.hooksPath", "/dev/null").With("core.fsmonitor", "false").With("core.quotePath", "false").
		With("gc.auto", "0").With("maintenance.auto", "false")
}

// OnHost returns a Client that runs unconfined, and so only in a mirror.
func OnHost() Client {
	g := New(process.Run).WithEnv(process.Inherit(hostVariables, process.NetworkVariables)...)
	g = g.With("core.sharedRepository", "0644") // workers may be another user, whatever the umask
	if file := os.Getenv("SSL_CERT_FILE"); file != "" && os.Getenv("GIT_SSL_CAINFO") == "" {
		g = g.WithEnv("GIT_SSL_CAINFO=" + file) // trust what the daemon's own client trusts
	}
	return g
}

// WithEnv adds to the environment.
func (g Client) WithEnv(env ...string) Client {
	g.env = slices.Concat(g.env, env)
	return g
}

// With sets a configuration key, through the environment and so out of sight
// of other users.
func (g Client) With(key, value string) Client { return g.WithAll([]Setting{{key, value}}) }

// WithAll sets several keys.
func (g Client) WithAll(settings []Setting) Client {
	g.config = slices.Concat(g.config, settings)
	return g
}

// Reading sets the standard input.
func (g Client) Reading(stdin io.Reader) Client {
	g.stdin = stdin
	return g
}

// ReadingLines sets the standard input to lines.
func (g Client) ReadingLines(lines ...string) Client { return g.Reading(join(lines, "\n")) }

// Stream runs git with its output going to w. A non-zero exit is an [*Error].
func (g Client) Stream(ctx context.Context, w io.Writer, args ...string) error {
	env := append(slices.Clip(g.env), "GIT_CONFIG_COUNT="+strconv.Itoa(len(g.config)))
	for i, s := range g.config {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.Value))
	}
	stderr := process.Tail{Redact: g.Redact}
	err := g.Exec(ctx, process.Command{Args: append([]string{"git"}, args...), Env: env, Stdin: g.stdin, Stdout: w, Stderr: &stderr})
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return &Error{Command: args[0], Code: exit.ExitCode(), Text: stderr.Text()}
	}
	return fmt.Errorf("git %s: %w", args[0], err)
}

// RunLimited returns git's output, also when git fails. Past limit bytes, the
// error is [disk.ErrTooLarge].
func (g Client) RunLimited(ctx context.Context, limit int, args ...string) (string, error) {
	var out strings.Builder
	err := g.Stream(ctx, &disk.LimitedWriter{W: &out, Left: int64(limit)}, args...)
	return out.String(), err
}

// Run returns git's output without its last newline, also when git fails.
func (g Client) Run(ctx context.Context, args ...string) (string, error) {
	out, err := g.RunLimited(ctx, MaxOutput, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// Do runs git for its effect.
func (g Client) Do(ctx context.Context, args ...string) error { return g.Stream(ctx, nil, args...) }

// Ask runs a command whose exit status 1 means "no".
func (g Client) Ask(ctx context.Context, args ...string) (out string, yes bool, err error) {
	out, err = g.Run(ctx, args...)
	if e, ok := errors.AsType[*Error](err); ok && e.Code == 1 {
		return out, false, nil
	}
	return out, err == nil, err
}

// Error is git's own account of a failure.
type Error struct {
	Command, Text string
	Code          int
}

func (e *Error) Error() string {
	if e.Text == "" {
		return fmt.Sprintf("git %s: exit status %d", e.Command, e.Code)
	}
	return fmt.Sprintf("git %s: %s", e.Command, e.Text)
}

// Failed reports whether err holds an [*Error].
func Failed(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// Annotate names the operation and its subject in *err, unless that is a
// Refusal, whose text is for the model.
func Annotate(err *error, operation, subject string) {
	if _, refused := errors.AsType[ticket.Refusal](*err); *err != nil && !refused {
		*err = fmt.Errorf("%s %s: %w", operation, subject, *err)
	}
}

// IsHash reports whether s is an object's full hash.
func IsHash(s string) bool { return hashPattern.MatchString(s) }

// CheckHashes returns an error unless each is a full hash.
func CheckHashes(hashes ...string) error {
	for _, h := range hashes {
		if !IsHash(h) {
			return source.Permanent(fmt.Errorf("%q is not a full commit hash", source.Clip(h, 80)), "")
		}
	}
	return nil
}

// CheckRefs returns an error unless each can name a ref.
func CheckRefs(names ...string) error {
	for _, name := range names {
		if badRef.MatchString(name) {
			return source.Permanent(fmt.Errorf("%q is not a valid name in git", source.Clip(name, 80)), "")
		}
	}
	return nil
}

// PlainIdentity removes what would break out of a "Name <address>" line.
func PlainIdentity(id ticket.Identity) ticket.Identity {
	clean := func(s string) string {
		return strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r <= ' ' || r == '<' || r == '>' }), " ")
	}
	return ticket.Identity{Name: clean(id.Name), Email: clean(id.Email)}
}

// SplitZ splits the output of a -z option.
func SplitZ(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// JoinZ returns the input of a -z option.
func JoinZ(names []string) io.Reader { return join(names, "\x00") }

func join(items []string, end string) io.Reader {
	var b strings.Builder
	for _, item := range items {
		b.WriteString(item + end)
	}
	return strings.NewReader(b.String())
}
