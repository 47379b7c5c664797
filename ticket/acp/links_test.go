package acp

import (
	"errors"
	"testing"

	"github.com/superagent/superagent/eval/llm"
)

func TestTheServiceFetchesNothingForAnAgent(t *testing.T) {
	for part, want := range map[string]error{
		`{"type":"image_url","image_url":{"url":"https://example.com/x"}}`:                                  errLink,
		`{"type":"image_url","Image_URL":{"URL":"https://example.com/x"}}`:                                  errLink,
		`{"type":"input_image","image_url":"https://example.com/x"}`:                                        errLink,
		`{"type":"input_file","file_url":"https://example.com/x"}`:                                          errLink,
		`{"type":"file","file":{"file_data":"https://example.com/x"}}`:                                      errLink,
		`{"type":"tool_result","content":[{"type":"document","source":{"type":"url","url":"http://a.b"}}]}`: errLink,
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}`:                             nil,
		`{"type":"image","source":{"type":"base64","data":"AAAA"}}`:                                         nil,
		`{"type":"tool_use","input":{"url":"https://example.com/x"}}`:                                       nil,
		`{"type":"text","text":"https://example.com/x"}`:                                                    nil,
	} {
		for _, key := range []string{"messages", "input"} {
			_, err := confine([]byte(`{"`+key+`": [{"role": "user", "content": [`+part+`]}]}`), llm.Chat, llm.Config{})
			if !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", part, err, want)
			}
		}
	}
}
