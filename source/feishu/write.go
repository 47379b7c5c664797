package feishu

import (
	"bytes"
	"context"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/superagent/superagent/source"
)

// sendsPerSecond stays under the five that Feishu allows in one chat.
const sendsPerSecond = 4

// Reply is a message for [Client.Reply] to send.
type Reply struct {
	// Chat is the chat that holds the message To. Without To, the reply is a new
	// message in Chat or, if Person is set, in that open_id's direct chat.
	Chat   string `json:"-"`
	To     string `json:"-"`
	Person string `json:"-"`
	// Type is a message type such as "post", and Content is its JSON.
	Type    string `json:"msg_type"`
	Content string `json:"content"`
	// InTopic puts the reply in To's topic, and starts one if need be.
	InTopic bool `json:"reply_in_thread,omitempty"`
	// UUID, of at most 50 characters, sends at most once within an hour.
	UUID string `json:"uuid,omitempty"`
}

// Sent identifies a message of the bot's.
type Sent struct {
	ID string `json:"message_id"`
	// URL may be empty.
	URL string `json:"message_app_link"`
}

// Reply sends a reply as it is given, at the pace that its chat allows.
func (c *Client) Reply(ctx context.Context, r Reply) (Sent, error) {
	turn, err := c.chats.Get(ctx, r.Chat, func() (*rate.Limiter, time.Duration, error) {
		return c.limiter(sendsPerSecond, 1), 24 * time.Hour, nil
	})
	if err == nil {
		err = turn.Wait(ctx)
	}
	if err != nil {
		return Sent{}, source.Temporary(fmt.Errorf("feishu: reply to %s: %w", r.To, err), 0)
	}
	if r.To != "" {
		return fetch[Sent](ctx, c, post("reply to "+r.To, messagePath(r.To)+"/reply", r))
	}
	kind, receiver := "chat_id", r.Chat
	if r.Person != "" {
		kind, receiver = "open_id", r.Person
	}
	create := post("write to "+receiver, "im/v1/messages", struct {
		Reply
		Receiver string `json:"receive_id"`
	}{r, receiver})
	create.query = url.Values{"receive_id_type": {kind}}
	return fetch[Sent](ctx, c, create)
}

// FindReply looks on a Thread, and in its chat's main box, for a message of the
// bot's, sent since the given time by this machine's clock, that reads as r would.
// Feishu doesn't show a UUID, so that is all there is to go by. Files are compared
// by the "file_name" in r.Content.
func (c *Client) FindReply(ctx context.Context, t source.Thread, since time.Time, r Reply) (Sent, bool, error) {
	self, err := c.Bot(ctx)
	if err != nil {
		return Sent{}, false, err
	}
	gist := func(m message) string {
		m.ID = ""
		text, _ := read(m, self)
		words := slices.DeleteFunc(strings.Fields(text), func(word string) bool { return word[0] == '@' }) // Feishu adds the names
		return strings.Join(words, "")
	}
	sought := message{Type: r.Type}
	sought.Body.Content = r.Content
	want := gist(sought)
	from := millisOf(since.Add(time.Until(c.Now()) - minSkew))
	messages, err := c.conversation(ctx, t, from)
	if err != nil && Code(err) != codeInvisible {
		return Sent{}, false, err
	}
	around, err := c.latest(ctx, inChat, t.Chat, from, maxChatRead)
	for _, m := range slices.Concat(messages, around) {
		here := m.Root == t.ID || m.Root == "" && m.ID != t.ID
		if here && self.is(m.Sender.ID) && gist(m) == want {
			return Sent{ID: m.ID, URL: m.Link}, true, nil
		}
	}
	return Sent{}, false, err
}

// Upload stores a file of up to 30 MB and returns its key. Nobody sees it until
// a message holds that key.
func (c *Client) Upload(ctx context.Context, name, text string) (key string, err error) {
	var body bytes.Buffer // writes to it don't fail
	form := multipart.NewWriter(&body)
	_ = form.WriteField("file_type", "stream")
	_ = form.WriteField("file_name", name)
	file, _ := form.CreateFormFile("file", name)
	_, _ = file.Write([]byte(text))
	_ = form.Close()
	answer, err := fetch[struct {
		Key string `json:"file_key"`
	}](ctx, c, request{op: "upload " + name, method: http.MethodPost, path: "im/v1/files", contentType: form.FormDataContentType(), body: body.Bytes(), harmless: true})
	return answer.Key, err
}

// React adds an emoji, such as "OnIt", to a message unless the bot is seen to
// have done so already.
func (c *Client) React(ctx context.Context, messageID, emoji string) error {
	type reaction struct {
		Operator struct {
			ID string `json:"operator_id"`
		} `json:"operator"`
	}
	self, err := c.Bot(ctx)
	if err != nil {
		return err
	}
	path, there := messagePath(messageID)+"/reactions", false
	unlisted := walk(ctx, c, get("list the reactions to "+messageID, path, url.Values{"reaction_type": {emoji}, "page_size": {"50"}}), func(r reaction) bool {
		there = self.is(r.Operator.ID)
		return !there
	})
	if there {
		return nil
	}
	if unlisted != nil { // a second reaction is a smaller fault than none
		c.cfg.Logger.Debug("a message's reactions can't be listed", "error", unlisted)
	}
	var body struct {
		Type struct {
			Emoji string `json:"emoji_type"`
		} `json:"reaction_type"`
	}
	body.Type.Emoji = emoji
	_, err = c.do(ctx, post("react to "+messageID, path, body))
	return err
}
