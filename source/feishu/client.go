// Package feishu connects Superagent to Feishu and Lark. A [Source] receives
// messages over Feishu's long connection, so it needs no public
// address, and reads the chats' history for what it missed. A [Client] is the
// REST client that the Source shares with the Channel in deliver/feishu.
package feishu

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

// The two public services.
const (
	FeishuURL = "https://open.feishu.cn"
	LarkURL   = "https://open.larksuite.com"
)

const (
	requestTimeout = 30 * time.Second
	maxAnswer      = 16 << 20 // a full page of the largest messages is 7.5 MB
	maxAttempts    = 3
	// maxPause is the longest rate limit that a call sits out.
	maxPause = 5 * time.Second
	// Feishu allows 50 calls a second and 1,000 a minute.
	callsPerSecond, callBurst = 15, 30
	// tokenMargin is how long before its expiry a token is renewed.
	tokenMargin = 5 * time.Minute
	// minSkew is the least difference of clocks that a Date header can prove.
	minSkew = 5 * time.Second
)

// ClientConfig configures a [Client]. AppID and AppSecret are required.
type ClientConfig struct {
	// AppID and AppSecret are a self-built app's credentials.
	AppID, AppSecret string
	// BaseURL defaults to [FeishuURL].
	BaseURL string
	// HTTPClient defaults to http.DefaultClient. A request gets 30 s.
	HTTPClient *http.Client
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// Unpaced turns off the client's own rate limits, for a test server.
	Unpaced bool
}

// Client calls Feishu's REST API as an app's bot. It renews its token, stays
// within the rate limits, and reports each failure that took no effect as a
// source.Fault. It is safe for concurrent use.
//
// It doesn't use the SDK's REST client, which caches tokens for the whole
// process and keeps one that Feishu has rejected.
type Client struct {
	cfg   ClientConfig
	calls *rate.Limiter
	chats chatkit.Cache[*rate.Limiter]
	// tokens and bots each hold one entry.
	tokens chatkit.Cache[string]
	bots   chatkit.Cache[Bot]
	// heardTenant is the app's tenant as events name it, and tenants holds it as looked up.
	heardTenant atomic.Pointer[string]
	tenants     chatkit.Cache[string]

	heldUntil atomic.Int64 // Unix nanoseconds
	skew      atomic.Int64 // Feishu's clock less ours
}

// NewClient returns a Client. It calls nothing: see [Client.Bot].
func NewClient(cfg ClientConfig) (*Client, error) {
	cfg.BaseURL = strings.TrimRight(cmp.Or(cfg.BaseURL, FeishuURL), "/")
	if u, err := url.Parse(cfg.BaseURL); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("feishu: BaseURL is not a web address")
	}
	if cfg.AppID == "" || cfg.AppSecret == "" {
		return nil, errors.New("feishu: AppID and AppSecret are required")
	}
	cfg.HTTPClient = cmp.Or(cfg.HTTPClient, http.DefaultClient)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	c := &Client{cfg: cfg}
	c.calls = c.limiter(callsPerSecond, callBurst)
	return c, nil
}

func (c *Client) limiter(perSecond rate.Limit, burst int) *rate.Limiter {
	if c.cfg.Unpaced {
		perSecond = rate.Inf
	}
	return rate.NewLimiter(perSecond, burst)
}

// Now returns the time by Feishu's clock, as far as its answers have shown it.
func (c *Client) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

// request is one call, which may be made several times.
type request struct {
	op, method, path string
	query            url.Values
	contentType      string
	body             []byte
	// harmless marks a POST after which nobody sees a change.
	harmless bool
	// download, if set, is the most bytes to read of an answer that is a file.
	download int64
}

func get(op, path string, query url.Values) request {
	return request{op: op, method: http.MethodGet, path: path, query: query}
}

func post[T any](op, path string, body T) request {
	data, _ := json.Marshal(body) // always a struct of strings
	return request{op: op, method: http.MethodPost, path: path, contentType: "application/json; charset=utf-8", body: data}
}

// unclear reports a failure after which a write may have taken effect.
func (r request) unclear(err error) error {
	if r.method == http.MethodGet || r.harmless {
		return source.Temporary(err, 0)
	}
	return err
}

// call makes a request and decodes the whole answer.
func call[T any](ctx context.Context, c *Client, r request) (answer T, err error) {
	body, err := c.do(ctx, r)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, r.unclear(fmt.Errorf("feishu: %s: %w", r.op, err))
	}
	return answer, nil
}

// fetch makes a request and decodes the answer's data.
func fetch[T any](ctx context.Context, c *Client, r request) (T, error) {
	answer, err := call[struct{ Data T }](ctx, c, r)
	return answer.Data, err
}

// walk visits a listing's items until visit returns false.
func walk[T any](ctx context.Context, c *Client, r request, visit func(T) bool) error {
	for {
		page, err := fetch[struct {
			Items []T    `json:"items"`
			More  bool   `json:"has_more"`
			Next  string `json:"page_token"`
		}](ctx, c, r)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			if !visit(item) {
				return nil
			}
		}
		if !page.More {
			return nil
		}
		if page.Next == "" || page.Next == r.query.Get("page_token") {
			return source.Temporary(fmt.Errorf("feishu: %s: the listing doesn't advance", r.op), 0)
		}
		r.query.Set("page_token", page.Next)
	}
}

// do makes a request, and again after a rejected token or a short rate limit.
func (c *Client) do(ctx context.Context, r request) (body []byte, err error) {
	for range maxAttempts {
		if err := c.pace(ctx); err != nil {
			return nil, fmt.Errorf("feishu: %s: %w", r.op, err)
		}
		var token string
		if token, err = c.token(ctx); err != nil {
			return nil, err
		}
		body, err = c.exchange(ctx, c.url(r), r, token)
		switch code := Code(err); {
		case code == codeBadToken, code == codeNoToken:
			c.tokens.Forget("")
		case code != codeThrottled:
			return body, err
		}
	}
	return nil, err
}

func (c *Client) pace(ctx context.Context) error {
	pause := time.Until(time.Unix(0, c.heldUntil.Load()))
	if pause > maxPause {
		return source.Temporary(errors.New("the app is rate-limited"), pause)
	}
	chatkit.Sleep(ctx, pause)
	if err := c.calls.Wait(ctx); err != nil {
		return source.Temporary(err, 0)
	}
	return nil
}

func (c *Client) token(ctx context.Context) (string, error) {
	return c.tokens.Get(ctx, "", func() (string, time.Duration, error) {
		r := post("sign in as "+c.cfg.AppID, "auth/v3/tenant_access_token/internal", struct {
			ID     string `json:"app_id"`
			Secret string `json:"app_secret"`
		}{c.cfg.AppID, c.cfg.AppSecret})
		r.harmless = true
		body, err := c.exchange(ctx, c.url(r), r, "")
		if err != nil {
			return "", 0, err
		}
		var grant struct {
			Token   string `json:"tenant_access_token"`
			Seconds int    `json:"expire"`
		}
		if json.Unmarshal(body, &grant) != nil || grant.Token == "" {
			return "", 0, source.Permanent(fmt.Errorf("feishu: %s: the answer holds no token", r.op), fixCredentials)
		}
		return grant.Token, time.Duration(grant.Seconds)*time.Second - tokenMargin, nil
	})
}

func (c *Client) url(r request) string { return c.cfg.BaseURL + "/open-apis/" + r.path }

// exchange makes one attempt.
func (c *Client) exchange(ctx context.Context, address string, r request, token string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(r.body))
	if err != nil {
		return nil, source.Permanent(fmt.Errorf("feishu: %s: %w", r.op, err), "")
	}
	req.URL.RawQuery = r.query.Encode()
	if r.contentType != "" {
		req.Header.Set("Content-Type", r.contentType)
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	sent := time.Now()
	resp, err := c.cfg.HTTPClient.Do(req)
	if err != nil {
		return nil, r.unreachable(err)
	}
	defer resp.Body.Close()
	c.setClock(sent, resp.Header)
	body, err := io.ReadAll(io.LimitReader(resp.Body, cmp.Or(r.download, maxAnswer)))
	if err != nil {
		return nil, r.unreachable(err)
	}
	if r.download > 0 && resp.StatusCode == http.StatusOK {
		return body, nil
	}
	return body, c.refusal(r, resp, body, token)
}

// setClock notes how far Feishu's clock is from ours. It errs towards the past,
// which only makes a catch-up read more.
func (c *Client) setClock(sent time.Time, h http.Header) {
	date, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		return
	}
	skew := time.Until(date)
	if date.After(sent.Add(-minSkew)) && skew < minSkew {
		skew = 0
	}
	c.skew.Store(int64(skew))
}

// redact removes the app's secret from text that Feishu wrote.
func (c *Client) redact(text string) string {
	return strings.ReplaceAll(text, c.cfg.AppSecret, "[secret]")
}
