package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu"
	"github.com/superagent/superagent/source/slack"
	"github.com/superagent/superagent/superagent/config"
)

// Chat is a group or channel that the agent's app was added to.
type Chat struct{ ID, Name string }

// Directory finds chats and people in one chat service.
type Directory interface {
	// Chats lists those that the app is in.
	Chats(ctx context.Context) ([]Chat, error)
	// FindPeople returns everyone who has this name or e-mail address.
	FindPeople(ctx context.Context, query string) ([]source.Actor, error)
}

// NewDirectory returns the Directory of the file's "feishu" or "slack". It fails
// if that service's secrets are not set, and makes no request.
func NewDirectory(file *config.File, service string, cfg Config) (Directory, error) {
	if unset := cfg.unset(file, service); unset != "" {
		return nil, fmt.Errorf("the environment lacks %s", unset)
	}
	switch service {
	case feishu.Name:
		return newFeishu(file.Feishu, cfg)
	case config.SlackSource:
		return newSlack(file.Slack, cfg)
	}
	return nil, fmt.Errorf("%q is not a chat service", service)
}

type feishuDirectory struct{ *feishu.Client }

func newFeishu(s config.Feishu, cfg Config) (feishuDirectory, error) {
	client, err := feishu.NewClient(feishu.ClientConfig{AppID: s.AppID, AppSecret: cfg.getenv(s.AppSecretEnv), BaseURL: s.BaseURL, HTTPClient: cfg.HTTPClient, Logger: cfg.Logger})
	return feishuDirectory{client}, err
}

func (d feishuDirectory) Chats(ctx context.Context) (chats []Chat, _ error) {
	groups, err := d.Groups(ctx)
	for _, g := range groups {
		chats = append(chats, Chat(g))
	}
	return chats, err
}

type slackDirectory struct{ *slack.Client }

func newSlack(s config.Slack, cfg Config) (slackDirectory, error) {
	client, err := slack.NewClient(slack.ClientConfig{AppToken: cfg.getenv(s.AppTokenEnv), BotToken: cfg.getenv(s.BotTokenEnv), BaseURL: s.BaseURL, HTTPClient: cfg.HTTPClient})
	return slackDirectory{client}, err
}

func (d slackDirectory) Chats(ctx context.Context) (chats []Chat, _ error) {
	channels, err := d.Channels(ctx)
	for _, c := range channels {
		chats = append(chats, Chat{c.ID, c.Name})
	}
	return chats, err
}

func (x *exam) feishu(ctx context.Context) []Result {
	const name = feishu.Name
	if x.file.Feishu.AppID == "" {
		return nil
	} else if unset := x.unset(x.file, name); unset != "" {
		return []Result{skipped(name, unset)}
	}
	d, err := newFeishu(x.file.Feishu, x.Config)
	if err != nil {
		return Failures(name, err)
	}
	bot, err := d.Bot(ctx)
	if err != nil {
		return Failures(name, err)
	}
	return append([]Result{outcome(name, nil, "the agent is %s", bot.Name)}, x.chats(ctx, name, d, x.file.Feishu.Chats, func(ctx context.Context, chat string) error {
		_, err := d.Members(ctx, chat)
		return err
	})...)
}

func (x *exam) slack(ctx context.Context) (results []Result) {
	const name = config.SlackSource
	if !x.file.Slack.Enabled {
		return nil
	} else if unset := x.unset(x.file, name); unset != "" {
		return []Result{skipped(name, unset)}
	}
	d, err := newSlack(x.file.Slack, x.Config)
	if err != nil {
		return Failures(name, err)
	}
	self, errs := d.Check(ctx)
	for _, err := range errs {
		results = append(results, failure(name, err))
	}
	if self.UserID == "" {
		return results
	} else if len(errs) == 0 {
		results = []Result{outcome(name, nil, "the agent is %s in %s", self.Name, self.Team)}
	}
	return append(results, x.chats(ctx, name, d, x.file.Slack.Chats, nil)...)
}

// chats checks that the app is in each chat that the file names. read, if set,
// tries one of them further.
func (x *exam) chats(ctx context.Context, service string, d Directory, configured []config.Chat, read func(context.Context, string) error) (results []Result) {
	ids := slices.Clone(x.file.Policy.Sources[service].AllowChats)
	for _, c := range configured {
		ids = append(ids, c.ID)
	}
	if len(ids) == 0 {
		return nil
	}
	joined, err := d.Chats(ctx)
	if err != nil {
		return Failures(service+" chats", err)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		check, i := service+" chat", slices.IndexFunc(joined, func(c Chat) bool { return c.ID == id })
		switch {
		case service == config.SlackSource && id[0] == 'D': // a direct conversation, which is in no list
		case i < 0:
			results = append(results, Result{check, Failed, "the app is not in " + id, "Add the app to that chat, or correct the id."})
		default:
			var err error
			if read != nil {
				err = read(ctx, id)
			}
			results = append(results, outcome(check, err, "%s (%s)", joined[i].Name, id))
		}
	}
	return results
}
