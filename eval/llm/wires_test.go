package llm_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/superagent/superagent/eval"
	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/eval/llm/llmtest"
	"github.com/superagent/superagent/source"
)

// service is a provider, and the wire and the model that are used there.
type service struct {
	provider llmtest.Provider
	api      llm.API
	model    string
}

var (
	deepSeek   = service{llmtest.DeepSeek, llm.Chat, "deepseek-flash"}
	openRouter = service{llmtest.OpenRouter, llm.Chat, "anthropic/claude-opus-5.5"}
	openAI     = service{llmtest.OpenAI, llm.Responses, "gpt-6-sol"}
	anthropic  = service{llmtest.Anthropic, llm.Messages, "claude-opus-5-5"}
)

func eachService(t *testing.T, test func(*testing.T, service)) {
	for _, v := range []service{deepSeek, openRouter, openAI, anthropic} {
		t.Run(string(v.provider), func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

func (v service) start(t *testing.T, model llmtest.Config, cfg llm.Config) (*llmtest.Server, *llm.Client) {
	t.Helper()
	model.Provider, cfg.API, cfg.Model = v.provider, v.api, v.model
	return start(t, model, cfg)
}

func last(s *llmtest.Server) llmtest.Request { return s.Requests()[s.Count()-1] }

func work(text string) llm.Request {
	r := ask(text)
	r.Tools = tools
	return r
}

// step makes a call, and adds the reply as it would come back from storage and
// a result for each of its calls.
func step(t *testing.T, c *llm.Client, r *llm.Request, images ...llm.Image) eval.Usage {
	t.Helper()
	resp, err := c.Complete(t.Context(), *r)
	if err != nil {
		t.Fatal(err)
	}
	var stored llm.Message
	if err := json.Unmarshal(must(json.Marshal(resp.Message)), &stored); err != nil {
		t.Fatal(err)
	}
	r.Messages = append(r.Messages, stored)
	for _, call := range stored.Calls {
		r.Messages = append(r.Messages, llm.Message{Role: llm.RoleTool, CallID: call.ID, Content: "the result <of> it", Images: images})
	}
	return resp.Usage
}

func busy(calls int) llmtest.Script {
	reply := llmtest.Reply{Content: "I will look.", Reasoning: "Where to look first?"}
	for range calls {
		reply = reply.And(llmtest.Shell("ls -l . && echo 好"))
	}
	return llmtest.Always(reply)
}

func TestAConversationIsCachedAndPriced(t *testing.T) {
	eachService(t, func(t *testing.T, v service) {
		// Each step adds more blocks than Anthropic looks back.
		s, c := v.start(t, llmtest.Config{Script: busy(12), APIKey: "the-key"}, llm.Config{APIKey: "the-key"})
		r := work(long)
		var total, before eval.Usage
		for i := range 4 {
			u := step(t, c, &r)
			if u.Estimated || u.Cached < before.Input-64 {
				t.Errorf("step %d used %+v, after %+v", i, u, before)
			}
			total, before = total.Add(u), u
		}
		if got := r.Messages[2]; got.Content != "I will look." || len(got.Calls) != 12 || !strings.Contains(got.Calls[11].Arguments, "echo 好") {
			t.Errorf("the reply was read as %+v", got)
		}
		if sent := last(s); string(sent.Wire) != string(v.api) || !sent.Stream || sent.MaxOutput != 64000 || len(s.Refusals()) > 0 {
			t.Errorf("sent %s with the cap %d; refusals: %q", sent.Wire, sent.MaxOutput, s.Refusals())
		}
		u, p := s.Usage(), c.Price()
		want := (float64(u.Input-u.Cached-u.CacheWrite)*p.Input + float64(u.Cached)*p.Cached + float64(u.CacheWrite)*p.CacheWrite + float64(u.Output)*p.Output) / 1e6
		if total.Input != int64(u.Input) || want == 0 || math.Abs(total.USD-want) > 1e-9 || (u.CacheWrite == 0) != (v == deepSeek) {
			t.Errorf("counted %+v, and the provider %+v, which is $%f", total, u, want)
		}
	})
}

func TestTheRouterPaysToCacheOnlyItsPrompt(t *testing.T) {
	for _, v := range []service{anthropic, openRouter} {
		s, c := v.start(t, llmtest.Config{Script: llmtest.Always(llmtest.Ignore())}, llm.Config{})
		for _, text := range []string{"one", "two"} {
			must(c.Complete(t.Context(), llm.Request{JSON: true, Messages: []llm.Message{{Role: llm.RoleSystem, Content: long}, {Role: llm.RoleUser, Content: text}}}))
		}
		if u := s.Usage(); u.Cached == 0 || u.Cached != u.CacheWrite {
			t.Errorf("%s: %+v", v.provider, u)
		}
	}
}

// thoughts counts the thinking blocks of a call on the Messages wire.
func thoughts(r llmtest.Request) (n int) {
	for _, m := range r.Messages {
		if m.Role == "assistant" {
			n += strings.Count(string(m.Fields["content"]), `"signature"`)
		}
	}
	return n
}

func TestSignedThinkingGoesBackOnlyWhileItIsValid(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(*llm.Request)
		kept   int
	}{
		"nothing changed":  {func(*llm.Request) {}, 3},
		"a new prompt":     {func(r *llm.Request) { r.Messages[0].Content += " Be brief." }, 0},
		"new tools":        {func(r *llm.Request) { r.Tools = append(r.Tools[:1:1], llm.Tool{Name: "more"}) }, 0},
		"a step removed":   {func(r *llm.Request) { r.Messages = slices.Delete(r.Messages, 4, 6) }, 1},
		"a result changed": {func(r *llm.Request) { r.Messages[5].Content = "[redacted]" }, 2},
	} {
		s, c := anthropic.start(t, llmtest.Config{Script: busy(1)}, llm.Config{})
		r := work("go")
		for range 3 {
			step(t, c, &r)
		}
		tt.change(&r)
		for more := range 2 {
			step(t, c, &r)
			if got := thoughts(last(s)); got != tt.kept+more || len(s.Refusals()) > 0 {
				t.Errorf("%s: %d blocks went back, want %d; refusals: %q", name, got, tt.kept+more, s.Refusals())
			}
		}
	}
}

func TestRefusedThinkingIsLeftOutFromThenOn(t *testing.T) {
	for _, v := range []service{anthropic, openAI} {
		s, c := v.start(t, llmtest.Config{Script: busy(1)}, llm.Config{})
		r := work("go")
		step(t, c, &r)
		signed := &r.Messages[2].Reasoning.Signed
		*signed = []byte(strings.NewReplacer(`"signature":"`, `"signature":"x`, `"encrypted_content":"`, `"encrypted_content":"x`).Replace(string(*signed)))
		step(t, c, &r)
		step(t, c, &r)
		if len(s.Refusals()) != 1 || v == anthropic && thoughts(last(s)) != 1 {
			t.Errorf("%s: refusals: %q", v.provider, s.Refusals())
		}
	}
}

func TestAConversationMovesBetweenWires(t *testing.T) {
	// As a local model might leave it: ids that repeat and hold a colon, and empty texts.
	r := work("go")
	for range 2 {
		r.Messages = append(r.Messages,
			llm.Message{Role: llm.RoleAssistant, Content: "\n", Calls: []llm.Call{{ID: "functions.shell:0", Name: "shell", Arguments: "[]"}}},
			llm.Message{Role: llm.RoleTool, CallID: "functions.shell:0"},
			llm.Message{Role: llm.RoleAssistant}, llm.Message{Role: llm.RoleUser, Content: "Carry on."})
	}
	for _, v := range []service{anthropic, openAI, deepSeek, anthropic, openAI} {
		s, c := v.start(t, llmtest.Config{Script: busy(2)}, llm.Config{})
		step(t, c, &r)
		if v != deepSeek && len(s.Refusals()) > 0 {
			t.Errorf("%s: %q", v.provider, s.Refusals())
		}
	}
}

func TestCase43ACutOffReplyGetsMoreRoom(t *testing.T) {
	local := service{llmtest.VLLM, llm.Chat, "qwen"}
	for _, tt := range []struct {
		service
		configured, limit int
		caps              []int
	}{
		{deepSeek, 0, 0, []int{64000, 128000, 128000}},
		{openAI, 0, 0, []int{64000, 128000}},
		{anthropic, 0, 0, []int{64000, 128000}},
		{anthropic, 0, 100000, []int{64000, 100000}},
		{anthropic, 0, 32000, []int{32000, 32000}},
		{openRouter, 1000, 0, []int{1000, 2000, 4000}},
		{local, 0, 0, []int{16384, 32768}},
	} {
		s, c := tt.start(t, llmtest.Config{MaxOutput: tt.limit, Script: llmtest.Always(llmtest.Shell("cat > a_long_file").CutOff())}, llm.Config{MaxOutput: tt.configured})
		room := c.InputTokens()
		for _, want := range tt.caps {
			resp, err := c.Complete(t.Context(), work("go"))
			if !errors.Is(err, llm.ErrCutOff) || errors.Is(err, eval.ErrOutage) || resp.Message.Calls != nil || resp.Usage.Output == 0 || last(s).MaxOutput != want {
				t.Errorf("%+v: the cap was %d, want %d; got %+v, %v", tt, last(s).MaxOutput, want, resp, err)
			}
		}
		_, _ = c.Complete(t.Context(), work("another ticket"))
		if last(s).MaxOutput != tt.caps[0] || c.InputTokens() != room || room < 100000 {
			t.Errorf("%+v: another conversation got the cap %d, and %d tokens of input", tt, last(s).MaxOutput, c.InputTokens())
		}
	}
}

func TestTheCapFitsTheContext(t *testing.T) {
	s, c := deepSeek.start(t, llmtest.Config{ContextTokens: 32000, Script: llmtest.Always(llmtest.Text("ok"))}, llm.Config{})
	must(c.Complete(t.Context(), ask(long)))
	must(c.Complete(t.Context(), ask(long)))
	if got := last(s).MaxOutput; s.Count() != 3 || got < 28000 {
		t.Errorf("the cap is %d after %d calls", got, s.Count())
	}
}

func TestAStreamThatFailsIsAnOutage(t *testing.T) {
	eachService(t, func(t *testing.T, v service) {
		for fault, says := range map[llmtest.StreamFault]string{
			llmtest.Breaks: "broke off", llmtest.Ends: "ended before it was complete", llmtest.Overloads: "Overloaded", llmtest.Stalls: "for 1s",
		} {
			reply := busy(3)(llmtest.Request{})
			reply.Halfway = fault
			var cfg llm.Config
			if fault == llmtest.Stalls {
				cfg.Timeout = time.Second
			}
			_, c := v.start(t, llmtest.Config{Script: llmtest.Always(reply)}, cfg)
			resp, err := c.Complete(t.Context(), work("go"))
			if !errors.Is(err, eval.ErrOutage) || source.IsPermanent(err) || resp.Message.Calls != nil {
				t.Fatalf("%s: got %+v, %v", fault, resp, err)
			}
			if strings.Contains(err.Error(), "no answer within") {
				continue // the machine was too busy for the stream to begin
			}
			if !strings.Contains(err.Error(), says) || resp.Usage.USD == 0 || !resp.Usage.Estimated {
				t.Errorf("%s: cost %+v, and said: %v", fault, resp.Usage, err)
			}
		}
	})
}

func TestOutagesOnEachWire(t *testing.T) {
	eachService(t, func(t *testing.T, v service) {
		for _, tt := range []struct {
			model     llmtest.Config
			reply     llmtest.Reply
			permanent bool
			says      string
		}{
			{llmtest.Config{APIKey: "other"}, llmtest.Reply{}, true, "Check that THE_KEY is set"},
			{llmtest.Config{Models: []string{"other"}}, llmtest.Reply{}, true, "does not exist. Check the model's name."},
			{llmtest.Config{}, llmtest.Fail(http.StatusPaymentRequired), true, "Add credit"},
			{llmtest.Config{}, llmtest.Fail(http.StatusServiceUnavailable), false, "HTTP 503: Service Unavailable"},
			{llmtest.Config{}, llmtest.RateLimited(7 * time.Second), false, "HTTP 429: Rate limit reached"},
			{llmtest.Config{}, llmtest.Reply{Drop: true}, false, "can't be reached"},
		} {
			tt.model.Script = llmtest.Always(tt.reply)
			s, c := v.start(t, tt.model, llm.Config{APIKeyEnv: "THE_KEY"})
			resp, err := c.Complete(t.Context(), work("go"))
			f, _ := source.FaultOf(err)
			if !errors.Is(err, eval.ErrOutage) || f.Permanent != tt.permanent || f.RetryAfter != tt.reply.RetryAfter || resp.Usage != (eval.Usage{}) || s.Count() > 1 {
				t.Fatalf("%s: got %+v after %d calls", tt.says, f, s.Count())
			}
			if text := source.Explain(err); !strings.HasPrefix(text, "model "+v.model+" at "+s.URL+": ") || !strings.Contains(text, tt.says) {
				t.Errorf("got %q, want %q", text, tt.says)
			}
		}
	})
}

func picture(width int) llm.Image {
	var b bytes.Buffer
	if err := png.Encode(&b, image.NewGray(image.Rect(0, 0, width, 1))); err != nil {
		panic(err)
	}
	return must(llm.NewImage(b.Bytes()))
}

func TestImages(t *testing.T) {
	eachService(t, func(t *testing.T, v service) {
		s, c := v.start(t, llmtest.Config{Script: busy(2)}, llm.Config{})
		r := work("go")
		r.Messages[1].Images = []llm.Image{picture(1)}
		step(t, c, &r, picture(2))
		step(t, c, &r, picture(9000))
		if got := last(s).Images(); len(got) != 3 || !bytes.Equal(got[2].Data, picture(2).Data) || got[2].MediaType != "image/png" {
			t.Fatalf("the model got %v", got)
		}

		step(t, c, &r, picture(3))
		step(t, c, &r)
		if got := last(s); len(got.Images()) != 5 || !got.Contains("provider refused it") || len(s.Refusals()) != 1 || !c.TakesImages() {
			t.Errorf("after one that is too wide, the model got %d images; refusals: %q", len(got.Images()), s.Refusals())
		}

		for range 12 {
			step(t, c, &r, picture(4))
		}
		if got := last(s); len(got.Images()) > 20 || len(got.Last().Images) == 0 || !got.Contains("room for newer ones") || len(s.Refusals()) != 1 {
			t.Errorf("the model got %d images; refusals: %q", len(got.Images()), s.Refusals())
		}

		s, c = v.start(t, llmtest.Config{Script: busy(1), TextOnly: true}, llm.Config{})
		step(t, c, &r)
		if c.TakesImages() || !last(s).Contains("reads only text") || len(r.Messages[1].Images) != 1 {
			t.Errorf("a model that reads only text got %+v", last(s).Messages[1])
		}
	})
}

func TestEffortExtraAndHeaders(t *testing.T) {
	eachService(t, func(t *testing.T, v service) {
		object := cmp.Or(map[llm.API]string{llm.Responses: "reasoning"}[v.api], "output_config")
		s, c := v.start(t, llmtest.Config{Script: busy(1)}, llm.Config{
			Extra:   map[string]any{"reasoning_effort": "high", object: map[string]int{"more": 1}},
			Headers: map[string]string{"x-team": "kilns"},
		})
		must(c.Complete(t.Context(), work("go")))
		if r := last(s); r.Effort != "high" || !strings.Contains(string(r.Fields[object]), `"more":1`) || r.Header.Get("X-Team") != "kilns" {
			t.Errorf("sent %s with %v", r.Fields, r.Header)
		}
	})
}

func TestPrices(t *testing.T) {
	opus := llm.Price{Input: 4, Cached: 0.2, CacheWrite: 5, Output: 20}
	dearest := llm.Price{Input: 10, Cached: 1, CacheWrite: 12.5, Output: 50}
	for _, tt := range []struct {
		url, model string
		api        llm.API
		want       llm.Price
	}{
		{"https://api.anthropic.com", "claude-opus-5-5-20260922", llm.Messages, opus},
		{"https://openrouter.ai/api/v1", "anthropic/claude-opus-5.5", llm.Chat, opus},
		{"http://localhost:4000/v1/messages", "claude-opus-5-5", llm.Messages, opus},
		{"https://API.openai.com/v1/", "gpt-9", llm.Responses, dearest},
		{"https://api.openai.com/v1/chat/completions", "gpt-9", llm.Chat, dearest},
		{"https://models.example.com/anthropic", "qwen", llm.Messages, dearest},
		{"http://localhost:11434/v1", "qwen", llm.Chat, llm.Price{}},
		{"http://192.168.1.4:8000/v1", "qwen", llm.Chat, llm.Price{}},
		{"http://[::1]:8000/v1", "qwen", llm.Chat, llm.Price{}},
		{"http://host.docker.internal:8000/v1", "qwen", llm.Chat, llm.Price{}},
	} {
		if c := must(llm.New(llm.Config{BaseURL: tt.url, Model: tt.model})); c.Price() != tt.want || c.API() != tt.api {
			t.Errorf("%s at %s: %+v on %s", tt.model, tt.url, c.Price(), c.API())
		}
	}
	if got := fmt.Sprintf("%.2f", opus.Usage(llm.Tokens{Input: 3e6, Cached: 1e6, CacheWrite: 1e6, Output: 1e6}).USD); got != "29.20" {
		t.Errorf("a million tokens of each kind cost %s", got)
	}
}
