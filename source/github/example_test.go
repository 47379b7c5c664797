package github_test

import (
	"context"
	"fmt"
	"time"

	"github.com/superagent/superagent/source/github"
	"github.com/superagent/superagent/source/github/githubtest"
)

func Example() {
	server := must(githubtest.New(githubtest.Config{}))
	defer server.Close()
	repo := must(server.CreateRepo(githubtest.RepoConfig{Name: "acme/kiln"}))
	repo.OpenIssue(server.User("mira-k"), "Crash", "@tern fix it <!-- hidden -->")

	client := must(github.NewClient(github.ClientConfig{APIURL: server.URL(), Token: server.User("tern").Token()}))
	src := must(github.NewSource(github.Config{Client: client, Repositories: []string{"acme/kiln"}}))
	for _, t := range must(src.Past(context.Background(), time.Now().Add(-time.Hour))) {
		fmt.Printf("%s %s %v %q\n", t.Thread.ID, t.Actor, t.Addressed, t.Text)
	}
	// Output: acme/kiln#1 mira-k true "Crash\n\n@tern fix it"
}
