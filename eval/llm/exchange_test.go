package llm_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
)

// pipes is a network in memory, for virtual time. After change, the connections
// that were open lose all that is written to them.
type pipes struct {
	accepted chan net.Conn
	network  atomic.Int32
}

func (p *pipes) change() { p.network.Add(1) }

func (p *pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p.accepted; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Close() error { close(p.accepted); return nil }

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

type pipe struct {
	net.Conn
	lost func() bool
}

func (p pipe) Write(b []byte) (int, error) {
	if p.lost() {
		return len(b), nil
	}
	return p.Conn.Write(b)
}

// overHTTP2 returns a Client with the default transport, whose connections lead to script.
func overHTTP2(t *testing.T, script llmtest.Script) (*llm.Client, *pipes) {
	network := &pipes{accepted: make(chan net.Conn)}
	transport := llm.DefaultTransport()
	transport.Proxy, transport.TLSClientConfig = nil, &tls.Config{}
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetUnencryptedHTTP2(true)
	transport.DialContext = nil
	transport.Dial = func(string, string) (net.Conn, error) { //nolint:staticcheck // nothing here blocks
		at := network.network.Load()
		lost := func() bool { return network.network.Load() != at }
		near, far := net.Pipe()
		network.accepted <- pipe{far, lost}
		return pipe{near, lost}, nil
	}
	server := &http.Server{Handler: must(llmtest.New(llmtest.Config{Script: script})), Protocols: transport.Protocols}
	go func() { _ = server.Serve(network) }()
	t.Cleanup(func() { _ = server.Close() })
	return must(llm.New(llm.Config{BaseURL: "http://127.0.0.1/v1", Model: "gpt-6-sol", HTTPClient: &http.Client{Transport: transport}})), network
}

func TestCase39ModelCallsRecoverFromASilentConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, network := overHTTP2(t, llmtest.Always(llmtest.Text("OK")))
		must(c.Complete(t.Context(), ask("hi")))
		network.change()
		began := time.Now()
		if err := c.Ping(t.Context()); !errors.Is(err, eval.ErrOutage) || source.IsPermanent(err) {
			t.Errorf("on the silent connection: %v", err)
		}
		if err := c.Ping(t.Context()); err != nil || time.Since(began) > time.Minute {
			t.Errorf("after %s: %v", time.Since(began), err)
		}
	})
}

func TestOnlySilenceTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := llmtest.Text(strings.Repeat("word ", 20))
		slow.Pace = llm.DefaultTimeout - time.Second
		stalled := llmtest.Reply{Content: "one two three", Halfway: llmtest.Stalls}
		c, _ := overHTTP2(t, llmtest.FailFirst(1, stalled, llmtest.Always(slow)))
		began := time.Now()
		if err := c.Ping(t.Context()); !strings.Contains(fmt.Sprint(err), "stalled for 5m0s") || time.Since(began) != llm.DefaultTimeout {
			t.Errorf("after %s: %v", time.Since(began), err)
		}
		if err := c.Ping(t.Context()); err != nil || time.Since(began) < time.Hour {
			t.Errorf("after %s: %v", time.Since(began), err)
		}
	})
}

func TestTheKeyGoesToNoOtherHost(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "from-the-environment")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "from-the-environment")
	other, c := anthropic.start(t, llmtest.Config{Script: llmtest.Always(llmtest.Text("OK"))}, llm.Config{})
	must(c.Complete(t.Context(), ask("hi")))
	if h := last(other).Header; h.Get("X-Api-Key")+h.Get("Authorization") != "" {
		t.Errorf("with no key, it sent %v", h)
	}

	moved := httptest.NewServer(http.RedirectHandler(other.URL+"/messages", http.StatusTemporaryRedirect))
	defer moved.Close()
	c = must(llm.New(llm.Config{BaseURL: moved.URL, Model: "m", API: llm.Messages, APIKey: "the-key"}))
	if err := c.Ping(t.Context()); !strings.Contains(fmt.Sprint(err), "HTTP 307") || other.Count() != 1 {
		t.Errorf("after %d calls of the other host: %v", other.Count(), err)
	}
}

func TestPostCarriesAnotherProgramsRequest(t *testing.T) {
	s, c := anthropic.start(t, llmtest.Config{APIKey: "the-key", Script: llmtest.Sequence(llmtest.Text("Hello."))},
		llm.Config{APIKey: "the-key", Extra: map[string]any{"top_k": 3}})
	header := http.Header{"Anthropic-Beta": {"a-beta"}, "X-Api-Key": {"the-agents"}}
	resp := must(c.Post(t.Context(), llm.Messages, header, []byte(`{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"hi"}]}`))) //nolint:bodyclose // closed below
	defer resp.Body.Close()
	body := string(must(io.ReadAll(resp.Body)))
	if r := last(s); !strings.Contains(body, "Hello.") || r.Header.Get("Anthropic-Beta") != "a-beta" || string(r.Fields["top_k"]) != "3" {
		t.Errorf("sent %+v, and got %s", r, body)
	}
	if err := c.Refusal(http.StatusOK, nil, []byte(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)); !errors.Is(err, eval.ErrOutage) {
		t.Errorf("got %v", err)
	}
}

// replaying returns a client of a server that streams these events, and the
// body of the newest request.
func replaying(t *testing.T, api llm.API, events ...string) (*llm.Client, func() string) {
	t.Helper()
	var sent atomic.Pointer[[]byte]
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		sent.Store(new(must(io.ReadAll(req.Body))))
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		for _, e := range events {
			fmt.Fprintf(w, ": keep-alive\r\n\r\ndata: %s\r\n\r\n", e)
		}
	}))
	t.Cleanup(s.Close)
	return must(llm.New(llm.Config{BaseURL: s.URL, Model: "m", API: api})), func() string { return string(*sent.Load()) }
}

func TestStreamsAsProvidersSendThem(t *testing.T) {
	for name, tt := range map[string]struct {
		api    llm.API
		events []string
		// back is what the next request holds, in this order.
		back []string
	}{
		"reasoning details in pieces": {llm.Chat, []string{
			`{"choices":[{"delta":{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a","signature":"","index":0}]}}]}`,
			`{"choices":[{"delta":{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","text":"b","index":0}]}}]}`,
			`{"choices":[{"delta":{"reasoning":null,"reasoning_details":[{"type":"reasoning.text","signature":"sig","index":0}]}}]}`,
			`{"choices":[{"delta":{"content":"Done."},"finish_reason":"stop"}]}`,
		}, []string{`"reasoning":"ab","reasoning_details":[{"index":0,"signature":"sig","text":"ab","type":"reasoning.text"}]`}},
		"calls with no index and no finish": {llm.Chat, []string{
			`{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"shell","arguments":"{\"n\":1}"}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"id":"b","function":{"name":"shell","arguments":"{\"n\""}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"id":"b","function":{"name":"shell","arguments":":2}"}}]}}]}`,
			`[DONE]`,
		}, []string{`"id":"a"`, `{\"n\":1}`, `"id":"b"`, `{\"n\":2}`}},
		"thinking between calls": {llm.Messages, []string{
			`{"type":"message_start","message":{"usage":{"input_tokens":5}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"hidden"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"shell","input":{}}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":""}}`,
			`{"type":"content_block_start","index":2,"content_block":{"type":"thinking","thinking":""}}`,
			`{"type":"content_block_delta","index":2,"delta":{"type":"signature_delta","signature":"sig"}}`,
			`{"type":"content_block_start","index":3,"content_block":{"type":"tool_use","id":"b","name":"shell","input":{}}}`,
			`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":9}}`,
			`{"type":"message_stop"}`,
		}, []string{`{"data":"hidden","type":"redacted_thinking"}`, `"id":"a","input":{}`, `{"signature":"sig","thinking":"","type":"thinking"}`, `"id":"b"`}},
		"items only in their own events": {llm.Responses, []string{
			`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"hidden"}}`,
			`{"type":"response.output_item.done","item":{"type":"message","phase":"commentary","content":[{"type":"output_text","text":"Looking."}]}}`,
			`{"type":"response.output_item.done","item":{"type":"function_call","id":"fc_1","call_id":"a","name":"shell","arguments":"{}"}}`,
			`{"type":"response.completed","response":{"status":"completed","error":null,"output":[]}}`,
		}, []string{`{"type":"reasoning","summary":[],"encrypted_content":"hidden"}`, `"content":"Looking.","phase":"commentary"`,
			`{"type":"function_call","call_id":"a"`, `"store":false`, `"strict":false`}},
	} {
		t.Run(name, func(t *testing.T) {
			c, sent := replaying(t, tt.api, tt.events...)
			r := work("go")
			step(t, c, &r)
			step(t, c, &r)
			rest := sent()
			for _, want := range tt.back {
				var ok bool
				if _, rest, ok = strings.Cut(rest, want); !ok {
					t.Fatalf("%s is missing or out of order in:\n%s", want, sent())
				}
			}
		})
	}
}

func TestAFailedResponseKeepsItsCause(t *testing.T) {
	for code, want := range map[string]error{"context_length_exceeded": llm.ErrOverflow, "server_error": eval.ErrOutage} {
		c, _ := replaying(t, llm.Responses, `{"type":"response.failed","response":{"status":"failed","error":{"code":"`+code+`","message":"No."}}}`)
		if err := c.Ping(t.Context()); !errors.Is(err, want) {
			t.Errorf("%s: %v", code, err)
		}
	}
}
