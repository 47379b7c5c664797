package cli

import (
	"os"
	"testing"
)

func TestTheDemoUsesARealModelOnlyIfAFlagAsks(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("superagent.yaml", []byte("model: {name: from-file}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, tt := range map[string]struct {
		flags        demoFlags
		config, want string
	}{
		"a key and a file are there": {},
		"--model":                    {flags: demoFlags{modelFlags: modelFlags{name: "from-flag"}}, want: "from-flag"},
		"--config":                   {config: "superagent.yaml", want: "from-file"},
		"--config --scripted":        {flags: demoFlags{scripted: true}, config: "superagent.yaml"},
	} {
		app := newApp(Options{Getenv: func(string) string { return "a-key" }})
		app.configPath = tt.config
		model, err := app.demoModel(tt.flags)
		got := ""
		if model != nil {
			got = model.Name
		}
		if err != nil || got != tt.want {
			t.Errorf("%s: the real model is %q, want %q: %v", name, got, tt.want, err)
		}
	}
}
