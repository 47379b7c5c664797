package acp_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/ticket/acp"
	"github.com/superagent/superagent/ticket/workspace"
)

// Any agent can be described by its command, and by where it looks for a model.
func Example() {
	dir, err := os.MkdirTemp("", "tickets")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	// A sandbox belongs here, and must show agent.Installation().
	workspaces, err := workspace.NewManager(workspace.Config{Dir: dir, Runner: workspace.Unconfined{}})
	if err != nil {
		log.Fatal(err)
	}
	agent := acp.Agent{
		Command: "kiln-agent",
		Args:    []string{"--acp", "--model={{model}}"},
		Env:     map[string]string{"OPENAI_BASE_URL": "{{base_url}}", "OPENAI_API_KEY": "{{api_key}}"},
	}
	model, err := llm.New(llm.Config{BaseURL: "http://localhost:11434/v1", Model: "qwen3"})
	if err != nil {
		log.Fatal(err)
	}
	executor, err := acp.New(acp.Config{Agent: agent, Model: model, Workspaces: workspaces})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(executor.Check(context.Background()))
	// Output: find the agent: exec: "kiln-agent": executable file not found in $PATH
}
