// Package feishu is the integration of Feishu and Lark.
package feishu

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	deliverfeishu "github.com/superagent/superagent/deliver/feishu"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu"
	"github.com/superagent/superagent/superagent/integration"
)

// Integration returns Feishu's, which serves Lark too.
func Integration() integration.Integration {
	return integration.Integration{
		Name:        feishu.Name,
		New:         func() integration.Section { return &section{} },
		Rows:        []string{source.ScopeOtherChats, source.ScopeDirect},
		Account:     account,
		ChatID:      chatID,
		Flags:       []integration.Flag{{Name: "chat-app", Usage: "use the Feishu or Lark app with this `ID`, or new to create one"}},
		Init:        ask,
		ChatChoices: []string{feishu.Name, lark},
	}
}

const (
	lark           = "lark"
	secretKey      = "app_secret_env"
	secretVariable = "FEISHU_APP_SECRET"
)

type section struct {
	AppID        string             `yaml:"app_id"`
	AppSecretEnv string             `yaml:"app_secret_env"`
	BaseURL      string             `yaml:"base_url"`
	Chats        []integration.Chat `yaml:"chats"`
}

var (
	appPattern    = regexp.MustCompile(`^cli_\w+$`)
	chatPattern   = regexp.MustCompile(`^oc_[\w-]+$`)
	personPattern = regexp.MustCompile(`^ou_[\w-]+$`)
)

func (s *section) Check(c integration.Checker) integration.Description {
	const where = "from Credentials & Basic Info in the developer console"
	c.Secret(&s.AppSecretEnv, integration.Secret{Key: secretKey, Variable: secretVariable, Holds: "the Feishu app's secret, " + where})
	c.URL("base_url", &s.BaseURL, feishu.FeishuURL)
	if strings.HasSuffix(s.BaseURL, "/open-apis") {
		c.Fail("base_url", "the address goes on past the host", "Remove /open-apis.")
	}
	const fix = "Copy the App ID, which starts with cli_, " + where + "."
	switch {
	case s.AppID == "":
		c.Fail("app_id", "no app is named", fix)
	case !appPattern.MatchString(s.AppID):
		c.Fail("app_id", "that is not an app's id", fix) // it may be the secret, so it isn't repeated
	}
	return integration.Description{Chats: s.Chats, HowToAsk: "mention the agent, or send it a direct message"}
}

func chatID(id string) (string, error) {
	if !chatPattern.MatchString(id) {
		return id, source.Permanent(errors.New("not a chat's id"), "Write the id that starts with oc_, from the group's settings.")
	}
	return id, nil
}

// account takes a person's open_id, or the app id by which a bot may be known.
func account(id string) (string, error) {
	if !personPattern.MatchString(id) && !appPattern.MatchString(id) {
		return id, source.Permanent(errors.New("not an open_id"),
			"Write the id that starts with ou_, or admit a whole group with allow_chats. Names and e-mail addresses are not matched.")
	}
	return id, nil
}

func (s *section) client(env integration.Env) (*feishu.Client, error) {
	secret, err := env.Secret(secretKey)
	if err != nil {
		return nil, err
	}
	return feishu.NewClient(feishu.ClientConfig{
		AppID: s.AppID, AppSecret: secret, BaseURL: s.BaseURL, HTTPClient: env.HTTPClient, Logger: env.Logger,
		Unpaced: integration.Loopback(s.BaseURL),
	})
}

func (s *section) Build(env integration.Env) (integration.Adapter, error) {
	client, err := s.client(env)
	if err != nil {
		return integration.Adapter{}, err
	}
	cfg := feishu.Config{Client: client}
	for _, chat := range s.Chats {
		cfg.Chats = append(cfg.Chats, feishu.Chat(chat))
	}
	src, sourceErr := feishu.NewSource(cfg)
	channel, channelErr := deliverfeishu.NewChannel(deliverfeishu.ChannelConfig{Client: client})
	return integration.Adapter{Source: src, Channel: channel}, cmp.Or(sourceErr, channelErr)
}

func (s *section) Examine(ctx context.Context, env integration.Env) []integration.Finding {
	client, err := s.client(env)
	if err != nil {
		return []integration.Finding{{Check: feishu.Name, Err: err}}
	}
	bot, err := client.Bot(ctx)
	if err != nil {
		return []integration.Finding{{Check: feishu.Name, Err: err}}
	}
	ids := slices.Clone(env.Policy().Sources[feishu.Name].AllowChats)
	for _, chat := range s.Chats {
		ids = append(ids, chat.ID)
	}
	chats := integration.ExamineChats(ctx, feishu.Name, directory{client}, ids, func(ctx context.Context, id string) error {
		_, err := client.Members(ctx, id)
		return err
	})
	return slices.Concat([]integration.Finding{{Check: feishu.Name, Detail: "the agent is " + bot.Name}}, examineScopes(ctx, client), chats)
}

func examineScopes(ctx context.Context, client *feishu.Client) []integration.Finding {
	const check = feishu.Name + " permissions"
	missing, err := client.MissingScopes(ctx)
	if err != nil {
		return []integration.Finding{{Check: check, Err: err, Warning: true}}
	}
	if len(missing) == 0 {
		return []integration.Finding{{Check: check, Detail: "the app has all that it needs"}}
	}
	found := integration.Finding{Check: check, Warning: true}
	var lacks []string
	for _, scope := range missing {
		lacks = append(lacks, scope.Name)
		found.Warning = found.Warning && !scope.Essential
	}
	found.Err = source.Permanent(errors.New("the app lacks "+strings.Join(lacks, ", ")),
		"Grant them under Permissions & Scopes in the developer console, and publish a version.")
	return []integration.Finding{found}
}

func ask(ctx context.Context, in integration.Interview) error {
	if in.Flag("chat") == lark && in.Flag("chat-url") == "" {
		in.Set("base_url", feishu.LarkURL)
	}
	return in.Ask(ctx, integration.Question{Text: "What is the app's id? It starts with cli_. Say new to create one from a QR code.", Flag: "chat-app", Take: func(id string) error {
		in.Set(secretKey, secretVariable)
		if strings.EqualFold(id, "new") {
			return createApp(ctx, in)
		}
		in.Set("app_id", id)
		return nil
	}})
}

func (s *section) Directory(env integration.Env) (integration.Directory, error) {
	client, err := s.client(env)
	return directory{client}, err
}

type directory struct{ client *feishu.Client }

func (d directory) Chats(ctx context.Context) (chats []integration.Group, _ error) {
	groups, err := d.client.Groups(ctx)
	for _, g := range groups {
		chats = append(chats, integration.Group(g))
	}
	return chats, err
}

func (d directory) FindPeople(ctx context.Context, query string) ([]source.Actor, error) {
	if personPattern.MatchString(query) {
		return []source.Actor{{ID: query}}, nil
	}
	return d.client.FindPeople(ctx, query)
}
