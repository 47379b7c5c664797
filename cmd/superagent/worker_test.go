package main_test

import (
	"bytes"
	"image/color"
	"image/png"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/cmd/internal/e2e"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source/github/githubtest"
)

// workerCalls has one request answered by a worker that takes these steps, and
// returns the calls that it made of the model.
func workerCalls(t *testing.T, files map[string]string, first llmtest.Reply, rest ...llmtest.Reply) (*e2e.World, []llmtest.Request) {
	t.Helper()
	w := e2e.New(t, e2e.Options{Repo: githubtest.RepoConfig{Files: files}, Script: llmtest.Roles(e2e.Router(), llmtest.Sequence(first, rest...))})
	w.Configure("workers: {prepare: echo prepared, network: {allow: [glaze.example.com]}}")
	w.Run()
	issue, _ := w.Ask("@tern heat the kiln")
	w.AwaitComments(issue, 1)
	return w, slices.DeleteFunc(w.Model.Requests(), func(r llmtest.Request) bool { return !r.IsWorker() })
}

func TestCase44_ASlowTestRunsOnTheCodeBeforeTheEdit(t *testing.T) {
	t.Parallel()
	reply := llmtest.Call("write_file", llmtest.Args{"path": "test.sh", "content": "sleep 8; grep hot kiln\n"}).
		And(llmtest.Shell("sh test.sh")).
		And(llmtest.Call("edit_file", llmtest.Args{"path": "kiln", "old_string": "cold", "new_string": "hot"})).
		And(llmtest.Shell("git add . && git commit -qm Heat"))
	w, calls := workerCalls(t, map[string]string{"kiln": "cold\n"}, reply, llmtest.Ready("It is hot.", "Heat", "Hotter."))

	if len(calls) != 2 {
		t.Fatalf("%d model calls, want 2", len(calls))
	}
	messages := calls[1].Messages
	if got := messages[len(messages)-3].Content; got != "[exit status 1]" {
		t.Errorf("the test gave %q", got)
	}
	if diff := e2e.Must(w.Repo.Pulls()[0].Diff())(t); !strings.Contains(diff, "+hot") {
		t.Errorf("the diff is:\n%s", diff)
	}
}

func TestCase49_TheWorkerIsToldWhereItIs(t *testing.T) {
	t.Parallel()
	w, calls := workerCalls(t, map[string]string{
		"CLAUDE.md":                        "\uFEFFKilns are measured in Celsius.\r\n",
		".github/PULL_REQUEST_TEMPLATE.md": "## Firing log\n<!-- Name the cone. -->\n",
		"CONTRIBUTING.md":                  "Be kind.\n",
		"glaze/AGENTS.md":                  "Stir first.\n",
	}, llmtest.Report("ready", "It is hot already."))

	id := w.Tickets()[0].ID
	system, brief := calls[0].Messages[0].Content, calls[0].Messages[1].Content
	for text, wanted := range map[string][]string{
		system: {"CLAUDE.md\n\nKilns are measured in Celsius.", "## Firing log", "Name the cone.", `"CONTRIBUTING.md", "glaze/AGENTS.md"`},
		brief: {"/tickets/" + id + "/work", `"superagent/` + id, "origin/main", "not made on a pull request", ".github/workflows/",
			"PATH: go", "echo prepared", "proxy.golang.org", "glaze.example.com", "files go in /tmp"},
	} {
		for _, want := range wanted {
			if !strings.Contains(text, want) {
				t.Errorf("%q is not in:\n%s", want, text)
			}
		}
	}
	if strings.Contains(system, id) {
		t.Error("the system prompt names the ticket, so no other ticket shares its cache")
	}
}

func TestCase50_TheModelSeesAScreenshot(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("chromium"); err != nil {
		t.Skip(err)
	}
	// The last two flags keep the browser from looking for its makers' servers.
	const shoot = `chromium --headless --no-sandbox --screenshot=/tmp/page.png --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' page.html`
	_, calls := workerCalls(t, map[string]string{"page.html": `<body style="background: #c00">`},
		llmtest.Shell(shoot).And(llmtest.Call("read_file", llmtest.Args{"path": "/tmp/page.png"})),
		llmtest.Report("ready", "It glows red."))

	images := calls[1].Images()
	if len(images) != 1 {
		t.Fatalf("%d images in %+v", len(images), calls[1].Messages[2:])
	}
	shot := e2e.Must(png.Decode(bytes.NewReader(images[0].Data)))(t)
	if got := color.RGBAModel.Convert(shot.At(20, 20)); got != (color.RGBA{R: 0xcc, A: 0xff}) {
		t.Errorf("the page is %v", got)
	}
}
