package github

import (
	"context"
	"errors"
	"strings"

	gh "github.com/google/go-github/v66/github"

	"github.com/superagent/superagent/deliver"
	"github.com/superagent/superagent/deliver/compose"
	"github.com/superagent/superagent/deliver/pulls"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/dialect"
	"github.com/superagent/superagent/source/github"
)

var _ pulls.Editor = (*Forge)(nil)

// Edit replaces the title and the body, each unless a person has edited it. What
// bots have added to the body stays.
func (f *Forge) Edit(ctx context.Context, p deliver.Pull, was, now deliver.Proposal) (pulls.Edited, error) {
	repo, pull, err := f.read(ctx, p.Thread.Repository, p.Thread.Pull)
	if err != nil {
		return pulls.Edited{}, err
	}
	r, err := compose.Revise(pull.GetTitle(), pull.GetBody(), was, now, dialect.GitHub(), func() (bool, error) {
		return f.editedByBots(github.WithRepo(ctx, repo), pull)
	})
	if err != nil || r.Title == nil && r.Body == nil {
		return r.Edited, err
	}
	_, _, err = f.client.REST().PullRequests.Edit(ctx, repo.Owner, repo.Name, pull.GetNumber(), &gh.PullRequest{Title: r.Title, Body: r.Body})
	return r.Edited, github.Classify("edit "+p.Thread.ID, err)
}

const listEditors = `query($pull: ID!) {
  node(id: $pull) { ... on PullRequest {
    userContentEdits(first: 100) { pageInfo { hasNextPage } nodes { editor { __typename login } } }
  } }
}`

// editedByBots reports whether bots, and nobody else but its author, have edited the body.
func (f *Forge) editedByBots(ctx context.Context, pull *gh.PullRequest) (bool, error) {
	var data struct {
		Node struct {
			UserContentEdits struct {
				PageInfo struct{ HasNextPage bool }
				Nodes    []struct {
					Editor struct {
						Kind  string `json:"__typename"`
						Login string
					}
				}
			}
		}
	}
	err := github.Classify("read who edited a pull request", f.client.GraphQL(ctx, listEditors, github.Variables{"pull": pull.GetNodeID()}, &data))
	if unanswerable(err) {
		return false, nil
	}
	edits := data.Node.UserContentEdits
	bots := false
	for _, edit := range edits.Nodes {
		isBot := edit.Editor.Kind == "Bot"
		if !isBot && edit.Editor.Login != pull.GetUser().GetLogin() {
			return false, nil
		}
		bots = bots || isBot
	}
	return bots && !edits.PageInfo.HasNextPage, err
}

// unanswerable reports whether a GraphQL query would fail the same way again.
func unanswerable(err error) bool {
	_, answered := errors.AsType[*github.GraphQLError](err)
	return source.IsPermanent(err) || answered && !strings.Contains(err.Error(), "Something went wrong") // its words for a time-out
}
