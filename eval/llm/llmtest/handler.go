package llmtest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// protocol is how one Wire is read and written.
type protocol interface {
	parse(body []byte) (Request, error)
	// whole and events word an answer, unstreamed and streamed.
	whole(a answer) any
	events(a answer) []event
	// failure words an error, as a body or as an event of a stream.
	failure(e *wireError) event
}

// answer is a Reply that is ready to be sent.
type answer struct {
	Reply
	id       int
	provider Provider
	request  Request
	usage    Usage
}

// event is a server-sent event. Its data is encoded as JSON, unless it is a string.
type event struct {
	name string
	data any
}

type wireError struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	// Code is a string or a number, as it is in real answers.
	Code   any `json:"code"`
	Window int `json:"n_ctx,omitempty"`

	status int
}

func newError(status int, code, message string) *wireError {
	e := &wireError{status: status, Message: message, Type: "invalid_request_error", Code: status}
	if status >= http.StatusInternalServerError {
		e.Type = "server_error"
	}
	if code != "" {
		e.Code = code
	}
	return e
}

func badRequest(format string, args ...any) *wireError {
	return newError(http.StatusBadRequest, "", fmt.Sprintf(format, args...))
}

// ServeHTTP implements [http.Handler].
func (m *Model) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	is := func(method, path string) bool { return req.Method == method && strings.HasSuffix(req.URL.Path, path) }
	var api protocol = chatWire{}
	key := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
	switch {
	case is(http.MethodPost, "/responses"):
		api = responsesWire{}
	case strings.Contains(req.URL.Path, "/messages"):
		api = messagesWire{}
		key = cmp.Or(req.Header.Get("X-Api-Key"), key)
	}

	var e *wireError
	switch {
	case m.cfg.APIKey != "" && key != m.cfg.APIKey:
		e = newError(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided.")
	case is(http.MethodGet, "/models"):
		writeJSON(w, http.StatusOK, Args{"object": "list", "data": []Args{{"id": ModelName, "object": "model"}}})
	case is(http.MethodPost, "/v1/messages/count_tokens"):
		e = countTokens(w, req)
	case is(http.MethodPost, "/chat/completions"), is(http.MethodPost, "/responses"), is(http.MethodPost, "/v1/messages"):
		e = m.call(w, req, api)
	default:
		e = newError(http.StatusNotFound, "unknown_url", "Unknown request URL.")
	}
	if e != nil {
		writeJSON(w, e.status, api.failure(e).data)
	}
}

func readRequest(w http.ResponseWriter, req *http.Request, api protocol) (Request, *wireError) {
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxRequest))
	if err != nil {
		return Request{}, newError(http.StatusRequestEntityTooLarge, "", err.Error())
	}
	r, err := api.parse(body)
	if err != nil {
		return Request{}, badRequest("The body is not a chat request: %v", err)
	}
	r.Header = req.Header.Clone()
	return r, nil
}

func countTokens(w http.ResponseWriter, req *http.Request) *wireError {
	r, e := readRequest(w, req, messagesWire{})
	if e == nil {
		writeJSON(w, http.StatusOK, Args{"input_tokens": r.Tokens()})
	}
	return e
}

// call answers one call of the model, or returns the error to send.
func (m *Model) call(w http.ResponseWriter, req *http.Request, api protocol) *wireError {
	r, e := readRequest(w, req, api)
	if e != nil {
		return e
	}
	refusal := m.refuse(r)
	script := m.record(r, refusal)
	if refusal != "" {
		return badRequest("%s", refusal)
	}
	if m.cfg.Models != nil && !slices.Contains(m.cfg.Models, r.Model) {
		return newError(http.StatusNotFound, "model_not_found", fmt.Sprintf("The model `%s` does not exist.", r.Model))
	}
	r, e = m.cfg.Provider.fit(r, m.cfg.ContextTokens)
	if e != nil {
		return e
	}

	reply := script(r)
	pause(req.Context(), m.cfg.Delay+reply.Delay)
	if reply.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((reply.RetryAfter+time.Second-1)/time.Second)))
	}
	switch {
	case reply.Drop:
		panic(http.ErrAbortHandler) // how net/http drops a connection
	case reply.Status != 0:
		e := newError(reply.Status, reply.Code, reply.Content)
		if m.cfg.Provider == OpenRouter && r.Wire == Chat && e.status >= http.StatusInternalServerError {
			e.status = http.StatusOK
		}
		return e
	case r.Stream:
		stream(req.Context(), w, api, m.answer(r, reply))
	default:
		writeJSON(w, http.StatusOK, api.whole(m.answer(r, reply)))
	}
	return nil
}

// answer gives a Reply's calls their ids, and counts what it costs.
func (m *Model) answer(r Request, reply Reply) answer {
	reply.Calls = slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(call.ID, fmt.Sprintf(callID, r.Steps(), i))
	}
	u := Usage{Input: r.Tokens(), Output: Message{Content: reply.Content + reply.Reasoning, Calls: reply.Calls}.tokens()}
	u.Input = min(u.Input, cmp.Or(m.cfg.ContextTokens, u.Input))

	m.mu.Lock()
	defer m.mu.Unlock()
	u.Cached, u.CacheWrite = m.cache.serve(m.cfg.Provider, r)
	m.usage.Input += u.Input
	m.usage.Cached += u.Cached
	m.usage.CacheWrite += u.CacheWrite
	m.usage.Output += u.Output
	return answer{Reply: reply, id: m.count, provider: m.cfg.Provider, request: r, usage: u}
}

// pause waits, and drops the connection if the caller gives up first.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
		panic(http.ErrAbortHandler)
	}
}

func stream(ctx context.Context, w http.ResponseWriter, api protocol, a answer) {
	events := api.events(a)
	if a.Halfway != "" {
		events = events[:len(events)/2]
	}
	if a.Halfway == Overloads {
		events = append(events, api.failure(newError(statusOverloaded, "", "Overloaded")))
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, e := range events {
		if a.Pace > 0 {
			pause(ctx, a.Pace)
		}
		if e.name != "" {
			fmt.Fprintf(w, "event: %s\n", e.name)
		}
		data, plain := e.data.(string)
		if !plain {
			data = encode(e.data)
		}
		fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush() // without it the events arrive together
	}
	if a.Halfway == Stalls {
		<-ctx.Done()
	}
	if a.Halfway == Stalls || a.Halfway == Breaks {
		panic(http.ErrAbortHandler)
	}
}

// pieces splits a text as a stream sends it: by words, or fewer if it is long.
func pieces(text string) []string {
	const most = 32
	if text == "" {
		return nil
	}
	return strings.SplitAfterN(text, " ", most)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintln(w, encode(body))
}
