package feishu

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/superagent/superagent/source"
)

// Bot is the app's own identity.
type Bot struct {
	// ID is the bot's open_id.
	ID    string `json:"open_id"`
	Name  string `json:"app_name"`
	AppID string `json:"-"`
}

// is reports whether id names the bot. Events give its open_id, and history
// may give its app's id.
func (b Bot) is(id string) bool { return id != "" && (id == b.ID || id == b.AppID) }

// Bot checks the credentials and returns the app's bot. The answer is kept for
// an hour.
func (c *Client) Bot(ctx context.Context) (Bot, error) {
	return c.bots.Get(ctx, "", func() (Bot, time.Duration, error) {
		answer, err := call[struct{ Bot Bot }](ctx, c, get("read the bot's identity", "bot/v3/info", nil))
		if err == nil && answer.Bot.ID == "" {
			err = source.Permanent(errors.New("feishu: the app has no bot"), fixBot)
		}
		answer.Bot.AppID = c.cfg.AppID
		return answer.Bot, time.Hour, err
	})
}

// Group is a group chat that the bot is in.
type Group struct {
	ID   string `json:"chat_id"`
	Name string `json:"name"`
}

func listChats() request {
	return get("list the bot's chats", "im/v1/chats", url.Values{"page_size": {"100"}})
}

// Groups lists the group chats that the bot is in. Feishu lists no direct chats.
func (c *Client) Groups(ctx context.Context) (groups []Group, err error) {
	err = walk(ctx, c, listChats(), func(g Group) bool {
		groups = append(groups, g)
		return true
	})
	return groups, err
}

// FindPeople returns the people that query names. An e-mail address is looked
// up in the contacts. Anything else is compared, without case, with the names
// of the members of the bot's groups. Names are not unique, so let a person
// choose among several.
func (c *Client) FindPeople(ctx context.Context, query string) ([]source.Actor, error) {
	if query = strings.TrimPrefix(strings.TrimSpace(query), "@"); strings.Contains(query, "@") {
		return c.findByEmail(ctx, query)
	}
	groups, err := c.Groups(ctx)
	if err != nil {
		return nil, err
	}
	var found []source.Actor
	var failure error
	for _, g := range groups {
		people, err := c.Members(ctx, g.ID)
		failure = cmp.Or(failure, err)
		for _, p := range people {
			if strings.EqualFold(p.Name, query) && !slices.Contains(found, p) {
				found = append(found, p)
			}
		}
	}
	if len(found) == 0 {
		return nil, failure
	}
	return found, nil
}

func (c *Client) findByEmail(ctx context.Context, email string) (found []source.Actor, err error) {
	r := post("look up "+email, "contact/v3/users/batch_get_id", struct {
		Emails []string `json:"emails"`
	}{[]string{email}})
	r.query, r.harmless = url.Values{"user_id_type": {"open_id"}}, true
	answer, err := fetch[struct {
		Users []struct {
			ID string `json:"user_id"`
		} `json:"user_list"`
	}](ctx, c, r)
	for _, u := range answer.Users {
		if u.ID != "" {
			found = append(found, source.Actor{ID: u.ID, Kind: source.Person, Email: email})
		}
	}
	return found, err
}
