// Package github reads GitHub. A [Source] polls repositories for requests, and
// a [Client] is the one connection that it shares with deliver/github, so that
// both draw on the same cache and keep to the same rate limits.
package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// Defaults of a [ClientConfig].
const (
	DefaultAPIURL    = "https://api.github.com"
	DefaultTimeout   = 30 * time.Second
	DefaultLimitWait = time.Minute
	DefaultMaxWait   = 90 * time.Second
)

const userAgent = "superagent"

// TokenSource supplies a token that is good now. It is asked before every
// request, from any goroutine.
type TokenSource interface {
	Token(ctx context.Context) (string, error)
}

type staticToken string

func (t staticToken) Token(context.Context) (string, error) { return string(t), nil }

// ClientConfig configures a [Client]. It needs Token, Tokens or App.
type ClientConfig struct {
	// APIURL is the root of the REST API: [DefaultAPIURL] by default, and
	// https://HOST/api/v3 on Enterprise Server.
	APIURL string
	// Token is a personal access token.
	Token string
	// Tokens, if set, is used in place of Token, for tokens that expire.
	Tokens TokenSource
	// App, if set, is used in place of Token, Tokens and Login.
	App *AppConfig
	// Login names the account behind a token that can't ask who it is, such as
	// an App's "slug[bot]". Leave it empty for a personal token.
	Login string
	// HTTPClient lends its Transport, and its Timeout if Timeout is zero. An
	// *http.Transport that sends no HTTP/2 pings is copied, and the copy does.
	HTTPClient *http.Client
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// Timeout bounds one exchange, waits for a rate limit aside. The default
	// is [DefaultTimeout].
	Timeout time.Duration
	// Unpaced lifts the client's own limit of 80 writes a minute and 500 an
	// hour, for test servers. Limits that the server reports are still obeyed.
	Unpaced bool
	// LimitWait is the first wait after a rate limit that names none. It
	// doubles while the limit lasts. The default is [DefaultLimitWait].
	LimitWait time.Duration
	// MaxWait is how long one call waits for rate limits. Past it, or past its
	// context's deadline, the call fails at once with a source.Fault that says
	// when to retry. The default is [DefaultMaxWait].
	MaxWait time.Duration
}

// Client is an account's connection to GitHub. Reads are conditional, so one
// that finds nothing new uses no quota. The token goes only to the API's host.
// It is safe for concurrent use.
type Client struct {
	rest      *gh.Client
	transport *transport
	graphQL   string
	web       *url.URL
	login     string
	self      atomic.Pointer[source.Actor]
	// hasHistory is set once the server has shown an edit history.
	hasHistory atomic.Bool
	// warned holds the warnings that were logged.
	warned sync.Map
}

// NewClient checks cfg and returns a Client. It makes no request.
func NewClient(cfg ClientConfig) (*Client, error) {
	api, err := url.Parse(strings.TrimRight(cmp.Or(cfg.APIURL, DefaultAPIURL), "/") + "/")
	if err != nil || api.Host == "" || api.User != nil || api.RawQuery != "" || api.Scheme != "https" && api.Scheme != "http" {
		return nil, errors.New("github: the API URL must look like https://api.github.com or https://HOST/api/v3")
	}
	if cfg.Tokens == nil && cfg.App == nil {
		token := strings.TrimSpace(cfg.Token)
		if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, source.Permanent(errors.New("github: the token is empty or malformed"), fixToken)
		}
		cfg.Tokens = staticToken(token)
	}
	c := &Client{transport: newTransport(api, cfg), login: cfg.Login, graphQL: api.String() + "graphql"}
	if cfg.App != nil {
		if c.transport.app, err = newApp(*cfg.App, c.transport); err != nil {
			return nil, err
		}
		c.transport.tokens = c.transport.app
	}
	c.web = &url.URL{Scheme: api.Scheme, Host: strings.TrimPrefix(api.Host, "api.")}
	if root, enterprise := strings.CutSuffix(api.String(), "/api/v3/"); enterprise {
		c.graphQL, c.web.Host = root+"/api/graphql", api.Host
	}
	c.rest = gh.NewClient(&http.Client{Transport: c.transport, CheckRedirect: forge.CheckRedirect})
	c.rest.BaseURL, c.rest.UserAgent = api, userAgent
	return c, nil
}

// REST returns go-github's client on this connection. Pass its errors through
// [Classify].
func (c *Client) REST() *gh.Client { return c.rest }

// Token returns a token that is good now, for git. See [WithRepo].
func (c *Client) Token(ctx context.Context) (string, error) {
	if app := c.transport.app; app != nil {
		app.forgetReadOnly()
	}
	return c.transport.token(ctx)
}

// IsApp reports whether the Client acts as a GitHub App.
func (c *Client) IsApp() bool { return c.transport.app != nil }

// Now returns the time by GitHub's clock, as of its latest response. It runs up
// to a second behind, and is the local time before any response.
func (c *Client) Now() time.Time { return c.transport.clock.Now() }

// PullURL returns the usual address of a pull request's page.
func (c *Client) PullURL(repo Repo, number int) string {
	return fmt.Sprintf("%s/%s/pull/%d", c.web, repo, number)
}

// Warn logs, once for each text, that the Client goes on without something.
func (c *Client) Warn(ctx context.Context, text string, cause error) {
	if _, again := c.warned.LoadOrStore(text, true); !again {
		c.transport.log.WarnContext(ctx, text, "error", cause)
	}
}

// Self returns the account behind the token. Only the first success makes a
// request.
func (c *Client) Self(ctx context.Context) (source.Actor, error) {
	if self := c.self.Load(); self != nil {
		return *self, nil
	}
	return c.identify(ctx)
}

func (c *Client) identify(ctx context.Context) (source.Actor, error) {
	login := c.login
	if app := c.transport.app; app != nil {
		var err error
		if login, err = app.login(ctx); err != nil {
			return source.Actor{}, err
		}
	}
	user, _, err := c.rest.Users.Get(ctx, url.PathEscape(login))
	if err != nil {
		return source.Actor{}, Classify("identify the GitHub token's account", err)
	}
	if user.GetID() == 0 {
		return source.Actor{}, source.Permanent(errors.New("identify the GitHub token's account: the answer names none"), fixURL)
	}
	self := c.account(user)
	self.Own = true
	c.self.Store(&self)
	return self, nil
}

// Actor describes a user, who may be nil, with the author_association of what
// they wrote. Own is set once [Client.Self] has succeeded.
func (c *Client) Actor(user *gh.User, association string) source.Actor {
	a := c.account(user)
	if a.Kind != source.Ghost {
		self := c.self.Load()
		a.Own = self != nil && self.ID == a.ID
		a.Member = association == "OWNER" || association == "MEMBER" || association == "COLLABORATOR"
	}
	return a
}

func (c *Client) account(user *gh.User) source.Actor {
	if user.GetID() == 0 || user.GetLogin() == "ghost" {
		return source.Actor{Kind: source.Ghost, Name: "ghost"}
	}
	a := source.Actor{ID: fmt.Sprint(user.GetID()), Kind: source.Bot, Login: user.GetLogin(), Name: user.GetName()}
	if kind := user.GetType(); kind == "User" || kind == "" && !strings.HasSuffix(a.Login, "[bot]") {
		a.Kind = source.Person
	}
	a.Email = a.ID + "+" + a.Login + "@users.noreply." + c.web.Hostname()
	return a
}

var errNoData = errors.New("GraphQL answered with no data")

// Variables are the arguments of a GraphQL document.
type Variables map[string]any

// GraphQL runs a query or mutation and decodes its data into out, which may be
// nil. If the answer lists errors, whatever data came with them is decoded too,
// and the error holds a [*GraphQLError]. Pass the error through [Classify].
// Name the repository in ctx with [WithRepo].
func (c *Client) GraphQL(ctx context.Context, document string, variables Variables, out any) error {
	req, err := c.rest.NewRequest(http.MethodPost, c.graphQL, Variables{"query": document, "variables": variables})
	if err != nil {
		return err
	}
	if !strings.HasPrefix(strings.TrimSpace(document), "mutation") {
		ctx = context.WithValue(ctx, readOnly{}, true)
	}
	var answer struct {
		Data   json.RawMessage
		Errors []*GraphQLError
	}
	if _, err := c.rest.Do(ctx, req, &answer); err != nil {
		return err
	}
	if out != nil && len(answer.Data) > 0 {
		if err := json.Unmarshal(answer.Data, out); err != nil {
			return err
		}
	}
	var worst *GraphQLError
	for _, e := range answer.Errors {
		if worst == nil || worst.Type == "NOT_FOUND" && e != nil {
			worst = e
		}
	}
	switch {
	case worst != nil:
		return worst
	case len(answer.Data) == 0 || bytes.Equal(answer.Data, []byte("null")):
		return errNoData
	}
	return nil
}

const (
	pageSize = 100
	maxPages = 100 // of [All]
)

// All collects every page of a list, and fails past 10,000 items.
func All[T any](list func(gh.ListOptions) ([]T, *gh.Response, error)) ([]T, error) {
	var all, previous []T
	for page := 1; page <= maxPages; page++ {
		items, resp, err := list(gh.ListOptions{Page: page, PerPage: pageSize})
		if err != nil {
			return nil, err
		}
		if page > 1 && reflect.DeepEqual(items, previous) { // the server doesn't page
			return all, nil
		}
		previous = items
		// A full page's cached Link header may predate the page after it.
		if all = append(all, items...); resp.NextPage == 0 && len(items) < pageSize {
			return all, nil
		}
	}
	return nil, source.Permanent(fmt.Errorf("the list has over %d items", maxPages*pageSize), "")
}

// Reviews lists a pull request's submitted reviews, oldest first.
func (c *Client) Reviews(ctx context.Context, repo Repo, number int) ([]*gh.PullRequestReview, error) {
	reviews, err := All(func(page gh.ListOptions) ([]*gh.PullRequestReview, *gh.Response, error) {
		return c.rest.PullRequests.ListReviews(ctx, repo.Owner, repo.Name, number, &page)
	})
	reviews = slices.DeleteFunc(reviews, func(r *gh.PullRequestReview) bool { return r.GetSubmittedAt().IsZero() || r.GetState() == "PENDING" })
	slices.SortStableFunc(reviews, func(a, b *gh.PullRequestReview) int { return a.SubmittedAt.Compare(b.SubmittedAt.Time) })
	return reviews, Classify("read the reviews of "+repo.ThreadID(number), err)
}
