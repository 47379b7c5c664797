package feishu

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
)

// How many messages are read, from the newest back, to find a Thread's: in its
// topic, and in the chat around it.
const maxTopicRead, maxChatRead = 2000, 500

// message is a message as history gives it. An event is decoded into the same
// shape, so that both make the same Trigger.
type message struct {
	ID      string `json:"message_id"`
	Root    string `json:"root_id"`
	Topic   string `json:"thread_id"`
	Chat    string `json:"chat_id"`
	Type    string `json:"msg_type"`
	Created millis `json:"create_time"`
	Changed millis `json:"update_time"`
	Edited  bool   `json:"updated"`
	Deleted bool   `json:"deleted"`
	Link    string `json:"message_app_link"`
	Sender  struct {
		ID     string `json:"id"`
		Type   string `json:"sender_type"`
		Name   string `json:"sender_name"`
		BotID  string `json:"open_bot_id"`
		Tenant string `json:"tenant_key"`
	} `json:"sender"`
	Body struct {
		Content string `json:"content"`
	} `json:"body"`
	Mentions []mention `json:"mentions"`
}

type mention struct {
	Key  string `json:"key"`
	ID   openID `json:"id"`
	Name string `json:"name"`
}

// openID is a string in history, and an object of several ids in an event.
type openID string

func (id *openID) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(id))
	}
	var ids struct {
		Open string `json:"open_id"`
	}
	err := json.Unmarshal(data, &ids)
	*id = openID(ids.Open)
	return err
}

// millis is a Unix time in milliseconds. Feishu writes it as a string.
type millis int64

func (m *millis) UnmarshalJSON(data []byte) error {
	n, _ := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64) // a bad time must not cost a whole page
	*m = millis(n)
	return nil
}

func millisOf(t time.Time) millis { return millis(t.UnixMilli()) }

func (m millis) less(d time.Duration) millis { return m - millis(d.Milliseconds()) }

func (m millis) time() time.Time {
	if m <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m)).UTC()
}

// thread returns the id of the message's Thread, which is its first message's.
// A topic's own id won't do: it exists only from the first reply on.
func (m message) thread() string { return cmp.Or(m.Root, m.ID) }

// said reports whether the message is somebody's words, and is still there.
func (m message) said() bool {
	return m.ID != "" && m.Sender.ID != "" && m.Type != "system" && !m.Deleted
}

// isAttachment reports whether the message is a file or the like, with no words.
func (m message) isAttachment() bool {
	return slices.Contains([]string{"file", "image", "media", "folder", "merge_forward"}, m.Type)
}

// The events that an app subscribes to.
const receiveEvent, recallEvent = "im.message.receive_v1", "im.message.recalled_v1"

var errOtherEvent = errors.New("the event is about no message")

// event is a new message, or the recall of one: then only its ID and Deleted are set.
type event struct {
	message message
	direct  bool
	// tenant is the app's own.
	tenant string
}

func decodeEvent(payload []byte) (event, error) {
	var e struct {
		Header struct {
			Type   string `json:"event_type"`
			Tenant string `json:"tenant_key"`
		} `json:"header"`
		Event struct {
			Recalled string `json:"message_id"`
			Sender   struct {
				ID     openID `json:"sender_id"`
				Type   string `json:"sender_type"`
				Tenant string `json:"tenant_key"`
			} `json:"sender"`
			Message struct {
				message
				ChatType    string `json:"chat_type"`
				MessageType string `json:"message_type"`
				Content     string `json:"content"`
			} `json:"message"`
		} `json:"event"`
	}
	err := json.Unmarshal(payload, &e)
	switch {
	case e.Header.Type != receiveEvent && e.Header.Type != recallEvent:
		return event{}, errOtherEvent
	case err != nil:
		return event{}, err
	case e.Header.Type == recallEvent && e.Event.Recalled != "":
		return event{message: message{ID: e.Event.Recalled, Deleted: true}}, nil
	}
	in := e.Event.Message
	m := in.message
	m.Type, m.Body.Content = in.MessageType, in.Content
	m.Sender.ID, m.Sender.Type = string(e.Event.Sender.ID), e.Event.Sender.Type
	m.Sender.Tenant = e.Event.Sender.Tenant
	if m.ID == "" || m.Chat == "" {
		return event{}, errors.New("it names no message or no chat")
	}
	return event{message: m, direct: in.ChatType == "p2p", tenant: e.Header.Tenant}, nil
}

// readQuery asks for messages as people see them. Otherwise a JSON 2.0 card reads
// only as advice to upgrade the client.
func readQuery() url.Values { return url.Values{"card_msg_content_type": {"user_card_content"}} }

// listQuery asks for a container's messages, newest first.
func listQuery(container, id string) url.Values {
	query := readQuery()
	query.Set("container_id_type", container)
	query.Set("container_id", id)
	query.Set("sort_type", "ByCreateTimeDesc")
	query.Set("page_size", "50")
	query.Set("with_sender_name", "true")
	return query
}

func messagePath(id string) string { return "im/v1/messages/" + url.PathEscape(id) }

// message returns a message and, if it is a bundle of forwarded ones, those.
func (c *Client) message(ctx context.Context, id string) (m message, forwarded []message, err error) {
	answer, err := fetch[struct{ Items []message }](ctx, c, get("read message "+id, messagePath(id), readQuery()))
	switch code := Code(err); {
	case code == CodeRecalled, code == CodeDeleted:
		return message{ID: id, Deleted: true}, nil, nil
	case err != nil:
		return m, nil, err
	case len(answer.Items) == 0:
		return m, nil, source.Permanent(fmt.Errorf("feishu: there is no message %s", id), "")
	}
	return answer.Items[0], answer.Items[1:], nil
}

// The containers that messages are listed from. A chat's listing may leave out
// the replies in its topics.
const inChat, inTopic = "chat", "thread"

// newest visits a container's messages from the newest back to from, or until
// visit returns false.
func (c *Client) newest(ctx context.Context, container, id string, from millis, visit func(message) bool) error {
	query := listQuery(container, id)
	if container == inChat && from > 0 {
		query.Set("start_time", strconv.FormatInt(from.time().Unix(), 10))
	}
	var previous millis
	return walk(ctx, c, get("read the history of "+id, "im/v1/messages", query), func(m message) bool {
		falling := m.Created > 0 && m.Created < previous
		if previous = m.Created; m.Created < from {
			return !falling // an old message that is out of order proves nothing about the rest
		}
		return visit(m)
	})
}

// latest returns up to limit of a container's messages since from, newest first.
func (c *Client) latest(ctx context.Context, container, id string, from millis, limit int) (found []message, err error) {
	err = c.newest(ctx, container, id, from, func(m message) bool {
		found = append(found, m)
		return len(found) < limit
	})
	return found, err
}

// conversation returns a Thread's first message, and the replies since from in
// its topic and its reply tree, oldest first.
func (c *Client) conversation(ctx context.Context, t source.Thread, from millis) ([]message, error) {
	root, _, err := c.message(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	around, err := c.latest(ctx, inChat, cmp.Or(root.Chat, t.Chat), max(from, root.Created), maxChatRead)
	if err != nil {
		return nil, err
	}
	replies := slices.DeleteFunc(around, func(m message) bool { return m.Root != t.ID })
	if root.Topic != "" {
		more, err := c.latest(ctx, inTopic, root.Topic, from, maxTopicRead)
		if err != nil {
			return nil, err
		}
		replies = append(replies, slices.DeleteFunc(more, func(m message) bool { return m.ID == t.ID })...)
	}
	return append([]message{root}, inOrder(replies)...), nil
}

// inOrder takes listings that are newest first, and returns what was said in
// them, once each and oldest first.
func inOrder(messages []message) []message {
	seen := map[string]bool{}
	messages = slices.DeleteFunc(messages, func(m message) bool {
		again := seen[m.ID]
		seen[m.ID] = true
		return again || !m.said()
	})
	slices.Reverse(messages)
	slices.SortStableFunc(messages, func(a, b message) int { return cmp.Compare(a.Created, b.Created) })
	return messages
}
