package github

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/source/forge"
)

// askEach puts one GraphQL question to many repositories, fifty to a request. It
// returns the answers that it got, and the first error. A repository that is gone has none.
func askEach[T any](ctx context.Context, c *Client, repos []Repo, fields string) (map[Repo]T, error) {
	byAccount := map[string][]Repo{}
	for _, repo := range repos {
		account := c.transport.accountOf(repo)
		byAccount[account] = append(byAccount[account], repo)
	}
	var mu sync.Mutex
	answers := map[Repo]T{}
	var group errgroup.Group
	for _, repos := range byAccount {
		for chunk := range slices.Chunk(repos, forge.GlanceSize) {
			group.Go(func() error {
				var data map[string]*T
				err := Classify("ask about many repositories", c.GraphQL(WithRepo(ctx, chunk[0]), questionTo(chunk, fields), nil, &data))
				mu.Lock()
				defer mu.Unlock()
				for i, repo := range chunk {
					if answer := data[fmt.Sprint("r", i)]; answer != nil {
						answers[repo] = *answer
					}
				}
				if data != nil {
					return nil
				}
				return err
			})
		}
	}
	return answers, group.Wait()
}

// questionTo writes the names into the document, as they hold nothing that needs escaping.
func questionTo(repos []Repo, fields string) string {
	var b strings.Builder
	b.WriteString("query {")
	for i, repo := range repos {
		fmt.Fprintf(&b, " r%d: repository(owner: %q, name: %q) { ...asked }", i, repo.Owner, repo.Name)
	}
	return b.String() + " } fragment asked on Repository { " + fields + " }"
}

// glance returns when each repository's issues and pull requests last moved. It
// costs one point of the GraphQL quota.
func (s *Source) glance(ctx context.Context, repos []Repo) map[Repo]time.Time {
	const newest = `(first: 1, orderBy: {field: UPDATED_AT, direction: DESC}) { nodes { updatedAt } }`
	type list struct {
		Nodes []struct{ UpdatedAt time.Time }
	}
	ctx, cancel := context.WithTimeout(ctx, DefaultTimeout) // polling takes over while a limit lasts
	defer cancel()
	answers, err := askEach[struct{ Issues, PullRequests list }](ctx, s.client, repos, "issues"+newest+" pullRequests"+newest)
	if err != nil && ctx.Err() == nil {
		s.client.Warn(ctx, "GitHub doesn't say which repositories have moved, so each is polled in turn", err)
	}
	stamps := map[Repo]time.Time{}
	for repo, answer := range answers {
		var stamp time.Time
		for _, node := range slices.Concat(answer.Issues.Nodes, answer.PullRequests.Nodes) {
			stamp = forge.Latest(stamp, node.UpdatedAt)
		}
		stamps[repo] = stamp
	}
	return stamps
}

// Private reports, for each of the repositories that the token can see, whether it is private.
func (c *Client) Private(ctx context.Context, repos []Repo) (map[Repo]bool, error) {
	answers, err := askEach[struct{ IsPrivate bool }](ctx, c, repos, "isPrivate")
	private := map[Repo]bool{}
	for repo, answer := range answers {
		private[repo] = answer.IsPrivate
	}
	return private, err
}
