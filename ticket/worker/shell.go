package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	maxCommand   = 100 << 10 // below the kernel's limit on one argument
	keptJobs     = 8         // ended jobs whose output can still be read
	noticeOutput = 4 << 10
	defaultWait  = 60
	maxWait      = 600
	// pollEvery is how often a wait asks the host for Inputs.
	pollEvery = 500 * time.Millisecond
	// launcher runs its argument with bash, which models write for, or else sh.
	launcher = `if command -v bash >/dev/null 2>&1; then exec bash -c "$1"; fi; exec sh -c "$1"`
)

// shell runs one session's commands, and keeps those that outlast their call.
type shell struct {
	session *session
	ws      *workspace.Workspace
	// ctx is the life of the jobs, which is longer than that of any call.
	ctx      context.Context
	cancel   context.CancelFunc
	watchers sync.WaitGroup

	mu   sync.Mutex
	jobs []*job
	last int
}

type job struct {
	id      int
	command string
	process *workspace.Process
	out     *output

	// These are guarded by shell.mu.
	attended  bool // a tool is looking at it, and will see its end
	collected bool // a tool has told the model of its end
	settled   bool // it has ended, and the model has been or will be told
}

func newShell(ctx context.Context, s *session, ws *workspace.Workspace) *shell {
	ctx, cancel := context.WithCancel(ctx)
	return &shell{session: s, ws: ws, ctx: ctx, cancel: cancel}
}

// close kills the jobs, without notices, and waits until they are gone.
func (sh *shell) close() {
	sh.cancel()
	sh.watchers.Wait()
}

type shellArguments struct {
	Command string `json:"command" jsonschema:"the command line"`
}

type jobArguments struct {
	Job int `json:"job" jsonschema:"the job's number"`
}

type waitArguments struct {
	Job     int `json:"job" jsonschema:"the job's number"`
	Seconds int `json:"seconds,omitempty" jsonschema:"the longest wait: 60 if left out, at most 600"`
}

func (sh *shell) tools() []ticket.Tool {
	return []ticket.Tool{
		ticket.NewTool("shell", "Run a command in a new shell at the top of your directory, with no input. "+
			"The middle of long output is left out. A slow command continues as a job by itself, so don't use &.", sh.run),
		ticket.NewTool("job_output", "Show a job's state and its new output.",
			func(_ context.Context, a jobArguments) (string, error) {
				return sh.attend(a.Job, func(*job) error { return nil })
			}),
		ticket.NewTool("job_wait", "Wait until a job ends or a message arrives, then show its new output.",
			func(ctx context.Context, a waitArguments) (string, error) {
				seconds := min(cmp.Or(max(a.Seconds, 0), defaultWait), maxWait)
				return sh.attend(a.Job, func(j *job) error { return sh.wait(ctx, j, time.Duration(seconds)*time.Second) })
			}),
		ticket.NewTool("job_kill", "End a job and everything that it started.",
			func(_ context.Context, a jobArguments) (string, error) {
				return sh.attend(a.Job, func(j *job) error { j.kill(); return nil })
			}),
	}
}

func (sh *shell) run(ctx context.Context, a shellArguments) (string, error) {
	switch {
	case strings.TrimSpace(a.Command) == "":
		return "", ticket.Refuse("The command is empty.")
	case len(a.Command) > maxCommand:
		return "", ticket.Refuse("The command is over %d KiB. Put it in a file with write_file, and run that.", maxCommand>>10)
	}
	j := &job{command: source.Clip(strings.Join(strings.Fields(a.Command), " "), 120), out: &output{limit: sh.session.outputLimit()}}
	var err error
	j.process, err = sh.ws.Start(sh.ctx, workspace.Command{Args: []string{"sh", "-c", launcher, "sh", a.Command}, Stdout: j.out, Stderr: j.out})
	if err != nil {
		return "", cmp.Or(ctx.Err(), ticket.Refuse("The command did not start: %v", err))
	}
	select {
	case <-j.process.Done():
		status := j.status()
		return withOutput(j.out.text(true), status), ctx.Err()
	case <-time.After(sh.session.cfg.Background):
	}
	if running := sh.running(); len(running) >= sh.session.cfg.MaxJobs {
		j.kill()
		return withOutput(j.out.text(true), "killed: it is slow, and no more jobs may run. Wait for or kill one of these:\n"+strings.Join(running, "\n")), nil
	}
	text := j.out.text(true)
	sh.adopt(j)
	return withOutput(text, fmt.Sprintf("still running, as job %d. You will be told when it ends", j.id)), nil
}

func withOutput(text, status string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + "[" + status + "]"
}

// adopt makes a running command a job, and forgets the oldest ended ones.
func (sh *shell) adopt(j *job) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	excess := len(sh.jobs) - sh.session.cfg.MaxJobs - keptJobs
	sh.jobs = slices.DeleteFunc(sh.jobs, func(old *job) bool {
		if !old.settled || excess < 0 {
			return false
		}
		excess--
		return true
	})
	sh.last++
	j.id = sh.last
	sh.jobs = append(sh.jobs, j)
	sh.watchers.Go(func() { sh.watch(j) })
}

// watch tells the host of a job's end, unless a tool tells the model. The job
// counts as running until then, so that a turn can't end between the two.
func (sh *shell) watch(j *job) {
	status := j.status()
	sh.mu.Lock()
	silent := j.attended || j.collected
	sh.mu.Unlock()
	if !silent && sh.ctx.Err() == nil {
		text := fmt.Sprintf("Job %d (%q) ended: %s.", j.id, j.command, status)
		if out := j.out.text(false); strings.TrimSpace(out) != "" {
			text += " Its output:\n" + source.Quote(shorten(out, noticeOutput))
		}
		if err := sh.session.host.Notify(sh.ctx, text); err != nil && sh.ctx.Err() == nil {
			sh.session.log.WarnContext(sh.ctx, "the end of a job was not announced", "job", j.id, "error", err)
		}
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	j.settled = true
}

// attend does something with a job, then returns its new output and its state.
func (sh *shell) attend(id int, do func(*job) error) (string, error) {
	sh.mu.Lock()
	i := slices.IndexFunc(sh.jobs, func(j *job) bool { return j.id == id })
	if i < 0 {
		sh.mu.Unlock()
		return "", ticket.Refuse("There is no job %d. It may have ended with an earlier turn or a restart. Running now: %s", id, cmp.Or(strings.Join(sh.running(), "; "), "none"))
	}
	j := sh.jobs[i]
	j.attended = true
	sh.mu.Unlock()

	err := do(j)

	sh.mu.Lock()
	defer sh.mu.Unlock()
	j.attended = false
	status := "is still running"
	select {
	case <-j.process.Done():
		j.collected, status = true, "ended: "+j.status()
	default:
	}
	return withOutput(j.out.text(true), fmt.Sprintf("job %d %s", id, status)), err
}

// wait blocks until the job ends, the time is up or an Input arrives.
func (sh *shell) wait(ctx context.Context, j *job, limit time.Duration) error {
	timeout, tick := time.After(limit), time.Tick(pollEvery)
	for {
		select {
		case <-j.process.Done():
			return ctx.Err()
		case <-timeout:
			return nil
		case <-tick:
			if arrived, err := sh.session.poll(ctx); arrived || err != nil {
				return err
			}
		}
	}
}

// running describes the jobs whose end the model is still owed.
func (sh *shell) running() []string {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	var lines []string
	for _, j := range sh.jobs {
		if !j.settled && !j.collected {
			lines = append(lines, fmt.Sprintf("job %d: %s", j.id, j.command))
		}
	}
	return lines
}

// status waits for the command, and says how it ended.
func (j *job) status() string {
	if err := j.process.Wait(); err != nil {
		return err.Error()
	}
	return "exit status 0"
}

func (j *job) kill() {
	j.process.Kill()
	<-j.process.Done()
}
