package worker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	keptJobs     = 8 // ended jobs whose output can still be read
	noticeOutput = 4 << 10
	// together is how long after one job the others may end, and share its wake.
	together = 2 * time.Second
)

// job is a command that may outlast the call that started it.
type job struct {
	id      int
	command string
	process *workspace.Process
	out     *output
	// told reports that the model has its end.
	told bool
}

func (j *job) String() string { return fmt.Sprintf("job %d: %s", j.id, j.command) }

func (j *job) ended() bool {
	select {
	case <-j.process.Done():
		return true
	default:
		return false
	}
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

// jobs are those of one session. One goroutine at a time may use them.
type jobs struct {
	limit int
	all   []*job
	last  int
	// ends holds a token once any of them has ended.
	ends chan struct{}
}

func newJobs(limit int) *jobs { return &jobs{limit: limit, ends: make(chan struct{}, 1)} }

// add numbers a running command, and forgets the oldest job that is done with.
func (js *jobs) add(j *job) {
	oldest := slices.IndexFunc(js.all, func(old *job) bool { return old.told })
	if oldest >= 0 && len(js.all) >= js.limit+keptJobs {
		js.all = slices.Delete(js.all, oldest, oldest+1)
	}
	js.last++
	j.id = js.last
	js.all = append(js.all, j)
	go func() {
		<-j.process.Done()
		select {
		case js.ends <- struct{}{}:
		default:
		}
	}()
}

func (js *jobs) find(id int) *job {
	i := slices.IndexFunc(js.all, func(j *job) bool { return j.id == id })
	if i < 0 {
		return nil
	}
	return js.all[i]
}

// running describes the jobs that have not ended.
func (js *jobs) running() []string {
	var lines []string
	for _, j := range js.all {
		if !j.ended() {
			lines = append(lines, j.String())
		}
	}
	return lines
}

func (js *jobs) full() bool { return len(js.running()) >= js.limit }

// outstanding reports whether the model is still owed the end of any job.
func (js *jobs) outstanding() bool {
	return slices.ContainsFunc(js.all, func(j *job) bool { return !j.told })
}

// untold returns the jobs that have ended without the model knowing.
func (js *jobs) untold() []*job {
	return slices.DeleteFunc(slices.Clone(js.all), func(j *job) bool { return j.told || !j.ended() })
}

// tell gives send one text about the untold jobs, if there are any.
func (js *jobs) tell(send func(text string) error) error {
	ended := js.untold()
	if len(ended) == 0 {
		return nil
	}
	var texts []string
	for _, j := range ended {
		text := fmt.Sprintf("Job %d (%q) ended: %s.", j.id, j.command, j.status())
		if out := source.Visible(j.out.text(false)); strings.TrimSpace(out) != "" {
			text += " Its output:\n" + source.Quote(shorten(out, noticeOutput))
		}
		texts = append(texts, text)
	}
	if err := send(strings.Join(texts, "\n\n")); err != nil {
		return err
	}
	for _, j := range ended {
		j.told = true
	}
	return nil
}

// awaitEnds blocks until there is an untold job, and those that end together
// with it have done so. It reports false if ctx ends first.
func (js *jobs) awaitEnds(ctx context.Context) bool {
	var late <-chan time.Time
	for {
		if len(js.untold()) > 0 {
			if len(js.running()) == 0 {
				return true
			}
			if late == nil {
				late = time.After(together)
			}
		}
		select {
		case <-js.ends:
		case <-late:
			return true
		case <-ctx.Done():
			return false
		}
	}
}
