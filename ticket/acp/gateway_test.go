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
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	chat           = `do:post /chat/completions {"model":"dearest","messages":[{"role":"user","content":"Is the kiln hot?"}]}`
	streamChat     = `do:post /chat/completions {"model":"dearest","stream":true,"messages":[{"role":"user","content":"Is the kiln hot?"}]}`
	responses      = `do:post /responses {"model":"dearest","input":"Is the kiln hot?"}`
	streamResp     = `do:post /responses {"model":"dearest","stream":true,"input":[{"role":"user","content":[{"type":"input_text","text":"Is the kiln hot?"}]}]}`
	messages       = `do:post /messages {"model":"dearest","max_tokens":99,"messages":[{"role":"user","content":"Is the kiln hot?"}]}`
	streamMessages = `do:post /messages {"model":"dearest","max_tokens":99,"stream":true,"messages":[{"role":"user","content":"Is the kiln hot?"}]}`
)

func (r *rig) script(reply llmtest.Reply) *llmtest.Server {
	model := must(llmtest.Start(llmtest.Config{Script: llmtest.Always(reply), APIKey: modelKey}))
	r.t.Cleanup(model.Close)
	r.model.BaseURL = model.URL
	return model
}

func (r *rig) upstream(h http.HandlerFunc) {
	server := httptest.NewServer(h)
	r.t.Cleanup(server.Close)
	r.model.BaseURL = server.URL
}

func TestGatewayPinsAndMeters(t *testing.T) {
	for _, measured := range []bool{true, false} {
		t.Run(fmt.Sprint("measured=", measured), func(t *testing.T) {
			r := newRig(t, "")
			model := r.script(llmtest.Reply{Content: "Sufficiently, thanks.", NoUsage: !measured})
			r.model.Price = &llm.Price{Input: 1e6, Output: 2e6}
			r.succeeds(r.run(chat, streamChat, responses, streamResp, messages, streamMessages, "do:sh env"))
			inOrder(t, r.read("log"), slices.Repeat([]string{"HTTP 200", "Sufficiently"}, 6)...)
			if len(r.spent) != 6 || strings.Contains(strings.Join(r.transcript(), ""), modelKey) {
				t.Fatalf("%d calls were counted, or the agent has the key", len(r.spent))
			}
			for i, req := range model.Requests() {
				if asked := string(req.Fields["stream_options"]) == `{"include_usage":true}`; req.Model != "pinned" || asked != (i == 1) || !req.Contains("kiln") {
					t.Errorf("call %d arrived as %+v", i, req)
				}
				if u := r.spent[i]; measured && u != (eval.Usage{Input: 8, Output: 9, USD: 26}) || !measured && (!u.Estimated || u.USD < 18 || u.Input < 8 || u.Output < 5) {
					t.Errorf("call %d cost %+v", i, u)
				}
			}
		})
	}
}

func TestGatewayPricesTheCacheOnEachWire(t *testing.T) {
	const counts = `"input_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":300`
	for name, c := range map[string]struct {
		call   string
		events []string
	}{
		"chat":                    {streamChat, []string{`{"usage":{"prompt_tokens":321,"completion_tokens":4,"prompt_tokens_details":{"cached_tokens":20,"cache_write_tokens":300}}}`}},
		"responses":               {streamResp, []string{`{"response":{"usage":null,"error":null}}`, `{"response":{"usage":{"input_tokens":321,"output_tokens":4,"input_tokens_details":{"cached_tokens":20,"cache_write_tokens":300}}}}`}},
		"messages":                {streamMessages, []string{`{"message":{"usage":{` + counts + `,"output_tokens":1}}}`, `{"delta":{},"usage":{"output_tokens":4}}`}},
		"messages, counted twice": {streamMessages, []string{`{"message":{"usage":{` + counts + `,"output_tokens":1}}}`, `{"usage":{` + counts + `,"output_tokens":4}}`}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.model.Price = &llm.Price{Input: 1e6, Cached: 1e5, CacheWrite: 2e6, Output: 1e7}
			r.upstream(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				for _, event := range c.events {
					fmt.Fprintf(w, "data: %s\n\n", event)
				}
			})
			r.succeeds(r.run(c.call))
			if want := (eval.Usage{Input: 321, Cached: 20, Output: 4, USD: 1 + 2 + 600 + 40}); !slices.Equal(r.spent, []eval.Usage{want}) {
				t.Errorf("spent %+v, want %+v", r.spent, want)
			}
		})
	}
}

func TestGatewayConfinesMessages(t *testing.T) {
	r := newRig(t, "")
	model := r.script(llmtest.Text("Yes."))
	extras := `{"speed":"fast","mcp_servers":[{}],"tools":[{"type":"web_search_20250305","name":"web_search"},{"name":"own","input_schema":{"type":"object"}}],`
	r.succeeds(r.run(strings.Replace(messages, "{", extras, 1), `do:post /messages {"container":"c1"}`, `do:post /messages/count_tokens {"messages":[]}`, "do:post /messages/batches {}"))
	inOrder(t, r.read("log"), "HTTP 200", "HTTP 400", `HTTP 200 {"input_tokens":3}`, "HTTP 404")
	if got := model.Requests(); len(got) != 1 || !slices.Equal(got[0].Tools, []string{"own"}) || got[0].Fields["speed"] != nil || got[0].Fields["mcp_servers"] != nil {
		t.Errorf("the model got %+v", got)
	}
}

func TestAnOutageIsOneWhateverTheAgentMakesOfIt(t *testing.T) {
	for name, c := range map[string]struct {
		fault llmtest.Reply
		lines []string
	}{
		"it falls silent":    {llmtest.Fail(503), []string{chat}},
		"it tries for ever":  {llmtest.Fail(529), slices.Repeat([]string{messages}, 9)},
		"it crashes":         {llmtest.Fail(503), []string{responses, "do:crash no model"}},
		"it gives up":        {llmtest.Fail(503), []string{chat, `do:tool report {"status":"failed","message":"No model."}`}},
		"it would wait long": {llmtest.RateLimited(time.Hour), []string{chat, "do:sh sleep 3600"}},
		"the line drops":     {llmtest.Reply{Drop: true}, []string{messages}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.script(c.fault)
			err := r.run(c.lines...)
			fault, _ := source.FaultOf(err)
			if !errors.Is(err, eval.ErrOutage) || fault.RetryAfter != c.fault.RetryAfter || len(r.reports)+len(r.spent) > 0 {
				t.Errorf("%v, after %s, with the reports %v and the costs %v", err, fault.RetryAfter, r.reports, r.spent)
			}
		})
	}
}

func TestAStreamThatFailsHalfwayIsAnOutageAndIsPaidFor(t *testing.T) {
	for _, fault := range []llmtest.StreamFault{llmtest.Breaks, llmtest.Overloads} {
		for _, call := range []string{streamChat, streamResp, streamMessages} {
			t.Run(string(fault)+strings.Fields(call)[1], func(t *testing.T) {
				r := newRig(t, "")
				r.script(llmtest.Reply{Content: strings.Repeat("word ", 200), Halfway: fault})
				if err := r.run(call); !errors.Is(err, eval.ErrOutage) || len(r.spent) != 1 || !r.spent[0].Estimated || r.spent[0].Output < 10 {
					t.Errorf("%v, at the costs %+v", err, r.spent)
				}
			})
		}
	}
}

func TestCheckKnowsWhichAPIsTheServiceHas(t *testing.T) {
	for name, c := range map[string]struct {
		configured llm.API
		status     int
		suits      bool
	}{
		"the same":                 {llm.Messages, http.StatusNotFound, true},
		"another":                  {llm.Chat, http.StatusBadRequest, false},
		"a service with both":      {"", http.StatusBadRequest, true},
		"a service with only chat": {"", http.StatusNotFound, false},
		"a service that is down":   {"", http.StatusServiceUnavailable, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			r.upstream(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(c.status) })
			r.model.API = c.configured
			r.cfg.Agent.API = llm.Messages
			err := r.executor().Check(t.Context())
			if c.suits {
				r.succeeds(err)
				return
			}
			inOrder(t, fmt.Sprint(err), "needs the messages API, but model pinned speaks chat")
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
	}{{401, 9, 1, true}, {402, 9, 1, true}, {404, 9, 1, true}, {307, 9, 1, true}, {503, 9, 4, false}, {400, 1, 1, true}, {200, 1, 1, false}} {
		t.Run(fmt.Sprint(c.status), func(t *testing.T) {
			r := newRig(t, "")
			elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another host was followed") }))
			defer elsewhere.Close()
			calls := 0
			r.upstream(func(w http.ResponseWriter, req *http.Request) {
				locked(r, func() int { calls++; return calls })
				w.Header().Set("Location", elsewhere.URL)
				w.WriteHeader(c.status)
				fmt.Fprintf(w, `{"error":{"message":"No luck with %s"}}`, req.Header.Get("Authorization"))
			})
			err := r.run(slices.Repeat([]string{chat}, c.tries)...)
			if n := locked(r, func() int { return calls }); err == nil || n != c.calls || source.IsPermanent(err) != c.permanent {
				t.Fatalf("%d calls, then %v", n, err)
			}
			if errors.Is(err, eval.ErrOutage) != (c.status != 400) || len(r.spent) > 0 {
				t.Errorf("%v is taken wrongly, or cost %+v", err, r.spent)
			}
			if all := err.Error() + r.read("log"); strings.Contains(all, modelKey) || !strings.HasPrefix(all, "model pinned at ") {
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
	r.model.BaseURL, r.model.HTTPClient = "https://api.openai.com/v1", &http.Client{Transport: inProcess{model}}
	r.succeeds(r.run(strings.Replace(chat, "{", `{"max_tokens":9,`, 1)))
	if got := model.Requests()[0].Fields; string(got["max_completion_tokens"]) != "9" {
		t.Errorf("the model got %s", got)
	}
}
