package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
	openai "github.com/sashabaranov/go-openai"
)

const (
	// MaxResponse is the most bytes that are read of an answer that isn't streamed.
	MaxResponse = 8 << 20
	// maxStream bounds a stream, which spends up to 400 bytes on each token.
	maxStream = 128 << 20

	// pingAfter is how long an HTTP/2 connection may be silent before it is
	// pinged, and then how long the ping may take.
	pingAfter = 15 * time.Second

	anthropicVersion = "2023-06-01"
)

var defaultClient = sync.OnceValue(func() *http.Client {
	transport, ok := http.DefaultTransport.(*http.Transport)
	if !ok { // the program has put its own in place
		return http.DefaultClient
	}
	transport = transport.Clone()
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter}
	return &http.Client{Transport: transport}
})

// httpClient returns a client that follows redirects only within one host, since
// net/http would take x-api-key and the configured headers to any other.
func httpClient(given *http.Client) *http.Client {
	const maxRedirects = 5
	client := *cmp.Or(given, defaultClient())
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		first := via[0]
		if len(via) > maxRedirects || req.Method != first.Method || req.URL.Host != first.URL.Host || req.URL.Scheme != first.URL.Scheme {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return &client
}

// Post sends a request that the caller has written for one of the wires, as a
// gateway does. It adds the key and the configured headers to header, and the
// extra fields to body. The answer is returned whatever its status, and
// [Client.Refusal] explains one that isn't 200. Both Post and the answer's Body
// fail with [eval.ErrOutage] when the provider is out of reach or falls silent.
func (c *Client) Post(ctx context.Context, api API, header http.Header, body []byte) (*http.Response, error) {
	resp, err := c.post(ctx, api, header, body)
	if err != nil && ctx.Err() == nil {
		err = c.explain(err)
	}
	return resp, err
}

// Refusal returns the error that [Client.Complete] would for a provider's answer.
// With status 200, body is the data of a stream's error event.
func (c *Client) Refusal(status int, header http.Header, body []byte) error {
	return c.explain(newRefusal(status, header, body))
}

// KeyRefused reports whether the provider answers a request for its list of
// models with 401, as it does for a wrong key or a missing one. That costs nothing.
func (c *Client) KeyRefused(ctx context.Context) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url(c.API(), "/models"), nil)
	if err != nil {
		return false
	}
	resp, err := c.do(req, c.API())
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusUnauthorized
}

// url returns the address of a path on a wire.
func (c *Client) url(api API, path string) string {
	if api == Messages {
		return strings.TrimSuffix(c.cfg.BaseURL, "/v1") + "/v1" + path
	}
	return c.cfg.BaseURL + path
}

func (c *Client) post(ctx context.Context, api API, header http.Header, body []byte) (*http.Response, error) {
	if len(c.extra) > 0 {
		body = merge(body, encode(c.extra))
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url(api, paths[api]), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		req.Header = header.Clone()
	}
	req.Header.Set("Content-Type", "application/json")
	return c.do(req, api)
}

// do sends a request with the key, and gives it up when the provider falls silent.
func (c *Client) do(req *http.Request, api API) (*http.Response, error) {
	c.authorize(req.Header, api)
	ctx, cancel := context.WithCancelCause(req.Context())
	watch := &watchedBody{ctx: ctx, cancel: cancel, patience: c.cfg.Timeout}
	watch.timer = time.AfterFunc(c.cfg.Timeout, func() { cancel(errSilent) })
	resp, err := c.http.Do(req.WithContext(ctx))
	watch.timer.Stop()
	if err != nil {
		cancel(nil)
		if errors.Is(context.Cause(ctx), errSilent) {
			return nil, silence("no answer within %s", c.cfg.Timeout)
		}
		return nil, unreachable(err)
	}
	watch.body = resp.Body
	resp.Body = watch
	return resp, nil
}

func (c *Client) authorize(h http.Header, api API) {
	h.Del("Authorization")
	h.Del("X-Api-Key")
	if api == Messages {
		h.Set("Anthropic-Version", cmp.Or(h.Get("Anthropic-Version"), anthropicVersion))
	}
	if c.cfg.APIKey != "" && api == Messages {
		h.Set("X-Api-Key", c.cfg.APIKey)
	}
	// Other services that speak Messages take the key in one header or the other.
	if c.cfg.APIKey != "" && (api != Messages || c.host != anthropicHost) {
		h.Set("Authorization", "Bearer "+c.cfg.APIKey)
	}
	for name, value := range c.cfg.Headers {
		h.Set(name, value)
	}
}

var errSilent = errors.New("the provider is silent")

// watchedBody is an answer's body that fails when a read takes too long.
type watchedBody struct {
	body     io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
	read     int
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.patience)
	n, err := b.body.Read(p)
	b.timer.Stop()
	b.read += n
	switch {
	case b.read > maxStream:
		return n, fmt.Errorf("the answer is over %d MiB", maxStream>>20)
	case err == nil, errors.Is(err, io.EOF):
		return n, err
	case errors.Is(context.Cause(b.ctx), errSilent):
		return n, silence("the answer stalled for %s", b.patience)
	case b.ctx.Err() != nil:
		return n, err
	}
	return n, outage{fmt.Errorf("the answer broke off: %w", err)}
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}

// exchange is a vendor library's HTTP client for one call. The library writes
// the request. The exchange sends it, and keeps the answer for [exchange.read]:
// the libraries' own readers lose errors that come within a stream, and refuse
// a whole event for the type of a field that isn't used.
type exchange struct {
	client *Client
	api    API
	// more holds the fields that the library has no place for.
	more fields

	resp *http.Response
}

// Do implements openai.HTTPDoer and the Anthropic SDK's option.HTTPClient.
func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	if len(x.more) > 0 {
		body = merge(body, encode(x.more))
	}
	x.resp, err = x.client.post(req.Context(), x.api, req.Header, body) // read closes it
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
}

func (x *exchange) openAI() *openai.Client {
	cfg := openai.DefaultConfig("")
	cfg.BaseURL = x.client.cfg.BaseURL
	cfg.HTTPClient = x
	return openai.NewClientWithConfig(cfg)
}

// read gives each event of the answer to take, until that reports the end. Some
// servers ignore the request to stream, and then the whole body is the one event.
func (x *exchange) read(take func(data []byte) (done bool, err error)) error {
	defer x.resp.Body.Close()
	event := func(data []byte) (bool, error) {
		var e struct {
			Type  text
			Error json.RawMessage
		}
		if json.Unmarshal(data, &e) == nil && (present(e.Error) || e.Type == "error") {
			return true, newRefusal(http.StatusOK, x.resp.Header, data)
		}
		return take(data)
	}
	mediaType, _, _ := mime.ParseMediaType(x.resp.Header.Get("Content-Type")) // a bad one is no stream
	failed := x.resp.StatusCode >= http.StatusMultipleChoices
	if failed || mediaType != "text/event-stream" {
		body, err := io.ReadAll(io.LimitReader(x.resp.Body, MaxResponse+1))
		switch {
		case failed:
			return newRefusal(x.resp.StatusCode, x.resp.Header, body)
		case err != nil:
			return err
		case len(body) > MaxResponse:
			return fmt.Errorf("the answer is over %d MiB", MaxResponse>>20)
		}
		_, err = event(body)
		return err
	}
	events := ssestream.NewDecoder(x.resp)
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if len(data) == 0 {
			continue
		}
		done, err := event(data)
		if done || err != nil {
			return err
		}
	}
	return events.Err()
}

// fields is a JSON object.
type fields map[string]json.RawMessage

// encode is for values of strings, numbers and JSON that was already parsed.
func encode(v any) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

// merge lays one JSON value over another. Two objects are merged key by key.
func merge(base, over json.RawMessage) json.RawMessage {
	var into, from fields
	if json.Unmarshal(base, &into) != nil || into == nil || json.Unmarshal(over, &from) != nil || from == nil {
		return over
	}
	for key, value := range from {
		into[key] = merge(into[key], value)
	}
	return encode(into)
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }
