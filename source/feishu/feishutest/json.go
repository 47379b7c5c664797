package feishutest

import (
	"encoding/json"
	"strconv"
	"time"
)

// object is a JSON object. The shapes here are deliberately not the client's.
type object = map[string]any

func encode(o object) string {
	data, _ := json.Marshal(o) // only plain values
	return string(data)
}

func millis(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) }

// common returns the fields that events and history spell alike. id spells a
// mention's id.
func (m *Message) common(id func(mention object, u *User)) object {
	o := object{"message_id": m.ID, "chat_id": m.chat.ID, "create_time": millis(m.created), "update_time": millis(m.created)}
	if m.root != nil {
		o["root_id"], o["parent_id"] = m.root.ID, m.parent.ID
	}
	if m.topic != "" {
		o["thread_id"] = m.topic
	}
	var mentions []object
	for i, u := range m.content.Mentions {
		key := placeholder(i)
		if u == nil {
			key, u = "@_all", &User{Name: "所有人"}
		}
		mention := object{"key": key, "name": u.Name}
		id(mention, u)
		mentions = append(mentions, mention)
	}
	if mentions != nil {
		o["mentions"] = mentions
	}
	return o
}

func (m *Message) asEvent() object {
	o := m.common(func(mention object, u *User) { mention["id"] = object{"open_id": u.ID, "union_id": "", "user_id": nil} })
	o["message_type"], o["content"], o["chat_type"] = m.content.Type, m.content.flattened(), "group"
	if m.chat.direct {
		o["chat_type"] = "p2p"
	}
	sender := object{"sender_id": object{"open_id": m.From.ID}, "sender_type": "user", "tenant_key": m.From.tenantKey()}
	if m.From.app != "" {
		sender["sender_type"] = "bot"
	}
	return object{"sender": sender, "message": o}
}

// flattened returns the content as Feishu gives it unless a card's own JSON is asked for.
func (c Content) flattened() string {
	var card struct{ Schema string }
	if c.Type != "interactive" || json.Unmarshal([]byte(c.JSON), &card) != nil || card.Schema != "2.0" {
		return c.JSON
	}
	return `{"title":null,"elements":[[{"tag":"text","text":"请升级至最新版本客户端，以查看内容"}]]}`
}

func (m *Message) asHistory(r *call) object {
	o := m.common(func(mention object, u *User) { mention["id"], mention["id_type"] = u.ID, "open_id" })
	o["msg_type"], o["body"] = m.content.Type, object{"content": m.content.flattened()}
	if r.URL.Query().Get("card_msg_content_type") == "user_card_content" {
		o["body"] = object{"content": m.content.JSON}
	}
	o["deleted"], o["updated"] = m.recalled, !m.edited.IsZero()
	if !m.edited.IsZero() {
		o["update_time"] = millis(m.edited)
	}
	if m.recalled {
		o["body"] = object{"content": "This message was recalled"}
	}
	o["sender"] = object{"id": m.From.ID, "id_type": "open_id", "sender_type": "user", "tenant_key": m.From.tenantKey()}
	if m.From.app != "" {
		o["sender"] = object{"id": m.From.app, "id_type": "app_id", "sender_type": "app", "open_bot_id": m.From.ID, "tenant_key": m.From.tenantKey()}
	}
	return o
}
