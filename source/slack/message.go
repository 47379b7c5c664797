package slack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/superagent/superagent/source"
)

// MetadataType is the event type of the metadata on the agent's messages. Its
// payload's "key" is the delivery key.
const MetadataType = "superagent_delivery"

// maxPage is the most bytes that one page of history may take.
const maxPage = 64 << 20

// ts is Slack's timestamp, which is also a message's id within its chat.
type ts string

var tsPattern = regexp.MustCompile(`^\d{1,11}\.\d{6}$`)

func tsOf(t time.Time) ts { return ts(fmt.Sprintf("%d.%06d", t.Unix(), t.Nanosecond()/1000)) }

func (t ts) valid() bool { return tsPattern.MatchString(string(t)) }

// time returns the start of 1970 for what is no timestamp.
func (t ts) time() time.Time {
	micros, _ := strconv.ParseInt(strings.Replace(string(t), ".", "", 1), 10, 64)
	return time.UnixMicro(micros).UTC()
}

func (t ts) after(other ts) bool { return t.time().After(other.time()) }

// message is the part of a Slack message that is read here. slack-go's own type
// refuses a whole page for one block element that it doesn't know.
type message struct {
	Subtype     string                `json:"subtype"`
	TS          ts                    `json:"ts"`
	ThreadTS    ts                    `json:"thread_ts"`
	LatestReply ts                    `json:"latest_reply"`
	User        string                `json:"user"`
	ParentUser  string                `json:"parent_user_id"`
	UserTeam    string                `json:"user_team"`
	Team        string                `json:"team"`
	BotID       string                `json:"bot_id"`
	Username    string                `json:"username"`
	BotProfile  struct{ Name string } `json:"bot_profile"`
	Text        string                `json:"text"`
	Blocks      []block               `json:"blocks"`
	Attachments []attachment          `json:"attachments"`
	Files       []file                `json:"files"`
	Edited      struct {
		User string `json:"user"`
		TS   ts     `json:"ts"`
	} `json:"edited"`
	Metadata struct {
		Type    string               `json:"event_type"`
		Payload struct{ Key string } `json:"event_payload"`
	} `json:"metadata"`
}

// decode reads JSON, and passes over a field of an unexpected type.
func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into)
	if _, partial := errors.AsType[*json.UnmarshalTypeError](err); partial {
		return nil
	}
	return err
}

// spoken reports whether someone wrote the message, unlike a join or a new topic.
func (m *message) spoken() bool {
	return m.TS.valid() && (m.ThreadTS == "" || m.ThreadTS.valid()) && cmp.Or(m.User, m.BotID) != "" &&
		slices.Contains([]string{"", "thread_broadcast", "file_share", "me_message", "bot_message"}, m.Subtype)
}

// wordless reports whether m is only files, outside any thread. It asks for nothing,
// and comes with the sentence that does.
func (m *message) wordless() bool {
	return len(m.Files) > 0 && m.root() == m.TS && strings.TrimSpace(m.Text) == "" && len(m.Blocks) == 0
}

// deleted reports whether m is what stays of a thread's deleted first message.
func (m *message) deleted() bool { return m.Subtype == "tombstone" }

func (m *message) root() ts { return cmp.Or(m.ThreadTS, m.TS) }

func (i Identity) wrote(m *message) bool {
	return m.User == i.UserID || m.BotID != "" && m.BotID == i.BotID
}

// FileName returns the name under which a file is sent. A file's message can
// have no metadata, so the name carries the delivery key.
func FileName(name, key string) string {
	ext := path.Ext(name)
	return strings.TrimSuffix(name, ext) + "-" + key + ext
}

// key returns the delivery key in one of the agent's own messages.
func (m *message) key() string {
	if m.Metadata.Type == MetadataType || len(m.Files) == 0 {
		return m.Metadata.Payload.Key
	}
	name := strings.TrimSuffix(m.Files[0].Name, path.Ext(m.Files[0].Name))
	return name[strings.LastIndexByte(name, '-')+1:]
}

// ThreadID returns the id of the Thread that starts at a chat's message.
func ThreadID(chat, rootTS string) string { return chat + "/" + rootTS }

// SplitThread undoes [ThreadID].
func SplitThread(id string) (chat, rootTS string, err error) {
	chat, rootTS, _ = strings.Cut(id, "/")
	if !idPattern.MatchString(chat) || !ts(rootTS).valid() {
		return "", "", source.Permanent(fmt.Errorf("slack: %q is not a thread", id), "Name a thread as CHANNEL/TIMESTAMP.")
	}
	return chat, rootTS, nil
}

// Permalink returns the address of the message at timestamp in a chat's thread.
func (i Identity) Permalink(chat, rootTS, timestamp string) string {
	link := i.URL + "/archives/" + chat + "/p" + strings.Replace(timestamp, ".", "", 1)
	if rootTS != timestamp {
		link += "?thread_ts=" + rootTS + "&cid=" + chat
	}
	return link
}

// FindSent returns the timestamp of the agent's own message that carries the
// delivery key, in a Thread or lately in its chat, or "" if there is none.
func (c *Client) FindSent(ctx context.Context, threadID, key string) (string, error) {
	chat, root, err := SplitThread(threadID)
	if err != nil {
		return "", err
	}
	self, err := c.Self(ctx)
	if err != nil {
		return "", err
	}
	sent := func(m *message) bool { return self.wrote(m) && key != "" && strings.EqualFold(m.key(), key) }
	found, err := c.messages(ctx, chat, ts(root), "")
	if err == nil && !slices.ContainsFunc(found, sent) {
		found, err = c.newest(ctx, chat, ts(root), "", pageSize)
	}
	if i := slices.IndexFunc(found, sent); i >= 0 {
		return string(found[i].TS), nil
	}
	return "", err
}

// newest returns at most limit of a chat's top-level messages, newest first, from
// those after oldest and, unless it is empty, before latest.
func (c *Client) newest(ctx context.Context, chat string, oldest, latest ts, limit int) ([]*message, error) {
	const method = "conversations.history"
	form := url.Values{"channel": {chat}, "limit": {strconv.Itoa(limit)}, "include_all_metadata": {"1"}, "oldest": {string(oldest)}}
	if latest != "" {
		form.Set("latest", string(latest))
	}
	var p page
	err := c.Call(ctx, method, func(*slack.Client) (err error) {
		p, err = c.page(ctx, method, form)
		return err
	})
	return slices.DeleteFunc(p.Messages, func(m *message) bool { return m == nil }), err
}

// messages returns the thread under root or, with no root, the chat's top-level
// messages, in time order. oldest, if set, leaves out older ones, though never
// a thread's first.
func (c *Client) messages(ctx context.Context, chat string, root, oldest ts) ([]*message, error) {
	method := "conversations.history"
	form := url.Values{"channel": {chat}, "limit": {strconv.Itoa(pageSize)}, "include_all_metadata": {"1"}}
	if root != "" {
		method, form["ts"] = "conversations.replies", []string{string(root)}
	}
	if oldest != "" {
		form.Set("oldest", string(oldest))
	}
	var all []*message
	if err := c.paginate(ctx, method, func(_ *slack.Client, cursor string) (string, error) {
		if cursor != "" {
			form.Set("cursor", cursor)
		}
		page, err := c.page(ctx, method, form)
		all = append(all, page.Messages...)
		return page.ResponseMetadata.Cursor, err
	}); err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(m *message) bool { return m == nil || !m.TS.valid() })
	slices.SortFunc(all, func(a, b *message) int { return a.TS.time().Compare(b.TS.time()) })
	return slices.CompactFunc(all, func(a, b *message) bool { return a.TS == b.TS }), nil
}

type page struct {
	slack.SlackResponse
	Messages []*message `json:"messages"`
}

// page reads one page of messages, and fails as slack-go would.
func (c *Client) page(ctx context.Context, method string, form url.Values) (p page, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.cfg.BaseURL+"/api/"+method+"?"+form.Encode(), nil)
	if err != nil {
		return p, err
	}
	req.Header.Set("Authorization", "Bearer "+c.cfg.BotToken)
	resp, err := c.http.Do(req)
	if err != nil {
		return p, err
	}
	defer resp.Body.Close()
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil && resp.StatusCode == http.StatusTooManyRequests {
		return p, &slack.RateLimitedError{RetryAfter: time.Duration(seconds) * time.Second}
	}
	if resp.StatusCode != http.StatusOK {
		return p, slack.StatusCodeError{Code: resp.StatusCode, Status: resp.Status}
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxPage))
	if err = cmp.Or(err, decode(body, &p), p.Err()); err == nil && !p.Ok {
		err = errors.New("the answer is not Slack's")
	}
	return p, err
}
