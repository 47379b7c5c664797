package config

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/superagent/superagent/superagent"
)

func TestReadAndPrivate(t *testing.T) {
	const watched = "github: {repositories: [acme/kiln]}\nrepositories:\n"
	f := mustParse(t, watched+`
  - {name: acme/kiln, read: [SLIP, acme/glaze]}
  - {url: "https://git.example.com/slip.git", private: true}
  - {url: "git@git.example.com:site.git"}
  - {url: "git@git.example.com:blog.git", private: false}
  - {url: /srv/local.git}`)
	var log bytes.Buffer
	b := &builder{Parts: &Parts{}}
	b.Config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	b.Config.Repositories = []superagent.Repository{{Name: "acme/kiln"}}
	if err := f.Repositories.build(t.Context(), b); err != nil {
		t.Fatal(err)
	}
	got := b.Config.Repositories
	if strings.Join(got[0].Read, " ") != "slip acme/glaze" || !got[1].Private || got[2].Private || got[3].Private {
		t.Errorf("got %+v", got)
	}
	if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "repositories[2].private") {
		t.Errorf("the log is:\n%s", &log)
	}

	for entry, want := range map[string]string{
		"{name: acme/kiln, private: true}":        "the forge says",
		"{url: /srv/a.git, private: false}":       "always counts as private",
		"{name: acme/kiln, read: [glaze]}":        "names no repository",
		"{name: acme/kiln, read: [Acme/Kiln]}":    "is read already",
		"{url: /srv/a.git, read: [acme/unknown]}": "not a configured repository",
	} {
		if _, err := Parse([]byte(watched + "  - " + entry)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}
