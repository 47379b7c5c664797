package worker

import (
	"encoding/json"
	"strings"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/ticket"
)

// describeCall adds to a call's result what the host needs to notice a loop.
func (s *session) describeCall(result ticket.Entry, call llm.Call) ticket.Entry {
	var arguments struct {
		Command string `json:"command"`
	}
	_ = json.Unmarshal([]byte(call.Arguments), &arguments) // most tools have no command
	result.Call = call.Name + " " + call.Arguments
	if arguments.Command != "" {
		result.Call = arguments.Command
	}
	waits := call.Name == "job_wait" || call.Name == "job_output" || strings.HasPrefix(arguments.Command, "sleep ")
	result.Waiting = waits && len(s.jobs.running()) > 0
	return result
}
