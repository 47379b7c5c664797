package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/suffix"
	"github.com/superagent/superagent/ticket/workspace"
)

// errOver ends a run that has nothing to complain of.
var errOver = errors.New("the turn is over")

// run is one Run of one ticket.
type run struct {
	cfg  Config
	ws   *workspace.Workspace
	host ticket.Host
	// ctx ends with the run, which end brings about from anywhere. The first
	// cause is the run's result.
	ctx context.Context
	end context.CancelCauseFunc

	settings settings
	tools    *mcp.Server
	gateway  *gateway
	inbox    inbox
	recorder recorder
	pulse    pulse
	// serving is held for reading by whatever acts on the agent's behalf, so that
	// none of it outlasts the run.
	serving sync.RWMutex
	bridges sync.WaitGroup

	agent   *process
	session sdk.SessionId
	// takesImages reports that the agent accepts them in a prompt.
	takesImages bool
}

func (e *Executor) work(ctx context.Context, ws *workspace.Workspace, a ticket.Assignment) error {
	return e.within(ctx, ws, a, func(r *run) error { return r.turn(a) })
}

// within gives f a run, and afterwards ends the agent and all that serves it.
func (e *Executor) within(ctx context.Context, ws *workspace.Workspace, a ticket.Assignment, f func(*run) error) error {
	r := &run{cfg: e.cfg, ws: ws, host: ws.Host()}
	r.cfg.Logger = e.cfg.Logger.With("ticket", a.Ticket)
	r.ctx, r.end = context.WithCancelCause(ctx)
	r.recorder = recorder{record: r.record}
	r.gateway = newGateway(r)
	r.tools = r.toolServer(a)

	r.end(cmp.Or(f(r), errOver))
	if r.agent != nil {
		r.agent.stop()
	}
	r.bridges.Wait()
	r.serving.Lock()
	defer r.serving.Unlock()
	r.recorder.settle()

	err := context.Cause(r.ctx)
	fault, blamed := errors.AsType[agentFault](err)
	over := errors.Is(err, errOver)
	outage := r.gateway.outage()
	switch {
	case outage != nil && (blamed || over) && !r.inbox.reported.Load():
		return outage // whether the agent fell silent, hung or crashed over it
	case over:
		return r.keepUnread()
	case blamed:
		return r.agent.explain(fault.error)
	}
	return err
}

// agentFault marks an error that the agent's output may explain.
type agentFault struct{ error }

// turn starts the agent, and prompts it until the turn is over.
func (r *run) turn(a ticket.Assignment) error {
	entries, err := r.host.Transcript(r.ctx)
	if err != nil {
		return err
	}
	past := recall(entries, r.cfg.Agent.name())
	r.inbox.seen = past.seen
	r.inbox.add(a.Inputs)

	hidden, err := r.hide()
	if err != nil {
		return err
	}
	system := a.SystemWithin(contextTokens(r.cfg.Model)) + "\n\n" + differences + hidden
	if err := r.serveAgent(system + "\n\n## Your ticket\n\n" + a.Brief()); err != nil {
		return err
	}

	loaded, err := r.open(past.session)
	if _, ok := errors.AsType[agentFault](err); ok && loaded && r.ctx.Err() == nil {
		r.cfg.Logger.Warn("the agent could not load its session, so it gets a new one", "error", r.agent.explain(err))
		loaded, err = r.open("")
	}
	if err != nil {
		return err
	}
	if loaded && past.ticket != "" && past.ticket != a.Ticket { // the session knows only the last Mandate
		return r.converse(append(past.unanswered, a.Brief()), attach.Of(a.Attachments, 0))
	}
	if loaded {
		return r.converse(past.unanswered, nil)
	}
	r.record(sessionEntry(r.cfg.Agent.name(), r.session))
	opening := []string{a.Brief(), digest(entries, contextTokens(r.cfg.Model))}
	if !slices.Contains(r.cfg.Agent.placeholders(), "instructions") {
		opening = slices.Insert(opening, 0, system)
	}
	return r.converse(opening, attach.Of(a.Attachments, 0))
}

// serveAgent opens the gateway and the host's tools, and settles what the
// agent is started with.
func (r *run) serveAgent(instructions string) (err error) {
	model := r.cfg.Model
	r.settings = settings{
		token: rand.Text(), dir: r.ws.Dir(), home: r.ws.Layout().Home, instructions: instructions,
		model: model.Model(), api: cmp.Or(r.cfg.Agent.API, model.API()), contextTokens: contextTokens(model), outputTokens: model.Config().MaxOutput,
	}
	r.settings.origin, err = r.ws.Serve(r.handler())
	return err
}

func contextTokens(model *llm.Client) int {
	return cmp.Or(model.Config().ContextTokens, llm.DefaultContextTokens)
}

// differences is where an agent's situation differs from the built-in worker's.
const differences = "## Your tools\n\n`report` and the host's other tools are on the MCP server `" + serverName + "`, so their names may have a prefix. " +
	"Here no command becomes a job, and nothing wakes you when one ends: wait for each result that you need. " +
	"Every process is killed when your turn ends. Nobody is at the keyboard, so ask only through `report`."

// command runs a program in the workspace, and returns the end of its output.
func (r *run) command(args ...string) (string, error) {
	output := suffix.Buffer{Limit: maxTail}
	p, err := r.ws.Start(r.ctx, workspace.Command{Args: args, Stdout: &output, Stderr: &output})
	if err != nil {
		return "", err
	}
	defer p.Kill()
	if err := p.Wait(); err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, plain(&output))
	}
	return plain(&output), nil
}

// handler serves all that the agent can reach on the host, to the token's holder.
func (r *run) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(toolsPath, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return r.tools },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	mux.Handle("/v1/", r.gateway)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		key := cmp.Or(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "), req.Header.Get("X-Api-Key"))
		if subtle.ConstantTimeCompare([]byte(key), []byte(r.settings.token)) != 1 {
			refuse(w, http.StatusUnauthorized, "This is not the key that the agent was started with.")
			return
		}
		mux.ServeHTTP(w, req)
	})
}

// serve calls f and reports true, unless the run has ended.
func (r *run) serve(f func()) bool {
	r.serving.RLock()
	defer r.serving.RUnlock()
	if r.ctx.Err() != nil {
		return false
	}
	f()
	return true
}

// lastWords bounds telling the Host what happened just as the run ended.
const lastWords = 30 * time.Second

// tell makes a call to the Host that must be made even once the run has ended,
// and ends the run if it fails.
func (r *run) tell(f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), lastWords)
	defer cancel()
	err := f(ctx)
	if err != nil {
		r.end(err)
	}
	return err
}

func (r *run) record(entries ...ticket.Entry) {
	if len(entries) > 0 {
		_ = r.tell(func(ctx context.Context) error { return r.host.Record(ctx, entries...) }) // a failure ends the run
	}
}

// keepUnread records the Inputs that came too late for this turn. They count as
// read once Run returns, so the next one takes them from the transcript.
func (r *run) keepUnread() error {
	entries, _ := r.inbox.take()
	if len(entries) == 0 {
		return nil
	}
	return r.tell(func(ctx context.Context) error { return r.host.Record(ctx, entries...) })
}
