package acp_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/sandbox"
	"github.com/superagent/superagent/ticket/workspace"
)

func TestAnAgentFindsItsDirectorySetUpAndIsNotRoot(t *testing.T) {
	r := newRig(t, "http")
	box := must(sandbox.New(sandbox.Config{ReadOnly: r.cfg.Agent.Installation()}))
	if err := box.Check(t.Context()); err != nil {
		t.Skip(err)
	}
	origin := exec.Command("sh", "-ec", "git init -q; git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m Start; git rev-parse HEAD")
	origin.Dir, origin.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}
	r.checkout = &ticket.Checkout{Repository: "kiln", Mirror: filepath.Join(origin.Dir, ".git"), Head: strings.TrimSpace(string(must(origin.Output())))}
	r.cfg.Workspaces = must(workspace.NewManager(workspace.Config{Dir: filepath.Join(r.home, "../.."), Runner: box, Prepare: "echo installed >deps"}))
	r.succeeds(r.run(`do:sh { cat deps; git status --short; id -u; } >"$HOME/found"`, ready))

	user := os.Geteuid()
	if user == 0 {
		user = sandbox.DefaultUser
	}
	inOrder(t, r.read("log"), "echo installed >deps", "Accepted.")
	inOrder(t, r.read("found"), "installed\n"+strconv.Itoa(user)+"\n")
}
