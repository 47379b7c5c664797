package slacktest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// method is one Web API method.
type method struct {
	// scope is needed to call it. One that starts with ":" follows the kind of
	// conversation.
	scope string
	// channel names the argument that must be a conversation with the app in it.
	channel string
	serve   func(s *Server, args url.Values) object
}

const openMethod = "apps.connections.open"

var methods = map[string]method{
	openMethod:                     {serve: (*Server).open},
	"auth.test":                    {serve: (*Server).authTest},
	"chat.postMessage":             {"chat:write", "channel", (*Server).postMessage},
	"conversations.history":        {":history", "channel", (*Server).history},
	"conversations.info":           {"channels:read", "", (*Server).channelInfo},
	"conversations.members":        {":read", "channel", (*Server).members},
	"conversations.replies":        {":history", "channel", (*Server).replies},
	"files.completeUploadExternal": {"files:write", "channel_id", (*Server).completeUpload},
	"files.getUploadURLExternal":   {"files:write", "", (*Server).beginUpload},
	"files.info":                   {"files:read", "", (*Server).fileInfo},
	"reactions.add":                {"reactions:write", "channel", (*Server).react},
	"users.conversations":          {serve: (*Server).conversations},
	"users.info":                   {"users:read", "", (*Server).userInfo},
	"users.list":                   {"users:read", "", (*Server).listUsers},
	"users.lookupByEmail":          {"users:read.email", "", (*Server).userByEmail},
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	name := r.PathValue("method")
	var answer object
	var fault *Fault
	s.locked(func() {
		s.calls[name]++
		if fault = s.takeFault(name, r.Form.Get(methods[name].channel)); fault == nil || fault.Applied {
			answer = s.call(name, cmp.Or(bearer(r), r.PostForm.Get("token")), r.Form)
		}
	})
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("X-OAuth-Scopes", strings.Join(s.cfg.Scopes, ","))
	switch {
	case fault == nil:
		answer["ok"] = answer["error"] == nil
	case fault.RetryAfter > 0:
		w.Header().Set("Retry-After", strconv.Itoa(fault.RetryAfter))
		w.WriteHeader(http.StatusTooManyRequests)
		answer = refuse("ratelimited")
	case fault.Error != "":
		answer = refuse(fault.Error)
	default:
		w.WriteHeader(cmp.Or(fault.Status, http.StatusInternalServerError))
		return
	}
	_ = json.NewEncoder(w).Encode(answer) // the client may have gone
}

func (s *Server) takeFault(method, channel string) *Fault {
	i := slices.IndexFunc(s.faults, func(f *Fault) bool { return f.Method == method && cmp.Or(f.Channel, channel) == channel })
	if i < 0 {
		return nil
	}
	f := s.faults[i]
	if f.Times--; f.Times == 0 {
		s.faults = slices.Delete(s.faults, i, i+1)
	}
	return f
}

func (s *Server) call(name, token string, args url.Values) object {
	m, known := methods[name]
	c := s.channel(args.Get(m.channel))
	if strings.HasPrefix(m.scope, ":") {
		m.scope = c.kind().scope + m.scope
	}
	switch {
	case !known:
		return refuse("unknown_method")
	case token == "":
		return refuse("not_authed")
	case token != AppToken && token != BotToken:
		return refuse("invalid_auth")
	case (token == AppToken) != (name == openMethod):
		return refuse("not_allowed_token_type")
	case m.scope != "" && !slices.Contains(s.cfg.Scopes, m.scope):
		return lacks(m.scope)
	case m.channel == "", c.joined():
		return m.serve(s, args)
	case c.ID == "", c.kind() != kinds[0]:
		return refuse("channel_not_found")
	}
	return refuse("not_in_channel")
}

func lacks(scope string) object { return object{"error": "missing_scope", "needed": scope} }

// paged answers with one page of a list, under key.
func paged[T, U any](s *Server, args url.Values, key string, list []T, convert func(T) U) object {
	from, err := strconv.Atoi(cmp.Or(args.Get("cursor"), "0"))
	if err != nil || from < 0 || from > len(list) {
		return refuse("invalid_cursor")
	}
	limit, _ := strconv.Atoi(args.Get("limit"))
	to, next := min(from+min(cmp.Or(max(limit, 0), 100), s.cfg.PageSize), len(list)), ""
	if to < len(list) {
		next = strconv.Itoa(to)
	}
	return object{key: each(list[from:to], convert), "has_more": next != "", "response_metadata": object{"next_cursor": next}}
}

func (s *Server) open(url.Values) object {
	ticket := rand.Text()
	s.tickets[ticket] = true
	return object{"url": "ws" + strings.TrimPrefix(s.URL(), "http") + "/link?ticket=" + ticket}
}

func (s *Server) authTest(url.Values) object {
	return object{"url": s.URL() + "/", "team": "Acme", "team_id": TeamID, "user": "tern", "user_id": BotUserID, "bot_id": BotID}
}

func (s *Server) postMessage(args url.Values) object {
	if args.Get("text") == "" {
		return refuse("no_text")
	}
	if meta := args.Get("metadata"); meta != "" && !json.Valid([]byte(meta)) {
		return refuse("invalid_metadata_format")
	}
	if args.Get("thread_ts") != "" && s.channel(args.Get("channel")).NoThreads {
		return refuse("restricted_action_non_threadable_channel")
	}
	m := s.record(Message{
		Channel: args.Get("channel"), ThreadTS: args.Get("thread_ts"), User: BotUserID, BotID: BotID, Text: args.Get("text"), Metadata: args.Get("metadata"),
		Unfurls: args.Get("unfurl_links") != "false" || args.Get("unfurl_media") != "false",
	})
	s.announce(m)
	return object{"channel": m.Channel, "ts": m.TS, "message": s.wire(m)}
}

// listing answers with messages. Their metadata has to be asked for.
func (s *Server) listing(args url.Values, list []*Message) object {
	return paged(s, args, "messages", list, func(m *Message) object {
		o := s.wire(m)
		if all, _ := strconv.ParseBool(args.Get("include_all_metadata")); !all {
			delete(o, "metadata")
		}
		return o
	})
}

// history has the newest first, and no replies but those also sent to the channel.
func (s *Server) history(args url.Values) object {
	var list []*Message
	for _, m := range slices.Backward(s.messages) {
		if m.Channel == args.Get("channel") && m.TS > args.Get("oldest") && m.TS < cmp.Or(args.Get("latest"), "now") && (m.ThreadTS == "" || m.Subtype == "thread_broadcast") {
			list = append(list, m)
		}
	}
	return s.listing(args, list)
}

// replies has the oldest first, and always the message that was asked for.
func (s *Server) replies(args url.Values) object {
	thread := s.thread(args.Get("channel"), args.Get("ts"))
	if len(thread) == 0 {
		return refuse("thread_not_found")
	}
	return s.listing(args, slices.DeleteFunc(thread, func(m *Message) bool { return m.TS != args.Get("ts") && m.TS <= args.Get("oldest") }))
}

func (s *Server) react(args url.Values) object {
	m, name := s.message(args.Get("channel"), args.Get("timestamp")), args.Get("name")
	switch {
	case m == nil:
		return refuse("message_not_found")
	case slices.Contains(m.Reactions, name):
		return refuse("already_reacted")
	}
	m.Reactions = append(slices.Clip(m.Reactions), name)
	return object{}
}

func (s *Server) channelInfo(args url.Values) object {
	c := s.channel(args.Get("channel"))
	if c.ID == "" || c.kind() != kinds[0] && !c.joined() {
		return refuse("channel_not_found")
	}
	return object{"channel": c.wire()}
}

func (s *Server) members(args url.Values) object {
	return paged(s, args, "members", s.channel(args.Get("channel")).Members, func(id string) string { return id })
}

func (s *Server) conversations(args url.Values) object {
	types := strings.Split(cmp.Or(args.Get("types"), kinds[0].listed), ",")
	for _, k := range kinds {
		if slices.Contains(types, k.listed) && !slices.Contains(s.cfg.Scopes, k.scope+":read") {
			return lacks(k.scope + ":read")
		}
	}
	list := slices.DeleteFunc(slices.Clone(s.channels), func(c Channel) bool { return !c.joined() || !slices.Contains(types, c.kind().listed) })
	return paged(s, args, "channels", list, Channel.wire)
}

func (s *Server) userInfo(args url.Values) object {
	if u := s.user(args.Get("user")); u.ID != "" {
		return object{"user": u.wire()}
	}
	return refuse("user_not_found")
}

func (s *Server) userByEmail(args url.Values) object {
	if u := find(s.users, func(u User) bool { return u.Email != "" && strings.EqualFold(u.Email, args.Get("email")) }); u.ID != "" {
		return object{"user": u.wire()}
	}
	return refuse("users_not_found")
}

func (s *Server) listUsers(args url.Values) object {
	return paged(s, args, "members", slices.DeleteFunc(slices.Clone(s.users), func(u User) bool { return u.Team != TeamID }), User.wire)
}

// sharedIn lists the conversations that hold a file.
func (s *Server) sharedIn(id string) (channels []string) {
	for _, m := range s.messages {
		if slices.ContainsFunc(m.Files, func(f File) bool { return f.ID == id }) {
			channels = append(channels, m.Channel)
		}
	}
	return channels
}

func (s *Server) fileInfo(args url.Values) object {
	f := s.files[args.Get("file")]
	if f == nil {
		return refuse("file_not_found")
	}
	o := f.wire()
	o["channels"] = s.sharedIn(f.ID)
	return object{"file": o}
}

func (s *Server) beginUpload(args url.Values) object {
	f := s.addFile(File{Name: args.Get("filename")})
	return object{"file_id": f.ID, "upload_url": s.URL() + "/upload/" + f.ID}
}

func (s *Server) completeUpload(args url.Values) object {
	var files []struct{ ID string }
	if json.Unmarshal([]byte(args.Get("files")), &files) != nil || len(files) != 1 {
		return refuse("invalid_arguments")
	}
	f := s.files[files[0].ID]
	if f == nil || f.Content == "" || s.sharedIn(f.ID) != nil {
		return refuse("file_not_found")
	}
	s.announce(s.record(Message{
		Channel: args.Get("channel_id"), ThreadTS: args.Get("thread_ts"), User: BotUserID, BotID: BotID, Text: args.Get("initial_comment"), Files: []File{*f}, Unfurls: true,
	}))
	return object{"files": []object{{"id": f.ID}}}
}

func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	var content []byte
	part, _, err := r.FormFile("file")
	if err == nil {
		defer part.Close()
		content, err = io.ReadAll(part)
	}
	s.locked(func() {
		if f := s.files[r.PathValue("file")]; f != nil && err == nil {
			f.Content = string(content)
		} else {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
}

// serveDownload sends a stranger to the sign-in page, as Slack does.
func (s *Server) serveDownload(w http.ResponseWriter, r *http.Request) {
	var f File
	s.locked(func() { f = *cmp.Or(s.files[strings.TrimPrefix(r.PathValue("file"), TeamID+"-")], &f) })
	if f.ID == "" || bearer(r) != BotToken {
		http.Redirect(w, r, "/signin", http.StatusFound)
		return
	}
	w.Header().Set("Content-Type", f.Mimetype)
	_, _ = io.WriteString(w, f.Content) // the client may have gone
}
