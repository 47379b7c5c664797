package acp_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMain(m *testing.M) {
	if traits, ok := os.LookupEnv("FAKE_AGENT"); ok {
		f := &fake{traits: traits, ready: make(chan struct{})}
		f.conn = sdk.NewConnection(f.handle, os.Stdout, os.Stdin)
		f.conn.SetLogger(slog.New(slog.DiscardHandler))
		close(f.ready)
		select {} // like some real ones, it ignores the end of its input
	}
	os.Exit(m.Run())
}

// fake is an agent that needs no model. It obeys each line of a prompt that has
// "do:" in it, and appends what it is told and what it finds to $HOME/log.
type fake struct {
	traits string
	conn   *sdk.Connection
	ready  chan struct{}

	mu      sync.Mutex
	server  sdk.McpServer
	cancel  context.CancelFunc
	callIDs int
}

func (f *fake) is(trait string) bool { return strings.Contains(f.traits, trait) }

func (f *fake) log(format string, args ...any) {
	file := must(os.OpenFile(filepath.Join(os.Getenv("HOME"), "log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	defer file.Close()
	fmt.Fprintf(file, format+"\n", args...)
}

func (f *fake) send(u sdk.SessionUpdate) {
	_ = f.conn.SendNotification(context.Background(), sdk.ClientMethodSessionUpdate, sdk.SessionNotification{SessionId: "s1", Update: u})
}

func (f *fake) handle(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	<-f.ready
	var req struct {
		McpServers []sdk.McpServer
		Prompt     []struct{ Text, MimeType string }
	}
	_ = json.Unmarshal(params, &req)
	f.mu.Lock()
	if len(req.McpServers) > 0 {
		f.server = req.McpServers[0]
	}
	if method == sdk.AgentMethodSessionPrompt {
		ctx, f.cancel = context.WithCancel(ctx)
	}
	cancel := f.cancel
	f.mu.Unlock()

	switch method {
	case sdk.AgentMethodInitialize:
		if f.is("mute") {
			<-ctx.Done()
		}
		return sdk.InitializeResponse{ProtocolVersion: 1, AgentCapabilities: sdk.AgentCapabilities{
			LoadSession: !f.is("forgetful"), PromptCapabilities: sdk.PromptCapabilities{Image: f.is("sighted")},
			McpCapabilities: sdk.McpCapabilities{Http: !f.is("stdio")}}}, nil
	case sdk.AgentMethodSessionNew:
		f.log("new session")
		return sdk.NewSessionResponse{SessionId: "s1"}, nil
	case sdk.AgentMethodSessionLoad:
		if f.is("corrupt") {
			os.Exit(4)
		}
		for range 3000 { // more than the SDK's queue holds
			f.send(sdk.UpdateAgentMessageText("replayed "))
		}
		f.log("loaded session")
		return nil, nil
	case sdk.AgentMethodSessionCancel:
		if cancel != nil && !f.is("deaf") {
			cancel()
		}
		return nil, nil
	case sdk.AgentMethodSessionPrompt:
		f.log("prompt: %s", req.Prompt[0].Text)
		for _, block := range req.Prompt[1:] {
			f.log("block: %s%s", block.Text, block.MimeType)
		}
		for line := range strings.Lines(req.Prompt[0].Text) {
			if _, order, ok := strings.Cut(strings.TrimSpace(line), "do:"); ok && ctx.Err() == nil {
				verb, rest, _ := strings.Cut(order, " ")
				f.obey(ctx, verb, rest)
			}
		}
		stop := sdk.StopReasonEndTurn
		if ctx.Err() != nil {
			stop = sdk.StopReasonCancelled
		}
		return sdk.PromptResponse{StopReason: stop}, nil
	}
	return nil, sdk.NewMethodNotFound(method)
}

func (f *fake) obey(ctx context.Context, verb, rest string) {
	first, second, _ := strings.Cut(rest, " ")
	switch verb {
	case "say":
		for word := range strings.SplitAfterSeq(rest, " ") {
			f.send(sdk.UpdateAgentMessageText(word))
		}
	case "sh":
		f.callIDs++
		id := sdk.ToolCallId(fmt.Sprint(f.callIDs))
		f.send(sdk.StartToolCall(id, "bash", sdk.WithStartKind(sdk.ToolKindExecute), sdk.WithStartStatus(sdk.ToolCallStatusPending)))
		f.send(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress), sdk.WithUpdateRawInput(map[string]string{"command": rest})))
		cmd := exec.CommandContext(ctx, "sh", "-c", rest)
		cmd.ExtraFiles = []*os.File{os.Stdout}
		if out, err := cmd.Output(); err == nil {
			f.send(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(sdk.ToolCallStatusCompleted), sdk.WithUpdateContent([]sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(string(out)))})))
		}
	case "tool":
		f.log("%s: %s", first, f.tool(ctx, first, cmp.Or(second, "{}")))
	case "ask":
		result, err := sdk.SendRequest[json.RawMessage](f.conn, ctx, first, json.RawMessage(second))
		f.log("%s: %s %v", first, result, err)
	case "post":
		f.log("%s", post(ctx, os.Getenv("BASE_URL")+first, os.Getenv("KEY"), second))
	case "keyless":
		f.log("%s", post(ctx, strings.TrimSuffix(os.Getenv("BASE_URL"), "/v1")+first, "another key", "{}"))
	case "flood":
		f.log("%s", post(ctx, os.Getenv("BASE_URL")+first, os.Getenv("KEY"), strings.Repeat(" ", 32<<20+1)))
	case "crash":
		fmt.Fprintln(os.Stderr, strings.Repeat("noise ", 5000), rest)
		os.Exit(3)
	}
}

// post makes a model call. It leaves $HOME/streaming once the first byte is there.
func post(ctx context.Context, url, key, body string) string {
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	first, _ := io.ReadAll(io.LimitReader(resp.Body, 1))
	_ = os.WriteFile(filepath.Join(os.Getenv("HOME"), "streaming"), nil, 0o600)
	rest, _ := io.ReadAll(resp.Body)
	return fmt.Sprintf("HTTP %d %s%s", resp.StatusCode, first, rest)
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// tool connects afresh for each call.
func (f *fake) tool(ctx context.Context, name, arguments string) string {
	var transport mcp.Transport
	if s := f.server.Http; s != nil {
		transport = &mcp.StreamableClientTransport{Endpoint: s.Url, HTTPClient: &http.Client{Transport: bearer(s.Headers[0].Value)}}
	} else {
		transport = &mcp.CommandTransport{Command: exec.Command(f.server.Stdio.Command, f.server.Stdio.Args...)}
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "fake"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err.Error()
	}
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s (error: %t)", result.Content[0].(*mcp.TextContent).Text, result.IsError)
}
