package config

import "context"

// Panel is the panel section.
type Panel struct{}

func (*Panel) check(*checker) {}

func (*Panel) build(context.Context, *builder) error { return nil }
