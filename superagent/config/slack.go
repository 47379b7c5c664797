package config

import "context"

// Slack is the slack section.
type Slack struct{}

func (*Slack) check(*checker) {}

func (*Slack) build(context.Context, *builder) error { return nil }
