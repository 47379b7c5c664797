package llmtest_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval/llm/llmtest"
)

func TestOneScriptServesTheResponsesAPI(t *testing.T) {
	model, err := llmtest.New(llmtest.Config{Script: llmtest.Sequence(llmtest.Shell("ls"), llmtest.Text("All done.").And(llmtest.Call("host.report", nil)))})
	if err != nil {
		t.Fatal(err)
	}
	w := httptest.NewRecorder()
	model.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/responses", strings.NewReader(`{"model":"m","stream":true,"instructions":"Be brief.",
		"tools":[{"type":"function","name":"shell"},{"type":"namespace","name":"host","tools":[{"name":"report"}]}],
		"input":[{"role":"user","content":[{"type":"input_text","text":"Look."}]},{"type":"reasoning"},{"role":"assistant","content":"I will."},
		{"type":"function_call","call_id":"c","name":"shell","arguments":"{}"},{"type":"function_call_output","call_id":"c","output":"kiln.go"}]}`)))

	r := model.Requests()[0]
	if !slices.Equal(r.Tools, []string{"shell", "host.report"}) || r.Steps() != 1 || len(r.Messages) != 4 || r.Last().Content != "kiln.go" {
		t.Errorf("the script saw %+v", r)
	}
	rest := w.Body.String()
	for _, want := range []string{"event: response.created", `"delta":"All "`, `"delta":"done."`, "response.output_item.done",
		`"call_id":"call_1_0","namespace":"host","name":"report"`, "event: response.completed", `"input_tokens":`} {
		var ok bool
		if _, rest, ok = strings.Cut(rest, want); !ok {
			t.Fatalf("%s is missing or out of order in:\n%s", want, w.Body)
		}
	}
}
