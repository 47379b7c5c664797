package cli

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/store/sqlite"
	"github.com/superagent/superagent/superagent/memory"
	"github.com/superagent/superagent/superagent/schedule"
	"github.com/superagent/superagent/ticket"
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

func TestSchedulesShowsTheLastAndNextRun(t *testing.T) {
	t.Chdir(t.TempDir())
	const file = "github: {repositories: [acme/kiln]}\nschedules: [{name: deps, cron: '0 9 * * mon', repository: acme/kiln, request: Update.}]\n"
	if err := os.WriteFile("superagent.yaml", []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	wantOutput(t, "schedules", 0, "deps  0 9 * * mon  UTC   never     2")

	db, err := sqlite.Open(t.Context(), "state/superagent.db")
	if err != nil {
		t.Fatal(err)
	}
	const record = `{"name": "deps", "cron": "@daily", "last": "2027-02-15T12:00:00Z", "ticket": "t1", "failures": 2}`
	err = db.Commit(t.Context(), store.Change{
		Settings: []store.Setting{{Key: schedule.SettingPrefix + "deps", Value: record}},
		Tickets:  []store.Ticket{{Ticket: ticket.Ticket{ID: "t1", Status: ticket.Failed}}},
	})
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	wantOutput(t, "schedules", 0, " t1 failed  paused: retry or stop t1")
	wantOutput(t, "schedules", 0, "takes effect when the daemon next starts")
	wantOutput(t, "schedules --json", 0, `"last": "2027-02-15T12:00:00Z"`)
}
