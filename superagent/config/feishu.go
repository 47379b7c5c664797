package config

import (
	"context"
	"regexp"
	"strings"

	deliverfeishu "github.com/superagent/superagent/deliver/feishu"
	"github.com/superagent/superagent/source/feishu"
)

// Feishu is the feishu section, which serves Lark too. It is in use when it
// names an app.
type Feishu struct {
	AppID        string `yaml:"app_id"`
	AppSecretEnv string `yaml:"app_secret_env"`
	BaseURL      string `yaml:"base_url"`
	Chats        []Chat `yaml:"chats"`
}

var (
	feishuApp  = regexp.MustCompile(`^cli_\w+$`)
	feishuChat = regexp.MustCompile(`^oc_[\w-]+$`)
	// A bot may be known by its app's id.
	feishuAccount = regexp.MustCompile(`^(ou|cli)_[\w-]+$`)
)

func (s *Feishu) check(c *checker) {
	c.declare(feishu.Name, sourceKind{on: s.AppID != "", rows: c.chats("feishu.chats", s.Chats), entry: (*checker).openID})
	c.variable("feishu.app_secret_env", &s.AppSecretEnv, "FEISHU_APP_SECRET")
	c.url("feishu.base_url", &s.BaseURL, feishu.FeishuURL)
	if strings.HasSuffix(s.BaseURL, "/open-apis") {
		c.fail("feishu.base_url", "the address goes on past the host", "Remove /open-apis.")
	}
	const where = "Copy the App ID, which starts with cli_, from Credentials & Basic Info in the developer console."
	switch {
	case s.AppID == "" && (c.has("feishu") || len(s.Chats) > 0):
		c.fail("feishu.app_id", "no app is named", where)
	case s.AppID != "" && !feishuApp.MatchString(s.AppID):
		c.fail("feishu.app_id", "that is not an app's id", where) // it may be the secret, so it isn't repeated
	}
	for i, chat := range s.Chats {
		if chat.ID != "" {
			c.feishuChat(index("feishu.chats", i)+".id", chat.ID)
		}
	}
	for i, id := range c.file.Policy.Sources[feishu.Name].AllowChats {
		c.feishuChat(index("policy.feishu.allow_chats", i), id)
	}
}

func (c *checker) feishuChat(key, id string) {
	if !feishuChat.MatchString(id) {
		c.fail(key, shown(id)+" is not a chat's id", "Write the id that starts with oc_, from the group's settings.")
	}
}

// openID checks an entry of a Feishu list.
func (c *checker) openID(key string, v *string) {
	if *v = strings.TrimSpace(*v); !feishuAccount.MatchString(*v) {
		c.fail(key, shown(*v)+" is not an open_id", "Write the id that starts with ou_, or admit a whole group with allow_chats. Names and e-mail addresses are not matched.")
	}
}

func (s *Feishu) build(_ context.Context, b *builder) error {
	if s.AppID == "" {
		return nil
	}
	secret, err := b.secret("feishu.app_secret_env", s.AppSecretEnv, "the app's secret, from Credentials & Basic Info in the developer console")
	if err != nil {
		return err
	}
	client, err := feishu.NewClient(feishu.ClientConfig{
		AppID: s.AppID, AppSecret: secret, BaseURL: s.BaseURL, HTTPClient: b.HTTPClient, Logger: b.Logger,
		Unpaced: isLoopback(s.BaseURL),
	})
	if err != nil {
		return err
	}
	cfg := feishu.Config{Client: client}
	for _, chat := range s.Chats {
		cfg.Chats = append(cfg.Chats, feishu.Chat(chat))
	}
	src, err := feishu.NewSource(cfg)
	if err != nil {
		return err
	}
	channel, err := deliverfeishu.NewChannel(deliverfeishu.ChannelConfig{Client: client})
	if err != nil {
		return err
	}
	b.addSource(src, channel)
	return nil
}
