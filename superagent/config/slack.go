package config

import (
	"context"
	"regexp"
	"strings"

	deliverslack "github.com/superagent/superagent/deliver/slack"
	"github.com/superagent/superagent/source/slack"
)

// SlackSource is the name of the Slack Source, and so its key under policy.
const SlackSource = slack.DefaultName

// Slack is the slack section. It is in use when the file has it.
type Slack struct {
	AppTokenEnv string `yaml:"app_token_env"`
	BotTokenEnv string `yaml:"bot_token_env"`
	BaseURL     string `yaml:"base_url"`
	Chats       []Chat `yaml:"chats"`

	// Enabled is no key: loading sets it when the file has the section.
	Enabled bool
}

var (
	slackChannel = regexp.MustCompile(`^[CGD][A-Z0-9]{2,31}$`)
	slackAccount = regexp.MustCompile(`^[UWB][A-Z0-9]{2,31}$`)
	// slackChannelURL is what "Copy link" gives for a channel.
	slackChannelURL = regexp.MustCompile(`^https://[\w.-]+/archives/(\w+)/?$`)
)

func (s *Slack) check(c *checker) {
	s.Enabled = c.has(SlackSource)
	c.url("slack.base_url", &s.BaseURL, slack.DefaultBaseURL)
	c.variable("slack.app_token_env", &s.AppTokenEnv, "SLACK_APP_TOKEN")
	c.variable("slack.bot_token_env", &s.BotTokenEnv, "SLACK_BOT_TOKEN")
	if s.AppTokenEnv == s.BotTokenEnv {
		c.fail("slack.app_token_env", "it names the bot token's variable", "Slack has two tokens: an app-level one (xapp-) and the bot's (xoxb-).")
	}
	for i := range s.Chats {
		c.slackChannel(index("slack.chats", i)+".id", &s.Chats[i].ID)
	}
	allowed := c.file.Policy.Sources[SlackSource].AllowChats
	for i := range allowed {
		c.slackChannel(index("policy.slack.allow_chats", i), &allowed[i])
	}
	c.declare(SlackSource, sourceKind{on: s.Enabled, rows: c.chats("slack.chats", s.Chats), entry: (*checker).slackAccount})
}

// slackChannel checks a channel's id, or takes it from the channel's link.
func (c *checker) slackChannel(key string, v *string) {
	if *v = slackChannelURL.ReplaceAllString(*v, "$1"); *v != "" && !slackChannel.MatchString(*v) {
		c.fail(key, shown(*v)+" is not a channel's id", "Copy it from the bottom of the channel's details. It looks like C024BE91L.")
	}
}

func (c *checker) slackAccount(key string, v *string) {
	if *v = strings.Trim(*v, " <@>"); !slackAccount.MatchString(*v) {
		c.fail(key, shown(*v)+" is not a Slack member id", `Names can change hands. Use "Copy member ID" in the profile's menu, which gives one like U024BE7LH.`)
	}
}

func (s *Slack) build(_ context.Context, b *builder) error {
	if !s.Enabled {
		return nil
	}
	cfg := slack.ClientConfig{BaseURL: s.BaseURL, HTTPClient: b.HTTPClient, Unpaced: isLoopback(s.BaseURL)}
	var err error
	if cfg.AppToken, err = b.secret("slack.app_token_env", s.AppTokenEnv, "the Slack app's app-level token (xapp-)"); err != nil {
		return err
	}
	if cfg.BotToken, err = b.secret("slack.bot_token_env", s.BotTokenEnv, "the Slack app's bot token (xoxb-)"); err != nil {
		return err
	}
	client, err := slack.NewClient(cfg)
	if err != nil {
		return err
	}
	var chats []slack.Chat
	for _, chat := range s.Chats {
		chats = append(chats, slack.Chat{ID: chat.ID, Repository: chat.Repository})
	}
	src, err := slack.NewSource(slack.Config{Client: client, Chats: chats, Logger: b.Logger})
	if err != nil {
		return err
	}
	channel, err := deliverslack.NewChannel(deliverslack.Config{Client: client})
	if err != nil {
		return err
	}
	b.addSource(src, channel)
	return nil
}
