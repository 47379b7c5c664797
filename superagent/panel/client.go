package panel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/store"
	"github.com/superagent/superagent/superagent"
)

// ErrNotRunning is returned when no Panel listens.
var ErrNotRunning = errors.New("the agent is not running")

// ClientConfig configures a [Client]. URL and Token are required.
type ClientConfig struct {
	// URL is the Panel's address, with its Prefix.
	URL   string
	Token string
	// HTTPClient defaults to one that waits a minute.
	HTTPClient *http.Client
}

// Client calls a Panel's API. Its commands are those of superagent.Engine, and
// its errors wrap superagent.ErrNotFound, superagent.ErrNotAllowed, [ErrInvalid]
// or [ErrNotRunning] where one fits. It is safe for concurrent use.
type Client struct{ cfg ClientConfig }

// NewClient checks cfg and returns a Client. It makes no request.
func NewClient(cfg ClientConfig) (*Client, error) {
	if !isWeb(cfg.URL) || cfg.Token == "" {
		return nil, errors.New("panel: a Client needs a web address and a token")
	}
	cfg.URL = strings.TrimRight(cfg.URL, "/")
	cfg.HTTPClient = cmp.Or(cfg.HTTPClient, &http.Client{Timeout: time.Minute})
	return &Client{cfg}, nil
}

func isWeb(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

// Link returns a new address that signs one browser in: see [Link].
func (c *Client) Link() string { return Link(c.cfg.URL, c.cfg.Token) }

// Status reports how the engine stands, with its Problems.
func (c *Client) Status(ctx context.Context) (superagent.Status, error) {
	return get[superagent.Status](ctx, c, "status", url.Values{}, Cursor{})
}

// Tickets is [Reader.Tickets].
func (c *Client) Tickets(ctx context.Context, f TicketFilter) (List[Ticket], error) {
	return get[List[Ticket]](ctx, c, "tickets", url.Values{"stage": {string(f.Stage)}, "q": {f.Search}}, f.Cursor)
}

// Ticket is [Reader.Ticket].
func (c *Client) Ticket(ctx context.Context, id string) (TicketDetail, error) {
	if strings.Trim(id, "./") == "" { // no path can name it
		return TicketDetail{}, fmt.Errorf("ticket %q: %w", id, superagent.ErrNotFound)
	}
	return get[TicketDetail](ctx, c, "tickets/"+url.PathEscape(id), url.Values{}, Cursor{})
}

// Decisions is [Reader.Decisions].
func (c *Client) Decisions(ctx context.Context, f DecisionFilter) (List[store.Decision], error) {
	query := url.Values{"outcome": {string(f.Outcome)}, "would_accept": {strconv.FormatBool(f.WouldAccept)}, "marked": {strconv.FormatBool(f.Marked)}}
	return get[List[store.Decision]](ctx, c, "decisions", query, f.Cursor)
}

// Messages is [Reader.Messages].
func (c *Client) Messages(ctx context.Context, f MessageFilter) (List[deliver.Message], error) {
	return get[List[deliver.Message]](ctx, c, "messages", url.Values{"state": {string(f.State)}, "ticket": {f.Ticket}}, f.Cursor)
}

// Explain is [Reader.Explain].
func (c *Client) Explain(ctx context.Context, address string, page Cursor) (Explanation, error) {
	return get[Explanation](ctx, c, "explain", url.Values{"url": {address}}, page)
}

// Stop stops a ticket for good.
func (c *Client) Stop(ctx context.Context, id string) error {
	return c.do(ctx, "stop", command{ID: id})
}

// Retry has a blocked, failed, held or ended ticket go on.
func (c *Client) Retry(ctx context.Context, id string) error {
	return c.do(ctx, "retry", command{ID: id})
}

// Answer gives a ticket's worker a follow-up from the operator.
func (c *Client) Answer(ctx context.Context, id, text string) error {
	return c.do(ctx, "answer", command{ID: id, Text: text})
}

// Pause holds evaluations, starts, pushes and messages.
func (c *Client) Pause(ctx context.Context) error { return c.do(ctx, "pause", command{}) }

// Resume undoes [Client.Pause].
func (c *Client) Resume(ctx context.Context) error { return c.do(ctx, "resume", command{}) }

// SyncMembers reads the members of the allowed chats again.
func (c *Client) SyncMembers(ctx context.Context) error { return c.do(ctx, "sync-members", command{}) }

// Mark records whether a Decision was right. The empty Mark takes that back.
func (c *Client) Mark(ctx context.Context, decision string, mark store.Mark) error {
	return c.do(ctx, "mark", command{ID: decision, Mark: mark})
}

// Reevaluate passes a stored Trigger through today's gate and router again.
func (c *Client) Reevaluate(ctx context.Context, sourceName, id string) error {
	return c.do(ctx, "reevaluate", command{Source: sourceName, ID: id})
}

// Resend queues a stuck Message again.
func (c *Client) Resend(ctx context.Context, key string) error {
	return c.do(ctx, "resend", command{ID: key})
}

// Dismiss gives up a stuck Message.
func (c *Client) Dismiss(ctx context.Context, key string) error {
	return c.do(ctx, "dismiss", command{ID: key})
}

func get[T any](ctx context.Context, c *Client, path string, query url.Values, page Cursor) (T, error) {
	query.Set("before", strconv.FormatInt(page.Before, 10))
	query.Set("limit", strconv.Itoa(page.Limit))
	return call[T](ctx, c, http.MethodGet, path+"?"+query.Encode(), nil)
}

func (c *Client) do(ctx context.Context, name string, args command) error {
	body, err := json.Marshal(args)
	if err == nil {
		_, err = call[struct{}](ctx, c, http.MethodPost, "commands/"+name, body)
	}
	return err
}

func call[T any](ctx context.Context, c *Client, method, path string, body []byte) (result T, _ error) {
	req, err := http.NewRequestWithContext(ctx, method, c.cfg.URL+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		return result, fmt.Errorf("call the panel: %w", err)
	}
	req.Header.Set("Authorization", "Bearer "+c.cfg.Token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.cfg.HTTPClient.Do(req)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return result, fmt.Errorf("%w: nothing listens at %s", ErrNotRunning, c.cfg.URL)
	}
	if err != nil {
		return result, fmt.Errorf("call the panel: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		var f failure
		if json.NewDecoder(io.LimitReader(resp.Body, MaxBody)).Decode(&f) != nil || f.Error == "" {
			return result, fmt.Errorf("the panel at %s answered %s", c.cfg.URL, resp.Status)
		}
		return result, &remoteError{text: f.Error, kind: statuses[resp.StatusCode]}
	}
	if err := json.NewDecoder(resp.Body).Decode(&result); err != nil {
		return result, fmt.Errorf("read the panel's answer: %w", err)
	}
	return result, nil
}

// remoteError reads and matches as the engine's own error did.
type remoteError struct {
	text string
	kind error
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.kind }
