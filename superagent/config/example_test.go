package config_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
)

// desk is a program's own Source.
type desk struct{}

func (desk) Name() string { return "desk" }

func (desk) Run(ctx context.Context, _ string, _ source.Sink) error {
	<-ctx.Done()
	return nil
}

// A program builds what a configuration describes, and adds a Source of its own.
func Example() {
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	file, err := config.Parse([]byte(`
model: {base_url: "http://localhost:11434/v1", name: qwen3-coder}
policy:
  desk: {allow: [ana]}
`), func(f *config.File) { f.StateDir = dir })
	if err != nil {
		log.Fatal(err)
	}
	parts, err := file.Build(context.Background(), config.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer parts.Close()

	parts.Config.Sources = append(parts.Config.Sources, desk{})
	engine, err := parts.Engine() // and then engine.Run(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(engine.Policy().Sources["desk"].Allow)
	// Output: [ana]
}

func ExampleParse() {
	_, err := config.Parse([]byte("github:\n  repositores: [acme/kiln]\n"))
	fmt.Println(err)
	// Output: line 2: github: "repositores" is an unknown key. Did you mean "repositories"?
}
