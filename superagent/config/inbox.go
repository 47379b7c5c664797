package config

import "context"

// Inbox is the inbox section.
type Inbox struct{}

func (*Inbox) check(*checker) {}

func (*Inbox) build(context.Context, *builder) error { return nil }
