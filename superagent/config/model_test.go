package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
)

func environment(pairs map[string]string) Options {
	return Options{Getenv: func(name string) string { return pairs[name] }}
}

func TestEachModelKeyReachesTheProvider(t *testing.T) {
	server, err := llmtest.Start(llmtest.Config{Script: llmtest.Always(llmtest.Text("OK"))})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	f := mustParse(t, `
model:
  base_url: `+server.URL+`
  name: m
  api: Messages
  max_output_tokens: 9000
  reasoning_effort: high
  timeout: 7m
  extra: {temperature: 0.5, metadata: {tags: [a, "7", 7], on: true}}
  headers: {X-Team: kilns, X-Gateway: "Bearer ${GATEWAY_KEY}"}
  price: {input: 4, cached: 0, output: $20}
eval: {model: {reasoning_effort: low, extra: {temperature: 0}}}`)
	if _, err := f.Client(f.Eval.Model, environment(nil)); !strings.Contains(fmt.Sprint(err), "GATEWAY_KEY is not set") {
		t.Errorf("without the header's secret: %v", err)
	}
	client, err := f.Client(f.Eval.Model, environment(map[string]string{"GATEWAY_KEY": "a-secret"}))
	if err != nil {
		t.Fatal(err)
	}
	if err := client.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
	r := server.Requests()[0]
	got := fmt.Sprintf("%s %d %s %s %s %s %s %v", r.Wire, r.MaxOutput, r.Effort, r.Fields["temperature"], r.Fields["metadata"],
		r.Header.Get("X-Team"), r.Header.Get("X-Gateway"), client.Price())
	if want := `messages 9000 low 0 {"on":true,"tags":["a","7",7]} kilns Bearer a-secret {4 0 4 20}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnotherHostInheritsOnlyLimits(t *testing.T) {
	f := mustParse(t, `
model: {base_url: "https://api.anthropic.com", name: m, api: messages, reasoning_effort: max, timeout: 7m, extra: {top_k: 1}, headers: {A: b}, price: {input: 1, output: 2}}
eval: {model: {base_url: "https://api.openai.com/v1"}}`)
	m := f.Eval.Model
	if m.API != "" || m.ReasoningEffort != "" || m.Extra != nil || m.Headers != nil || m.Price != nil || m.APIKeyEnv != "OPENAI_API_KEY" || m.Timeout != f.Model.Timeout {
		t.Errorf("got %+v", m)
	}
	if f.Workers.Model.API != llm.Messages || f.Workers.Model.id() != f.Model.id() {
		t.Errorf("got %+v", f.Workers.Model)
	}
}

func TestOneKeyIsNotSentToTwoProviders(t *testing.T) {
	f := mustParse(t, `
model: {base_url: "https://one.example.com/v1"}
eval: {model: {base_url: "https://two.example.com/v1"}}`)
	if _, err := f.Client(f.Eval.Model, environment(map[string]string{OtherKeyEnv: "for-one"})); !strings.Contains(fmt.Sprint(err), "would go to both") {
		t.Errorf("got %v", err)
	}
}

func TestBadModelKeys(t *testing.T) {
	for text, want := range map[string]string{
		"api: grpc":                          "chat, responses or messages",
		"price: {input: 4}":                  "both input and output",
		"price: {input: -4, output: nan}":    "not a price",
		"extra: {max_tokens: 9}":             "max_output_tokens",
		"extra: {temperature: .inf}":         "temperature",
		"extra: &a {b: *a}":                  "holds or merges itself",
		"headers: {X-Key: sk-abcdefghijklm}": "${NAME}",
		"headers: {X Team: a}":               "no space",
	} {
		_, err := Parse([]byte("model:\n  " + text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "sk-abc") {
			t.Errorf("%s: got %.300v, want %q", text, err, want)
		}
	}
}
