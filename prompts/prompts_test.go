package prompts_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/superagent/superagent/prompts"
)

func TestLoadReadsFilesAsPeopleSaveThem(t *testing.T) {
	want := prompts.Set{Scope: "Docs only.\nNo code."}
	for name, dir := range map[string]fstest.MapFS{
		"clean":      {"scope.md": {Data: []byte("Docs only.\nNo code.\n")}},
		"Windows":    {"Scope.MD": {Data: []byte("\ufeffDocs only.\r\nNo code.\r\n")}},
		"UTF-16":     {"scope.md": {Data: []byte("\xff\xfe" + strings.Join(strings.Split("Docs only.\nNo code.", ""), "\x00") + "\x00")}},
		"neighbours": {"scope.md": {Data: []byte("Docs only.\nNo code.")}, "README.md": {}, ".scope.md.swp": {}, "cases.yaml": {}},
	} {
		if got, err := prompts.Load(dir); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestLoadNamesTheCause(t *testing.T) {
	for want, dir := range map[string]fstest.MapFS{
		"scopes.md is not used":    {"scopes.md": {}},
		"scope.md.txt is not used": {"scope.md.txt": {}},
		"same section":             {"scope.md": {}, "SCOPE.md": {}},
		"not UTF-8":                {"scope.md": {Data: []byte("caf\xe9 au lait")}},
		"over 256 KiB":             {"scope.md": {Data: make([]byte, prompts.MaxFile+1)}},
	} {
		if _, err := prompts.Load(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSectionsReplaceOnlyThemselves(t *testing.T) {
	team := prompts.Set{Delivery: "# Delivery requirements\n\nRun make check."}
	worker := team.WorkerPrompt()
	if !strings.Contains(worker, "## Delivery requirements\n\nRun make check.\n\n## Communication") || !strings.Contains(worker, "Stop by impact") {
		t.Errorf("got %s", worker)
	}
	if team.RouterPrompt() != (prompts.Set{}).RouterPrompt() || team.Version() == (prompts.Set{}).Version() {
		t.Error("the router's prompt changed, or the version didn't")
	}
}

func ExampleSet_RouterPrompt() {
	team := prompts.Set{Router: "Route the message.", Scope: "Only documentation.", Communication: "Be brief."}
	fmt.Println(team.RouterPrompt())
	// Output:
	// Route the message.
	//
	// ## Ticket scope
	//
	// Only documentation.
	//
	// ## Communication
	//
	// Be brief.
}
