package feishu

import (
	"context"
	"slices"
)

// Scope is a tenant permission that the app needs.
type Scope struct {
	Name string
	// Essential reports that without it requests don't arrive, or get no answer.
	Essential bool
	// wider are other permissions that include it.
	wider []string
}

// Scopes returns the permissions that a Source and a Channel use. Linked documents
// and look-ups by e-mail address need more.
func Scopes() []Scope {
	return []Scope{
		{"im:message.group_at_msg:readonly", true, []string{
			"im:message.group_at_msg", "im:message.group_at_msg.include_bot:readonly", "im:message.group_msg", "im:message.group_msg:readonly",
		}},
		{"im:message.p2p_msg:readonly", true, []string{"im:message.p2p_msg"}},
		{"im:message:send_as_bot", true, []string{"im:message", "im:message:send"}},
		{"im:message.group_msg", false, []string{"im:message.group_msg:readonly"}},
		{"im:message:readonly", false, []string{"im:message", "im:message.history:readonly"}},
		{"im:message.reactions:write_only", false, []string{"im:message"}},
		{"im:message.reactions:read", false, []string{"im:message", "im:message:readonly"}},
		{"im:resource", false, []string{"im:resource:upload"}},
		{"im:chat:read", false, []string{"im:chat", "im:chat:readonly"}},
		{"im:chat.members:read", false, []string{"im:chat", "im:chat:readonly"}},
	}
}

// Events returns those that the app must subscribe to.
func Events() []string { return []string{receiveEvent, recallEvent} }

// MissingScopes returns those of [Scopes] that the tenant has not granted.
func (c *Client) MissingScopes(ctx context.Context) ([]Scope, error) {
	const granted = 1
	answer, err := fetch[struct {
		Scopes []struct {
			Name   string `json:"scope_name"`
			Status int    `json:"grant_status"`
			Type   string `json:"scope_type"`
		}
	}](ctx, c, get("list the app's permissions", "application/v6/scopes", nil))
	if err != nil {
		return nil, err
	}
	held := map[string]bool{}
	for _, s := range answer.Scopes {
		if s.Status == granted && s.Type != "user" {
			held[s.Name] = true
		}
	}
	return slices.DeleteFunc(Scopes(), func(s Scope) bool {
		return held[s.Name] || slices.ContainsFunc(s.wider, func(name string) bool { return held[name] })
	}), nil
}
