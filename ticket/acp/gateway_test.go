package acp_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	chat       = `do:post /chat/completions {"model":"dearest","messages":[{"role":"user","content":"Is the kiln hot?"}]}`
	streamChat = `do:post /chat/completions {"model":"dearest","stream":true,"messages":[{"role":"user","content":"Is the kiln hot?"}]}`
	responses  = `do:post /responses {"model":"dearest","input":"Is the kiln hot?"}`
	streamResp = `do:post /responses {"model":"dearest","stream":true,"input":[{"role":"user","content":[{"type":"input_text","text":"Is the kiln hot?"}]}]}`
)

func (r *rig) script(reply llmtest.Reply) *llmtest.Server {
	model := must(llmtest.Start(llmtest.Config{Script: llmtest.Always(reply), APIKey: modelKey}))
	r.t.Cleanup(model.Close)
	r.cfg.Model.BaseURL = model.URL
	return model
}

func (r *rig) upstream(h http.HandlerFunc) {
	server := httptest.NewServer(h)
	r.t.Cleanup(server.Close)
	r.cfg.Model.BaseURL = server.URL
}

func TestGatewayPinsAndMeters(t *testing.T) {
	for _, measured := range []bool{true, false} {
		t.Run(fmt.Sprint("measured=", measured), func(t *testing.T) {
			r := newRig(t, "")
			model := r.script(llmtest.Reply{Content: "Sufficiently, thanks.", NoUsage: !measured})
			r.succeeds(r.run(chat, streamChat, responses, streamResp, "do:sh env"))
			inOrder(t, r.read("log"), slices.Repeat([]string{"HTTP 200", "Sufficiently"}, 4)...)
			if len(r.spent) != 4 || strings.Contains(strings.Join(r.transcript(), ""), modelKey) {
				t.Fatalf("%d calls were counted, or the agent has the key", len(r.spent))
			}
			for i, req := range model.Requests() {
				if asked := string(req.Fields["stream_options"]) == `{"include_usage":true}`; req.Model != "pinned" || asked != (i == 1) || !req.Contains("kiln") {
					t.Errorf("call %d arrived as %+v", i, req)
				}
				if u := r.spent[i]; measured && u != (eval.Usage{Input: 8, Output: 9}) || !measured && (!u.Estimated || u.Input < 8 || u.Output < 5) {
					t.Errorf("call %d cost %+v", i, u)
				}
			}
		})
	}
}

func TestGatewayRefusesAllElse(t *testing.T) {
	r := newRig(t, "")
	model := r.script(llmtest.Text("Yes."))
	r.succeeds(r.run("do:keyless /v1/responses", "do:keyless /mcp", "do:post /files {}", "do:post /responses/1/cancel {}", "do:post /responses null",
		`do:post /responses {"previous_response_id":"resp_1"}`, `do:post /responses {"Model":"dearest"}`, "do:flood /responses",
		`do:post /responses {"input":"Hi","models":["dearest"],"background":true,"tools":[{"type":"web_search"},{"type":"function","name":"own"},{"type":"mcp"}]}`))
	inOrder(t, r.read("log"), "HTTP 401", "HTTP 401", "HTTP 404", "HTTP 404", "HTTP 400", "HTTP 400", "HTTP 400", "HTTP 413", "HTTP 200")
	if got := model.Requests(); len(got) != 1 || !slices.Equal(got[0].Tools, []string{"own"}) || got[0].Fields["models"] != nil || got[0].Fields["background"] != nil {
		t.Errorf("the model got %+v", got)
	}
}

func TestGatewayStreamsAndCountsAnAbortedCall(t *testing.T) {
	r := newRig(t, "")
	r.upstream(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\r\n\r\n", strings.Repeat("word", 100))
		_ = http.NewResponseController(w).Flush()
		<-req.Context().Done()
	})
	wait := r.start(t.Context(), streamChat)
	r.awaitFile("streaming")
	r.add(ticket.FollowUp, ready)
	r.succeeds(wait())
	if len(r.spent) != 1 || !r.spent[0].Estimated || r.spent[0].Output != 100 {
		t.Errorf("spent %+v", r.spent)
	}
}

func TestGatewayStopsAtAHalt(t *testing.T) {
	r := newRig(t, "")
	model := r.script(llmtest.Text("Yes."))
	r.haltAt = 2
	if err := r.run(slices.Repeat([]string{chat}, 9)...); !errors.Is(err, ticket.ErrHalted) || model.Count() != 2 {
		t.Errorf("%d calls, then %v", model.Count(), err)
	}
}

func TestNoModelCallFollowsTheLastReport(t *testing.T) {
	r := newRig(t, "")
	model := r.script(llmtest.Text("Yes."))
	if r.succeeds(r.run(ready, chat)); model.Count() != 0 {
		t.Errorf("%d calls", model.Count())
	}
}

func TestModelFailures(t *testing.T) {
	for _, c := range []struct {
		status, tries, calls int
		permanent            bool
	}{{401, 9, 1, true}, {402, 9, 1, true}, {404, 9, 1, true}, {307, 9, 1, true}, {503, 9, 4, false}, {400, 1, 1, false}, {200, 1, 1, false}} {
		t.Run(fmt.Sprint(c.status), func(t *testing.T) {
			r := newRig(t, "")
			calls := 0
			r.upstream(func(w http.ResponseWriter, req *http.Request) {
				locked(r, func() int { calls++; return calls })
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.status)
				fmt.Fprintf(w, `{"error":{"message":"No luck with %s"}}`, req.Header.Get("Authorization"))
			})
			err := r.run(slices.Repeat([]string{chat}, c.tries)...)
			if n := locked(r, func() int { return calls }); err == nil || n != c.calls || source.IsPermanent(err) != c.permanent {
				t.Fatalf("%d calls, then %v", n, err)
			}
			if all := err.Error() + r.read("log"); strings.Contains(all, modelKey) || !strings.HasPrefix(all, "model pinned: ") {
				t.Errorf("the key got out, or the model isn't named: %s", all)
			}
		})
	}
}

// inProcess is an http.RoundTripper that opens no connection.
type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	p.ServeHTTP(w, req)
	return w.Result(), nil
}

func TestGatewayRenamesTheOutputCapForOpenAI(t *testing.T) {
	r := newRig(t, "")
	model := must(llmtest.New(llmtest.Config{Script: llmtest.Always(llmtest.Text("Yes.")), Provider: llmtest.OpenAI}))
	r.cfg.Model.BaseURL, r.cfg.Model.HTTPClient = "https://api.openai.com/v1", &http.Client{Transport: inProcess{model}}
	r.succeeds(r.run(strings.Replace(chat, "{", `{"max_tokens":9,`, 1)))
	if got := model.Requests()[0].Fields; string(got["max_completion_tokens"]) != "9" {
		t.Errorf("the model got %s", got)
	}
}
