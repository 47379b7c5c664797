package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/superagent/panel"
	"github.com/superagent/superagent/ticket"
)

// smallDisk gives the state directory a file system of its own, which only the
// World's commands have. It returns the path at which the test finds that.
func smallDisk(t *testing.T, w *e2e.World, size string) string {
	if runtime.GOOS != "linux" {
		t.Skip("it needs a mount namespace")
	}
	state := filepath.Join(w.Dir, "state")
	create, enter := []string{"--mount"}, []string{"--mount"}
	if os.Geteuid() != 0 {
		create = append(create, "--map-root-user")
		enter = append(enter, "--user", "--preserve-credentials")
	}
	const mount = `mkdir "$0" && mount -t tmpfs -o "size=$1,mode=700" small "$0" && echo mounted && exec sleep 3600`
	holder := e2e.Start(t, exec.Command("unshare", append(create, "sh", "-c", mount, state, size)...))
	holder.AwaitOutput("mounted")
	w.Wrapper = append([]string{"nsenter", "--target", strconv.Itoa(holder.PID())}, enter...)
	w.Wrapper = append(w.Wrapper, "sh", "-c", `cd "$0" && exec "$@"`, w.Dir)
	return fmt.Sprintf("/proc/%d/root%s", holder.PID(), state)
}

func TestCase75And76_ASmallDisk(t *testing.T) {
	t.Parallel()
	hog := llmtest.Sequence(llmtest.Shell("yes >log"), llmtest.Report("ready", "Logged."))
	ask := llmtest.Sequence(llmtest.Report("question", "How hot?"))
	build := llmtest.Sequence(
		llmtest.Shell("head -c 20000000 /dev/zero >~/build"), llmtest.Report("ready", "Built."),
		llmtest.Shell("git log -1 --format='at %H'"), llmtest.Report("ready", "Resumed."),
	)
	w := e2e.New(t, e2e.Options{Script: llmtest.Roles(e2e.Router(), func(r llmtest.Request) llmtest.Reply {
		switch {
		case r.Contains("log it all"):
			return hog(r)
		case r.Contains("build it"):
			return build(r)
		}
		return ask(r)
	})})
	state := smallDisk(t, w, "64m")
	w.Configure(`workers: {prepare: "test -e /nowhere || { echo no such package; exit 1; }"}`)
	daemon := w.Run()
	ids := func() (ids []string) {
		for _, k := range ticketsOf(t, w) {
			ids = append(ids, k.ID)
		}
		return ids
	}

	logs, _ := w.Ask("@tern log it all")
	said := w.AwaitComments(logs, 1)[0].Body()
	blocked := ticketsOf(t, w)[0]
	holdsAll(t, said, "Ticket "+blocked.ID, "nearly full")
	holdsAll(t, string(blocked.Stage), string(ticket.StageBlocked))

	// Another goes on. Its space comes back when it ends, and it can still resume.
	builds, _ := w.Ask("@tern build it")
	holdsAll(t, w.AwaitComments(builds, 1)[0].Body(), "Built")
	built := ids()[0]
	e2e.Await(t, "its directory to go", func() bool { _, err := os.Stat(filepath.Join(state, "tickets", built)); return err != nil })
	says(t, w, "answer "+built+" again", 0)
	holdsAll(t, w.AwaitComments(builds, 2)[1].Body(), "Resumed")
	if !w.ModelSaw("made anew") || !w.ModelSaw("no such package") {
		t.Error("the worker was not told of its new directory, or of the set-up")
	}
	out, _ := w.Exec("status")
	holdsAll(t, out, "set-up of acme/kiln", "no such package", blocked.ID)
	e2e.Await(t, "its directory to go again", func() bool { _, err := os.Stat(filepath.Join(state, "tickets", built)); return err != nil })

	// Something else takes all that is left, while the daemon is down and again while it runs.
	filler := filepath.Join(state, "filler")
	fill := func() { _ = exec.Command("sh", "-c", `cat /dev/zero >>"$0"`, filler).Run() } // until it fails
	daemon.Stop()
	w.Configure(`workers: {prepare: null}`)
	fill()
	w.Run()
	fill()
	says(t, w, "stop "+blocked.ID, 0)
	waiting, _ := w.Ask("@tern heat it")
	e2e.Await(t, "a third ticket", func() bool { return len(ids()) == 3 })
	out, _ = w.Exec("status")
	holdsAll(t, out, "disk is full")

	if err := os.Remove(filler); err != nil {
		t.Fatal(err)
	}
	holdsAll(t, w.AwaitComments(waiting, 1)[0].Body(), "How hot")
	says(t, w, "status", 0)
}

// ticketsOf asks the command line, and so returns the newest first.
func ticketsOf(t *testing.T, w *e2e.World) []panel.Ticket {
	t.Helper()
	return saysJSON[panel.List[panel.Ticket]](t, w, "tickets").Items
}

func holdsAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
