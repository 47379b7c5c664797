package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	raw, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(raw)
}

var flagName = regexp.MustCompile(`--([a-z][a-z-]*)`)

// checkCommand fails unless the named command exists, and has each flag in text.
func checkCommand(t *testing.T, root *cobra.Command, page, name, text string) {
	t.Helper()
	cmd, _, err := root.Find([]string{name})
	if err != nil || cmd == root {
		t.Errorf("%s: there is no command %s", page, name)
		return
	}
	for _, flag := range flagName.FindAllStringSubmatch(text, -1) {
		if flag[1] != "help" && cmd.Flag(flag[1]) == nil {
			t.Errorf("%s: %s has no flag %s", page, name, flag[0])
		}
	}
}

func TestTheReferenceHasEachCommandAndNoOther(t *testing.T) {
	root := newApp(Options{}).root()
	table, _, _ := strings.Cut(readPage(t, "../../docs/cli.md"), "\n## ")
	listed := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`[^|]+)\\|(.*)$").FindAllStringSubmatch(table, -1) {
		for _, name := range regexp.MustCompile("`([a-z][a-z-]*)").FindAllStringSubmatch(row[1], -1) {
			listed[name[1]] = true
			checkCommand(t, root, "cli.md", name[1], row[2])
		}
	}
	for _, cmd := range root.Commands() {
		if !listed[cmd.Name()] {
			t.Errorf("%s is missing from cli.md", cmd.Name())
		}
	}
}

func TestTheManualsCommandLinesExist(t *testing.T) {
	root := newApp(Options{}).root()
	// A command line begins a line or a code span, and ends with it, at a comment or at a pipe.
	commandLine := regexp.MustCompile("(?m)(?:^ *|`)superagent ([a-z][a-z-]*)([^`#|\n]*)")
	for _, pattern := range []string{"../../README.md", "../../docs/*.md", "../../docs/guide/*.md"} {
		pages, err := filepath.Glob(pattern)
		if err != nil || len(pages) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		for _, page := range pages {
			for _, line := range commandLine.FindAllStringSubmatch(readPage(t, page), -1) {
				checkCommand(t, root, page, line[1], line[2])
			}
		}
	}
}
