package gitea

import (
	"context"
	"errors"
	"net/http"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/forge"
)

// Try reports what keeps the token from working in a repository. It changes nothing.
func (c *Client) Try(ctx context.Context, repo forge.Repo) error {
	api := c.API(ctx)
	r, _, err := api.GetRepo(repo.Owner, repo.Name)
	switch {
	case err != nil:
		return Wrap("read "+repo.String(), err)
	case r.Archived || r.Mirror:
		return source.Permanent(errors.New("it is archived or a mirror, and so takes no pushes"), "Change that, or remove it from the configuration.")
	case r.Permissions == nil || !r.Permissions.Push:
		return source.Permanent(errors.New("the token's account can't push to it"), "Give the account write access.")
	case !r.HasPullRequests && !r.Empty:
		return source.Permanent(errors.New("its pull requests are turned off"), "Turn them on in its settings.")
	}
	// Gitea doesn't list a token's scopes, but checks them before it finds that there is no number 0.
	_, _, issueErr := api.EditIssue(repo.Owner, repo.Name, 0, sdk.EditIssueOption{})
	_, _, pullErr := api.EditPullRequest(repo.Owner, repo.Name, 0, sdk.EditPullRequestOption{})
	for _, err := range []error{issueErr, pullErr} {
		if forge.Status(err) != http.StatusNotFound {
			return Wrap("write to "+repo.String(), err)
		}
	}
	return nil
}
