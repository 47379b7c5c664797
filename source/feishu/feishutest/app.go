package feishutest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

var usualScopes = strings.Fields("im:message.group_at_msg:readonly im:message.p2p_msg:readonly im:message.group_msg im:message:readonly " +
	"im:message:send_as_bot im:message.reactions:write_only im:message.reactions:read im:resource im:chat:read im:chat.members:read")

// listScopes also lists what was asked for and not granted, and users' grants.
func (s *Server) listScopes(*call) answer {
	const granted, notGranted = 1, 2
	held := s.cfg.Scopes
	if held == nil {
		held = usualScopes
	}
	var scopes []object
	for _, name := range held {
		scopes = append(scopes, object{"scope_name": name, "grant_status": granted, "scope_type": "tenant"})
	}
	for _, name := range usualScopes {
		if !slices.Contains(held, name) {
			scopes = append(scopes,
				object{"scope_name": name, "grant_status": notGranted, "scope_type": "tenant"},
				object{"scope_name": name, "grant_status": granted, "scope_type": "user"})
		}
	}
	return data(object{"scopes": scopes})
}

// Scan has a person confirm the QR code by which the app is created.
func (s *Server) Scan(by *User) { s.locked(func() { s.scanner = by }) }

// register is the device flow that creates an app. Feishu serves it on its accounts host.
func (s *Server) register(r *call) answer {
	const device = "device-code"
	form, _ := url.ParseQuery(string(r.body)) // then there is no action
	switch {
	case form.Get("action") == "begin":
		return answer{http.StatusOK, encode(object{
			"device_code": device, "user_code": "ABCD-EFGH", "interval": 1, "expire_in": 600,
			"verification_uri_complete": s.url + "/page/launcher?user_code=ABCD-EFGH",
		})}
	case form.Get("action") != "poll", form.Get("device_code") != device:
		return answer{http.StatusBadRequest, encode(object{"error": "invalid_grant"})}
	case s.scanner == nil:
		return answer{http.StatusBadRequest, encode(object{"error": "authorization_pending"})}
	}
	return answer{http.StatusOK, encode(object{
		"client_id": AppID, "client_secret": AppSecret, "user_info": object{"open_id": s.scanner.ID, "tenant_brand": "feishu"},
	})}
}
