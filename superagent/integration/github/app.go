package github

import (
	"os"
	"strings"
	"time"

	"github.com/superagent/superagent/prompts"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/superagent/integration"
)

const (
	keyFileKey = "app.private_key_file"
	// minKeyLine is the shortest line of a key that is a secret on its own.
	minKeyLine = 40
)

var appKey = integration.Secret{Key: "app.private_key_env", Variable: "GITHUB_APP_PRIVATE_KEY", Holds: "the content of the App's .pem file"}

// App is the github.app section.
type App struct {
	ID int64 `yaml:"id"`
	// PrivateKeyEnv names a variable that holds the PEM text. It defaults to
	// GITHUB_APP_PRIVATE_KEY unless PrivateKeyFile is set.
	PrivateKeyEnv  string `yaml:"private_key_env"`
	PrivateKeyFile string `yaml:"private_key_file"`
}

func (s *App) check(c integration.Checker) {
	switch {
	case s.ID <= 0:
		c.Fail("app.id", "the App has no id", "Add id: with the App ID from the App's settings page.")
	case c.Has(agentToken.Key):
		c.Fail(agentToken.Key, "the agent has both a token and an App", "Remove one.")
	}
	switch {
	case s.PrivateKeyFile == "":
		c.Secret(&s.PrivateKeyEnv, appKey)
	case s.PrivateKeyEnv != "":
		c.Fail(keyFileKey, "the key is named twice", "Keep private_key_env or private_key_file.")
	case strings.Contains(s.PrivateKeyFile, "PRIVATE KEY"):
		c.Fail(keyFileKey, "this takes a path, and holds the key itself", "Write the path of the .pem file.")
	default:
		c.Path(keyFileKey, &s.PrivateKeyFile)
	}
}

// privateKey reads the PEM text, and returns it with the key that names it.
func (s *App) privateKey(env integration.Env) (key, text string, _ error) {
	if s.PrivateKeyFile == "" {
		text = strings.ReplaceAll(env.Getenv(s.PrivateKeyEnv), `\n`, "\n") // as a one-line setting spells line ends
		if text == "" {
			return "", "", env.Mistake(appKey.Key, "the environment variable "+s.PrivateKeyEnv+" is not set", "Export it with "+appKey.Holds+".")
		}
		return appKey.Key, text, nil
	}
	raw, err := os.ReadFile(s.PrivateKeyFile)
	if err == nil {
		text, err = prompts.Text(raw)
	}
	if err != nil {
		return "", "", env.Mistake(keyFileKey, err.Error(), "Name the .pem file that the App's settings page generates.")
	}
	return keyFileKey, text, nil
}

func (s *Section) appClient(env integration.Env) (*github.Client, error) {
	key, pem, err := s.App.privateKey(env)
	if err != nil {
		return nil, err
	}
	// Line by line, so that the key is known however its lines are joined.
	for line := range strings.FieldsSeq(pem) {
		if len(line) >= minKeyLine {
			env.Secrets.Add(line)
		}
	}
	client, err := s.connect(env, "", &github.AppConfig{
		ID: s.App.ID, PrivateKey: []byte(strings.TrimSpace(pem)), Repositories: s.Repositories,
		OnToken: func(token string) { env.Secrets.AddUntil(token, time.Now().Add(24*time.Hour)) }, // it works for one hour
	})
	if f, known := source.FaultOf(err); known {
		return nil, env.Mistake(key, strings.TrimPrefix(err.Error(), "github: "), f.Fix)
	}
	return client, err
}
