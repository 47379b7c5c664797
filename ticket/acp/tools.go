package acp

import (
	"context"
	"errors"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	serverName = "superagent"
	toolsPath  = "/mcp"
)

// toolServer serves the host's tools over MCP.
func (r *run) toolServer(a ticket.Assignment) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: serverName, Version: "1"}, nil)
	for _, tool := range a.Tools(patientHost{r.host, r.gateway}, func(ticket.Report) { r.inbox.reported.Store(true) }) {
		server.AddTool(&mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema},
			func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				text, err := "", errOver
				r.serve(func() { text, err = r.use(tool, req) })
				if refusal, ok := errors.AsType[ticket.Refusal](err); ok {
					text = string(refusal)
				} else if err != nil {
					r.end(err)
					text = "The host has ended your turn." // the cause is for the operator
				}
				return &mcp.CallToolResult{IsError: err != nil, Content: []mcp.Content{&mcp.TextContent{Text: source.Visible(text)}}}, nil
			})
	}
	return server
}

// use calls a tool in the run's context, so that an agent that hangs up can't
// leave a merge half done.
func (r *run) use(tool ticket.Tool, req *mcp.CallToolRequest) (string, error) {
	r.pulse.beat()
	return r.inbox.unlessUrgent(func() (string, error) { return tool.Call(r.ctx, req.Params.Arguments) })
}

// offerTools returns how the agent is to reach the host's tools: over HTTP if
// it can, and otherwise through a command's standard streams.
func (r *run) offerTools(http bool) (sdk.McpServer, error) {
	if http {
		return sdk.McpServer{Http: &sdk.McpServerHttpInline{Type: "http", Name: serverName, Url: r.settings.origin + toolsPath,
			Headers: []sdk.HttpHeader{{Name: "Authorization", Value: "Bearer " + r.settings.token}}}}, nil
	}
	args, err := r.openBridge()
	return sdk.McpServer{Stdio: &sdk.McpServerStdio{Name: serverName, Command: shell, Args: args, Env: []sdk.EnvVariable{}}}, err
}
