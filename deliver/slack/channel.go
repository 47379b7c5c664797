// Package slack answers in Slack: replies in the asking thread, files and
// reactions. It borrows source/slack's Client.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	sdk "github.com/slack-go/slack"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/slack"
)

// DefaultSettle is the default of [Config.Settle].
const DefaultSettle = 15 * time.Second

// maxText is the most characters that Slack keeps in one piece, less room for a mention.
const maxText = 4000 - 40

// Config configures a Channel. Only Client is required.
type Config struct {
	Client *slack.Client
	// Settle is how long Find waits for a file before it looks a last time: Slack
	// shares a file some time after it has accepted it. It defaults to
	// [DefaultSettle].
	Settle time.Duration
}

// Channel writes to Slack threads. It is safe for concurrent use.
type Channel struct {
	client *slack.Client
	settle time.Duration
}

var (
	_ deliver.Channel = (*Channel)(nil)
	_ deliver.Finder  = (*Channel)(nil)
	_ deliver.Reactor = (*Channel)(nil)
)

// NewChannel returns a Channel. It calls nothing.
func NewChannel(cfg Config) (*Channel, error) {
	if cfg.Client == nil {
		return nil, errors.New("slack: a Channel needs a Client")
	}
	return &Channel{client: cfg.Client, settle: cmp.Or(cfg.Settle, DefaultSettle)}, nil
}

// compose returns m as the text and the file, if any, of one Slack message. Text
// that Slack would split goes into the file.
func compose(m deliver.Message) (string, *deliver.Attachment) {
	file := m.Attachment
	if file != nil && file.Text == "" {
		file = nil
	}
	// A file's comment can't turn previews off, so its links are left unlinked.
	text := strings.TrimSpace(mrkdwn(m.Text, file == nil) + "\n" + link(m.Link, ""))
	switch {
	case utf8.RuneCountInString(text) <= maxText:
		return text, file
	case file == nil:
		return link(m.Link, ""), &deliver.Attachment{Name: "message.md", Text: m.Text}
	}
	return link(m.Link, ""), &deliver.Attachment{Name: file.Name, Text: m.Text + "\n\n" + file.Text}
}

// Send implements deliver.Channel. It posts one message in the Thread or, if that
// takes no replies, in its chat. Only m.Asker is pinged. Slack marks an app's messages
// itself, so m.Disclosure is left out. The Receipt of a file has no Ref, since Slack shares it later.
func (c *Channel) Send(ctx context.Context, m deliver.Message) (deliver.Receipt, error) {
	chat, root, err := slack.SplitThread(m.Thread.ID)
	if err != nil {
		return deliver.Receipt{}, err
	}
	self, err := c.client.Self(ctx)
	if err != nil {
		return deliver.Receipt{}, unsent(err)
	}
	ts, err := c.post(ctx, m, chat, root)
	if slices.Contains(threadRefusals, slack.Code(err)) {
		ts, err = c.post(ctx, m, chat, "")
		root = cmp.Or(ts, root)
	}
	if err != nil {
		return deliver.Receipt{}, fmt.Errorf("reply in %s: %w", m.Thread.ID, err)
	}
	return deliver.Receipt{Ref: ts, URL: self.Permalink(chat, root, cmp.Or(ts, root))}, nil
}

// threadRefusals are the errors after which the chat itself may still take a message.
var threadRefusals = []string{"cannot_reply_to_message", "restricted_action_non_threadable_channel", "restricted_action_thread_locked"}

// post sends m under root or, without one, at the top level. A file has no timestamp yet.
func (c *Channel) post(ctx context.Context, m deliver.Message, chat, root string) (ts string, err error) {
	text, file := compose(m)
	if m.Asker != "" {
		text = strings.TrimSpace("<@" + slack.Escape(m.Asker) + ">" + separator(text) + text)
	}
	if file != nil {
		return "", c.upload(ctx, m.Key, file, sdk.CompleteUploadExternalParameters{Channel: chat, ThreadTimestamp: root, InitialComment: text})
	}
	if err := c.client.Pace(ctx, chat); err != nil {
		return "", err
	}
	options := []sdk.MsgOption{
		sdk.MsgOptionText(text, false), sdk.MsgOptionParse(false), sdk.MsgOptionDisableLinkUnfurl(), sdk.MsgOptionDisableMediaUnfurl(),
		sdk.MsgOptionMetadata(sdk.SlackMetadata{EventType: slack.MetadataType, EventPayload: map[string]any{"key": m.Key}}),
	}
	if root != "" {
		options = append(options, sdk.MsgOptionTS(root))
	}
	err = c.client.Call(ctx, "chat.postMessage", func(api *sdk.Client) (err error) {
		_, ts, err = api.PostMessageContext(ctx, chat, options...)
		if err == nil && ts == "" {
			return errors.New("the answer names no message")
		}
		return err
	})
	return ts, err
}

// separator returns what goes between a mention and text, whose quote needs the
// start of a line.
func separator(text string) string {
	if strings.HasPrefix(text, ">") || strings.HasPrefix(text, "&gt;") {
		return "\n"
	}
	return " "
}

// upload sends a file. Nobody sees it before the last of the three steps.
func (c *Channel) upload(ctx context.Context, key string, file *deliver.Attachment, share sdk.CompleteUploadExternalParameters) error {
	title := path.Base(cmp.Or(file.Name, "attachment.txt"))
	name := slack.FileName(title, key)
	var slot *sdk.GetUploadURLExternalResponse
	err := c.client.Call(ctx, "files.getUploadURLExternal", func(api *sdk.Client) (err error) {
		if slot, err = api.GetUploadURLExternalContext(ctx, sdk.GetUploadURLExternalParameters{FileName: name, FileSize: len(file.Text)}); err != nil {
			return err
		}
		return api.UploadToURL(ctx, sdk.UploadToURLParameters{UploadURL: slot.UploadURL, Filename: name, Content: file.Text})
	})
	if err == nil {
		err = c.client.Pace(ctx, share.Channel)
	}
	if err != nil {
		return unsent(err)
	}
	share.Files = []sdk.FileSummary{{ID: slot.FileID, Title: title}}
	return c.client.Call(ctx, "files.completeUploadExternal", func(api *sdk.Client) error {
		_, err := api.CompleteUploadExternalContext(ctx, share)
		return err
	})
}

// unsent marks the failure of a step that shows nothing in the chat.
func unsent(err error) error {
	if _, known := source.FaultOf(err); known {
		return err
	}
	return source.Temporary(err, 0)
}

// Find implements deliver.Finder. The key counts only in the agent's own
// messages: in their metadata, or in their file's name.
func (c *Channel) Find(ctx context.Context, m deliver.Message) (deliver.Receipt, bool, error) {
	ts, err := c.client.FindSent(ctx, m.Thread.ID, m.Key)
	if _, file := compose(m); file != nil && ts == "" && err == nil {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(c.settle):
			ts, err = c.client.FindSent(ctx, m.Thread.ID, m.Key)
		}
	}
	if ts == "" {
		return deliver.Receipt{}, false, err
	}
	chat, root, _ := slack.SplitThread(m.Thread.ID) // FindSent has checked it
	self, err := c.client.Self(ctx)
	return deliver.Receipt{Ref: ts, URL: self.Permalink(chat, root, ts)}, true, err
}

// React implements deliver.Reactor: eyes for Seen, a check mark for Done.
func (c *Channel) React(ctx context.Context, m deliver.Message) error {
	chat, root, err := slack.SplitThread(m.Thread.ID)
	if err != nil {
		return err
	}
	emoji := "eyes"
	if m.Kind == deliver.Done {
		emoji = "white_check_mark"
	}
	err = c.client.Call(ctx, "reactions.add", func(api *sdk.Client) error {
		return api.AddReactionContext(ctx, emoji, sdk.NewRefToMessage(chat, cmp.Or(m.ReplyTo, root)))
	})
	if slack.Code(err) == "already_reacted" {
		return nil
	}
	return err
}
