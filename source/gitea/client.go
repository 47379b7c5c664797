// Package gitea reads Gitea, and Forgejo, which has the same API. A [Source]
// polls repositories, and a [Client] is the connection that it shares with
// deliver/gitea.
package gitea

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// Scopes are those that the token needs.
const Scopes = "write:repository, write:issue and read:user"

const (
	service  = "Gitea"
	fixURL   = "Check that the URL is that of Gitea's front page, such as https://git.example.com, and that Gitea is up."
	fixToken = "Set a valid Gitea token: this one is mistyped or revoked."
	pageSize = 50 // the most that Gitea gives
	maxPages = 200
)

// ClientConfig configures a [Client]. URL and Token are required.
type ClientConfig struct {
	// URL is that of the server's front page, and Token an access token with the [Scopes].
	URL, Token string
	// HTTPClient lends its Transport and its Timeout.
	HTTPClient *http.Client
}

// Client is an account's connection to Gitea. The token goes only to the URL's
// host. It is safe for concurrent use.
type Client struct {
	cfg       ClientConfig
	transport *forge.Transport
	self      atomic.Pointer[source.Actor]
}

// NewClient checks cfg and returns a Client. It makes no request.
func NewClient(cfg ClientConfig) (*Client, error) {
	cfg.URL = strings.TrimSuffix(strings.TrimRight(cfg.URL, "/"), "/api/v1")
	cfg.Token = strings.TrimSpace(cfg.Token)
	transport, err := forge.NewTransport(forge.TransportConfig{
		Service: service, URL: cfg.URL, Token: cfg.Token, HTTPClient: cfg.HTTPClient, FixURL: fixURL, Fix: fix,
	})
	if err != nil {
		return nil, err
	}
	return &Client{cfg: cfg, transport: transport}, nil
}

func fix(refusal *forge.StatusError) string {
	switch {
	case refusal.Status == http.StatusUnauthorized:
		return fixToken
	case strings.Contains(refusal.Message, "scope"):
		return "Make a token with the scopes " + Scopes + "."
	case refusal.Status == http.StatusLocked, strings.Contains(refusal.Message, "archived"):
		return "Unarchive the repository, or remove it from the configuration."
	case strings.Contains(refusal.Message, "owner"):
		return ""
	case refusal.Status == http.StatusForbidden, refusal.Status == http.StatusNotFound:
		return "Check the name, and that the token's account has write access to the repository."
	}
	return ""
}

// API returns the SDK's client for calls under ctx. Pass its errors through [Wrap].
func (c *Client) API(ctx context.Context) *sdk.Client {
	// Only an option or the check of the version could fail.
	api, _ := sdk.NewClient(c.cfg.URL, sdk.SetHTTPClient(c.transport.Client()), sdk.SetContext(ctx), sdk.SetGiteaVersion(""))
	return api
}

// Wrap adds the operation to an error of the SDK's. Nil stays nil.
func Wrap(operation string, err error) error {
	if _, page := errors.AsType[*json.SyntaxError](err); page {
		err = fmt.Errorf("the answer is not Gitea's: %w", err)
	}
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", operation, forge.WithoutURL(err))
}

// All collects every page of a list. A server may be set to give smaller pages.
func All[T any](list func(sdk.ListOptions) ([]T, *sdk.Response, error)) (all []T, _ error) {
	for page := 1; page <= maxPages; page++ {
		items, resp, err := list(sdk.ListOptions{Page: page, PageSize: pageSize})
		if err != nil || len(items) == 0 {
			return all, err
		}
		all = append(all, items...)
		if total, err := strconv.Atoi(resp.Header.Get("X-Total-Count")); err == nil && len(all) >= total {
			return all, nil
		}
	}
	return nil, source.Permanent(fmt.Errorf("the list has over %d pages", maxPages), "")
}

// Token returns the token, for git.
func (c *Client) Token() string { return c.cfg.Token }

// CloneURL returns where git reaches a repository. Gitea's own word is not taken
// for it, since the token goes there.
func (c *Client) CloneURL(r *sdk.Repository) string { return c.cfg.URL + "/" + r.FullName + ".git" }

// Page gives one of Gitea's own links, which may start at the host's root, in full.
func (c *Client) Page(link string) string {
	if site := c.transport.Site(); strings.HasPrefix(link, "/") {
		return site.Scheme + "://" + site.Host + link
	}
	return link
}

// Self returns the account behind the token. Only the first success makes a request.
func (c *Client) Self(ctx context.Context) (source.Actor, error) {
	if self := c.self.Load(); self != nil {
		return *self, nil
	}
	user, resp, err := c.API(ctx).GetMyUserInfo()
	if forge.Gone(err) || resp != nil && user.ID == 0 {
		err = source.Permanent(errors.New("there is no Gitea at "+c.cfg.URL), fixURL)
	}
	if err != nil {
		return source.Actor{}, Wrap("identify the Gitea token's account", err)
	}
	self := c.Actor(user)
	self.Own = true
	c.self.Store(&self)
	return self, nil
}

// Actor describes a user, who may be nil. Own is set once [Client.Self] has succeeded.
func (c *Client) Actor(user *sdk.User) source.Actor {
	const ghost, actions = -1, -2
	if user == nil || user.ID == 0 || user.ID == ghost {
		return source.Actor{Kind: source.Ghost, Name: "ghost"}
	}
	a := source.Actor{ID: strconv.FormatInt(user.ID, 10), Kind: source.Person, Login: user.UserName, Name: user.FullName, Email: user.Email}
	if user.ID == actions {
		a.Kind = source.Bot
	}
	if !strings.Contains(a.Email, "noreply") { // a commit's trailer would publish it
		a.Email = strings.ToLower(a.Login) + "@noreply." + c.transport.Site().Hostname()
	}
	a.Own = a.ID == cmp.Or(c.self.Load(), &source.Actor{}).ID
	return a
}

// LoginPattern matches what can be a login.
var LoginPattern = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,39}$`)

// Resolve returns the numeric id of the account that holds login today.
func (c *Client) Resolve(ctx context.Context, login string) (string, error) {
	user, _, err := c.API(ctx).GetUserInfo(url.PathEscape(strings.TrimPrefix(login, "@")))
	if err == nil {
		return strconv.FormatInt(user.ID, 10), nil
	}
	if _, selfErr := c.Self(ctx); selfErr == nil && forge.Gone(err) {
		return "", source.Permanent(fmt.Errorf("the account %s is not on Gitea", login), "Correct the login in the configuration.")
	}
	fault, _ := source.FaultOf(err) // it is not the login's, and so not permanent
	return "", &source.Fault{Err: Wrap("look up the Gitea account "+login, err), Fix: fault.Fix}
}
