package config

import "github.com/superagent/superagent/ticket"

// Agent is workers.agent: the coding agent that does the work.
type Agent struct{}

func (*Agent) check(*checker) {}

// executor returns the Agent's Executor, or nil for the built-in worker.
func (*Agent) executor(*builder) (ticket.Executor, error) { return nil, nil }
