package githubtest_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/source/github/githubtest"
)

// GitHub stores a comment and then answers 500. A client that simply tried
// again would post it twice.
func Example() {
	server, err := githubtest.New(githubtest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	agent := server.User("tern")
	repo, err := server.CreateRepo(githubtest.RepoConfig{Name: "acme/kiln", Writers: []*githubtest.User{agent}})
	if err != nil {
		log.Fatal(err)
	}
	issue := repo.OpenIssue(server.User("mira-k"), "The kiln is cold", "@tern fix this")
	server.Inject(githubtest.Fault{Method: http.MethodPost, Path: "/repos/*/*/issues/*/comments", Times: 1, After: true})

	client, err := github.NewClient(nil).WithAuthToken(agent.Token()).WithEnterpriseURLs(server.EnterpriseURL(), server.EnterpriseURL())
	if err != nil {
		log.Fatal(err)
	}
	_, resp, err := client.Issues.CreateComment(context.Background(), "acme", "kiln", issue.Number(), &github.IssueComment{Body: github.String("Fixed.")})
	fmt.Println(resp.StatusCode, err != nil)
	for _, comment := range issue.Comments() {
		fmt.Println(comment.Author().Login()+":", comment.Body())
	}
	// Output:
	// 500 true
	// tern: Fixed.
}
