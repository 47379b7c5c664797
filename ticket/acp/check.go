package acp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/workspace"
)

// Check reports whether the agent is installed, the model's service has the API
// that it needs, and commands can be run. It starts no agent and costs nothing.
func (e *Executor) Check(ctx context.Context) error {
	if _, err := e.cfg.Agent.program(); err != nil {
		return err
	}
	if !e.modelSuits(ctx) {
		agent, model := e.cfg.Agent, e.cfg.Model
		return source.Permanent(
			fmt.Errorf("agent %s needs the %s API, but model %s speaks %s", agent.name(), agent.API, model.Model(), model.API()),
			fmt.Sprintf("Give the workers a model whose service has the %[1]s API, with api: %[1]s, or choose another agent.", agent.API))
	}
	return e.cfg.Workspaces.Check(ctx)
}

// modelSuits reports whether the model may be called on the agent's wire. Many
// services have several, so where the model's is only a default, the service is
// sent an empty request. One that can't be reached gets the benefit of the doubt.
func (e *Executor) modelSuits(ctx context.Context) bool {
	needed, model := e.cfg.Agent.API, e.cfg.Model
	switch {
	case needed == "", needed == model.API():
		return true
	case model.Config().API != "":
		return false
	}
	resp, err := model.Post(ctx, needed, nil, []byte("{}"))
	if err != nil {
		return true
	}
	defer resp.Body.Close()
	return resp.StatusCode != http.StatusNotFound && resp.StatusCode != http.StatusMethodNotAllowed
}

// Try starts the agent as a ticket would, in a directory of its own, and ends it
// once it has opened a session. It sends no prompt.
func (e *Executor) Try(ctx context.Context) error {
	a := ticket.Assignment{Ticket: "trial" + strings.ToLower(rand.Text()[:8]), Turn: 1}
	err := e.cfg.Workspaces.Executor(func(ctx context.Context, ws *workspace.Workspace, a ticket.Assignment) error {
		return e.within(ctx, ws, a, func(r *run) error {
			if err := r.serveAgent(""); err != nil {
				return err
			}
			_, err := r.open("")
			return err
		})
	}).Run(ctx, a, trialHost{})
	if _, explained := source.FaultOf(err); err != nil && !explained && ctx.Err() == nil {
		fix := "Check the agent's command and settings, and that the sandbox shows all that it needs to read."
		if install := e.cfg.Agent.Install; install != "" {
			fix += " The tested release is installed by `" + install + "`."
		}
		err = source.Permanent(err, fix)
	}
	return errors.Join(err, e.cfg.Workspaces.Remove(a.Ticket))
}

// trialHost is the Host of no ticket. It keeps nothing, and allows nothing.
type trialHost struct{}

func (trialHost) Record(context.Context, ...ticket.Entry) error      { return nil }
func (trialHost) Notify(context.Context, string) error               { return nil }
func (trialHost) Inputs(context.Context) ([]ticket.Input, error)     { return nil, nil }
func (trialHost) Transcript(context.Context) ([]ticket.Entry, error) { return nil, nil }
func (trialHost) Spend(context.Context, eval.Usage) error            { return nil }
func (trialHost) Report(context.Context, ticket.Report) error        { return ticket.ErrHalted }
func (trialHost) Do(context.Context, ticket.Action) (string, error)  { return "", ticket.ErrHalted }
func (trialHost) Wait(context.Context) (ticket.Assignment, error) {
	return ticket.Assignment{}, ticket.ErrHalted
}
