package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/mail"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/superagent/superagent/source"
)

const (
	pageSize  = 200
	cacheLife = time.Hour
	slackbot  = "USLACKBOT"
)

// Scopes returns the scopes that the bot token needs. [Client.FindPeople] also
// needs users:read.email to find someone by address.
func Scopes() []string {
	return []string{
		"app_mentions:read", "channels:history", "channels:read", "chat:write", "files:read", "files:write",
		"groups:history", "groups:read", "im:history", "im:read", "mpim:history", "mpim:read", "reactions:write", "users:read",
	}
}

// Check tries both tokens and compares the bot's scopes with [Scopes]. It
// returns one error for each thing that is wrong. It opens no connection, so it
// takes no events from a running Source.
func (c *Client) Check(ctx context.Context) (Identity, []error) {
	self, _, err := c.identify(ctx)
	missing := slices.DeleteFunc(Scopes(), func(scope string) bool { return slices.Contains(self.Scopes, scope) })
	if list := strings.Join(missing, ", "); err == nil && list != "" {
		err = source.Permanent(errors.New("slack: the bot token lacks "+list), scopeFix(list))
	}
	return self, slices.DeleteFunc([]error{err, c.Call(ctx, openMethod, func(api *slack.Client) error {
		_, _, err := api.StartSocketModeContext(ctx)
		return err
	})}, func(err error) bool { return err == nil })
}

// Conversation is a channel that the bot is in.
type Conversation struct {
	ID, Name string
	Private  bool
	// Shared reports that people from other organizations are in it.
	Shared bool
}

// Channels lists the public and private channels that the bot was added to.
func (c *Client) Channels(ctx context.Context) ([]Conversation, error) {
	return c.conversations(ctx, "public_channel", "private_channel")
}

func (c *Client) conversations(ctx context.Context, types ...string) ([]Conversation, error) {
	var all []Conversation
	err := c.paginate(ctx, "users.conversations", func(api *slack.Client, cursor string) (string, error) {
		page, next, err := api.GetConversationsForUserContext(ctx, &slack.GetConversationsForUserParameters{Types: types, Cursor: cursor, Limit: pageSize, ExcludeArchived: true})
		for _, ch := range page {
			all = append(all, Conversation{ID: ch.ID, Name: ch.Name, Private: ch.IsPrivate, Shared: ch.IsExtShared})
		}
		return next, err
	})
	return all, err
}

// FindPeople returns the workspace's people who have this e-mail address,
// handle, display name or full name, without regard to case. Names are not
// unique, so the caller should let someone choose among several.
func (c *Client) FindPeople(ctx context.Context, query string) ([]source.Actor, error) {
	self, err := c.Self(ctx)
	if err != nil {
		return nil, err
	}
	var found []source.Actor
	add := func(u *slack.User) {
		if p := self.personOf(u); p.colleague() {
			found = append(found, source.Actor{ID: u.ID, Kind: source.Person, Name: p.name})
		}
	}
	query = strings.TrimPrefix(strings.TrimSpace(query), "@")
	if address, notOne := mail.ParseAddress(query); notOne == nil {
		err = c.Call(ctx, "users.lookupByEmail", func(api *slack.Client) error {
			u, err := api.GetUserByEmailContext(ctx, address.Address)
			if err == nil {
				add(u)
			}
			return err
		})
		if Code(err) == "users_not_found" {
			return nil, nil
		}
		return found, err
	}
	named := func(name string) bool { return name != "" && strings.EqualFold(name, query) }
	err = c.paginate(ctx, "users.list", func(api *slack.Client, cursor string) (string, error) {
		page := api.GetUsersPaginated(slack.GetUsersOptionLimit(pageSize))
		page.Cursor = cursor
		page, err := page.Next(ctx)
		for _, u := range page.Users {
			if named(u.Name) || named(u.RealName) || named(u.Profile.DisplayName) {
				add(&u)
			}
		}
		return page.Cursor, err
	})
	return found, err
}

// Members returns the chat's people. Bots, deactivated accounts and people from
// other organizations are left out.
func (s *Source) Members(ctx context.Context, chat string) ([]source.Actor, error) {
	self, err := s.client.Self(ctx)
	if err != nil {
		return nil, err
	}
	var ids []string
	if err := s.client.paginate(ctx, "conversations.members", func(api *slack.Client, cursor string) (string, error) {
		page, next, err := api.GetUsersInConversationContext(ctx, &slack.GetUsersInConversationParameters{ChannelID: chat, Cursor: cursor, Limit: pageSize})
		ids = append(ids, page...)
		return next, err
	}); err != nil {
		return nil, fmt.Errorf("list the members of %s: %w", chat, err)
	}
	var members []source.Actor
	for _, id := range ids {
		p, err := s.client.person(ctx, self, id)
		if err != nil {
			return nil, fmt.Errorf("list the members of %s: %w", chat, err)
		}
		if p.colleague() {
			members = append(members, source.Actor{ID: id, Kind: source.Person, Name: p.name, Member: true})
		}
	}
	return members, nil
}

// person is what matters here of an account.
type person struct {
	name                string
	bot, deleted, local bool
}

func (p person) colleague() bool { return p.local && !p.bot && !p.deleted }

func (i Identity) personOf(u *slack.User) person {
	return person{
		name: oneLine(cmp.Or(u.Profile.DisplayName, u.RealName, u.Name)), bot: u.IsBot || u.ID == slackbot, deleted: u.Deleted,
		local: !u.IsStranger && (u.TeamID == i.TeamID || i.EnterpriseID != "" && u.Enterprise.EnterpriseID == i.EnterpriseID),
	}
}

func (c *Client) person(ctx context.Context, self Identity, id string) (person, error) {
	return c.people.Get(ctx, id, func() (p person, _ time.Duration, err error) {
		err = c.Call(ctx, "users.info", func(api *slack.Client) error {
			u, err := api.GetUserInfoContext(ctx, id)
			if err == nil {
				p = self.personOf(u)
			}
			return err
		})
		if code := Code(err); code == "user_not_found" || code == "user_not_visible" {
			return person{}, cacheLife, nil
		}
		return p, cacheLife, err
	})
}

// channelName returns a public channel's name, or "": not every reader may know
// a private one's.
func (c *Client) channelName(ctx context.Context, id string) string {
	name, _ := c.channels.Get(ctx, id, func() (name string, _ time.Duration, err error) {
		err = c.Call(ctx, "conversations.info", func(api *slack.Client) error {
			ch, err := api.GetConversationInfoContext(ctx, &slack.GetConversationInfoInput{ChannelID: id})
			if err == nil && !ch.IsPrivate {
				name = ch.Name
			}
			return err
		})
		if source.IsPermanent(err) {
			return "", cacheLife, nil
		}
		return name, cacheLife, err
	})
	return name
}
