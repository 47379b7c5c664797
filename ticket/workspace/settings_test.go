package workspace_test

import (
	"os/exec"
	"testing"

	"github.com/superagent/superagent/ticket/workspace"
)

// marking is a Runner that shows itself in its commands' environment.
type marking struct{ workspace.Unconfined }

func (r marking) Command(s workspace.Spec) (*exec.Cmd, error) {
	s.Env = append(s.Env, "RUNNER=own")
	return r.Unconfined.Command(s)
}

func TestARepositoryHasItsOwnSettings(t *testing.T) {
	own := workspace.Settings{Prepare: `echo own > ~/log`, Env: []string{"B=own"}, Runner: marking{}}
	for repository, want := range map[string]string{kiln: "own shared own own", "acme/glaze": "shared shared shared"} {
		w := newWorld(t)
		w.useManager(workspace.Config{
			Prepare: `echo shared > ~/log`, Env: []string{"A=shared", "B=shared"}, Repositories: map[string]workspace.Settings{repository: own},
		})
		equal(t, w.start().run(`echo $(cat ~/log) $A $B $RUNNER`), want)
	}
}
