package cli

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent/memory"
)

// wantOutput runs a command, and checks its status and a part of what it prints.
func wantOutput(t *testing.T, args string, status int, part string) {
	t.Helper()
	var out strings.Builder
	if got := Main(t.Context(), Options{Args: strings.Fields(args), Stdout: &out, Stderr: &out}); got != status || !strings.Contains(out.String(), part) {
		t.Errorf("%s: status %d and %q, want %d and %q", args, got, out.String(), status, part)
	}
}

func TestMemoryAndForgetWithTheDaemonDown(t *testing.T) {
	t.Chdir(t.TempDir())
	db, err := sqlite.Open(t.Context(), "state/superagent.db")
	if err != nil {
		t.Fatal(err)
	}
	b := memory.Book{{ID: "mabcdefg", Repository: "acme/kiln", Kind: memory.Rule, By: "mira-k", Text: "Use \x1b[2Jtabs.", Since: time.Now()}}
	err = db.Commit(t.Context(), store.Change{Settings: []store.Setting{{Key: memory.SettingPrefix + "acme/kiln", Value: b.Encode()}}})
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	wantOutput(t, "memory", 0, "mira-k  Use ")
	wantOutput(t, "memory acme/glaze --json", 0, "[]")
	wantOutput(t, "forget MABCDEFG", 0, "Forgot mabcdefg.")
	wantOutput(t, "forget mabcdefg", 1, "not found")
	wantOutput(t, "memory", 0, "Nothing is remembered.")
}
