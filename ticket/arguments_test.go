package ticket_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/superagent/superagent/ticket"
)

func TestCase45_ArgumentsAreTakenAsMeant(t *testing.T) {
	type finding struct {
		Path string `json:"path"`
		Line int    `json:"line,omitempty"`
	}
	type arguments struct {
		Path     string         `json:"path"`
		Limit    int64          `json:"limit,omitempty"`
		All      bool           `json:"replace_all,omitempty"`
		Tags     []string       `json:"tags,omitempty"`
		Findings []finding      `json:"findings,omitempty"`
		Counts   map[string]int `json:"counts,omitempty"`
	}
	tool := ticket.NewTool("tool", "", func(_ context.Context, a arguments) (string, error) {
		text, err := json.Marshal(a)
		return string(text), err
	})
	for given, want := range map[string]string{
		`{"path":"a","limit":"50"}`:                            `{"path":"a","limit":50}`,
		`{"path":"a","limit":50.0,"replace_all":"TRUE"}`:       `{"path":"a","limit":50,"replace_all":true}`,
		`{"path":"a","limit":"9007199254740993"}`:              `{"path":"a","limit":9007199254740993}`,
		`{"path":12,"limit":"","replace_all":1}`:               `{"path":"12","replace_all":true}`,
		`{"path":"null","limit":null,"tags":"None","x":null}`:  `{"path":"null"}`,
		`{"FilePath":"a","replaceAll":true,"description":"?"}`: `{"path":"a","replace_all":true}`,
		`{"path":"","file":"a","filename":"a"}`:                `{"path":"a"}`,
		`"{\"path\":\"a\"}"`:                                   `{"path":"a"}`,
		`{"arguments":"{\"path\":\"a\"}"}`:                     `{"path":"a"}`,
		`{"path":"[1]","tags":"[\"x\",2]"}`:                    `{"path":"[1]","tags":["x","2"]}`,
		`{"path":"a","tags":"x","counts":{"Path":"1"}}`:        `{"path":"a","tags":["x"],"counts":{"Path":1}}`,
		`{"path":"a","findings":{"file":"b","Line":"3"}}`:      `{"path":"a","findings":[{"path":"b","line":3}]}`,
	} {
		if got, err := tool.Call(t.Context(), json.RawMessage(given)); err != nil || got != want {
			t.Errorf("%s became %s, %v", given, got, err)
		}
	}
	for given, want := range map[string]string{
		``:                                     "path is missing",
		`{"path":null}`:                        "path is missing",
		`{"path":"a","file":"b"}`:              "path is given twice",
		`{"path":"a","overwrite":false}`:       `no "overwrite"; the keys are [counts, findings,`,
		`{"path":"a","limit":1.5}`:             "limit",
		`{"path":"a","limit":"many"}`:          "limit",
		`{"path":"a","replace_all":"maybe"}`:   "replace_all",
		`{"path":["a","b"]}`:                   "path",
		`{"path":"a","findings":[{"line":1}]}`: "findings: item 1: path is missing",
	} {
		got, err := tool.Call(t.Context(), json.RawMessage(given))
		if !errors.As(err, new(ticket.Refusal)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s became %s, %v", given, got, err)
		}
	}
}
