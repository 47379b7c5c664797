// Package feishu writes to Feishu and Lark. Its [Channel] replies in the topic
// that asked, through the client of source/feishu.
package feishu

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu"
)

const (
	// uuidLife is how long we count on Feishu to know a uuid. It promises an hour.
	uuidLife = 50 * time.Minute
	// maxPost is the most content that is sent as a post. Feishu allows a request
	// 30 KB, and the content is escaped once more in it.
	maxPost = 14 << 10
)

// ChannelConfig configures a [Channel]. Client is required.
type ChannelConfig struct {
	Client *feishu.Client
}

// Channel replies and reacts as an app's bot. Feishu marks a bot's messages
// itself, so a Message's Disclosure is left out. It is safe for concurrent use.
type Channel struct{ client *feishu.Client }

var (
	_ deliver.Channel = (*Channel)(nil)
	_ deliver.Finder  = (*Channel)(nil)
	_ deliver.Reactor = (*Channel)(nil)
)

// NewChannel returns a Channel.
func NewChannel(cfg ChannelConfig) (*Channel, error) {
	if cfg.Client == nil {
		return nil, errors.New("feishu: ChannelConfig.Client is required")
	}
	return &Channel{client: cfg.Client}, nil
}

// part is one Feishu message of a Message.
type part struct {
	feishu.Reply
	// file is set for a file, whose Content is only its name until it is uploaded.
	file *deliver.Attachment
}

type fileContent struct {
	Key  string `json:"file_key,omitempty"`
	Name string `json:"file_name,omitempty"`
}

func encode[T any](content T) string {
	data, _ := json.Marshal(content) // only strings
	return string(data)
}

// parts returns what to send for m. A post can't hold a file, so each file goes
// before it, by itself. Text that is too long for a post becomes a file.
func parts(m deliver.Message) (all []part) {
	add := func(suffix, kind, content string, file *deliver.Attachment) {
		r := feishu.Reply{Chat: m.Thread.Chat, Type: kind, Content: content}
		if m.Key != "" {
			r.UUID = m.Key + suffix
		}
		all = append(all, part{r, file})
	}
	addFile := func(suffix, name, text string) {
		name = cmp.Or(strings.Join(strings.Fields(source.Visible(name)), " "), "attachment.txt")
		add(suffix, "file", encode(fileContent{Name: name}), &deliver.Attachment{Name: name, Text: text})
	}
	if a := m.Attachment; a != nil && a.Text != "" {
		addFile("-file", a.Name, a.Text)
	}
	content, fits := render(m.Asker, m.Text, m.Link)
	if !fits {
		addFile("-text", "message.md", m.Text)
		content, _ = render(m.Asker, "", m.Link)
	}
	if content != "" {
		add("", "post", content, nil)
	}
	return all
}

// Send replies in the Thread's topic, and starts one if need be. If Feishu refuses
// that, it quotes the asker's message, then writes in the chat's main box, and then
// to m.Asker directly. Only m.Asker is mentioned, and no image is loaded. m.Key
// makes a repeat within the hour harmless.
func (c *Channel) Send(ctx context.Context, m deliver.Message) (receipt deliver.Receipt, err error) {
	all := parts(m)
	if len(all) == 0 {
		return receipt, source.Permanent(errors.New("feishu: the message is empty"), "Dismiss it.")
	}
	for i, p := range all {
		var sent bool
		if i < len(all)-1 { // Find looks only for the last part
			if _, sent, err = c.find(ctx, m, p); sent {
				continue
			}
		}
		if err == nil {
			receipt, err = c.send(ctx, m, p)
		}
		if _, refused := source.FaultOf(err); refused && i > 0 {
			// It is no longer true that nothing was sent, so this is no Fault.
			return deliver.Receipt{}, fmt.Errorf("the file was sent, but not its message: %s", source.Explain(err))
		}
		if err != nil {
			return deliver.Receipt{}, err
		}
	}
	return receipt, nil
}

func (c *Channel) send(ctx context.Context, m deliver.Message, p part) (deliver.Receipt, error) {
	if p.file != nil {
		key, err := c.client.Upload(ctx, p.file.Name, p.file.Text)
		if err != nil {
			return deliver.Receipt{}, err
		}
		p.Content = encode(fileContent{Key: key})
	}
	var first error
	recalled := false
	for _, way := range ways(m, p.Reply) {
		if recalled && way.To == "" {
			break // nobody is to be sought out about what they took back
		}
		sent, err := c.client.Reply(ctx, way)
		code := feishu.Code(err)
		switch {
		case err == nil:
			return receiptOf(m, sent), nil
		case code == 0 || !source.IsPermanent(err):
			return deliver.Receipt{}, err
		}
		first = cmp.Or(first, err)
		recalled = code == feishu.CodeRecalled || code == feishu.CodeDeleted
	}
	return deliver.Receipt{}, first
}

// ways returns the places to try for a reply, the best first.
func ways(m deliver.Message, r feishu.Reply) []feishu.Reply {
	// A topic on any message but the first would start another Thread.
	inTopic := r
	inTopic.To = m.Thread.ID
	inTopic.InTopic = true
	quoting := r // which stays in a topic if the quoted message is in one
	quoting.To = cmp.Or(m.ReplyTo, m.Thread.ID)
	inMainBox := r
	if m.Asker == "" {
		return []feishu.Reply{inTopic, quoting, inMainBox}
	}
	inPrivate := r
	inPrivate.Person = m.Asker
	return []feishu.Reply{inTopic, quoting, inMainBox, inPrivate}
}

func receiptOf(m deliver.Message, sent feishu.Sent) deliver.Receipt {
	return deliver.Receipt{Ref: sent.ID, URL: cmp.Or(sent.URL, m.Thread.URL)}
}

// Find reports whether sending m again would repeat it. For 50 minutes after
// m.Created it wouldn't, since Feishu knows the key and answers a second Send
// with the first message, so nothing is found. After that, Find looks for a
// message of the bot's on the Thread that is no older than m and reads the same.
func (c *Channel) Find(ctx context.Context, m deliver.Message) (deliver.Receipt, bool, error) {
	all := parts(m)
	if len(all) == 0 {
		return deliver.Receipt{}, false, nil
	}
	return c.find(ctx, m, all[len(all)-1])
}

func (c *Channel) find(ctx context.Context, m deliver.Message, p part) (deliver.Receipt, bool, error) {
	if time.Since(m.Created) < uuidLife {
		return deliver.Receipt{}, false, nil
	}
	sent, found, err := c.client.FindReply(ctx, m.Thread, m.Created, p.Reply)
	if !found {
		return deliver.Receipt{}, false, err
	}
	return receiptOf(m, sent), true, nil
}

// React marks m.ReplyTo, or else the Thread's first message, with "OnIt" for
// deliver.Seen and "DONE" for deliver.Done. It is safe to repeat.
func (c *Channel) React(ctx context.Context, m deliver.Message) error {
	emoji := "OnIt"
	if m.Kind == deliver.Done {
		emoji = "DONE"
	}
	return c.client.React(ctx, cmp.Or(m.ReplyTo, m.Thread.ID), emoji)
}
