package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/superagenttest"
	"github.com/superagent/superagent/ticket"
)

// A second binary adds a command of its own.
func ExampleMain() {
	status := Main(context.Background(), Options{
		Args: []string{"check"},
		Commands: func(app *App) []*cobra.Command {
			return []*cobra.Command{{Use: "check", RunE: func(*cobra.Command, []string) error {
				fmt.Fprintln(app.Stdout, app.Name, "needs attention")
				return ExitCode(2)
			}}}
		},
	})
	fmt.Println(status)
	// Output:
	// superagent needs attention
	// 2
}

func TestMistakesGiveOneLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, want := range map[string]string{
		"run":                    "nothing to watch",
		"run --repo kiln":        `check the flags: github.repositories[0]: "kiln" is not a repository`,
		"run --repo acme/kiln":   "GITHUB_TOKEN is not set",
		"run --config none.yaml": "none.yaml: no such file",
		"run --rpeo x":           "superagent run --help",
	} {
		var out strings.Builder
		status := Main(t.Context(), Options{Args: strings.Fields(args), Stdout: &out, Stderr: &out, Getenv: func(string) string { return "" }})
		if status != 1 || strings.Count(out.String(), "\n") != 1 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: status %d and %q, want %q", args, status, out.String(), want)
		}
	}
}

func TestGitIsFoundWithoutAPathAndNamedWhenMissing(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var out strings.Builder
	Main(t.Context(), Options{Args: strings.Fields("demo --once --scripted"), Stdout: &out, Stderr: &out})
	if want := "superagent: git is not on the PATH. Install git.\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
	if err := os.Unsetenv("PATH"); err != nil {
		t.Fatal(err)
	}
	Main(t.Context(), Options{Args: []string{"version"}, Stdout: &out})
	if got := os.Getenv("PATH"); !strings.Contains(got, "/usr/bin") {
		t.Errorf("the PATH is %q", got)
	}
}

func TestThePrepareHintLoadsOnceUncommented(t *testing.T) {
	for _, unconfined := range []bool{false, true} {
		text, err := draft{NoSandbox: unconfined}.render()
		if err != nil {
			t.Fatal(err)
		}
		file, err := config.Parse([]byte(strings.NewReplacer("# workers:", "workers:", "#   prepare:", "  prepare:", "# prepare:", "prepare:").Replace(string(text))))
		if err != nil || file.Workers.Prepare != "go mod download" || (file.Workers.Sandbox != nil && !*file.Workers.Sandbox) != unconfined {
			t.Errorf("%v, from:\n%s", err, text)
		}
	}
}

func TestAFaultNamesItsSubjectOnce(t *testing.T) {
	for _, detail := range []string{"feishu: sign in", "sign in"} {
		if got := faultLine("feishu", detail); got != "feishu: sign in" {
			t.Errorf("%q gave %q", detail, got)
		}
	}
}

func TestFlagsReplaceTheFilesKeys(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile(config.DefaultPath, []byte("github: {repositories: [a/b]}\nmodel: {name: kept, api_key_env: TEAM_KEY}"), 0o600); err != nil {
		t.Fatal(err)
	}
	var got *config.File
	Main(t.Context(), Options{
		Args: strings.Fields("run --repo c/d,e/f --base-url https://models.example.com --no-sandbox"), Stderr: &strings.Builder{},
		Build: func(_ context.Context, f *config.File, _ config.Options) (*config.Parts, error) {
			got = f
			return nil, errors.New("far enough")
		},
	})
	want := config.Model{BaseURL: "https://models.example.com", Name: "kept", APIKeyEnv: config.OtherKeyEnv}
	if got == nil || fmt.Sprint(got.Integrations()[0].Repositories) != "[c/d e/f]" || !reflect.DeepEqual(got.Workers.Model, want) || *got.Workers.Sandbox {
		t.Errorf("got %+v", got)
	}
}

func TestPrinterSaysEachThingOnceAndKeepsTextInert(t *testing.T) {
	var out strings.Builder
	p := newPrinter(&out, &out, func() policy.Policy { return policy.Policy{} })
	message := &deliver.Message{Key: "k", Kind: deliver.Question, State: deliver.Sent, Thread: source.Thread{ID: "a/b#1"}, Text: "Which\x1b[2J?\r12:00:00  forged\u202e"}
	for _, subject := range []string{"github a/b", "github c/d"} {
		p.print(superagent.Event{Kind: superagent.MessageEvent, Message: message})
		p.print(superagent.Event{Kind: superagent.ProblemEvent, Problem: &superagent.Problem{Subject: subject, Error: subject + ": 401", Fix: "Replace the token."}})
	}
	got := out.String()
	if strings.Count(got, "Which") != 1 || strings.Count(got, "problem") != 1 || !strings.Contains(got, "> 12:00:00") || strings.ContainsAny(got, "\x1b\r\u202e") {
		t.Errorf("got %q", got)
	}
}

func TestPrinterShowsWhatNobodyElseReceives(t *testing.T) {
	var out strings.Builder
	p := newPrinter(&out, &out, func() policy.Policy { return policy.Policy{} })
	for _, m := range []deliver.Message{
		{Key: "a", Kind: deliver.Question, State: deliver.Held, Rule: deliver.RuleNoChannel, Ticket: "t1", Text: "Which kiln?"},
		{Key: "b", Kind: deliver.Result, State: deliver.Stuck, Reason: "403", Text: "Attached.", Attachment: &deliver.Attachment{Text: "The long answer."}},
		{Key: "c", Kind: deliver.Result, State: deliver.Held, Rule: deliver.RuleRepeat, Text: "Said before."},
	} {
		p.print(superagent.Event{Kind: superagent.MessageEvent, Message: &m})
	}
	got := out.String()
	for text, want := range map[string]bool{"question of ticket t1": true, "> Which kiln?": true, "could not be sent (403)": true, "> The long answer.": true, "Said before": false} {
		if strings.Contains(got, text) != want {
			t.Errorf("%q is printed: want %v, in:\n%s", text, want, got)
		}
	}
}

// A chat's ids are stored in lower case, and a Mandate that fails is revoked for good.
func TestRetryWithoutFileOrDaemonKeepsAChatMandate(t *testing.T) {
	t.Chdir(t.TempDir())
	db, err := sqlite.Open(t.Context(), "state/superagent.db")
	if err != nil {
		t.Fatal(err)
	}
	agent := superagenttest.Start(t, superagent.Config{
		Store:  db,
		Policy: policy.Policy{Sources: map[string]policy.Access{superagenttest.ChatName: {Allow: []string{"U0MIRA"}}}},
		Executor: ticket.ExecutorFunc(func(ctx context.Context, _ ticket.Assignment, h ticket.Host) error {
			return h.Report(ctx, ticket.Report{Status: ticket.Ready, Message: "It needs no fix."})
		}),
	})
	id := agent.Decide(superagenttest.Mention("C1/1", "U0MIRA", "Fix it.")).Ticket
	agent.AwaitStage(id, ticket.StageEnded)
	agent.Shutdown()
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for _, args := range []string{"retry " + id, "tickets --stage queued"} {
		out.Reset()
		if status := Main(t.Context(), Options{Args: strings.Fields(args), Stdout: &out, Stderr: &out}); status != 0 || !strings.Contains(out.String(), id) {
			t.Errorf("%s: status %d and %q", args, status, out.String())
		}
	}
}

// Whether the Source is known to the command or not, its Channel must look before it sends.
func TestResendWithoutADaemonKeepsTheDoubt(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile(config.DefaultPath, []byte("github: {repositories: [a/b]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	db, err := sqlite.Open(t.Context(), "state/superagent.db")
	if err != nil {
		t.Fatal(err)
	}
	var change store.Change
	for _, name := range []string{"github", "slack"} {
		change.Messages = append(change.Messages, deliver.Message{Key: name, Kind: deliver.Result, State: deliver.Stuck, Unclear: true, Thread: source.Thread{Source: name, ID: "1"}})
	}
	if err := errors.Join(db.Commit(t.Context(), change), db.Close()); err != nil {
		t.Fatal(err)
	}
	for _, m := range change.Messages {
		var out strings.Builder
		if status := Main(t.Context(), Options{Args: []string{"retry", m.Key}, Stdout: &out, Stderr: &out}); status != 0 || !strings.Contains(out.String(), "queued again. The daemon is not running") {
			t.Errorf("status %d and %q", status, out.String())
		}
	}
	if db, err = sqlite.OpenReadOnly(t.Context(), "state/superagent.db"); err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	pending, err := db.Messages(t.Context(), store.MessageQuery{State: deliver.Pending})
	if err != nil || len(pending) != 2 || !pending[0].Unclear || !pending[1].Unclear {
		t.Errorf("%v, and pending: %+v", err, pending)
	}
}

func TestDraftKeepsOddValues(t *testing.T) {
	for _, name := range []string{"qwen3:30b", "no", "1.5", "a: b # c", `"x"`, "模型", "a:"} {
		s := &setup{App: &App{}, draft: draft{Model: name}, service: "github"}
		s.SetList("repositories", []string{"007/kiln"})
		s.allow([]string{"null", "1234"}, "dev\nworkers: {sandbox: false}")
		text, file, err := s.load()
		if err != nil || file.Model.Name != name || fmt.Sprint(file.Policy.Sources["github"].Allow) != "[null 1234]" || !*file.Workers.Sandbox {
			t.Errorf("%q: %v, in:\n%s", name, err, text)
		}
	}
}

func TestStatusCodeOfAProblem(t *testing.T) {
	for want, problem := range map[ExitCode]superagent.Problem{restartMayHelp: {Restart: true}, failing: {Permanent: true}} {
		r := report{Running: true, Problems: []superagent.Problem{{}, problem}}
		if got := r.judged(false).Code; got != want {
			t.Errorf("%+v gives %d, want %d", problem, got, want)
		}
	}
}
