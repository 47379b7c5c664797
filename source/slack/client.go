// Package slack listens to a Slack workspace over Socket Mode, which needs no
// public address. A [Client] holds the tokens and keeps within Slack's limits,
// a [Source] turns messages into Triggers, and deliver/slack borrows the Client
// to answer. Package slacktest is a Slack for tests.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"
	"golang.org/x/time/rate"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

// DefaultBaseURL is Slack's own address.
const DefaultBaseURL = "https://slack.com"

const (
	requestTimeout = time.Minute
	// longestWait is the longest rate limit that a call sits out by itself.
	longestWait = time.Minute
	maxAttempts = 3
)

// ClientConfig configures a Client. Only BotToken is required.
type ClientConfig struct {
	// BaseURL defaults to [DefaultBaseURL]. The Web API is under its /api.
	BaseURL string
	// BotToken (xoxb-) reads and writes.
	BotToken string
	// AppToken (xapp-) opens the connection. Only a Source needs it.
	AppToken string
	// HTTPClient defaults to one that gives a request a minute. Redirects are
	// never followed, since a request carries a token.
	HTTPClient *http.Client
	// Unpaced drops the pauses between posts and between catch-up reads, for a
	// test server. A limit that Slack announces is still obeyed.
	Unpaced bool
}

// Client is one app's access to one workspace. It is safe for concurrent use.
type Client struct {
	cfg  ClientConfig
	http *http.Client
	api  *slack.Client

	people   chatkit.Cache[person]
	channels chatkit.Cache[string]

	mu      sync.Mutex
	self    Identity
	limited map[string]time.Time // by method
	pacers  map[string]*rate.Limiter
}

// NewClient returns a Client. It calls nothing.
func NewClient(cfg ClientConfig) (*Client, error) {
	cfg.BaseURL = strings.TrimSuffix(strings.TrimRight(cmp.Or(cfg.BaseURL, DefaultBaseURL), "/"), "/api")
	switch u, err := url.Parse(cfg.BaseURL); {
	case err != nil, u.Host == "", u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("slack: BaseURL is not a web address")
	case cfg.BotToken == "":
		return nil, errors.New("slack: there is no bot token")
	case strings.HasPrefix(cfg.BotToken, "xapp-"):
		return nil, source.Permanent(errors.New("slack: the bot token is an app-level token"), tokenFix)
	case strings.HasPrefix(cfg.AppToken, "xox"):
		return nil, source.Permanent(errors.New("slack: the app-level token is a bot's or a user's token"), appTokenFix)
	}
	web := *cmp.Or(cfg.HTTPClient, &http.Client{Timeout: requestTimeout})
	web.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		cfg: cfg, http: &web, limited: map[string]time.Time{}, pacers: map[string]*rate.Limiter{},
		api: slack.New(cfg.BotToken, slack.OptionAPIURL(cfg.BaseURL+"/api/"), slack.OptionAppLevelToken(cfg.AppToken), slack.OptionHTTPClient(&web)),
	}, nil
}

// Call runs f, which calls the named Web API method once. It sits out a short
// rate limit and runs f again. An error is a source.Fault when the call is
// known to have had no effect.
func (c *Client) Call(ctx context.Context, method string, f func(api *slack.Client) error) error {
	for attempt := 1; ; attempt++ {
		if err := c.awaitLimit(ctx, method); err != nil {
			return err
		}
		err := classify(method, f(c.api))
		fault, _ := source.FaultOf(err)
		if fault.RetryAfter == 0 {
			return err
		}
		c.mu.Lock()
		c.limited[method] = time.Now().Add(fault.RetryAfter)
		c.mu.Unlock()
		if attempt == maxAttempts {
			return err
		}
	}
}

func (c *Client) awaitLimit(ctx context.Context, method string) error {
	c.mu.Lock()
	until := c.limited[method]
	c.mu.Unlock()
	wait := time.Until(until)
	if wait <= 0 {
		return nil
	}
	if deadline, ok := ctx.Deadline(); wait > longestWait || ok && deadline.Before(until) || !chatkit.Sleep(ctx, wait) {
		return source.Temporary(fmt.Errorf("slack %s: rate limited", method), wait)
	}
	return nil
}

// Pace waits until the chat may take another post: Slack allows one a second.
func (c *Client) Pace(ctx context.Context, chat string) error {
	return c.pace(ctx, chat, time.Second, 1)
}

func (c *Client) pace(ctx context.Context, key string, every time.Duration, burst int) error {
	if c.cfg.Unpaced {
		return nil
	}
	c.mu.Lock()
	pacer := c.pacers[key]
	if pacer == nil {
		pacer = rate.NewLimiter(rate.Every(every), burst)
		c.pacers[key] = pacer
	}
	c.mu.Unlock()
	if err := pacer.Wait(ctx); err != nil {
		return source.Temporary(fmt.Errorf("slack: wait for a turn at %s: %w", key, err), 0)
	}
	return nil
}

// Identity is who the bot token belongs to.
type Identity struct {
	// UserID is the id in a mention of the agent, and Name its handle.
	UserID, Name string
	BotID        string
	TeamID, Team string
	// EnterpriseID is set when the workspace is part of an organization.
	EnterpriseID string
	// URL is the workspace's address, with no slash at the end.
	URL string
	// Scopes are those that the token was granted.
	Scopes []string
}

// Self returns the agent's Identity. Slack is asked until it has answered once.
func (c *Client) Self(ctx context.Context) (Identity, error) {
	c.mu.Lock()
	self := c.self
	c.mu.Unlock()
	if self.UserID != "" {
		return self, nil
	}
	self, _, err := c.identify(ctx)
	return self, err
}

// identify asks who the token belongs to. It also returns when it asked, by
// Slack's clock, which is the one that positions are compared with.
func (c *Client) identify(ctx context.Context) (Identity, time.Time, error) {
	var r *slack.AuthTestResponse
	var asked time.Time
	if err := c.Call(ctx, "auth.test", func(api *slack.Client) (err error) {
		asked = time.Now()
		r, err = api.AuthTestContext(ctx)
		return err
	}); err != nil {
		return Identity{}, asked, err
	}
	if r.UserID == "" || r.BotID == "" && !strings.HasPrefix(c.cfg.BotToken, "xoxb-") {
		return Identity{}, asked, source.Permanent(errors.New("slack auth.test: the token is not a bot's"), tokenFix)
	}
	// The header has whole seconds, so it only corrects a clock that disagrees.
	answered := time.Now()
	if date, err := http.ParseTime(r.Header.Get("Date")); err == nil && (date.After(answered) || date.Add(time.Second).Before(asked)) {
		asked = date.Add(-answered.Sub(asked))
	}
	self := Identity{
		UserID: r.UserID, Name: r.User, BotID: r.BotID, TeamID: r.TeamID, Team: r.Team, EnterpriseID: r.EnterpriseID,
		URL: strings.TrimRight(r.URL, "/"), Scopes: strings.Fields(strings.ReplaceAll(r.Header.Get("X-OAuth-Scopes"), ",", " ")),
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.self = self
	return self, asked, nil
}

// maxPages ends a listing whose cursor never does.
const maxPages = 5000

// paginate calls page with each cursor in turn, until it returns none.
func (c *Client) paginate(ctx context.Context, method string, page func(api *slack.Client, cursor string) (next string, err error)) error {
	cursor := ""
	for range maxPages {
		var next string
		if err := c.Call(ctx, method, func(api *slack.Client) (err error) {
			next, err = page(api, cursor)
			return err
		}); err != nil || next == "" {
			return err
		}
		cursor = next
	}
	return fmt.Errorf("slack %s: there are more than %d pages", method, maxPages)
}
