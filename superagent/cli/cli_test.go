package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/policy"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent"
	"github.com/superagent/superagent/superagent/config"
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
	if got == nil || fmt.Sprint(got.GitHub.Repositories) != "[c/d e/f]" || got.Workers.Model != want || *got.Workers.Sandbox {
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
