package feishu

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/superagent/superagent/source"
)

type member struct {
	ID     string `json:"member_id"`
	Name   string `json:"name"`
	Tenant string `json:"tenant_key"`
}

func actors(members []member) (people []source.Actor) {
	for _, m := range members {
		people = append(people, source.Actor{ID: m.ID, Kind: source.Person, Name: m.Name})
	}
	return people
}

// Members returns the people in a chat, by open_id, whatever their tenant. Bots
// are left out.
func (c *Client) Members(ctx context.Context, chat string) ([]source.Actor, error) {
	members, err := c.members(ctx, chat)
	return actors(members), err
}

func (c *Client) members(ctx context.Context, chat string) (members []member, err error) {
	r := get("list the members of "+chat, "im/v1/chats/"+url.PathEscape(chat)+"/members", url.Values{"member_id_type": {"open_id"}, "page_size": {"100"}})
	if err := walk(ctx, c, r, func(m member) bool {
		members = append(members, m)
		return true
	}); err != nil {
		return nil, err
	}
	return members, nil
}

// colleagues returns those of a chat's members who are in the app's own tenant.
func (c *Client) colleagues(ctx context.Context, chat string) ([]member, error) {
	members, err := c.members(ctx, chat)
	if err != nil || !slices.ContainsFunc(members, func(m member) bool { return m.Tenant != "" }) {
		return members, err
	}
	own, err := c.tenant(ctx)
	if err != nil {
		return nil, err
	}
	if own == "" && !slices.ContainsFunc(members, func(m member) bool { return m.Tenant != members[0].Tenant }) {
		return members, nil // only the tenant's own people can add its bot
	}
	if own == "" {
		return nil, source.Permanent(errors.New("feishu: it isn't known yet which of the members of "+chat+" are in the app's own tenant"),
			"Add the bot to an internal group, or send it any message, and then run superagent sync-members.")
	}
	return slices.DeleteFunc(members, func(m member) bool { return m.Tenant != own }), nil
}

// isForeign reports whether a sender's tenant is named, and is not known to be the app's.
func (c *Client) isForeign(ctx context.Context, tenant string) bool {
	if tenant == "" {
		return false
	}
	own, _ := c.tenant(ctx) // after a failure it is unknown
	return tenant != own
}

// tenant returns the key of the app's own tenant, or "" if that isn't known. Each
// event names it, and so does any internal group. Asking outright would take one
// more permission.
func (c *Client) tenant(ctx context.Context) (string, error) {
	if heard := c.heardTenant.Load(); heard != nil {
		return *heard, nil
	}
	type chat struct {
		External bool   `json:"external"`
		Tenant   string `json:"tenant_key"`
	}
	return c.tenants.Get(ctx, "", func() (key string, _ time.Duration, err error) {
		err = walk(ctx, c, listChats(), func(g chat) bool {
			if !g.External {
				key = g.Tenant
			}
			return key == ""
		})
		if source.IsPermanent(err) {
			err = nil // so that it isn't asked again for each message
		}
		return key, rosterLife, err
	})
}
