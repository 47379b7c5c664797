package config

import "context"

// Feishu is the feishu section.
type Feishu struct{}

func (*Feishu) check(*checker) {}

func (*Feishu) build(context.Context, *builder) error { return nil }
