package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestMistakesInInboxAppAndWebhook(t *testing.T) {
	const repo = "github:\n  repositories: [acme/kiln]\n  "
	for text, want := range map[string]string{
		"inbox: {repository: kiln}":              "no folder is named",
		"inbox: {dir: .}":                        "a folder of its own",
		"inbox: {dir: state}":                    "a folder of its own",
		"inbox: {dir: in, repository: kiln}":     "not a configured repository",
		repo + "app: {private_key_file: a.pem}":  "the App has no id",
		repo + "app: {id: 1}\n  token_env: MINE": "both a token and an App",
		repo + "webhook: {listen: 8788}":         "Write host:port",

		repo + "app: {id: 1, private_key_file: a.pem, private_key_env: KEY}":       "named twice",
		repo + `app: {id: 1, private_key_file: "-----BEGIN RSA PRIVATE KEY-----"}`: "holds the key itself",
		repo + `app: {id: 1, private_key_env: "-----BEGIN RSA PRIVATE KEY-----"}`:  "looks like the secret itself",
	} {
		_, err := Load(write(t, filepath.Join(t.TempDir(), DefaultPath), text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}
