package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	maxCommand = 100 << 10 // below the kernel's limit on one argument
	// A call waits for its command this many seconds.
	defaultTimeout = 120
	maxTimeout     = 600
	// pollEvery is how often a wait asks the host for Inputs.
	pollEvery = 500 * time.Millisecond
	// launcher runs its argument with bash, which models write for, or else sh.
	launcher = `if command -v bash >/dev/null 2>&1; then exec bash -c "$1"; fi; exec sh -c "$1"`
)

// shell is the tools that run one session's commands.
type shell struct {
	session *session
	ws      *workspace.Workspace
	jobs    *jobs
}

type shellArguments struct {
	Command    commandLine `json:"command"`
	Timeout    float64     `json:"timeout,omitempty" jsonschema:"seconds until it becomes a job: 120 if left out, at most 600"`
	Background bool        `json:"background,omitempty" jsonschema:"make it a job at once, as for a server"`
}

// commandLine also takes the form ["bash", "-lc", line], which some models were
// trained on.
type commandLine string

func (c *commandLine) UnmarshalJSON(data []byte) error {
	var words []string
	if json.Unmarshal(data, &words) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	if len(words) != 3 || !slices.Contains([]string{"bash", "sh"}, path.Base(words[0])) || !slices.Contains([]string{"-c", "-lc"}, words[1]) {
		return errors.New("command is one string, not a list")
	}
	*c = commandLine(words[2])
	return nil
}

type jobArguments struct {
	Job int `json:"job" jsonschema:"the job's number"`
}

type waitArguments struct {
	Job     int     `json:"job" jsonschema:"the job's number"`
	Seconds float64 `json:"seconds,omitempty" jsonschema:"the longest wait: 120 if left out, at most 600"`
}

func (sh shell) tools() []ticket.Tool {
	return []ticket.Tool{
		ticket.NewTool("shell", "Run a command in a new shell at the top of your directory, with no input, and wait for it. "+
			"The middle of long output is left out. A job goes on running, and wakes you when it ends.", sh.run),
		ticket.NewTool("job_output", "Show a job's state and its new output.",
			func(_ context.Context, a jobArguments) (string, error) {
				return sh.attend(a.Job, func(*job) error { return nil })
			}),
		ticket.NewTool("job_wait", "Wait until a job ends or a message arrives, then show its new output.",
			func(ctx context.Context, a waitArguments) (string, error) {
				return sh.attend(a.Job, func(j *job) error {
					err := sh.wait(ctx, j, timeout(a.Seconds), 0)
					sh.session.outcome.unfinished = !j.ended()
					return err
				})
			}),
		ticket.NewTool("job_kill", "End a job and everything that it started.",
			func(_ context.Context, a jobArguments) (string, error) {
				return sh.attend(a.Job, func(j *job) error { j.kill(); return nil })
			}),
	}
}

func timeout(seconds float64) time.Duration {
	if seconds <= 0 {
		seconds = defaultTimeout
	}
	return time.Duration(min(seconds, maxTimeout) * float64(time.Second))
}

func (sh shell) run(ctx context.Context, a shellArguments) (string, error) {
	command := string(a.Command)
	switch {
	case strings.TrimSpace(command) == "":
		return "", ticket.Refuse("The command is empty.")
	case len(command) > maxCommand:
		return "", ticket.Refuse("The command is over %d KiB. Put it in a file with write_file, and run that.", maxCommand>>10)
	case a.Background && sh.jobs.full():
		return "", ticket.Refusal("It was not started: " + sh.noRoom())
	}
	j := &job{command: source.Clip(strings.Join(strings.Fields(command), " "), 120), out: &output{limit: sh.session.outputLimit()}}
	var err error
	j.process, err = sh.ws.Start(ctx, workspace.Command{Args: []string{"sh", "-c", launcher, "sh", command}, Stdout: j.out, Stderr: j.out})
	if err != nil {
		return "", cmp.Or(ctx.Err(), ticket.Refuse("The command did not start: %v", err))
	}
	if a.Background {
		sh.jobs.add(j)
		return fmt.Sprintf("[started as job %d]", j.id), nil
	}

	limit := timeout(a.Timeout)
	patience := sh.session.cfg.Background
	if sh.jobs.full() { // a message is no reason to kill it
		patience = limit
	}
	if err := sh.wait(ctx, j, limit, patience); err != nil {
		return "", err
	}
	if j.ended() {
		return withOutput(j.out.text(true), j.status()), nil
	}
	sh.session.outcome.unfinished = true
	if sh.jobs.full() {
		j.kill()
		return withOutput(j.out.text(true), "killed at its timeout: "+sh.noRoom()), nil
	}
	sh.jobs.add(j)
	return withOutput(j.out.text(true), fmt.Sprintf("still running, as job %d. You will be told when it ends", j.id)), nil
}

func (sh shell) noRoom() string {
	return "no more jobs may run. Wait for or kill one of these:\n" + strings.Join(sh.jobs.running(), "\n")
}

func withOutput(text, status string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + "[" + status + "]"
}

// attend does something with a job, then returns its new output and its state.
func (sh shell) attend(id int, do func(*job) error) (string, error) {
	j := sh.jobs.find(id)
	if j == nil {
		running := cmp.Or(strings.Join(sh.jobs.running(), "; "), "none")
		return "", ticket.Refuse("There is no job %d. It may have ended with an earlier turn or a restart. Running now: %s", id, running)
	}
	if err := do(j); err != nil {
		return "", err
	}
	status := "is still running"
	if j.ended() {
		j.told = true
		status = "ended: " + j.status()
	}
	return withOutput(j.out.text(true), fmt.Sprintf("job %d %s", id, status)), nil
}

// wait blocks until a command ends or limit has passed. Once patience has
// passed, a person's message also ends it.
func (sh shell) wait(ctx context.Context, j *job, limit, patience time.Duration) error {
	deadline := time.After(limit)
	look := time.After(patience)
	for {
		select {
		case <-j.process.Done():
			return ctx.Err()
		case <-deadline:
			return nil
		case <-look:
			if err := sh.session.poll(ctx); err != nil || sh.session.unseen(fromPerson) {
				return err
			}
			look = time.After(pollEvery)
		}
	}
}
