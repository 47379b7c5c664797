// Package slack is the integration of Slack.
package slack

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	deliverslack "github.com/superagent/superagent/deliver/slack"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/slack"
	"github.com/superagent/superagent/superagent/integration"
)

// Integration returns Slack's.
func Integration() integration.Integration {
	return integration.Integration{
		Name:        name,
		New:         func() integration.Section { return &section{} },
		Rows:        []string{source.ScopeOtherChats, source.ScopeDirect},
		Account:     account,
		ChatID:      channelID,
		Init:        ask,
		ChatChoices: []string{name},
	}
}

const name = slack.DefaultName

var (
	appToken = integration.Secret{Key: "app_token_env", Variable: "SLACK_APP_TOKEN", Holds: "the Slack app's app-level token (xapp-)"}
	botToken = integration.Secret{Key: "bot_token_env", Variable: "SLACK_BOT_TOKEN", Holds: "the Slack app's bot token (xoxb-)"}
)

type section struct {
	AppTokenEnv string             `yaml:"app_token_env"`
	BotTokenEnv string             `yaml:"bot_token_env"`
	BaseURL     string             `yaml:"base_url"`
	Chats       []integration.Chat `yaml:"chats"`
}

var (
	channelPattern = regexp.MustCompile(`^[CGD][A-Z0-9]{2,31}$`)
	accountPattern = regexp.MustCompile(`^[UWB][A-Z0-9]{2,31}$`)
	// channelURL is what "Copy link" gives for a channel.
	channelURL = regexp.MustCompile(`^https://[\w.-]+/archives/(\w+)/?$`)
	// notAName matches a member id, and no likely name.
	notAName = regexp.MustCompile(`^[UW][A-Z]*[0-9][A-Z0-9]*$`)
)

func (s *section) Check(c integration.Checker) integration.Description {
	c.URL("base_url", &s.BaseURL, slack.DefaultBaseURL)
	c.Secret(&s.AppTokenEnv, appToken)
	c.Secret(&s.BotTokenEnv, botToken)
	if s.AppTokenEnv == s.BotTokenEnv {
		c.Fail(appToken.Key, "it names the bot token's variable", "Slack has two tokens: an app-level one (xapp-) and the bot's (xoxb-).")
	}
	return integration.Description{Chats: s.Chats, HowToAsk: "mention the agent, or send it a direct message"}
}

// channelID checks a channel's id, or takes it from the channel's link.
func channelID(entry string) (string, error) {
	id := channelURL.ReplaceAllString(entry, "$1")
	if !channelPattern.MatchString(id) {
		return id, source.Permanent(errors.New("not a channel's id"), "Copy it from the bottom of the channel's details. It looks like C024BE91L.")
	}
	return id, nil
}

func account(entry string) (string, error) {
	id := strings.Trim(entry, " <@>")
	if !accountPattern.MatchString(id) {
		return id, source.Permanent(errors.New("not a Slack member id"), `Names can change hands. Use "Copy member ID" in the profile's menu, which gives one like U024BE7LH.`)
	}
	return id, nil
}

func (s *section) client(env integration.Env) (*slack.Client, error) {
	app, appErr := env.Secret(appToken.Key)
	bot, botErr := env.Secret(botToken.Key)
	if err := cmp.Or(appErr, botErr); err != nil {
		return nil, err
	}
	return slack.NewClient(slack.ClientConfig{AppToken: app, BotToken: bot, BaseURL: s.BaseURL, HTTPClient: env.HTTPClient, Unpaced: integration.Loopback(s.BaseURL)})
}

func (s *section) Build(env integration.Env) (integration.Adapter, error) {
	client, err := s.client(env)
	if err != nil {
		return integration.Adapter{}, err
	}
	cfg := slack.Config{Client: client, Logger: env.Logger}
	for _, chat := range s.Chats {
		cfg.Chats = append(cfg.Chats, slack.Chat{ID: chat.ID, Repository: chat.Repository})
	}
	src, sourceErr := slack.NewSource(cfg)
	channel, channelErr := deliverslack.NewChannel(deliverslack.Config{Client: client})
	return integration.Adapter{Source: src, Channel: channel}, cmp.Or(sourceErr, channelErr)
}

func (s *section) Examine(ctx context.Context, env integration.Env) (findings []integration.Finding) {
	client, err := s.client(env)
	if err != nil {
		return []integration.Finding{{Check: name, Err: err}}
	}
	self, errs := client.Check(ctx)
	for _, err := range errs {
		findings = append(findings, integration.Finding{Check: name, Err: err})
	}
	if self.UserID == "" {
		return findings
	}
	if len(errs) == 0 {
		findings = []integration.Finding{{Check: name, Detail: "the agent is " + self.Name + " in " + self.Team}}
	}
	ids := slices.Clone(env.Policy().Sources[name].AllowChats)
	for _, chat := range s.Chats {
		ids = append(ids, chat.ID)
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return id[0] == 'D' }) // a direct conversation is in no list
	return append(findings, integration.ExamineChats(ctx, name, directory{client}, ids, nil)...)
}

func ask(_ context.Context, in integration.Interview) error {
	in.Set(appToken.Key, appToken.Variable)
	in.Set(botToken.Key, botToken.Variable)
	return nil
}

func (s *section) Directory(env integration.Env) (integration.Directory, error) {
	client, err := s.client(env)
	return directory{client}, err
}

type directory struct{ client *slack.Client }

func (d directory) Chats(ctx context.Context) (chats []integration.Group, _ error) {
	channels, err := d.client.Channels(ctx)
	for _, c := range channels {
		chats = append(chats, integration.Group{ID: c.ID, Name: c.Name})
	}
	return chats, err
}

func (d directory) FindPeople(ctx context.Context, query string) ([]source.Actor, error) {
	if notAName.MatchString(query) {
		return []source.Actor{{ID: query}}, nil
	}
	return d.client.FindPeople(ctx, query)
}
