package feishutest

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const maxUpload = 30 << 20

// call is a request with its body read.
type call struct {
	*http.Request
	body []byte
}

type answer struct {
	status int
	body   string
}

func success(o object) answer {
	o["code"], o["msg"] = 0, "success"
	return answer{http.StatusOK, encode(o)}
}

func data(o object) answer { return success(object{"data": o}) }

func refuse(status, code int, message string) answer {
	return answer{status, encode(object{"code": code, "msg": message})}
}

func bad(code int, message string) answer { return refuse(http.StatusBadRequest, code, message) }

func invalid(field string) answer { return bad(99992402, "field validation failed: "+field) }

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ws/v2", s.serveSocket)
	mux.Handle("POST /callback/ws/endpoint", s.handle(s.discover))
	mux.Handle("POST /open-apis/auth/v3/tenant_access_token/internal", s.handle(s.signIn))
	mux.Handle("POST /oauth/v1/app/registration", s.handle(s.register))
	for pattern, h := range map[string]func(*call) answer{
		"GET bot/v3/info":                         s.botInfo,
		"GET application/v6/scopes":               s.listScopes,
		"POST im/v1/messages":                     s.create,
		"GET im/v1/chats":                         s.listChats,
		"GET im/v1/chats/{id}/members":            s.listMembers,
		"GET im/v1/messages":                      s.listMessages,
		"GET im/v1/messages/{id}":                 s.onMessage(s.getMessage),
		"POST im/v1/messages/{id}/reply":          s.onMessage(s.reply),
		"GET im/v1/messages/{id}/reactions":       s.onMessage(s.listReactions),
		"POST im/v1/messages/{id}/reactions":      s.onMessage(s.react),
		"GET im/v1/messages/{id}/resources/{key}": s.onMessage(s.download),
		"POST im/v1/files":                        s.uploadFile,
		"POST contact/v3/users/batch_get_id":      s.findUsers,
		"GET docx/v1/documents/{id}/raw_content":  s.getDocument,
		"GET wiki/v2/spaces/get_node":             s.getWikiNode,
	} {
		mux.Handle(strings.Replace(pattern, " ", " /open-apis/", 1), s.handle(func(r *call) answer {
			if token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); !s.now().Before(s.tokens[token]) {
				return bad(99991663, "Invalid access token for authorization: "+token)
			}
			return h(r)
		}))
	}
	return mux
}

// handle runs h under the lock, unless a fault comes first.
func (s *Server) handle(h func(*call) answer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxUpload))
		if err != nil {
			http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
			return
		}
		var a answer
		s.locked(func() {
			line := r.Method + " " + r.URL.RequestURI()
			s.requests = append(s.requests, line)
			w.Header().Set("Date", s.now().UTC().Format(http.TimeFormat))
			f := s.fault(line)
			if f == nil || f.After {
				a = h(&call{r, body})
			}
			if f != nil {
				a = refuse(f.Status, f.Code, "an injected fault")
				w.Header().Set("X-Ogw-Ratelimit-Reset", strconv.Itoa(int(f.RetryAfter/time.Second)))
			}
		})
		if a.status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.WriteHeader(a.status)
		_, _ = io.WriteString(w, a.body) // the client may have gone
	}
}

// paged answers with one page of items, of which a request may ask for most.
// The token names the next item by its field key, so new items shift no page.
func (s *Server) paged(r *call, items []object, key string, most int) answer {
	size, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("page_size"), "20"))
	if err != nil || size < 1 || size > most {
		return invalid("page_size")
	}
	size = min(size, cmp.Or(s.cfg.PageSize, size))
	for token := r.URL.Query().Get("page_token"); token != "" && len(items) > 0 && items[0][key] != token; {
		items = items[1:]
	}
	page := object{"items": items[:min(size, len(items))], "has_more": len(items) > size}
	if len(items) > size {
		page["page_token"] = items[size][key]
	}
	return data(page)
}
