package slacktest

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// object is JSON on its way out. It is built by hand, apart from any client's
// types, so that a mistake in those shows.
type object map[string]any

func (s *Server) wire(m *Message) object {
	o := object{"type": "message", "ts": m.TS, "user": m.User, "bot_id": m.BotID, "subtype": m.Subtype, "thread_ts": m.ThreadTS, "team": s.user(m.User).Team}
	maps.DeleteFunc(o, func(_ string, v any) bool { return v == "" })
	o["text"] = m.Text
	for key, text := range map[string]string{"blocks": m.Blocks, "attachments": m.Attachments, "metadata": m.Metadata} {
		if text != "" {
			o[key] = json.RawMessage(text)
		}
	}
	if m.EditedTS != "" {
		o["edited"] = object{"user": m.User, "ts": m.EditedTS}
	}
	if m.BotID != "" {
		o["bot_profile"] = object{"id": m.BotID, "name": s.user(m.User).Name}
	}
	if parent := s.message(m.Channel, m.ThreadTS); parent != nil {
		o["parent_user_id"] = parent.User
	} else if thread := s.thread(m.Channel, m.TS); len(thread) > 1 {
		o["thread_ts"], o["reply_count"], o["latest_reply"] = m.TS, len(thread)-1, thread[len(thread)-1].TS
	}
	if len(m.Files) > 0 {
		o["files"] = each(m.Files, File.inMessage)
	}
	return o
}

func (f File) inMessage() object {
	if f.Connect {
		return object{"id": f.ID, "mode": "file_access", "file_access": "check_file_info"}
	}
	return f.wire()
}

func (f File) wire() object {
	return object{"id": f.ID, "name": f.Name, "mimetype": f.Mimetype, "size": len(f.Content), "permalink": f.Permalink, "url_private": f.DownloadURL}
}

func (u User) wire() object {
	return object{"id": u.ID, "team_id": u.Team, "name": u.Name, "deleted": u.Deleted, "is_bot": u.Bot, "profile": object{"display_name": u.DisplayName}}
}

func (c Channel) wire() object {
	return object{"id": c.ID, "name": c.Name, "is_private": c.Private, "is_im": c.kind().listed == "im", "is_member": c.joined()}
}

func (c Channel) joined() bool { return slices.Contains(c.Members, BotUserID) }

// kind holds the names that Slack has for one kind of conversation.
type kind struct{ listed, event, scope string }

var kinds = []kind{{"public_channel", "channel", "channels"}, {"private_channel", "group", "groups"}, {"im", "im", "im"}, {"mpim", "mpim", "mpim"}}

func (c Channel) kind() kind {
	switch {
	case strings.HasPrefix(c.ID, "D"):
		return kinds[2]
	case c.Private:
		return kinds[1]
	}
	return kinds[0]
}

func each[T, U any](list []T, convert func(T) U) []U {
	out := make([]U, len(list))
	for i, v := range list {
		out[i] = convert(v)
	}
	return out
}

func refuse(code string) object { return object{"ok": false, "error": code} }
