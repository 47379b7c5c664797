package github_test

import (
	"errors"
	"testing"
	"time"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
)

func TestAttachmentsAreOnlyGitHubsUploads(t *testing.T) {
	const id = "5f0c1a2e-7b3d-4c8e-9a10-0123456789ab"
	client := must(github.NewClient(github.ClientConfig{Token: "unused"})) // Attachments makes no request
	src := must(github.NewSource(github.Config{Client: client, Repositories: []string{"acme/kiln"}}))
	for link, want := range map[string]int{
		"https://github.com/user-attachments/assets/" + id:             1,
		"https://github.com/user-attachments/files/12/build.log":       1,
		"https://github.com/acme/kiln/assets/501/" + id:                1,
		"https://github.com/acme/kiln/files/12/build.log":              1,
		"https://user-images.githubusercontent.com/501/1-shot.png":     1,
		"https://github.com/acme/kiln/pull/12/files":                   0,
		"https://github.com.example/user-attachments/assets/" + id:     0,
		"https://notgithub.com/user-attachments/assets/" + id:          0,
		"http://github.com/user-attachments/assets/" + id:              0,
		"https://raw.githubusercontent.com/acme/kiln/main/diagram.png": 0,
	} {
		if got := src.Attachments(source.Thread{}, "> ![image]("+link+")."); len(got) != want || want == 1 && got[0].Link != link {
			t.Errorf("%s: %v", link, got)
		}
	}
}

func TestUploadsOfAPrivateRepository(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n"
	w := newWorld(t)
	vault := must(w.CreateRepo(githubtest.RepoConfig{Name: "acme/vault", Private: true, Writers: []*githubtest.User{w.tern, w.mira}}))
	first, second, log := vault.Upload("a.png", png+"1"), vault.Upload("b.png", png+"2"), vault.Upload("build.log", "text")
	issue := vault.OpenIssue(w.mira, "Cold", "![]("+first+") "+log)
	issue.Comment(w.mira, "![]("+second+")")
	w.repo.OpenIssue(w.drifter, "Show me", "![]("+first+")")
	src := w.source()
	download := func(thread, link string) (string, error) {
		var data attach.Buffer
		err := src.Download(t.Context(), source.Thread{ID: thread}, link, &data)
		return string(data), err
	}

	for hour := range 2 { // the links of the first round have expired by the second
		w.SetTime(nine.Add(time.Duration(hour) * time.Hour))
		for link, want := range map[string]string{first: png + "1", second: png + "2"} {
			if got, err := download("acme/vault#1", link); got != want || err != nil {
				t.Errorf("%s: %q, %v", link, got, err)
			}
		}
	}
	for thread, link := range map[string]string{"acme/vault#1": log, "acme/kiln#1": first} {
		if got, err := download(thread, link); !errors.Is(err, attach.ErrRefused) {
			t.Errorf("%s from %s: %q, %v", link, thread, got, err)
		}
	}
	for _, x := range w.Requests() {
		if x.Protocol == githubtest.Download && x.RequestHeader.Get("Authorization") != "" {
			t.Errorf("%s was sent the token", x.Path)
		}
	}
}
