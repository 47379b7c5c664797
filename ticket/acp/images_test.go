package acp_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval/llm/llmtest"
)

func TestGatewayLeavesOutAnImageThatIsRefused(t *testing.T) {
	var picture bytes.Buffer
	must(0, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	good := base64.StdEncoding.EncodeToString(picture.Bytes())
	damaged := base64.StdEncoding.EncodeToString(picture.Bytes()[:12])

	for wire, form := range map[string]struct{ call, image string }{
		"chat": {
			`/chat/completions {"messages":[{"role":"user","content":[%s]}]}`,
			`{"type":"image_url","image_url":{"url":"data:image/png;base64,%s"}}`,
		},
		"responses": {
			`/responses {"input":[{"role":"user","content":"Look."},{"type":"function_call","call_id":"c","name":"look","arguments":"{}"},` +
				`{"type":"function_call_output","call_id":"c","output":[%s]}]}`,
			`{"type":"input_image","image_url":"data:image/png;base64,%s"}`,
		},
		"messages": {
			`/messages {"max_tokens":99,"messages":[{"role":"user","content":"Look."},` +
				`{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"look","input":{"content":[{"type":"image"}]}}]},` +
				`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":[%s]}]}]}`,
			`{"type":"image","source":{"type":"base64","media_type":"image/png","data":"%s"}}`,
		},
	} {
		t.Run(wire, func(t *testing.T) {
			call := func(images ...string) string {
				var parts []string
				for _, data := range images {
					parts = append(parts, fmt.Sprintf(form.image, data))
				}
				return "do:post " + fmt.Sprintf(form.call, strings.Join(parts, ","))
			}
			r := newRig(t, "")
			model := r.script(llmtest.Text("I see."))
			r.succeeds(r.run(call(good), call(good, damaged), call(good, damaged)))

			inOrder(t, r.read("log"), slices.Repeat([]string{"HTTP 200", "I see."}, 3)...)
			if len(model.Refusals()) != 1 || len(r.spent) != 3 {
				t.Errorf("%d calls were counted; refusals: %q", len(r.spent), model.Refusals())
			}
			last := model.Requests()[model.Count()-1]
			if len(last.Images()) != 1 || !last.Contains("provider refused it") {
				t.Errorf("the last call has %d images, and ends with %q", len(last.Images()), last.Last().Content)
			}
			for _, m := range last.Messages {
				if len(m.Calls) > 0 && strings.Contains(m.Calls[0].Arguments, "refused") {
					t.Errorf("a tool's arguments became %s", m.Calls[0].Arguments)
				}
			}
		})
	}
}
