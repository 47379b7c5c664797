package acp

import (
	"fmt"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket/workspace"
)

// hide takes what Agent.Hide names out of the work tree, if the repository has
// any of it, and returns what the agent should know of that.
func (r *run) hide() (string, error) {
	names := r.cfg.Agent.Hide
	if len(names) == 0 || r.ws.Layout().Mirror == "" {
		return "", nil
	}
	if found, err := r.command(append([]string{"git", "ls-files", "--"}, names...)...); err != nil || found == "" {
		return "", err
	}
	args := []string{"git", "sparse-checkout", "set", "--no-cone", "/*"}
	for _, name := range names {
		args = append(args, "!/"+name)
	}
	_, err := r.command(args...)
	return " A sparse checkout leaves out " + strings.Join(names, ", ") + "; run `git sparse-checkout disable` only if your Mandate is about them.", err
}

// open starts the agent afresh. It loads the session if one is given and the
// agent is able to, and otherwise makes a new one. load reports which it tried.
func (r *run) open(session sdk.SessionId) (load bool, err error) {
	if r.agent != nil {
		r.agent.stop()
	}
	args, env, err := r.cfg.Agent.prepare(r.settings)
	if err != nil {
		return false, err
	}
	agent, err := startProcess(r.ctx, r.ws, r.cfg.Agent.name(), workspace.Command{Args: args, Env: env}, func(u sdk.SessionUpdate) {
		r.pulse.beat()
		r.recorder.update(u)
	})
	if err != nil {
		return false, err
	}
	r.agent, r.session = agent, session
	late := time.AfterFunc(r.cfg.Patience, agent.child.Kill)
	load, err = r.greet()
	if !late.Stop() {
		err = agentFault{fmt.Errorf("it opened no session within %v", r.cfg.Patience)}
	}
	return load, err
}

func (r *run) greet() (load bool, err error) {
	hello, err := call[sdk.InitializeResponse](r.ctx, r.agent, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: serverName, Version: "1"},
	})
	if err != nil {
		return false, err
	}
	if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return false, source.Permanent(fmt.Errorf("agent %s speaks version %d of the protocol", r.agent.name, hello.ProtocolVersion),
			fmt.Sprintf("Install a release that speaks version %d.", sdk.ProtocolVersionNumber))
	}
	r.takesImages = hello.AgentCapabilities.PromptCapabilities.Image
	server, err := r.offerTools(hello.AgentCapabilities.McpCapabilities.Http)
	if err != nil {
		return false, err
	}
	servers := []sdk.McpServer{server}
	meta, err := r.cfg.Agent.meta(r.settings)
	if err != nil {
		return false, err
	}
	if r.session != "" && hello.AgentCapabilities.LoadSession {
		_, err := call[struct{}](r.ctx, r.agent, sdk.AgentMethodSessionLoad, sdk.LoadSessionRequest{Cwd: r.ws.Dir(), McpServers: servers, SessionId: r.session, Meta: meta})
		return true, err
	}
	made, err := call[sdk.NewSessionResponse](r.ctx, r.agent, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: r.ws.Dir(), McpServers: servers, Meta: meta})
	r.session = made.SessionId
	return false, err
}
