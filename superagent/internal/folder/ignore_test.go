package folder_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/superagent/superagent/superagent/internal/folder"
)

func TestGitAddsNoState(t *testing.T) {
	for state, want := range map[string]string{"state": ".gitignore\nmain.go\n", ".": ".gitignore\nmain.go\n"} {
		repository := t.TempDir()
		git := func(args ...string) string {
			out, err := exec.CommandContext(t.Context(), "git", append([]string{"-C", repository}, args...)...).Output()
			if err != nil {
				t.Fatal(err)
			}
			return string(out)
		}
		git("init")
		for _, name := range []string{".gitignore", "main.go", "junk", state + "/superagent.db", state + "/superagent.db-wal", state + "/panel.json", state + "/tickets/t1/state.json"} {
			path := filepath.Join(repository, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte("junk"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		for range 2 {
			if err := folder.Ignore(filepath.Join(repository, state)); err != nil {
				t.Fatal(err)
			}
		}
		git("add", "-A")
		if got := git("ls-files"); got != want {
			t.Errorf("with the state in %s, git added:\n%s", state, got)
		}
	}
}
