package gitea_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/integration/gitea"
)

func TestSectionAsPeopleWriteIt(t *testing.T) {
	f, err := config.Parse([]byte("\ufeffgitea:\r\n  url: https://git.example.com/code/api/v1/\r\n  webhook: {}\r\n" +
		"  repositories: [https://git.example.com/code/acme.org/kiln.git, ACME.org/Kiln, acme/glaze/]\r\npolicy: {gitea: {allow: ['@mira.k']}}\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	s := f.Integration("gitea").Section.(*gitea.Section)
	if s.URL != "https://git.example.com/code" || !slices.Equal(s.Repositories, []string{"acme.org/kiln", "acme/glaze"}) || s.TokenEnv != "GITEA_TOKEN" || s.Webhook.Listen == "" {
		t.Errorf("the section is %+v", s)
	}
}

func TestEachMistakeIsNamed(t *testing.T) {
	const site = "gitea: {url: 'https://git.example.com', "
	for text, want := range map[string]string{
		"gitea: {repositories: [acme/kiln]}":                              "gitea.url: the server is not named",
		"gitea: {url: git.example.com, repositories: [acme/kiln]}":        "gitea.url",
		"gitea: {url: 'https://git.example.com'}":                         "no repository is named",
		site + "repositories: [kiln]}":                                    "is not a repository",
		site + "repositories: ['https://github.com/acme/kiln']}":          "is not a repository on that server",
		site + "repositories: [a/b], webhook: {listen: 8789}}":            "not an address to listen on",
		site + "repositories: [a/b]}\npolicy: {gitea: {allow: [a/team]}}": "not a Gitea login",
	} {
		if _, err := config.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}
