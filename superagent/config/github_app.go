package config

import (
	"os"
	"strings"

	"github.com/superagent/superagent/prompts"
)

const (
	keyAppEnv, keyAppFile = "github.app.private_key_env", "github.app.private_key_file"
	// minKeyLine is the shortest line of a key that is a secret on its own.
	minKeyLine = 40
)

// GitHubApp is the github.app section.
type GitHubApp struct {
	ID int64 `yaml:"id"`
	// PrivateKeyEnv names a variable that holds the PEM text. It defaults to
	// GITHUB_APP_PRIVATE_KEY unless PrivateKeyFile is set.
	PrivateKeyEnv  string `yaml:"private_key_env"`
	PrivateKeyFile string `yaml:"private_key_file"`
}

func (s *GitHubApp) check(c *checker) {
	switch {
	case *s == GitHubApp{} && !c.has("github.app"):
		return
	case s.ID <= 0:
		c.fail("github.app.id", "the App has no id", "Add id: with the App ID from the App's settings page.")
	case c.has("github.token_env"):
		c.fail("github.token_env", "the agent has both a token and an App", "Remove one.")
	}
	switch {
	case s.PrivateKeyFile == "":
		c.variable(keyAppEnv, &s.PrivateKeyEnv, "GITHUB_APP_PRIVATE_KEY")
	case s.PrivateKeyEnv != "":
		c.fail(keyAppFile, "the key is named twice", "Keep private_key_env or private_key_file.")
	case strings.Contains(s.PrivateKeyFile, "PRIVATE KEY"):
		c.fail(keyAppFile, "this takes a path, and holds the key itself", "Write the path of the .pem file.")
	default:
		c.path(keyAppFile, &s.PrivateKeyFile, "")
	}
}

// privateKey reads the PEM text, and returns it with the key that names it.
func (s *GitHubApp) privateKey(b *builder) (key string, pem []byte, err error) {
	var text string
	if key = keyAppEnv; s.PrivateKeyFile != "" {
		key = keyAppFile
		if pem, err = os.ReadFile(s.PrivateKeyFile); err == nil {
			text, err = prompts.Text(pem)
		}
		if err != nil {
			return "", nil, b.file.origin.errorAt(key, err.Error(), "Name the .pem file that the App's settings page generates.")
		}
	} else if text = strings.ReplaceAll(b.Getenv(s.PrivateKeyEnv), `\n`, "\n"); text == "" { // as a one-line setting spells line ends
		return "", nil, b.file.origin.errorAt(key, "the environment variable "+s.PrivateKeyEnv+" is not set", "Export it with the content of the App's .pem file.")
	}
	// Line by line, so that the key is known however its lines are joined.
	for line := range strings.FieldsSeq(text) {
		if len(line) >= minKeyLine {
			b.Config.Secrets.Add(line)
		}
	}
	return key, []byte(strings.TrimSpace(text)), nil
}
