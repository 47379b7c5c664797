package github

import (
	"context"

	"github.com/superagent/superagent/source/github"
)

// Private says of many repositories at once whether each is private. It leaves
// out those that GitHub didn't answer for, of which Remote gives the reason.
func (f *Forge) Private(ctx context.Context, repositories []string) map[string]bool {
	var repos []github.Repo
	for _, name := range repositories {
		repo, err := github.ParseRepo(name)
		if err == nil {
			repos = append(repos, repo)
		}
	}
	answers, _ := f.client.Private(ctx, repos)
	private := map[string]bool{}
	for repo, answer := range answers {
		private[repo.Repository()] = answer
	}
	return private
}
