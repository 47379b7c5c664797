package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/internal/process"
)

// scriptCopy is where the default branch's script runs from. It lies beside the
// branch's own, since scripts find the repository by their own path.
const scriptCopy = ".superagent/setup.running.sh"

// setUpRun is a set-up that is about to run, or running.
type setUpRun struct {
	recipe
	// seeded reports that the directory has a seed, and newSeed is the path of the
	// one to make of it, if any.
	seeded  bool
	newSeed string

	cancel context.CancelFunc
	done   chan struct{}
	// err is the host's own failure. It is set before done is closed.
	err error
}

// AwaitSetUp returns once the directory's set-up has ended, in success or not. Only
// a worker of [Manager.EagerExecutor] needs to call it.
func (w *Workspace) AwaitSetUp(ctx context.Context) error {
	run := w.setUpRun.Load()
	if run == nil {
		return nil
	}
	select {
	case <-run.done:
		return run.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// beginSetUp starts the set-up in the background, unless it has run. untouched
// reports that no model has had any of the ticket's directories.
func (w *Workspace) beginSetUp(ctx context.Context, untouched bool) error {
	if w.state.Prepared {
		w.setUpText = cmp.Or(w.state.SetUp, w.settings.Prepare) // an older release kept no SetUp
		return nil
	}
	r, err := w.chooseRecipe(ctx)
	if err != nil {
		return err
	}
	w.state.SetUp = r.String()
	w.setUpText = r.String()
	if w.state.SetUp == "" {
		w.state.Prepared = true
		return w.save()
	}
	key, err := w.seedKey(ctx, r)
	if err != nil {
		return err
	}
	if err := w.expectLeftovers(ctx, untouched); err != nil {
		return err
	}
	run := &setUpRun{recipe: r, done: make(chan struct{})}
	seed := w.manager.seedPath(w.checkout.Repository, key)
	if run.seeded, err = w.takeSeed(ctx, seed); err != nil {
		return err
	}
	if untouched && w.checkout.Trusted && !disk.Exists(seed) {
		run.newSeed = seed
	}
	ctx, run.cancel = context.WithCancel(ctx)
	w.setUpRun.Store(run)
	w.mu.Lock()
	go func() {
		defer close(run.done)
		defer w.mu.Unlock()
		defer run.cancel()
		run.err = w.runSetUp(ctx, run)
	}()
	return nil
}

// endSetUp cuts short one that still runs. The next Open starts it again.
func (w *Workspace) endSetUp() {
	if run := w.setUpRun.Load(); run != nil {
		run.cancel()
		<-run.done
	}
}

func (w *Workspace) runSetUp(ctx context.Context, run *setUpRun) error {
	var output process.Tail
	timeout := w.manager.config.PrepareTimeout
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	failure := w.follow(limited, run, &output)
	outcome := "ran"
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case failure != nil && limited.Err() != nil:
		outcome = fmt.Sprintf("was killed after %v", timeout)
	case failure != nil:
		outcome = fmt.Sprintf("failed (%v)", failure)
	case run.newSeed != "":
		w.warm(limited, run.recipe)
		if err := w.makeSeed(ctx, run.newSeed, run.recipe); err != nil && ctx.Err() == nil { // it only saves time
			w.manager.config.Logger.Warn("keep the build caches", "ticket", w.layout.Ticket, "error", err)
		}
	}
	if err := w.noteLeftovers(ctx); err != nil {
		return err
	}
	if failure != nil {
		notice := fmt.Sprintf("The set-up of your directory %s, so it may be incomplete.\n\n$ %s\n%s", outcome, run, output.Text())
		if err := w.host.Notify(ctx, notice); err != nil {
			return err
		}
		outcome += ": " + lastLines(output.Text())
	}
	name := "`" + source.Clip(run.String(), 100) + "`"
	if run.detected() {
		name += ", chosen by lock file for want of a `prepare`,"
	}
	w.tellOperator(ctx, "Set-up "+name+" "+outcome, failure != nil)
	w.state.Prepared = true
	return w.save()
}

// lastLines returns the end of a log, on one line.
func lastLines(log string) string {
	const most = 300
	line := strings.Join(strings.Fields(log), " ")
	return strings.ToValidUTF8(line[max(len(line)-most, 0):], "")
}

// tellOperator puts a sentence on the timeline. Only the default branch's set-up
// says whether the operator has a problem: any other branch may be broken.
func (w *Workspace) tellOperator(ctx context.Context, text string, failed bool) {
	entry := ticket.Entry{Role: ticket.RoleNote, Text: text}
	if w.checkout.Trusted {
		entry.Tool = "set-up"
		entry.State, _ = json.Marshal(!failed) // a bool always encodes
	}
	if err := w.host.Record(ctx, entry); err != nil {
		w.manager.config.Logger.Warn("record a note", "ticket", w.layout.Ticket, "note", text, "error", err)
	}
}

// follow runs a recipe. One project's failure doesn't keep the next from its install.
func (w *Workspace) follow(ctx context.Context, run *setUpRun, output io.Writer) (failure error) {
	execute := func(args ...string) error {
		return w.runToEnd(ctx, Command{Args: args, Stdout: output, Stderr: output})
	}
	if run.command != "" {
		return execute(shell, "-c", run.command)
	}
	if run.script != "" {
		text := strings.ReplaceAll(strings.TrimPrefix(run.script, "\uFEFF")+"\n", "\r\n", "\n")
		if err := w.inWork(func(root *os.Root) error { return disk.Put(root, scriptCopy, []byte(text)) }); err != nil {
			return err
		}
		defer w.removeScript()
		return execute(append(interpreter(text), scriptCopy)...)
	}
	for _, p := range run.projects {
		command := p.install
		if run.seeded {
			command = cmp.Or(p.seeded, p.install)
		}
		failure = cmp.Or(failure, execute(shell, "-c", p.in("{ "+command+"\n}")))
	}
	return failure
}

func (w *Workspace) removeScript() {
	_ = w.inWork(func(root *os.Root) error { // what stays counts as left over
		return cmp.Or(root.Remove(scriptCopy), root.Remove(path.Dir(scriptCopy)))
	})
}

// interpreter returns the start of the command line that runs a script.
func interpreter(script string) []string {
	line, _, _ := strings.Cut(script, "\n")
	line, named := strings.CutPrefix(line, "#!")
	if words := strings.Fields(line); named && len(words) > 0 {
		return words
	}
	return []string{shell}
}

// warm builds what every ticket would. Code that doesn't build is no failure of the set-up.
func (w *Workspace) warm(ctx context.Context, r recipe) {
	for _, p := range r.projects {
		if r.detected() && p.warm != "" {
			_ = w.runToEnd(ctx, Command{Args: []string{shell, "-c", p.in(p.warm)}})
		}
	}
}

// runToEnd leaves nothing of a command running.
func (w *Workspace) runToEnd(ctx context.Context, c Command) error {
	p, err := w.start(ctx, c, false)
	if err != nil {
		return err
	}
	defer p.Kill()
	return p.Wait()
}
